! A ring. Each rank has three roots and two leaves: at position 5 from its left neighbour's root 3,
! and at position 4 from its right neighbour's root 1.
program forests
  use checks
  implicit none
  type(seam_sf) :: sf
  type(seam_request) :: request
  integer :: form

  call start()
  do form = 1, 2
    if (form == 1) call seam_sf_create(ctx, 3, [left, right], [3, 1], sf, leaves=[5, 4])
    if (form == 2) call seam_sf_create_global(ctx, 3_int64, [3*left + 3, 3*right + 1], sf, &
                                              leaves=[5_int64, 4_int64], options='transport=mpi')
    call broadcasts_and_reduces(split=form == 2)
    call fetches(split=form == 2)
    call gathers_and_scatters(split=form == 2)
    call answers_queries()
    call expands()
    call derives()
    call seam_sf_destroy(sf)
  end do
  call finish()

contains

  subroutine broadcasts_and_reduces(split)
    logical, intent(in) :: split
    real(real64), asynchronous, target :: u(5), v(2, 3), w(5, 2)
    u = [10*rank + [1, 2, 3], 0, 0]
    v = spread(u(:3), 1, 2)
    w = 1
    if (split) then
      call seam_sf_bcast_begin(sf, SEAM_REPLACE, u, u, request)
      call seam_wait(request)
      call seam_sf_reduce_begin(sf, SEAM_SUM, seam_field(w, 2), seam_field(v, 1), request)
      call seam_wait(request)
    else
      call seam_sf_bcast(sf, SEAM_REPLACE, u, u)
      call seam_sf_reduce(sf, SEAM_SUM, [seam_field(w, 2)], [seam_field(v, 1)])
    end if
    call check(all(u(4:) == [10*right + 1, 10*left + 3]), 'the ghosts')
    call check(all(v == spread(10*rank + [2, 2, 4], 1, 2)), 'a reduction between layouts')
  end subroutine

  subroutine fetches(split)
    logical, intent(in) :: split
    integer, asynchronous :: roots(3), leaves(5), fetched(5)
    roots = [100, 200, 300]
    leaves = [1, 2, 3, 4, 5]
    fetched = 0
    if (split) then
      call seam_sf_fetch_and_op_begin(sf, SEAM_SUM, leaves, roots, fetched, request)
      call seam_wait(request)
    else
      call seam_sf_fetch_and_op(sf, SEAM_SUM, leaves, roots, fetched)
    end if
    call check(all(roots == [104, 200, 305]) .and. all(fetched == [0, 0, 0, 100, 300]), 'fetch')
  end subroutine

  subroutine gathers_and_scatters(split)
    logical, intent(in) :: split
    integer, asynchronous :: leaves(5), gathered(2), returned(5)
    leaves = 10*rank + [1, 2, 3, 4, 5]
    returned = 0
    if (split) then
      call seam_sf_gather_begin(sf, leaves, gathered, request)
      call seam_wait(request)
      call seam_sf_scatter_begin(sf, gathered, returned, request)
      call seam_wait(request)
    else
      call seam_sf_gather(sf, leaves, gathered)
      call seam_sf_scatter(sf, gathered, returned)
    end if
    call check(all(gathered == [10*left + 4, 10*right + 5]), 'gather')
    call check(all(returned == [0, 0, 0, leaves(4:)]), 'scatter')
  end subroutine

  subroutine answers_queries()
    integer(int64) :: nroots
    integer(int64), allocatable :: indices(:), leaves(:), degrees(:), roots(:)
    integer, allocatable :: owners(:)
    type(seam_plan_info) :: info
    type(seam_tuning) :: tuning
    call seam_sf_graph(sf, nroots, owners, indices, leaves)
    call check(nroots == 3 .and. all(owners == [left, right]), 'ranks count from 0')
    call check(all(indices == [3, 1]) .and. all(leaves == [5, 4]), 'indices count from 1')
    call seam_sf_degrees(sf, degrees)
    call check(all(degrees == [1, 0, 1]), 'degrees')
    call seam_sf_roots_of(sf, right, roots)
    call check(size(roots) == merge(1, 2, ranks > 2) .and. roots(1) == 3, 'roots_of')
    call seam_sf_info(sf, info)
    call check(info%entries == 2 .and. size(info%peers) == min(ranks - 1, 2), 'info')
    call check(seam_sf_status(sf) == SEAM_OK, 'status')
    call seam_sf_tune(sf, [1.0])
    call seam_sf_tuning(sf, tuning)
    call check(index(tuning%options, seam_sf_transport(sf)) > 0, 'tuning')
    if (form == 2) call check(seam_sf_transport(sf) == 'mpi', 'the transport')
  end subroutine

  subroutine expands()
    type(seam_sf) :: rows
    integer(int64), allocatable :: offsets(:)
    integer :: copies(5)
    offsets = [99]
    call seam_sf_expand(sf, [1, 3, 4, 7], offsets, rows)
    call check(size(offsets) == 3 .and. all(offsets == [1, 4, 6]), 'offsets count from 1')
    call seam_sf_bcast(rows, SEAM_REPLACE, 10*rank + [1, 2, 3, 4, 5, 6], copies)
    call check(all(copies == [10*left + [4, 5, 6], 10*right + [1, 2]]), 'rows')
    call seam_sf_destroy(rows)
  end subroutine

  subroutine derives()
    type(seam_sf) :: part, inverse, both
    integer :: u(5), roots(3)
    call seam_sf_restrict(sf, part, leaves=[.true., .true., .true., .false., .true.])
    u = [10*rank + [1, 2, 3], 0, 0]
    call seam_sf_bcast(part, SEAM_REPLACE, u, u)
    call check(all(u(4:) == [0, 10*left + 3]), 'restricted by leaf')
    call seam_sf_destroy(part)
    call seam_sf_restrict(sf, part, roots=[.true., .true., .false.])
    call seam_sf_invert(part, inverse)
    roots = 0
    call seam_sf_bcast(inverse, SEAM_REPLACE, 10*rank + [1, 2, 3, 4, 5], roots)
    call check(all(roots == [10*left + 4, 0, 0]), 'restricted by root, and inverted')
    call seam_sf_compose(sf, inverse, both)
    roots = 0
    call seam_sf_bcast(both, SEAM_REPLACE, 10*rank + [1, 2, 3], roots)
    call check(all(roots == [10*rank + 1, 0, 0]), 'composed')
    call seam_sf_destroy(part)
    call seam_sf_destroy(inverse)
    call seam_sf_destroy(both)
  end subroutine
end program
