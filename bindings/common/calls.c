#include "calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const exchange_form exchange_forms[EXCHANGE_KINDS] = {
    [GS] = {1, {"fields"}, {true}},
    [GS_DOT] = {2, {"x", "y"}, {false, false}},
    [GS_TUNE] = {1, {"fields"}, {false}},
    [SF_TUNE] = {1, {"fields"}, {false}},
    [BCAST] = {2, {"roots", "leaves"}, {false, true}},
    [REDUCE] = {2, {"leaves", "roots"}, {false, true}},
    [FETCH_AND_OP] = {3, {"leaves", "roots", "fetched"}, {false, true, true}},
    [GATHER] = {2, {"leaves", "gathered"}, {false, true}},
    [SCATTER] = {2, {"gathered", "leaves"}, {false, true}},
    [ALLREDUCE] = {2, {"inputs", "outputs"}, {false, true}},
    [ALLGATHER] = {2, {"inputs", "outputs"}, {false, true}},
    [REDUCE_SCATTER] = {2, {"inputs", "outputs"}, {false, true}}};

/* Makes the blocking call or begins the split one, with these arguments after the plan. */
#define RUN(blocking, split, ...)                                                                  \
  (x->request ? split(x->plan, __VA_ARGS__, x->call, x->request)                                   \
              : blocking(x->plan, __VA_ARGS__, x->call))

static seam_status run_works(const exchange *x, int n, const seam_work *works) {
  if (x->kind == ALLREDUCE) return RUN(seam_allreduce, seam_allreduce_begin, x->op, n, works);
  if (x->kind == ALLGATHER) return RUN(seam_allgather, seam_allgather_begin, n, works);
  return RUN(seam_reduce_scatter, seam_reduce_scatter_begin, x->op, n, works);
}

/* Pairs the i-th input with the i-th output. Returns false, with the cause, if they do not fit. */
static bool make_work(const exchange *x, int i, seam_work *work, char *cause) {
  const seam_field *in = &x->lists[0][i], *out = &x->lists[1][i];
  const int64_t count = x->kind == REDUCE_SCATTER ? out->length : in->length;
  const int64_t whole = x->kind == REDUCE_SCATTER ? in->length : out->length;
  if (in->type != out->type || in->size != out->size || in->space != out->space) {
    snprintf(cause, CAUSE_SIZE, "an input and its output differ in type or memory space");
  } else if (in->stride || out->stride) {
    snprintf(cause, CAUSE_SIZE, "the arrays of a collective must be contiguous");
  } else if (x->kind == ALLREDUCE ? whole != count
                                  : whole % x->ranks || whole / x->ranks != count) {
    snprintf(cause, CAUSE_SIZE,
             "an input has %" PRId64 " values and its output %" PRId64 ", but %s", in->length,
             out->length,
             x->kind == ALLREDUCE   ? "they must be equal"
             : x->kind == ALLGATHER ? "the output needs that many for each rank"
                                    : "the input needs that many for each rank");
  } else {
    *work = (seam_work){.in = in->data,
                        .out = out->data,
                        .count = count,
                        .type = in->type,
                        .space = in->space,
                        .size = in->size,
                        .in_offset = in->offset,
                        .out_offset = out->offset};
    return true;
  }
  return false;
}

__attribute__((noinline)) static seam_status run_collective(const exchange *x) {
  enum { WORKS_ON_STACK = 16 };
  if (!x->plan || x->nfields <= 0) return run_works(x, x->nfields, NULL);
  seam_work few[WORKS_ON_STACK];
  seam_work *works = x->nfields <= WORKS_ON_STACK ? few : calloc((size_t)x->nfields, sizeof *works);
  char cause[CAUSE_SIZE];
  bool fit = works;
  for (int i = 0; fit && i < x->nfields; i++) fit = make_work(x, i, &works[i], cause);
  if (!fit) seam_explain_next_failure(works ? cause : "there is no memory for so many arrays");
  const seam_status status = run_works(x, fit ? x->nfields : -1, works);
  if (works != few) free(works);
  return status;
}

seam_status exchange_run(const exchange *x) {
  const seam_field *a = x->lists[0], *b = x->lists[1], *c = x->lists[2];
  const int n = x->nfields;
  switch (x->kind) {
  case GS: return RUN(seam_gs_apply, seam_gs_begin, x->op, n, a);
  case GS_DOT: return RUN(seam_gs_dot, seam_gs_dot_begin, x->op, n, a, b, x->results);
  case GS_TUNE: return seam_gs_tune(x->plan, n, a);
  case SF_TUNE: return seam_sf_tune(x->plan, n, a);
  case BCAST: return RUN(seam_sf_bcast, seam_sf_bcast_begin, x->op, n, a, b);
  case REDUCE: return RUN(seam_sf_reduce, seam_sf_reduce_begin, x->op, n, a, b);
  case FETCH_AND_OP:
    return RUN(seam_sf_fetch_and_op, seam_sf_fetch_and_op_begin, x->op, n, a, b, c);
  case GATHER: return RUN(seam_sf_gather, seam_sf_gather_begin, n, a, b);
  case SCATTER: return RUN(seam_sf_scatter, seam_sf_scatter_begin, n, a, b);
  default: return run_collective(x);
  }
}

seam_status exchange_refuse(exchange *x, const char *cause) {
  if (x->plan) seam_explain_next_failure(cause);
  x->nfields = -1;
  return exchange_run(x);
}
