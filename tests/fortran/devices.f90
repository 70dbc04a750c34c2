! On OpenCL, whose memory is a handle and an offset.
program devices
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  character(*), parameter :: scale = &
    'KERNEL { if (THREAD < 12) ((GLOBAL int *)m0)[THREAD] *= (int)NUMBER(1); }'
  type(seam_gs) :: gs
  type(seam_device_info) :: device
  type(seam_plan_info) :: info
  type(c_ptr) :: memory
  integer :: u(12), stat

  call start()
  call seam_ctx_device(ctx, device, stat)
  call check(stat /= SEAM_OK, 'a context has no device unless it is asked for')
  call seam_ctx_destroy(ctx)
  call seam_ctx_create(MPI_COMM_WORLD, ctx, 'device=opencl', stat)
  if (stat == SEAM_ERR_UNAVAILABLE) then
    print '(2a)', 'skipped: ', seam_last_error()
    call finish()
    stop
  end if
  call seam_ctx_device(ctx, device)
  call check(device%kind == 'opencl' .and. c_associated(device%stream), 'the device')
  call seam_ctx_set_stream(ctx, device%stream)
  call make_plan(gs)

  call seam_device_allocate(ctx, 48_int64, memory)
  call seam_device_write(ctx, memory, [7, 7, 1, 2, 3, 4, 7, 10, 20, 30, 40, 7])
  call seam_gs_apply(gs, SEAM_SUM, stream=device%stream, fields= &
    seam_device_field(memory, SEAM_I32, 4, components=2, stride=5_int64, offset=8_int64))
  call seam_device_launch(ctx, scale, 1, [memory], [0_int64, 2_int64])
  call seam_device_synchronize(ctx)
  call seam_device_read(ctx, memory, u(2:), offset=4_int64)
  call check(all(u(2:) == 2*[7, sums(), 7, 10*sums(), 7]), 'a strided field, then a kernel')
  call seam_gs_info(gs, info)
  call check(info%device_bytes > 0, 'the plan is on the device')

  call seam_device_read(ctx, memory, u(::2), stat=stat)
  call check_failure(stat, SEAM_ERR_ARGUMENT, 'not contiguous')
  call seam_gs_apply(gs, SEAM_SUM, seam_device_field(memory, SEAM_I32, 3), stat=stat)
  call check_failure(stat, SEAM_ERR_ARGUMENT, 'has 3 entries')
  call seam_gs_destroy(gs)
  call seam_device_free(ctx, memory)

  call seam_device_window_allocate(ctx, 8_int64, memory)
  call seam_device_write(ctx, memory, [1, 2])
  call seam_allreduce(ctx, SEAM_SUM, seam_device_field(memory, SEAM_I32, 2))
  call seam_device_read(ctx, memory, u(:2))
  call check(all(u(:2) == ranks*[1, 2]) .and. seam_ctx_status(ctx) == SEAM_OK, 'a device window')
  call seam_device_window_free(ctx, memory)
  call check(.not. c_associated(memory), 'a freed window')
  call finish()
end program
