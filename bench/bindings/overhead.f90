! What the module adds to a call, beside C on the same tiny plans. Fails above 50 ns.
program overhead
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use seam
  implicit none

  interface
    real(c_double) function time_c_calls(which, count, gs, sf, values) bind(c)
      import
      integer(c_int), value :: which, count
      type(c_ptr), value :: gs, sf
      real(c_double) :: values(*)
    end function
  end interface

  integer, parameter :: calls = 2000, turns = 201
  character(*), parameter :: names(4) = [character(24) :: 'gather-scatter', &
    'gather-scatter, 3 fields', 'broadcast', 'begin and wait']
  real(c_double), asynchronous, target :: values(2, 2, 2, 2, 3) = 0
  real(c_double) :: c(turns), fortran(turns), added(4)
  type(seam_ctx) :: ctx
  type(seam_gs) :: gs
  type(seam_sf) :: sf
  integer :: which, i

  call MPI_Init()
  call seam_ctx_create(MPI_COMM_SELF, ctx)
  call seam_gs_create(ctx, [(modulo(i, 12), i=1, 16)], gs)
  call seam_sf_create_global(ctx, 16, [(i, i=16, 1, -1)], sf)
  print '(a24, 3a10)', 'ns per call', 'C', 'Fortran', 'added'
  do which = 1, size(names)
    do i = 1, turns
      c(i) = time_c_calls(which, calls, gs%handle, sf%handle, values)*1e9/calls
      fortran(i) = time_calls(values(:, :, :, :, 1), values(:, :, :, :, 2), &
                              values(:, :, :, :, 3))*1e9/calls
    end do
    if (any(c < 0)) error stop 'a call from C failed'
    added(which) = median(fortran - c)
    print '(a24, 3f10.1)', names(which), median(c), median(fortran), added(which)
  end do
  call seam_sf_destroy(sf)
  call seam_gs_destroy(gs)
  call seam_ctx_destroy(ctx)
  call MPI_Finalize()
  if (any(added > 50)) stop 1

contains

  real(c_double) function time_calls(u, v, w)
    real(c_double), dimension(:, :, :, :), asynchronous, target :: u, v, w
    type(seam_request) :: request
    integer :: n
    time_calls = -MPI_Wtime()
    do n = 1, calls
      select case (which)
      case (1)
        call seam_gs_apply(gs, SEAM_SUM, u)
      case (2)
        call seam_gs_apply(gs, SEAM_SUM, [seam_field(u), seam_field(v), seam_field(w)])
      case (3)
        call seam_sf_bcast(sf, SEAM_REPLACE, u, v)
      case (4)
        call seam_gs_begin(gs, SEAM_SUM, u, request)
        call seam_wait(request)
      end select
    end do
    time_calls = time_calls + MPI_Wtime()
  end function

  real(c_double) function median(x)
    real(c_double), intent(in) :: x(turns)
    integer :: k
    median = minval(x, mask=[(2*count(x <= x(k)) > turns, k=1, turns)])
  end function
end program
