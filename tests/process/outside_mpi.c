/* Calls before MPI_Init and after MPI_Finalize get an error, where MPI itself would abort. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <seam.h>

static void assert_no_context(void) {
  seam_ctx *ctx;
  assert_int_equal(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx), SEAM_ERR_STATE);
  assert_null(ctx);
  assert_non_null(strstr(seam_last_error(), "MPI"));
}

static void calls_before_mpi_init_are_refused(void **state) {
  (void)state;
  assert_no_context();
}

static int cancelled;

int MPI_Cancel(MPI_Request *request) {
  cancelled++;
  return PMPI_Cancel(request);
}

static void calls_after_mpi_finalize_are_refused(void **state) {
  (void)state;
  MPI_Init(NULL, NULL);
  seam_ctx *ctx;
  seam_gs *by_mpi, *by_shm, *by_node, *unborn;
  seam_sf *sf, *derived;
  seam_request *request;
  int64_t id = 1, values[3] = {0};
  const seam_field a = {.data = &values[0], .type = SEAM_I64};
  const seam_field b = {.data = &values[1], .type = SEAM_I64};
  const seam_field c = {.data = &values[2], .type = SEAM_I64};
  assert_int_equal(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx), SEAM_OK);
  assert_int_equal(seam_gs_create(ctx, 1, &id, "transport=mpi", &by_mpi), SEAM_OK);
  assert_int_equal(seam_gs_create(ctx, 1, &id, "transport=shm", &by_shm), SEAM_OK);
  assert_int_equal(seam_sf_create(ctx, 1, 1, NULL, &(seam_remote){0, 0}, NULL, &sf), SEAM_OK);
  assert_int_equal(seam_gs_apply(by_mpi, SEAM_SUM, 1, &a, NULL), SEAM_OK);
  seam_ctx *two_nodes;
  assert_int_equal(seam_ctx_create(MPI_COMM_WORLD, "ranks_per_node=1", &two_nodes), SEAM_OK);
  assert_int_equal(seam_gs_create(two_nodes, 1, &id, "transport=node", &by_node), SEAM_OK);
  assert_int_equal(seam_gs_apply(by_node, SEAM_SUM, 1, &a, NULL), SEAM_OK);
  const seam_work work = {.in = &id, .out = &id, .count = 1, .type = SEAM_I64};
  assert_int_equal(seam_allreduce(ctx, SEAM_SUM, 1, &work, NULL), SEAM_OK);
  assert_int_equal(seam_gs_begin(by_shm, SEAM_SUM, 1, &c, NULL, &request), SEAM_OK);
  MPI_Finalize();
  assert_int_equal(cancelled, 1); /* the receive that `node` posts for its next call */

  assert_no_context();
  assert_int_equal(seam_gs_create(ctx, 1, &id, NULL, &unborn), SEAM_ERR_STATE);
  assert_int_equal(seam_gs_number(by_mpi, &id, &(seam_numbering){0}), SEAM_ERR_STATE);
  assert_int_equal(seam_gs_forest(by_mpi, NULL, &derived), SEAM_ERR_STATE);
  assert_int_equal(seam_wait(&request), SEAM_ERR_STATE);
  assert_null(request);
  assert_int_equal(seam_gs_apply(by_mpi, SEAM_SUM, 1, &a, NULL), SEAM_ERR_STATE);
  assert_int_equal(seam_gs_apply(by_shm, SEAM_SUM, 1, &a, NULL), SEAM_ERR_STATE);
  assert_int_equal(seam_sf_bcast(sf, SEAM_SUM, 1, &a, &b, NULL), SEAM_ERR_STATE);
  assert_int_equal(seam_gs_tune(by_mpi, 1, &a), SEAM_ERR_STATE);
  assert_int_equal(seam_allreduce(ctx, SEAM_SUM, 1, &work, NULL), SEAM_ERR_STATE);
  assert_int_equal(seam_window_allocate(ctx, 1, &(void *){NULL}), SEAM_ERR_STATE);

  /* Destructors of global objects run this late. */
  seam_ctx_destroy(&ctx);
  seam_gs_destroy(&by_mpi);
  seam_gs_destroy(&by_shm);
  seam_gs_destroy(&by_node);
  seam_ctx_destroy(&two_nodes);
  seam_sf_destroy(&sf);
  assert_true(!ctx && !by_mpi && !by_shm && !sf);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(calls_before_mpi_init_are_refused),
                                     cmocka_unit_test(calls_after_mpi_finalize_are_refused)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
