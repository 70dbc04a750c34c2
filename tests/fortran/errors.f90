! Only the last rank is at fault, and every rank must learn why.
program errors
  use checks
  implicit none
  type :: point
    real(real64) :: x = 1, y = 1
  end type
  type(seam_gs) :: gs
  type(seam_sf) :: sf
  type(seam_request) :: request
  integer :: stat
  logical :: culprit

  call start()
  culprit = rank == ranks - 1
  call refuses_fields()
  call refuses_forest_fields()
  call refuses_creations()
  call refuses_missing_plans()
  call finish()
  call seam_ctx_create(MPI_COMM_WORLD, ctx, stat=stat)
  if (stat /= SEAM_ERR_STATE) error stop 'a context was made after MPI_Finalize'

contains

  ! Ends the exchange that the culprit has just spoilt, and makes a new plan.
  subroutine expect(words, split)
    character(*), intent(in) :: words
    logical, intent(in), optional :: split
    real(real64), asynchronous :: u(4)
    u = 1
    if (.not. culprit .and. present(split)) then
      call seam_gs_begin(gs, SEAM_SUM, u, request)
      call seam_wait(request, stat)
    else if (.not. culprit) then
      call seam_gs_apply(gs, SEAM_SUM, u, stat=stat)
    end if
    call check_failure(stat, merge(SEAM_ERR_ARGUMENT, SEAM_ERR_PEER, culprit), words)
    call check(seam_gs_status(gs) == stat, 'the plan has ended')
    call seam_gs_destroy(gs)
    call make_plan(gs)
  end subroutine

  subroutine apply_assumed_size(u)
    real(real64) :: u(*)
    call seam_gs_apply(gs, SEAM_SUM, u, stat=stat)
  end subroutine

  subroutine refuses_fields()
    real(real64), asynchronous, target :: u(8), v(3, 4)
    type(point), asynchronous, target :: points(4)
    logical :: mask(4) = .true.
    integer(int16) :: short(4) = 1
    u = 1
    v = 1
    call make_plan(gs)
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, u(::2), stat=stat)
    call expect('fields is not contiguous')
    if (culprit) call seam_gs_begin(gs, SEAM_SUM, v(1, :), request, stat=stat)
    call expect('fields is not contiguous', split=.true.)
    if (culprit) call seam_gs_begin(gs, SEAM_SUM, points%x, request, stat=stat)
    call expect('fields is not contiguous', split=.true.)
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, u(4:1:-1), stat=stat)
    call expect('fields is not contiguous')
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, v(:2, :), component_dim=1, stat=stat)
    call expect('fields is not contiguous')
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, [seam_field(u(:4)), seam_field(points%y)], stat=stat)
    call expect('fields(2) is not contiguous')
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, u(:3), stat=stat)
    call expect('has 3 entries, but the plan has 4')
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, v, stat=stat)
    call expect('has 12 entries, but the plan has 4')
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, v, component_dim=3, stat=stat)
    call expect('the dimension that component_dim names')
    if (culprit) call apply_assumed_size(u)
    call expect('no known size')
    if (culprit) call seam_gs_apply(gs, SEAM_REPLACE, points, stat=stat)
    call expect('not made by the function seam_field')
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, seam_field(u(:4), type=SEAM_F32), stat=stat)
    call expect('another size than its type')
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, mask, stat=stat)
    call expect('holds truth values')
    if (culprit) call seam_gs_apply(gs, SEAM_SUM, short, stat=stat)
    call expect('takes only SEAM_REPLACE; use int32')
    if (culprit) call seam_gs_apply(gs, SEAM_BAND, u(:4), stat=stat)
    call expect('not defined on the type f64')
    call check(all(u == 1) .and. all(v == 1) .and. all(points%x == 1), 'the data is untouched')
    call seam_gs_destroy(gs)
  end subroutine

  subroutine refuses_forest_fields()
    integer, target :: roots(2), leaves(2)
    integer :: length
    roots = 1
    do length = 0, 2
      call seam_sf_create(ctx, 2, [ranks - 1, ranks - 1], [1, 2], sf)
      if (.not. culprit) then
        call seam_sf_bcast(sf, SEAM_REPLACE, roots, leaves, stat=stat)
      else if (length < 2) then
        call seam_sf_bcast(sf, SEAM_REPLACE, roots, leaves(:length), stat=stat)
      else
        call seam_sf_bcast(sf, SEAM_REPLACE, roots, [seam_field(leaves), seam_field(roots)], stat=stat)
      end if
      call check_failure(stat, merge(SEAM_ERR_ARGUMENT, SEAM_ERR_PEER, culprit), 'leaves')
      call seam_sf_destroy(sf)
    end do
  end subroutine

  subroutine refuses_creations()
    integer(int64), allocatable :: offsets(:)
    type(seam_sf) :: rows
    integer :: ones(2) = 1
    if (culprit) call seam_gs_create(ctx, [1.0], gs, stat=stat)
    if (.not. culprit) call seam_gs_create(ctx, [1], gs, stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'ids is not an integer')
    call seam_gs_create(ctx, [1], gs, 'colour=red', stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'colour')
    call seam_sf_create(ctx, 1, [0], [merge(0, 1, culprit)], sf, stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'element 1 of indices is 0')
    call seam_sf_create(ctx, 1, [0], ones(:merge(2, 1, culprit)), sf, stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'ranks has 1 elements, but needs 2')
    call seam_sf_create(ctx, 1, [merge(2_int64**32, 0_int64, culprit)], [1], sf, stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'which is no rank')
    call seam_sf_create(ctx, 1, [0], [merge(2, 1, culprit)], sf, stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'counts from 0')
    call seam_sf_create_global(ctx, 1, [ranks], sf, leaves=ones(:merge(2, 1, culprit)), stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'leaves has 2 elements, but needs 1')
    call seam_sf_create_global(ctx, 1, [ranks], sf)
    call seam_sf_expand(sf, ones(:merge(1, 2, culprit)), offsets, rows, stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'root_offsets has 1 elements, but needs 2')
    call seam_sf_restrict(sf, rows, leaves=ones(:merge(0, 1, culprit)) > 0, stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'leaves has 0 elements, but needs 1')
    call seam_sf_restrict(sf, rows, roots=ones, stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'roots is not a logical array')
    call seam_sf_destroy(sf)
  end subroutine

  subroutine refuses_missing_plans()
    integer(int64), allocatable :: counts(:)
    integer :: u(4) = 0
    call seam_gs_apply(gs, SEAM_SUM, u, stat=stat)
    call check_failure(stat, SEAM_ERR_ARGUMENT, 'plan is NULL')
    call seam_sf_degrees(sf, counts, stat)
    call check(stat == SEAM_ERR_ARGUMENT .and. size(counts) == 0, 'a query on no forest')
  end subroutine
end program
