! Collectives over a context. Each takes a scalar, a contiguous array or a list of fields, and the
! same for its results.
module seam_collectives
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t, c_ptr
  use seam_types
  implicit none
  private :: c_int, c_int64_t, c_ptr

  interface
    ! Every rank gets the fold of all ranks' inputs; in place without `outputs`.
    subroutine seam_allreduce(ctx, op, inputs, outputs, stream, stat) &
        bind(c, name='seam_fortran_allreduce')
      import
      type(seam_ctx), intent(in) :: ctx
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: inputs, outputs
      optional :: outputs
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_allreduce_begin(ctx, op, inputs, outputs, request, stream, stat) &
        bind(c, name='seam_fortran_allreduce_begin')
      import
      type(seam_ctx), intent(in) :: ctx
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: inputs, outputs
      optional :: outputs
      type(seam_request), intent(out) :: request
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! An output has a block for each rank, which gets that rank's input.
    subroutine seam_allgather(ctx, inputs, outputs, stream, stat) &
        bind(c, name='seam_fortran_allgather')
      import
      type(seam_ctx), intent(in) :: ctx
      type(*), dimension(..), asynchronous, target :: inputs, outputs
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_allgather_begin(ctx, inputs, outputs, request, stream, stat) &
        bind(c, name='seam_fortran_allgather_begin')
      import
      type(seam_ctx), intent(in) :: ctx
      type(*), dimension(..), asynchronous, target :: inputs, outputs
      type(seam_request), intent(out) :: request
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! An input has a block for each rank, which gets the fold of those blocks.
    subroutine seam_reduce_scatter(ctx, op, inputs, outputs, stream, stat) &
        bind(c, name='seam_fortran_reduce_scatter')
      import
      type(seam_ctx), intent(in) :: ctx
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: inputs, outputs
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_reduce_scatter_begin(ctx, op, inputs, outputs, request, stream, stat) &
        bind(c, name='seam_fortran_reduce_scatter_begin')
      import
      type(seam_ctx), intent(in) :: ctx
      integer(c_int), value :: op
      type(*), dimension(..), asynchronous, target :: inputs, outputs
      type(seam_request), intent(out) :: request
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! Host memory that the ranks of a node map, for c_f_pointer. Large arrays in it are not copied.
    subroutine seam_window_allocate(ctx, bytes, memory, stat) &
        bind(c, name='seam_fortran_window_allocate')
      import
      type(seam_ctx), intent(in) :: ctx
      integer(c_int64_t), value :: bytes
      type(c_ptr), intent(out) :: memory
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_window_free(ctx, memory, stat) bind(c, name='seam_fortran_window_free')
      import
      type(seam_ctx), intent(in) :: ctx
      type(c_ptr), intent(inout) :: memory
      integer(c_int), intent(out), optional :: stat
    end subroutine
  end interface

  ! The same on the context's device, for seam_device_field.
  procedure(seam_window_allocate), bind(c, name='seam_fortran_device_window_allocate') :: &
    seam_device_window_allocate
  procedure(seam_window_free), bind(c, name='seam_fortran_device_window_free') :: &
    seam_device_window_free
end module
