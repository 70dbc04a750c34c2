! The names that the Fortran fragments of the docs may use.
program scene
  use mpi_f08
  use seam
  implicit none
  integer, parameter :: lx = 4, nelv = 2, n = lx**3*nelv
  type(seam_ctx) :: ctx
  type(seam_gs) :: gs
  integer :: rank, ranks, left, right, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  call seam_ctx_create(MPI_COMM_WORLD, ctx)
  call seam_gs_create(ctx, [(rank*(n - 1) + i, i=1, n)], gs)
  ! The fragments go here.
  call seam_gs_destroy(gs)
  call seam_ctx_destroy(ctx)
  call MPI_Finalize()
end program
