/* With a timeout, a rank that misses a creation or a destruction fails it on all ranks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#include <seam.h>

static void miss(bool destruction) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  seam_ctx *ctx;
  seam_gs *gs = NULL;
  static const char impatient[] = "timeout=1s stall=off";
  assert_int_equal(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx), SEAM_OK);
  MPI_Barrier(MPI_COMM_WORLD);
  /* On a busy machine even this creation may time out, which the rest expects of it too. */
  if (destruction) seam_gs_create(ctx, 1, (int64_t[]){1}, impatient, &gs);

  if (rank == 1) MPI_Barrier(MPI_COMM_WORLD);
  assert_int_equal(gs ? seam_gs_destroy(&gs) : seam_gs_create(ctx, 0, NULL, impatient, &gs),
                   SEAM_ERR_TIMEOUT);
  assert_null(gs);
  if (rank != 1) MPI_Barrier(MPI_COMM_WORLD);

  assert_int_equal(seam_gs_create(ctx, 0, NULL, NULL, &gs), SEAM_ERR_TIMEOUT);
  assert_non_null(strstr(seam_last_error(), "out of step"));
  assert_int_equal(seam_ctx_destroy(&ctx), SEAM_OK);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  miss(false);
  miss(true);
  return MPI_Finalize();
}
