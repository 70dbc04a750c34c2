! The calls of seam.h that Fortran can make as they are.
module seam_c_interface
  use, intrinsic :: iso_c_binding
  use seam_types, only: seam_numbering
  implicit none

  type, bind(c) :: c_remote
    integer(c_int32_t) :: rank
    integer(c_int64_t) :: index
  end type

  type, bind(c) :: c_feature
    type(c_ptr) :: name, help, values, reason
    logical(c_bool) :: selected
    integer(c_int64_t) :: reserved(3)
  end type

  type, bind(c) :: c_plan_info
    integer(c_int64_t) :: entries = 0, plan_bytes = 0
    integer(c_int32_t) :: npeers = 0
    type(c_ptr) :: peers = c_null_ptr, sent = c_null_ptr, received = c_null_ptr, isa = c_null_ptr
    integer(c_int64_t) :: device_bytes = 0, reserved(7) = 0
  end type

  type, bind(c) :: c_candidate
    type(c_ptr) :: transport, options
    real(c_double) :: seconds
    integer(c_int32_t) :: rounds
    logical(c_bool) :: usable
    type(c_ptr) :: reason
    integer(c_int64_t) :: reserved(4)
  end type

  type, bind(c) :: c_tuning
    type(c_ptr) :: options = c_null_ptr, split_transport = c_null_ptr, skipped = c_null_ptr
    logical(c_bool) :: reused = .false.
    real(c_double) :: seconds = 0
    integer(c_int64_t) :: entry_bytes = 0
    integer(c_int32_t) :: ncandidates = 0
    type(c_ptr) :: candidates = c_null_ptr
    integer(c_int64_t) :: reserved(4) = 0
  end type

  abstract interface
    type(c_ptr) function give_text() bind(c)
      import
    end function
    type(c_ptr) function name_value(value) bind(c)
      import
      integer(c_int), value :: value
    end function
    type(c_ptr) function name_plan(plan) bind(c)
      import
      type(c_ptr), value :: plan
    end function
    integer(c_int) function end_handle(handle) bind(c)
      import
      type(c_ptr), intent(inout) :: handle
    end function
    integer(c_int) function ask_status(plan) bind(c)
      import
      type(c_ptr), value :: plan
    end function
    integer(c_int) function ask_info(plan, info) bind(c)
      import
      type(c_ptr), value :: plan
      type(c_plan_info), intent(inout) :: info
    end function
    integer(c_int) function ask_tuning(plan, tuning) bind(c)
      import
      type(c_ptr), value :: plan
      type(c_tuning), intent(inout) :: tuning
    end function
    integer(c_int) function ask_counts(plan, counts) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), intent(out) :: counts(*)
    end function
  end interface

  procedure(give_text), bind(c, name='seam_last_error') :: c_last_error
  procedure(give_text), bind(c, name='seam_version') :: c_version
  procedure(name_value), bind(c, name='seam_status_name') :: c_status_name
  procedure(name_value), bind(c, name='seam_type_name') :: c_type_name
  procedure(name_value), bind(c, name='seam_op_name') :: c_op_name
  procedure(name_plan), bind(c, name='seam_gs_transport') :: c_gs_transport
  procedure(name_plan), bind(c, name='seam_sf_transport') :: c_sf_transport
  procedure(end_handle), bind(c, name='seam_ctx_destroy') :: c_ctx_destroy
  procedure(end_handle), bind(c, name='seam_gs_destroy') :: c_gs_destroy
  procedure(end_handle), bind(c, name='seam_sf_destroy') :: c_sf_destroy
  procedure(end_handle), bind(c, name='seam_gs_release') :: c_gs_release
  procedure(end_handle), bind(c, name='seam_sf_release') :: c_sf_release
  procedure(end_handle), bind(c, name='seam_wait') :: c_wait
  procedure(ask_status), bind(c, name='seam_ctx_status') :: c_ctx_status
  procedure(ask_status), bind(c, name='seam_gs_status') :: c_gs_status
  procedure(ask_status), bind(c, name='seam_sf_status') :: c_sf_status
  procedure(ask_info), bind(c, name='seam_gs_info') :: c_gs_info
  procedure(ask_info), bind(c, name='seam_sf_info') :: c_sf_info
  procedure(ask_tuning), bind(c, name='seam_gs_tuning') :: c_gs_tuning
  procedure(ask_tuning), bind(c, name='seam_sf_tuning') :: c_sf_tuning
  procedure(ask_counts), bind(c, name='seam_gs_multiplicity') :: c_gs_multiplicity
  procedure(ask_counts), bind(c, name='seam_sf_degrees') :: c_sf_degrees

  interface
    integer(c_int) function c_test(request, ready) bind(c, name='seam_test')
      import
      type(c_ptr), value :: request
      logical(c_bool), intent(out) :: ready
    end function
    integer(c_int) function c_gs_advance(request, end) bind(c, name='seam_gs_advance')
      import
      type(c_ptr), value :: request
      integer(c_int64_t), value :: end
    end function
    integer(c_int) function c_features(ctx, topic, count, features) &
        bind(c, name='seam_ctx_features')
      import
      type(c_ptr), value :: ctx
      integer(c_int), value :: topic
      integer(c_int), intent(inout) :: count
      type(c_ptr), intent(out) :: features
    end function
    integer(c_int) function c_gs_shared(gs, shared) bind(c, name='seam_gs_shared')
      import
      type(c_ptr), value :: gs
      logical(c_bool), intent(out) :: shared(*)
    end function
    integer(c_int) function c_gs_number(gs, numbers, numbering) bind(c, name='seam_gs_number')
      import
      type(c_ptr), value :: gs
      integer(c_int64_t), intent(inout) :: numbers(*)
      type(seam_numbering), intent(inout) :: numbering
    end function
    integer(c_int) function c_sf_graph(sf, nroots, nleaves, leaves, roots) &
        bind(c, name='seam_sf_graph')
      import
      type(c_ptr), value :: sf
      integer(c_int64_t), intent(inout), optional :: nroots, nleaves, leaves(*)
      type(c_remote), intent(out), optional :: roots(*)
    end function
    integer(c_int) function c_sf_roots_of(sf, rank, count, roots) bind(c, name='seam_sf_roots_of')
      import
      type(c_ptr), value :: sf
      integer(c_int), value :: rank
      integer(c_int64_t), intent(inout) :: count
      integer(c_int64_t), intent(out), optional :: roots(*)
    end function
    subroutine report(status, stat) bind(c, name='seam_fortran_report')
      import
      integer(c_int), value :: status
      integer(c_int), intent(out), optional :: stat
    end subroutine
    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! Empty for NULL.
  function text_at(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    text = ''
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [strlen(address)])
    text = transfer(letters, repeat(' ', size(letters)))
  end function

  subroutine flush_output() bind(c, name='seam_fortran_flush')
    use, intrinsic :: iso_fortran_env, only: output_unit
    integer :: ignored
    flush (output_unit, iostat=ignored)
  end subroutine
end module
