! Ending calls, plans and contexts, and asking how they stand.
module seam_handles
  use seam_c_interface
  use seam_types
  implicit none
  private
  public :: seam_test, seam_wait, seam_ctx_destroy, seam_gs_destroy, seam_sf_destroy, &
    seam_gs_status, seam_sf_status, seam_gs_transport, seam_sf_transport, seam_last_error, &
    seam_version, seam_status_name, seam_type_name, seam_op_name, seam_gs_advance, seam_ctx_status, &
    seam_gs_release, seam_sf_release

contains

  ! Says that entries 1 to `last` are final, so that Seam may combine them while they are in cache.
  subroutine seam_gs_advance(request, last, stat)
    type(seam_request), intent(in) :: request
    integer, intent(in) :: last
    integer, intent(out), optional :: stat
    call report(c_gs_advance(request%handle, int(last, c_int64_t)), stat)
  end subroutine

  subroutine seam_test(request, ready, stat)
    type(seam_request), intent(in) :: request
    logical, intent(out) :: ready
    integer, intent(out), optional :: stat
    logical(c_bool) :: arrived
    call report(c_test(request%handle, arrived), stat)
    ready = arrived
  end subroutine

  subroutine seam_wait(request, stat)
    type(seam_request), intent(inout) :: request
    integer, intent(out), optional :: stat
    call report(c_wait(request%handle), stat)
  end subroutine

  subroutine seam_ctx_destroy(ctx, stat)
    type(seam_ctx), intent(inout) :: ctx
    integer, intent(out), optional :: stat
    call report(c_ctx_destroy(ctx%handle), stat)
  end subroutine

  subroutine seam_gs_destroy(gs, stat)
    type(seam_gs), intent(inout) :: gs
    integer, intent(out), optional :: stat
    call report(c_gs_destroy(gs%handle), stat)
  end subroutine

  subroutine seam_sf_destroy(sf, stat)
    type(seam_sf), intent(inout) :: sf
    integer, intent(out), optional :: stat
    call report(c_sf_destroy(sf%handle), stat)
  end subroutine

  ! These two wait for nobody, so they suit a final procedure.
  subroutine seam_gs_release(gs, stat)
    type(seam_gs), intent(inout) :: gs
    integer, intent(out), optional :: stat
    call report(c_gs_release(gs%handle), stat)
  end subroutine

  subroutine seam_sf_release(sf, stat)
    type(seam_sf), intent(inout) :: sf
    integer, intent(out), optional :: stat
    call report(c_sf_release(sf%handle), stat)
  end subroutine

  integer function seam_ctx_status(ctx)
    type(seam_ctx), intent(in) :: ctx
    seam_ctx_status = c_ctx_status(ctx%handle)
  end function

  integer function seam_gs_status(gs)
    type(seam_gs), intent(in) :: gs
    seam_gs_status = c_gs_status(gs%handle)
  end function

  function seam_gs_transport(gs) result(text)
    type(seam_gs), intent(in) :: gs
    character(:), allocatable :: text
    text = text_at(c_gs_transport(gs%handle))
  end function

  integer function seam_sf_status(sf)
    type(seam_sf), intent(in) :: sf
    seam_sf_status = c_sf_status(sf%handle)
  end function

  function seam_sf_transport(sf) result(text)
    type(seam_sf), intent(in) :: sf
    character(:), allocatable :: text
    text = text_at(c_sf_transport(sf%handle))
  end function

  function seam_last_error() result(text)
    character(:), allocatable :: text
    text = text_at(c_last_error())
  end function

  function seam_version() result(text)
    character(:), allocatable :: text
    text = text_at(c_version())
  end function

  function seam_status_name(status) result(text)
    integer, intent(in) :: status
    character(:), allocatable :: text
    text = text_at(c_status_name(status))
  end function

  function seam_type_name(type) result(text)
    integer, intent(in) :: type
    character(:), allocatable :: text
    text = text_at(c_type_name(type))
  end function

  function seam_op_name(op) result(text)
    integer, intent(in) :: op
    character(:), allocatable :: text
    text = text_at(c_op_name(op))
  end function
end module
