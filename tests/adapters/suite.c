#include "suite.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int rank, size;
int exchanges, plans, contexts, contexts_made, comparisons, reduced_values;
char forest_options[256];
const seam_gs *latest_gs;

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static seam_status counted(seam_status status, int *counter, int step) {
  if (status == SEAM_OK) *counter += step;
  return status;
}

seam_status seam_ctx_create(MPI_Comm comm, const char *options, seam_ctx **ctx) {
  contexts_made++;
  return counted(REAL(seam_ctx_create)(comm, options, ctx), &contexts, 1);
}

seam_status seam_ctx_destroy(seam_ctx **ctx) {
  contexts -= *ctx != NULL;
  return REAL(seam_ctx_destroy)(ctx);
}

int MPI_Comm_compare(MPI_Comm one, MPI_Comm other, int *likeness) {
  comparisons++;
  return PMPI_Comm_compare(one, other, likeness);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  reduced_values += count;
  return PMPI_Allreduce(in, out, count, type, op, comm);
}

seam_status seam_gs_create(seam_ctx *ctx, int64_t n, const int64_t *ids, const char *options,
                           seam_gs **gs) {
  const seam_status status = REAL(seam_gs_create)(ctx, n, ids, options, gs);
  latest_gs = *gs;
  return counted(status, &plans, 1);
}

seam_status seam_sf_create(seam_ctx *ctx, int64_t nroots, int64_t nleaves, const int64_t *leaves,
                           const seam_remote *roots, const char *options, seam_sf **sf) {
  (void)snprintf(forest_options, sizeof forest_options, "%s", options);
  return counted(REAL(seam_sf_create)(ctx, nroots, nleaves, leaves, roots, options, sf), &plans, 1);
}

seam_status seam_gs_destroy(seam_gs **gs) {
  plans -= *gs != NULL;
  return REAL(seam_gs_destroy)(gs);
}

seam_status seam_sf_destroy(seam_sf **sf) {
  plans -= *sf != NULL;
  return REAL(seam_sf_destroy)(sf);
}

seam_status seam_gs_release(seam_gs **gs) {
  plans -= *gs != NULL;
  return REAL(seam_gs_release)(gs);
}

seam_status seam_sf_release(seam_sf **sf) {
  plans -= *sf != NULL;
  return REAL(seam_sf_release)(sf);
}

seam_status seam_gs_apply(seam_gs *gs, seam_op op, int nfields, const seam_field *fields,
                          const seam_call *call) {
  return counted(REAL(seam_gs_apply)(gs, op, nfields, fields, call), &exchanges, 1);
}

seam_status seam_wait(seam_request **request) {
  const bool begun = *request != NULL;
  return counted(REAL(seam_wait)(request), &exchanges, begun);
}

int run_suite(const struct CMUnitTest *tests, int count) {
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  assert_in_range(size, 1, MAX_RANKS);
  for (int i = 0; i < count; i++) {
    if (rank == 0) print_message("%s\n", tests[i].name);
    const int before = exchanges;
    tests[i].test_func(NULL);
    assert_true(exchanges > before);
  }
  return EXIT_SUCCESS;
}

int draw(int seed, int of_rank, int index, int bound) {
  uint64_t x = (uint64_t)seed << 40 | (uint64_t)of_rank << 32 | (uint32_t)index;
  for (int round = 0; round < 3; round++) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15u + 1;
  return (int)((x >> 33) % (uint64_t)bound);
}
