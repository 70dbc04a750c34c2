! Calls the adapter as Neko does, on a periodic row of elements whose inner points have id 0.
module neko_checks
  use, intrinsic :: iso_c_binding
  use checks
  use seam_neko
  use seam_neko_settings
  implicit none
  integer, parameter :: add = 1, multiply = 2, minimum = 3, maximum = 4
  integer, parameter :: lx = 4, nelv = 3, n = lx**3*nelv
  integer(int64) :: dof(lx, lx, lx, nelv)
  type(c_ptr) :: recorded_event = c_null_ptr, recorded_stream = c_null_ptr

contains

  subroutine number_points()
    integer :: i, j, k, e
    do concurrent(i=1:lx, j=1:lx, k=1:lx, e=1:nelv)
      dof(i, j, k, e) = j + lx*(k - 1 + lx*modulo((rank*nelv + e - 1)*(lx - 1) + i - 1, ranks*nelv*(lx - 1)))
    end do
    dof(2:lx - 1, 2:lx - 1, 2:lx - 1, :) = 0
  end subroutine

  ! Whole numbers: an element's position in the row, from 1, after `shift` steps along it.
  function positions(shift) result(u)
    integer, intent(in) :: shift
    integer :: u(lx, lx, lx, nelv), e
    do e = 1, nelv
      u(:, :, :, e) = 1 + modulo(rank*nelv + e - 1 + shift, ranks*nelv)
    end do
  end function

  function expected(op) result(u)
    integer, intent(in) :: op
    integer :: u(lx, lx, lx, nelv), other(lx, lx, lx, nelv), side, i
    u = positions(0)
    do side = -1, 1, 2
      other = positions(side)
      i = merge(1, lx, side < 0)
      associate (a => u(i, :, :, :), b => other(i, :, :, :))
        if (op == add) a = a + b
        if (op == multiply) a = a*b
        if (op == minimum) a = min(a, b)
        if (op == maximum) a = max(a, b)
      end associate
    end do
  end function

  ! Neko passes its arrays on as vectors.
  subroutine op_vector(gs, u, op)
    type(seam_neko_gs), intent(in) :: gs
    real(real64), intent(inout) :: u(n)
    integer, intent(in) :: op
    call gs%op(u, op)
  end subroutine

  subroutine check_operations(gs)
    type(seam_neko_gs), intent(in) :: gs
    real(real64), dimension(lx, lx, lx, nelv) :: u, v, w
    real(real32) :: single(lx, lx, lx, nelv)
    integer :: op
    do op = add, maximum
      u = positions(0)
      single = positions(0)
      call op_vector(gs, u, op)
      call gs%op(single, op)
      call check(all(u == expected(op)) .and. all(single == expected(op)), 'one field')
    end do
    u = positions(0)
    v = 2*u
    w = -u
    call gs%op(u, v, w, add)
    call check(all(u == expected(add)) .and. all(v == 2*u) .and. all(w == -u), 'three fields')
  end subroutine

  ! MPICH has about 2,000 communicators, so contexts that were never freed would use them up.
  subroutine check_host()
    type(seam_neko_gs) :: fine, coarse, alone
    real(real64) :: ones(lx, lx, lx, nelv)
    integer :: round
    call fine%free()
    call fine%init(MPI_COMM_WORLD%MPI_VAL, dof, cuda=0, hip=0, opencl=0, queue=c_null_ptr)
    call coarse%init(MPI_COMM_WORLD%MPI_VAL, dof, cuda=1, bcknd=1)
    call check(.not. (fine%on_device .or. coarse%on_device), 'host arrays')
    call alone%init(MPI_COMM_SELF%MPI_VAL, dof)
    ones = 1
    call alone%op(ones, add)
    call check(all(ones(1, :, :, 1) == merge(2, 1, ranks == 1)), 'another communicator')
    call check_operations(fine)
    call fine%free()
    call check(.not. c_associated(fine%plan%handle), 'a freed plan')
    call check_operations(coarse)
    do round = 1, 2100
      call alone%init(MPI_COMM_SELF%MPI_VAL, dof(:, :, :, :1))
    end do
    call alone%free()
    call coarse%free()
    call coarse%free()
    call fine%init(MPI_COMM_WORLD%MPI_VAL, dof)
    call check_operations(fine)
    call fine%free()
  end subroutine

  subroutine check_settings()
    character(*), parameter :: rest = ' caf_signal=atomics per_peer=unpack'
    type(seam_neko_gs) :: gs
    call check(neko_options(.false.) == ' transport=neighbor tune=+caf,-openshmem'//rest, 'the host')
    call check(neko_options(.true.) == ' transport=neighbor tune=+caf,-nvshmem'//rest, 'a device')
    call gs%init(MPI_COMM_WORLD%MPI_VAL, dof)
    call check(seam_gs_transport(gs%plan) == 'neighbor', 'the transport')
    call check_operations(gs)
    call gs%free()
  end subroutine

  subroutine record(event, stream)
    type(c_ptr), target, intent(in) :: event
    type(c_ptr), intent(in) :: stream
    recorded_event = event
    recorded_stream = stream
  end subroutine

  ! A context of the test's own stands in for Neko's device layer, and owns the queue and arrays.
  subroutine check_device()
    type(seam_ctx) :: owner
    type(seam_device_info) :: device
    type(seam_neko_gs) :: gs
    type(c_ptr) :: arrays(3), event
    real(real64) :: u(lx, lx, lx, nelv)
    real(real32) :: single(lx, lx, lx, nelv)
    integer, target :: some_event
    integer :: i, stat

    call seam_ctx_create(MPI_COMM_WORLD, owner, 'device=opencl', stat)
    if (stat == SEAM_ERR_UNAVAILABLE) then
      print '(2a)', 'skipped: ', seam_last_error()
      return
    end if
    call seam_ctx_device(owner, device)
    do i = 1, 3
      call seam_device_allocate(owner, 8_int64*n, arrays(i))
      u = i*positions(0)
      call seam_device_write(owner, arrays(i), u)
    end do
    call gs%init(MPI_COMM_WORLD%MPI_VAL, dof, opencl=1, queue=device%stream)
    call check(gs%on_device, 'device arrays')
    event = c_loc(some_event)
    call gs%op_device(arrays, real64, add, device%stream, record, event)
    call check(c_associated(recorded_event, event), 'the event is recorded')
    call check(c_associated(recorded_stream, device%stream), 'on the stream')
    do i = 1, 3
      call seam_device_read(owner, arrays(i), u)
      call check(all(u == i*expected(add)), 'three device arrays')
    end do

    recorded_event = c_null_ptr
    single = positions(0)
    call seam_device_write(owner, arrays(1), single)
    call gs%op_device(arrays(:1), real32, maximum, device%stream, record)
    call seam_device_read(owner, arrays(1), single)
    call check(all(single == expected(maximum)) .and. .not. c_associated(recorded_event), 'no event')
    call gs%free()
    do i = 1, 3
      call seam_device_free(owner, arrays(i))
    end do
    call seam_ctx_destroy(owner)
  end subroutine
end module

program caller
  use neko_checks
  implicit none
  character(16) :: part
  call start()
  call number_points()
  call get_command_argument(1, part)
  select case (part)
  case ('host'); call check_host()
  case ('settings'); call check_settings()
  case ('device'); call check_device()
  case default; error stop 'name a part: host, settings or device'
  end select
  call finish()
end program
