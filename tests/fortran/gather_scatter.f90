program gather_scatter
  use checks
  implicit none
  integer, parameter :: given(4) = [1, 2, 3, 4]
  type(seam_gs) :: gs

  call start()
  call make_plan(gs)
  call takes_every_intrinsic_type()
  call takes_arrays_of_any_rank()
  call takes_components_in_either_order()
  call takes_lists_of_fields()
  call takes_pairs_and_records()
  call splits_calls()
  call takes_inner_products()
  call answers_queries()
  call assembles_through_a_forest()
  call tunes()
  call seam_gs_destroy(gs)
  call takes_wide_ids_options_and_flags()
  call takes_an_empty_rank()
  call releases_in_any_order()
  call names_the_constants_as_c_does()
  call finish()

contains

  subroutine takes_every_intrinsic_type()
    real(real64) :: d(4) = given
    real(real32) :: s(4) = given
    complex(real64) :: z(4) = given*(1, -1)
    complex(real32) :: c(4) = given*(1, -1)
    integer(int8) :: i1(4) = int(given, int8)
    integer(int32) :: i4(4) = -given
    integer(int64) :: i8(4) = given*2_int64**40
    logical :: mask(4)
    mask = [rank == 0, .false., .true., .false.]
    call seam_gs_apply(gs, SEAM_SUM, d)
    call seam_gs_apply(gs, SEAM_SUM, s)
    call seam_gs_apply(gs, SEAM_SUM, z)
    call seam_gs_apply(gs, SEAM_SUM, c)
    call seam_gs_apply(gs, SEAM_SUM, i1)
    call seam_gs_apply(gs, SEAM_MIN, i4)
    call seam_gs_apply(gs, SEAM_SUM, i8)
    call seam_gs_apply(gs, SEAM_LOR, mask)
    call check(all(d == sums()) .and. all(s == sums()), 'reals')
    call check(all(z == sums()*(1, -1)) .and. all(c == sums()*(1, -1)), 'complex numbers')
    call check(all(i1 == sums()) .and. all(i4 == [-1, -3, -3, -4]), 'integers')
    call check(all(i8 == sums()*2_int64**40), 'wide integers')
    call check(all(mask .eqv. [.true., .true., .true., .false.]), 'logicals')
  end subroutine

  subroutine takes_arrays_of_any_rank()
    real(real64) :: u(2, 1, 2, 3)
    u = reshape([given, given, given], shape(u))
    call seam_gs_apply(gs, SEAM_SUM, u(:, :, :, 2))
    call check(all([u] == [given, sums(), given]), 'a contiguous section of rank 3')
  end subroutine

  subroutine takes_components_in_either_order()
    real(real64) :: v(3, 2, 2), w(6, 2)
    v = reshape(spread(given, 1, 3)*spread([1, 10, 100], 2, 4), shape(v))
    w = reshape([7, given, 7, 7, 10*given, 7], shape(w))
    call seam_gs_apply(gs, SEAM_SUM, v, component_dim=1)
    call seam_gs_apply(gs, SEAM_SUM, w(2:5, :), component_dim=2)
    call check(all([v] == [spread(sums(), 1, 3)*spread([1, 10, 100], 2, 4)]), 'adjacent components')
    call check(all([w] == [7, sums(), 7, 7, 10*sums(), 7]), 'strided components')
  end subroutine

  subroutine takes_lists_of_fields()
    real(real64), target :: p(4), many(4, 100)
    integer, target :: w(4, 2)
    type(seam_field) :: fields(100)
    integer :: i
    p = given
    w = spread(given, 2, 2)
    many = spread(given, 2, 100)
    call seam_gs_apply(gs, SEAM_SUM, [seam_field(p), seam_field(w, component_dim=2)])
    call check(all(p == sums()) .and. all([w] == [sums(), sums()]), 'a list of two')
    fields = [(seam_field(many(:, i)), i=1, 100)]
    call seam_gs_apply(gs, SEAM_SUM, fields(1:100:2))
    call check(all([many(:, 99:100)] == [sums(), given]), 'every other field of a long list')
  end subroutine

  subroutine takes_pairs_and_records()
    use, intrinsic :: iso_c_binding
    type, bind(c) :: pair
      real(c_double) :: value
      integer(c_int32_t) :: index
    end type
    type(pair), target :: pairs(4)
    character(3) :: words(4) = ['one', 'two', 'six', 'ten']
    pairs = [pair(rank, rank), pair(2, 20), pair(3, 30), pair(4, 40)]
    call seam_gs_apply(gs, SEAM_MAXLOC, seam_field(pairs, type=SEAM_F64_I32))
    call check(all(pairs%index == [ranks - 1, 30, 30, 40]), 'pairs')
    pairs(3) = pair(-1, 9)
    call seam_gs_apply(gs, SEAM_REPLACE, seam_field(pairs))
    call seam_gs_apply(gs, SEAM_REPLACE, words)
    call check(pairs(2)%index == 9 .and. all(words == ['one', 'six', 'six', 'ten']), 'records')
  end subroutine

  subroutine splits_calls()
    real(real64), asynchronous :: u(4), v(4)
    type(seam_request) :: first, second
    logical :: ready
    integer :: stat
    u = [1, 0, 0, 0]
    v = given
    call seam_gs_begin(gs, SEAM_SUM, u, first)
    call seam_gs_begin(gs, SEAM_MAX, v, second)
    u(2:) = given(2:)
    call seam_gs_advance(first, 4)
    call seam_gs_advance(first, 5, stat)
    call check(stat == SEAM_ERR_ARGUMENT, 'advancing past the last entry')
    ready = .false.
    do while (.not. ready)
      call seam_test(second, ready)
    end do
    call seam_wait(second)
    call seam_wait(first)
    call seam_wait(first)
    call check(all(u == sums()) .and. all(v == [1, 3, 3, 4]), 'two calls in flight')
  end subroutine

  ! The entries are an id on all ranks, two copies of this rank's own, and one without an id.
  subroutine takes_inner_products()
    real(real64), asynchronous, target :: u(4) = [1, 2, 2, 3], one, two(2)
    real(real32), target :: v(2, 4) = 2
    type(seam_request) :: request
    integer :: stat
    one = 0
    two = 0
    call seam_gs_dot(gs, SEAM_SUM, u, u, one)
    call check(one == 1 + 13*ranks, 'one product')
    call seam_gs_dot_begin(gs, SEAM_SUM_INVARIANT, [seam_field(u), seam_field(v, component_dim=1)], &
                           [seam_field(u), seam_field(v, component_dim=1)], two, request)
    call seam_wait(request)
    call check(all(two == [1 + 13*ranks, 8 + 16*ranks]), 'two products')
    call seam_gs_dot(gs, SEAM_SUM, u, u, two, stat=stat)
    call check(stat == SEAM_ERR_ARGUMENT .and. index(seam_last_error(), 'each pair') > 0, 'results')
  end subroutine

  subroutine answers_queries()
    logical, allocatable :: shared(:)
    integer(int64), allocatable :: counts(:), numbers(:)
    type(seam_numbering) :: numbering
    type(seam_plan_info) :: info
    type(seam_feature), allocatable :: features(:)
    integer :: i
    call seam_gs_shared(gs, shared)
    call check(all(shared .eqv. [ranks > 1, .false., .false., .false.]), 'shared')
    call seam_gs_multiplicity(gs, counts)
    call check(all(counts == [ranks, 2, 2, 1]), 'multiplicity')
    call seam_gs_number(gs, numbers, numbering)
    call check(all(numbers == [1, rank + 2, rank + 2, SEAM_NO_ID]), 'numbers count from 1')
    call check(numbering%first == merge(1, rank + 2, rank == 0), 'the first number')
    call check(numbering%owned == merge(2, 1, rank == 0) .and. numbering%total == ranks + 1, 'total')
    call seam_gs_info(gs, info)
    call check(info%entries == 4 .and. info%plan_bytes > 0, 'sizes')
    call check(all(info%peers == pack([(i, i=0, ranks - 1)], [(i /= rank, i=0, ranks - 1)])), 'peers')
    call check(sum(info%sent) == ranks - 1 .and. sum(info%received) == ranks - 1, 'traffic')
    call seam_ctx_features(ctx, SEAM_ISAS, features)
    do i = 1, size(features)
      call check(features(i)%selected .eqv. features(i)%name == info%isa, 'the instruction set')
    end do
    call check(count(features%selected) == 1 .and. seam_gs_status(gs) == SEAM_OK, 'features')
  end subroutine

  subroutine assembles_through_a_forest()
    type(seam_sf) :: sf
    integer :: assembled(2)
    assembled = 0
    call seam_gs_forest(gs, sf)
    call seam_sf_reduce(sf, SEAM_SUM, given, assembled)
    call check(all(assembled == merge([ranks, 5], [5, 0], rank == 0)), 'assembly')
    call seam_sf_destroy(sf)
  end subroutine

  subroutine tunes()
    real(real32) :: v(3, 4)
    type(seam_tuning) :: tuning
    logical :: listed
    integer :: i
    call seam_gs_tune(gs, v, component_dim=1)
    call seam_gs_tuning(gs, tuning)
    call check(index(tuning%options, seam_gs_transport(gs)) > 0, 'the options pin the choice')
    call check((tuning%skipped /= '') .eqv. ranks == 1, 'only a lone rank skips tuning')
    if (ranks == 1) return
    listed = .false.
    do i = 1, size(tuning%candidates)
      associate (c => tuning%candidates(i))
        if (c%transport == seam_gs_transport(gs)) listed = listed .or. c%usable
        call check(c%seconds > 0 .or. c%reason /= '', 'a time, or why there is none')
      end associate
    end do
    call check(listed .and. tuning%entry_bytes == 12, 'the choice, for these fields')
  end subroutine

  subroutine takes_wide_ids_options_and_flags()
    integer(int64) :: ids(2, 2)
    character(40) :: padded = 'ids=gslib transport=mpi'
    real(real64) :: u(2) = [1, 2]
    ids(1, :) = [1, -1]*(2_int64**40 + rank)
    call seam_gs_create(ctx, ids(1, :), gs, options=padded)
    call check(seam_gs_transport(gs) == 'mpi', 'the transport')
    call seam_gs_apply(gs, SEAM_SUM, u, flags=SEAM_TRANSPOSE)
    call check(all(u == [3, 2]), 'a flagged id, transposed')
    call seam_gs_destroy(gs)
  end subroutine

  subroutine takes_an_empty_rank()
    integer, allocatable :: ids(:), u(:)
    allocate (ids(5:merge(2, 5, rank == 0)), u(5:merge(2, 5, rank == 0)))
    ids(:) = 9
    u(:) = 1
    call seam_gs_create(ctx, ids, gs)
    call seam_gs_apply(gs, SEAM_SUM, u)
    call check(all(u == ranks - 1), 'the other ranks')
    call seam_gs_destroy(gs)
  end subroutine

  subroutine releases_in_any_order()
    use, intrinsic :: iso_c_binding, only: c_associated
    type(seam_sf) :: sf
    integer :: u(4)
    call make_plan(gs)
    call seam_gs_forest(gs, sf)
    if (rank == 0) call seam_gs_release(gs)
    if (rank /= 0) call seam_sf_release(sf)
    call MPI_Barrier(MPI_COMM_WORLD)
    call check(c_associated(gs%handle) .neqv. c_associated(sf%handle), 'one handle is null')
    call seam_gs_release(gs)
    call seam_sf_release(sf)
    call make_plan(gs)
    u = given
    call seam_gs_apply(gs, SEAM_SUM, u)
    call check(all(u == sums()), 'a plan made after the releases')
    call seam_gs_release(gs)
  end subroutine

  subroutine names_the_constants_as_c_does()
    call check(seam_type_name(SEAM_OPAQUE) == 'opaque', 'the last type')
    call check(seam_op_name(SEAM_COMMON_PREFIX) == 'common_prefix', 'the last operation')
    call check(seam_op_name(SEAM_COMMON_PREFIX + 1) == '', 'no operation is missing')
    call check(seam_status_name(SEAM_ERR_TIMEOUT) == 'SEAM_ERR_TIMEOUT', 'the last status')
    call check(verify(seam_version(), '0123456789.') == 0 .and. len(seam_version()) > 4, 'version')
  end subroutine
end program
