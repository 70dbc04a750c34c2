! Calls the C interface through iso_c_binding. Every rank holds id 7, so its sum counts the ranks.
program main
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none

  integer(c_int), parameter :: seam_f64 = 1, seam_sum = 1

  type, bind(c) :: seam_field
    type(c_ptr) :: data = c_null_ptr
    integer(c_int) :: type = 0
    integer(c_int32_t) :: components = 0
    integer(c_int64_t) :: stride = 0
    integer(c_int) :: space = 0
    integer(c_int32_t) :: size = 0
    integer(c_int64_t) :: length = 0, reserved(3) = 0
  end type

  interface
    integer(c_int) function create_context(comm, ctx) bind(c)
      import
      integer(c_int), value :: comm
      type(c_ptr), intent(out) :: ctx
    end function
    integer(c_int) function seam_gs_create(ctx, n, ids, options, gs) bind(c)
      import
      type(c_ptr), value :: ctx, options
      integer(c_int64_t), value :: n
      integer(c_int64_t), intent(in) :: ids(*)
      type(c_ptr), intent(out) :: gs
    end function
    integer(c_int) function seam_gs_apply(gs, op, nfields, fields, call) bind(c)
      import
      type(c_ptr), value :: gs, call
      integer(c_int), value :: op, nfields
      type(seam_field) :: fields(*)
    end function
    integer(c_int) function seam_gs_destroy(gs) bind(c)
      import
      type(c_ptr), intent(inout) :: gs
    end function
    integer(c_int) function seam_ctx_destroy(ctx) bind(c)
      import
      type(c_ptr), intent(inout) :: ctx
    end function
  end interface

  real(c_double), target :: u(2) = [1, 5]
  type(seam_field) :: fields(1)
  type(c_ptr) :: ctx, gs
  integer :: ranks, ierror

  call MPI_Init(ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  fields(1) = seam_field(data=c_loc(u), type=seam_f64, length=2)
  call check(create_context(MPI_COMM_WORLD, ctx))
  call check(seam_gs_create(ctx, 2_c_int64_t, [7_c_int64_t, -1_c_int64_t], c_null_ptr, gs))
  call check(seam_gs_apply(gs, seam_sum, 1, fields, c_null_ptr))
  call check(seam_gs_destroy(gs))
  call check(seam_ctx_destroy(ctx))
  if (all(nint(u) == [ranks, 5])) print '(a)', 'correct'
  call MPI_Finalize(ierror)

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= 0) error stop 'a Seam call failed'
  end subroutine
end program
