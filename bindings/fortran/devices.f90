! Device memory by its handle: a pointer, a cl_mem or an id<MTLBuffer>. None of this is collective.
module seam_device_calls
  use seam_c_interface
  use seam_types
  implicit none
  private
  public :: seam_device_field, seam_device_info, seam_ctx_device, seam_ctx_set_stream, &
    seam_device_allocate, seam_device_free, seam_device_write, seam_device_read, &
    seam_device_synchronize, seam_device_launch, SEAM_BLOCK_THREADS

  integer, parameter :: SEAM_BLOCK_THREADS = 256

  type :: seam_device_info
    character(:), allocatable :: kind, name
    type(c_ptr) :: stream = c_null_ptr
    logical :: has_f64 = .false.
  end type

  type, bind(c) :: c_device_info
    type(c_ptr) :: kind = c_null_ptr, name = c_null_ptr, stream = c_null_ptr
    logical(c_bool) :: has_f64 = .false.
    integer(c_int64_t) :: reserved(4) = 0
  end type

  interface
    ! A field of `entries` entries, `offset` bytes into the memory. The rest is as in seam.h.
    function seam_device_field(memory, type, entries, components, stride, offset, size) &
        bind(c, name='seam_fortran_device_field')
      import
      type(c_ptr), value :: memory
      integer(c_int), value :: type, entries
      integer(c_int), intent(in), optional :: components, size
      integer(c_int64_t), intent(in), optional :: stride, offset
      type(seam_field) :: seam_device_field
    end function

    subroutine seam_ctx_set_stream(ctx, stream, stat) bind(c, name='seam_fortran_set_stream')
      import
      type(seam_ctx), intent(in) :: ctx
      type(c_ptr), value :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_device_allocate(ctx, bytes, memory, stat) bind(c, name='seam_fortran_allocate')
      import
      type(seam_ctx), intent(in) :: ctx
      integer(c_int64_t), value :: bytes
      type(c_ptr), intent(out) :: memory
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_device_free(ctx, memory, stat) bind(c, name='seam_fortran_free')
      import
      type(seam_ctx), intent(in) :: ctx
      type(c_ptr), intent(inout) :: memory
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! These copy a whole contiguous array, and wait for the stream.
    subroutine seam_device_write(ctx, memory, from, offset, stream, stat) &
        bind(c, name='seam_fortran_write')
      import
      type(seam_ctx), intent(in) :: ctx
      type(c_ptr), value :: memory
      type(*), dimension(..), intent(in) :: from
      integer(c_int64_t), intent(in), optional :: offset
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_device_read(ctx, memory, to, offset, stream, stat) &
        bind(c, name='seam_fortran_read')
      import
      type(seam_ctx), intent(in) :: ctx
      type(c_ptr), value :: memory
      type(*), dimension(..), intent(inout) :: to
      integer(c_int64_t), intent(in), optional :: offset
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    subroutine seam_device_synchronize(ctx, stream, stat) bind(c, name='seam_fortran_synchronize')
      import
      type(seam_ctx), intent(in) :: ctx
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    ! Queues a kernel, with up to 4 memories and 16 numbers.
    subroutine seam_device_launch(ctx, source, blocks, memory, numbers, stream, stat) &
        bind(c, name='seam_fortran_launch')
      import
      type(seam_ctx), intent(in) :: ctx
      character(kind=c_char, len=*), intent(in) :: source
      integer(c_int), value :: blocks
      type(c_ptr), intent(in) :: memory(:)
      integer(c_int64_t), intent(in), optional :: numbers(:)
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine

    integer(c_int) function c_ctx_device(ctx, info) bind(c, name='seam_ctx_device')
      import
      type(c_ptr), value :: ctx
      type(c_device_info), intent(inout) :: info
    end function
  end interface

contains

  subroutine seam_ctx_device(ctx, info, stat)
    type(seam_ctx), intent(in) :: ctx
    type(seam_device_info), intent(out) :: info
    integer, intent(out), optional :: stat
    type(c_device_info) :: found
    call report(c_ctx_device(ctx%handle, found), stat)
    info%kind = text_at(found%kind)
    info%name = text_at(found%name)
    info%stream = found%stream
    info%has_f64 = found%has_f64
  end subroutine
end module
