! The calls that give arrays. They allocate them, and leave them empty on failure.
module seam_queries
  use seam_c_interface
  use seam_types
  implicit none
  private
  public :: seam_ctx_features, seam_gs_shared, seam_gs_multiplicity, seam_gs_number, seam_gs_info, &
    seam_sf_degrees, seam_sf_graph, seam_sf_roots_of, seam_sf_info, seam_gs_tuning, seam_sf_tuning

contains

  subroutine seam_ctx_features(ctx, topic, features, stat)
    type(seam_ctx), intent(in) :: ctx
    integer, intent(in) :: topic
    type(seam_feature), allocatable, intent(out) :: features(:)
    integer, intent(out), optional :: stat
    type(c_feature), pointer :: listed(:)
    type(c_ptr) :: address
    integer :: count, i
    count = 0
    call report(c_features(ctx%handle, topic, count, address), stat)
    allocate (features(count))
    if (count > 0) call c_f_pointer(address, listed, [count])
    do i = 1, count
      features(i)%name = text_at(listed(i)%name)
      features(i)%help = text_at(listed(i)%help)
      features(i)%values = text_at(listed(i)%values)
      features(i)%reason = text_at(listed(i)%reason)
      features(i)%selected = listed(i)%selected
    end do
  end subroutine

  integer(c_int64_t) function entries_of(gs)
    type(seam_gs), intent(in) :: gs
    type(c_plan_info) :: info
    entries_of = 0
    if (c_gs_info(gs%handle, info) == SEAM_OK) entries_of = info%entries
  end function

  ! Whether each entry's id also lives on another rank.
  subroutine seam_gs_shared(gs, shared, stat)
    type(seam_gs), intent(in) :: gs
    logical, allocatable, intent(out) :: shared(:)
    integer, intent(out), optional :: stat
    logical(c_bool), allocatable :: bytes(:)
    allocate (bytes(entries_of(gs)))
    call report(c_gs_shared(gs%handle, bytes), stat)
    shared = bytes
  end subroutine

  ! The number of entries, on all ranks, that have each entry's id.
  subroutine seam_gs_multiplicity(gs, counts, stat)
    type(seam_gs), intent(in) :: gs
    integer(c_int64_t), allocatable, intent(out) :: counts(:)
    integer, intent(out), optional :: stat
    allocate (counts(entries_of(gs)))
    call report(c_gs_multiplicity(gs%handle, counts), stat)
  end subroutine

  ! Collective. Numbers the ids from 1; an entry without one gets SEAM_NO_ID.
  subroutine seam_gs_number(gs, numbers, numbering, stat)
    type(seam_gs), intent(in) :: gs
    integer(c_int64_t), allocatable, intent(out) :: numbers(:)
    type(seam_numbering), intent(out), optional :: numbering
    integer, intent(out), optional :: stat
    type(seam_numbering) :: found
    integer :: status
    allocate (numbers(entries_of(gs)), source=int(SEAM_NO_ID, c_int64_t))
    status = c_gs_number(gs%handle, numbers, found)
    call report(status, stat)
    if (status /= SEAM_OK) numbers = numbers(:0)
    where (numbers /= SEAM_NO_ID) numbers = numbers + 1
    if (present(numbering)) numbering = seam_numbering(found%first + 1, found%owned, found%total)
  end subroutine

  subroutine get_info(ask, plan, info, stat)
    procedure(ask_info) :: ask
    type(c_ptr), intent(in) :: plan
    type(seam_plan_info), intent(out) :: info
    integer, intent(out), optional :: stat
    type(c_plan_info) :: found
    integer(c_int32_t), pointer :: peers(:)
    integer(c_int64_t), pointer :: sent(:), received(:)
    call report(ask(plan, found), stat)
    info%entries = found%entries
    info%plan_bytes = found%plan_bytes
    info%device_bytes = found%device_bytes
    info%isa = text_at(found%isa)
    allocate (info%peers(found%npeers), info%sent(found%npeers), info%received(found%npeers))
    if (found%npeers == 0) return
    call c_f_pointer(found%peers, peers, [found%npeers])
    call c_f_pointer(found%sent, sent, [found%npeers])
    call c_f_pointer(found%received, received, [found%npeers])
    info%peers(:) = peers
    info%sent(:) = sent
    info%received(:) = received
  end subroutine

  subroutine seam_gs_info(gs, info, stat)
    type(seam_gs), intent(in) :: gs
    type(seam_plan_info), intent(out) :: info
    integer, intent(out), optional :: stat
    call get_info(c_gs_info, gs%handle, info, stat)
  end subroutine

  subroutine seam_sf_info(sf, info, stat)
    type(seam_sf), intent(in) :: sf
    type(seam_plan_info), intent(out) :: info
    integer, intent(out), optional :: stat
    call get_info(c_sf_info, sf%handle, info, stat)
  end subroutine

  subroutine get_tuning(ask, plan, tuning, stat)
    procedure(ask_tuning) :: ask
    type(c_ptr), intent(in) :: plan
    type(seam_tuning), intent(out) :: tuning
    integer, intent(out), optional :: stat
    type(c_tuning) :: found
    type(c_candidate), pointer :: listed(:)
    integer :: i
    call report(ask(plan, found), stat)
    tuning%options = text_at(found%options)
    tuning%split_transport = text_at(found%split_transport)
    tuning%skipped = text_at(found%skipped)
    tuning%reused = found%reused
    tuning%seconds = found%seconds
    tuning%entry_bytes = found%entry_bytes
    allocate (tuning%candidates(found%ncandidates))
    if (found%ncandidates > 0) call c_f_pointer(found%candidates, listed, [found%ncandidates])
    do i = 1, found%ncandidates
      tuning%candidates(i)%transport = text_at(listed(i)%transport)
      tuning%candidates(i)%options = text_at(listed(i)%options)
      tuning%candidates(i)%seconds = listed(i)%seconds
      tuning%candidates(i)%rounds = listed(i)%rounds
      tuning%candidates(i)%usable = listed(i)%usable
      tuning%candidates(i)%reason = text_at(listed(i)%reason)
    end do
  end subroutine

  subroutine seam_gs_tuning(gs, tuning, stat)
    type(seam_gs), intent(in) :: gs
    type(seam_tuning), intent(out) :: tuning
    integer, intent(out), optional :: stat
    call get_tuning(c_gs_tuning, gs%handle, tuning, stat)
  end subroutine

  subroutine seam_sf_tuning(sf, tuning, stat)
    type(seam_sf), intent(in) :: sf
    type(seam_tuning), intent(out) :: tuning
    integer, intent(out), optional :: stat
    call get_tuning(c_sf_tuning, sf%handle, tuning, stat)
  end subroutine

  subroutine get_sizes(sf, nroots, nleaves)
    type(seam_sf), intent(in) :: sf
    integer(c_int64_t), intent(out) :: nroots, nleaves
    if (c_sf_graph(sf%handle, nroots, nleaves) == SEAM_OK) return
    nroots = 0
    nleaves = 0
  end subroutine

  ! The number of leaves, on all ranks, that hang from each root.
  subroutine seam_sf_degrees(sf, degrees, stat)
    type(seam_sf), intent(in) :: sf
    integer(c_int64_t), allocatable, intent(out) :: degrees(:)
    integer, intent(out), optional :: stat
    integer(c_int64_t) :: nroots, nleaves
    call get_sizes(sf, nroots, nleaves)
    allocate (degrees(nroots))
    call report(c_sf_degrees(sf%handle, degrees), stat)
  end subroutine

  ! The arguments of seam_sf_create that make this forest.
  subroutine seam_sf_graph(sf, nroots, ranks, indices, leaves, stat)
    type(seam_sf), intent(in) :: sf
    integer(c_int64_t), intent(out), optional :: nroots
    integer, allocatable, intent(out), optional :: ranks(:)
    integer(c_int64_t), allocatable, intent(out), optional :: indices(:), leaves(:)
    integer, intent(out), optional :: stat
    integer(c_int64_t) :: count, nleaves
    integer(c_int64_t), allocatable :: positions(:)
    type(c_remote), allocatable :: roots(:)
    call get_sizes(sf, count, nleaves)
    allocate (positions(nleaves), roots(nleaves))
    call report(c_sf_graph(sf%handle, leaves=positions, roots=roots), stat)
    if (present(nroots)) nroots = count
    if (present(ranks)) ranks = roots%rank
    if (present(indices)) indices = roots%index + 1
    if (present(leaves)) leaves = positions + 1
  end subroutine

  ! The roots of this rank that the leaves of `rank` hang from, as that rank listed them.
  subroutine seam_sf_roots_of(sf, rank, roots, stat)
    type(seam_sf), intent(in) :: sf
    integer, intent(in) :: rank
    integer(c_int64_t), allocatable, intent(out) :: roots(:)
    integer, intent(out), optional :: stat
    integer(c_int64_t) :: count
    if (c_sf_roots_of(sf%handle, rank, count) /= SEAM_OK) count = 0
    allocate (roots(count))
    call report(c_sf_roots_of(sf%handle, rank, count, roots), stat)
    roots = roots + 1
  end subroutine
end module
