/* A chain of line elements, one to a rank. Neighbours share an end point and sum it. */
#include <seam.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  const int64_t ids[2] = {rank, rank + 1}; /* equal ids name the same point */
  double u[2] = {1, 1};

  seam_ctx *ctx;
  seam_gs *gs;
  if (seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx) || seam_gs_create(ctx, 2, ids, NULL, &gs) ||
      seam_gs_apply(gs, SEAM_SUM, 1, &(seam_field){.data = u, .type = SEAM_F64}, NULL)) {
    fprintf(stderr, "%s\n", seam_last_error());
    return MPI_Abort(MPI_COMM_WORLD, 1);
  }

  /* Each point now holds the number of elements that touch it. */
  const bool correct = u[0] == (rank > 0 ? 2 : 1) && u[1] == (rank < size - 1 ? 2 : 1);
  printf("rank %d: u = %g %g, %s\n", rank, u[0], u[1], correct ? "correct" : "WRONG");

  seam_gs_destroy(&gs);
  seam_ctx_destroy(&ctx);
  MPI_Finalize();
  return !correct;
}
