/* A program on MPI sessions alone never calls MPI_Init. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>
#include <seam.h>

#ifdef MPI_SESSION_NULL
static MPI_Comm comm;
static int size;

static void assert_sums(seam_ctx *ctx, const char *options) {
  seam_gs *gs;
  int64_t value = 1;
  const seam_status status = seam_gs_create(ctx, 1, (int64_t[]){7}, options, &gs);
  if (status != SEAM_OK) fail_msg("%s: %s", options, seam_last_error());
  const seam_field field = {.data = &value, .type = SEAM_I64};
  assert_int_equal(seam_gs_apply(gs, SEAM_SUM, 1, &field, NULL), SEAM_OK);
  assert_int_equal(value, size);
  assert_int_equal(seam_gs_destroy(&gs), SEAM_OK);
}

static void every_transport_and_the_collectives_work(void **state) {
  (void)state;
  for (int apart = 0; apart < 2; apart++) {
    seam_ctx *ctx;
    assert_int_equal(seam_ctx_create(comm, apart ? "ranks_per_node=1" : NULL, &ctx), SEAM_OK);
    const seam_feature *all;
    int count = 0;
    assert_int_equal(seam_ctx_features(ctx, SEAM_TRANSPORTS, &count, &all), SEAM_OK);
    for (const seam_feature *f = all; f < all + count; f++) {
      char options[64];
      (void)snprintf(options, sizeof options, "transport=%s", f->name);
      if (!f->reason) assert_sums(ctx, options);
    }
    assert_sums(ctx, "tune=on check=on");
    int64_t value = 2;
    const seam_work work = {.in = &value, .out = &value, .count = 1, .type = SEAM_I64};
    assert_int_equal(seam_allreduce(ctx, SEAM_SUM, 1, &work, NULL), SEAM_OK);
    assert_int_equal(value, 2 * size);
    assert_int_equal(seam_ctx_destroy(&ctx), SEAM_OK);
  }
  seam_ctx *ctx;
  assert_int_equal(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx), SEAM_ERR_STATE);
}

int main(void) {
  MPI_Session session;
  MPI_Group group;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "seam.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Comm_size(comm, &size);
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_transport_and_the_collectives_work)};
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  return failures;
}
#else
int main(void) { return puts("skipped: this MPI has no sessions") < 0; }
#endif
