! With the older `mpi` module. A failure without `stat` must stop the program, with its message.
program stops
  use mpi
  use seam
  implicit none
  type(seam_ctx) :: ctx
  type(seam_gs) :: gs
  integer :: u(2) = [1, 2], ierror

  call MPI_Init(ierror)
  call seam_ctx_create(MPI_COMM_WORLD, ctx, 'transport=mpi')
  call seam_gs_create(ctx, [7, 7], gs)
  call seam_gs_apply(gs, SEAM_SUM, u)
  print '(a, i0)', 'the sum is ', u(1)
  call seam_gs_apply(gs, SEAM_SUM, u(:1))
  print '(a)', 'still running'
  call MPI_Finalize(ierror)
end program
