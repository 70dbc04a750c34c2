#include "calls.h"

#include <stddef.h>

const exchange_form exchange_forms[EXCHANGE_KINDS] = {
    [GS] = {1, {"fields"}, {true}},
    [GS_TUNE] = {1, {"fields"}, {false}},
    [SF_TUNE] = {1, {"fields"}, {false}},
    [BCAST] = {2, {"roots", "leaves"}, {false, true}},
    [REDUCE] = {2, {"leaves", "roots"}, {false, true}},
    [FETCH_AND_OP] = {3, {"leaves", "roots", "fetched"}, {false, true, true}},
    [GATHER] = {2, {"leaves", "gathered"}, {false, true}},
    [SCATTER] = {2, {"gathered", "leaves"}, {false, true}}};

/* Makes the blocking call or begins the split one, with these arguments after the plan. */
#define RUN(blocking, split, ...)                                                                  \
  (x->request ? split(x->plan, __VA_ARGS__, x->call, x->request)                                   \
              : blocking(x->plan, __VA_ARGS__, x->call))

seam_status exchange_run(const exchange *x) {
  const seam_field *a = x->lists[0], *b = x->lists[1], *c = x->lists[2];
  const int n = x->nfields;
  switch (x->kind) {
  case GS: return RUN(seam_gs_apply, seam_gs_begin, x->op, n, a);
  case GS_TUNE: return seam_gs_tune(x->plan, n, a);
  case SF_TUNE: return seam_sf_tune(x->plan, n, a);
  case BCAST: return RUN(seam_sf_bcast, seam_sf_bcast_begin, x->op, n, a, b);
  case REDUCE: return RUN(seam_sf_reduce, seam_sf_reduce_begin, x->op, n, a, b);
  case FETCH_AND_OP:
    return RUN(seam_sf_fetch_and_op, seam_sf_fetch_and_op_begin, x->op, n, a, b, c);
  case GATHER: return RUN(seam_sf_gather, seam_sf_gather_begin, n, a, b);
  default: return RUN(seam_sf_scatter, seam_sf_scatter_begin, n, a, b);
  }
}

seam_status exchange_refuse(exchange *x, const char *cause) {
  if (x->plan) seam_explain_next_failure(cause);
  x->nfields = -1;
  return exchange_run(x);
}

bool mpi_is_running(void) {
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started && !ended;
}

seam_status context_create(MPI_Fint comm, const char *options, seam_ctx **ctx) {
  /* Converting a handle while MPI is not running would abort; Seam reports that instead. */
  MPI_Comm converted = mpi_is_running() ? MPI_Comm_f2c(comm) : MPI_COMM_NULL;
  if (converted == (MPI_Comm)0) converted = MPI_COMM_NULL; /* Open MPI, for no such handle */
  return seam_ctx_create(converted, options, ctx);
}
