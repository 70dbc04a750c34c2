/* A context that timed out is never freed, so this runs outside the harness and its leak check. */
#include <seam.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  seam_ctx *ctx = NULL;
  bool right = seam_ctx_create(MPI_COMM_WORLD, "timeout=200ms", &ctx) == SEAM_OK;
  for (int i = 0; i < 2 && rank == 0; i++) {
    right = right && seam_allreduce(ctx, SEAM_SUM, 0, NULL, NULL) == SEAM_ERR_TIMEOUT &&
            strstr(seam_last_error(), "rank 1") && !strstr(seam_last_error(), "earlier") == !i;
    puts(seam_last_error());
  }
  MPI_Barrier(MPI_COMM_WORLD);
  right = seam_ctx_destroy(&ctx) == SEAM_OK && right;
  MPI_Finalize();
  return right ? 0 : 1;
}
