! Every rank holds id 7, so its sum counts the ranks.
program main
  use mpi
  use seam
  implicit none
  type(seam_ctx) :: ctx
  type(seam_gs) :: gs
  integer :: u(2) = [1, 5], ranks, ierror

  call MPI_Init(ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call seam_ctx_create(MPI_COMM_WORLD, ctx)
  call seam_gs_create(ctx, [7, SEAM_NO_ID], gs)
  call seam_gs_apply(gs, SEAM_SUM, u)
  call seam_gs_destroy(gs)
  call seam_ctx_destroy(ctx)
  if (all(u == [ranks, 5])) print '(a)', 'correct'
  call MPI_Finalize(ierror)
end program
