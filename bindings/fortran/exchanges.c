/* The module's exchanges. */
#include "fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIELDS_ON_STACK = 48 };

#define OPAQUE                                                                                     \
  "is of a kind or type that is opaque to Seam, and takes only SEAM_REPLACE; use int32, int64, "   \
  "real32 or real64, or name a pair's type in seam_field"
#define NOT_A_FIELD "is of a derived type, and was not made by the function seam_field"

typedef struct {
  int nlists;
  descriptor *lists[MOST_LISTS];
  const int *component_dim, *flags;
  void *const *stream;
  descriptor *results; /* of inner products */
} arguments;

/* The fault of the i-th field of a list, or else its wrong number of entries. */
__attribute__((cold)) static seam_status
refuse_field(exchange *x, int list, int i, const char *fault, int64_t entries, int64_t expected) {
  char name[32], cause[CAUSE_SIZE];
  snprintf(name, sizeof name, x->nfields > 1 ? "%s(%d)" : "%s", exchange_forms[x->kind].names[list],
           i + 1);
  if (fault)
    snprintf(cause, sizeof cause, "the argument %s %s", name, fault);
  else
    snprintf(cause, sizeof cause,
             "the argument %s has %" PRId64 " entries, but the plan has %" PRId64
             "; pass a section of that size, or name the components' dimension in component_dim",
             name, entries, expected);
  return exchange_refuse(x, cause);
}

__attribute__((cold)) static seam_status refuse_count(exchange *x, int list, int count) {
  const char *const *names = exchange_forms[x->kind].names;
  char cause[CAUSE_SIZE];
  snprintf(cause, sizeof cause, "there are %d fields in %s, but %d in %s", x->nfields, names[0],
           count, names[list]);
  return exchange_refuse(x, cause);
}

HOT seam_status bind_field(exchange *x, int list, int i, const fortran_field *f, int64_t entries) {
  const char *fault = f->tag & TAG_TRUTH && !f->fault ? layout_check_truth(x->op) : f->fault;
  if (!fault && is_undefined_on_opaque((seam_type)(f->tag & TAG_TYPE), x->op)) fault = OPAQUE;
  if (fault || (is_gather_scatter(x->kind) && f->entries != entries))
    return refuse_field(x, list, i, fault, f->entries, entries);
  x->lists[list][i] = (seam_field){.data = f->data,
                                   .type = (seam_type)(f->tag & TAG_TYPE),
                                   .components = f->components,
                                   .stride = f->stride,
                                   .space = f->tag & TAG_DEVICE ? SEAM_DEVICE : SEAM_HOST,
                                   .size = f->size,
                                   .length = f->length,
                                   .offset = f->offset};
  return SEAM_OK;
}

HOT seam_status bind_list(exchange *x, int list, descriptor *a, const int *component_dim,
                          int64_t entries) {
  const int count = field_count(a);
  if (count != x->nfields) return refuse_count(x, list, count);
  if (!is_derived(a)) {
    const fortran_field f = field_of_array(a, component_dim);
    return bind_field(x, list, 0, &f, entries);
  }
  if (!may_be_list(a)) return refuse_field(x, list, 0, NOT_A_FIELD, 0, 0);
  if (component_dim)
    return refuse_field(x, list, 0, "is a seam_field, which takes component_dim when it is made", 0,
                        0);
  const char *item = a->base_addr;
  const int64_t step = a->rank ? a->dim[0].sm : 0;
  seam_status status = SEAM_OK;
  for (int i = 0; i < count && status == SEAM_OK; i++, item += step) {
    const fortran_field *f = (const fortran_field *)item;
    status = (f->tag & ~(uint64_t)TAG_ALL) == FIELD_MARK
                 ? bind_field(x, list, i, f, entries)
                 : refuse_field(x, list, i, NOT_A_FIELD, 0, 0);
  }
  return status;
}

static seam_status bind_results(exchange *x, descriptor *a) {
  const fortran_field f = field_of_array(a, NULL);
  x->results = f.data;
  return !f.fault && !f.stride && f.length == x->nfields
             ? SEAM_OK
             : exchange_refuse(
                   x, "the argument results must be contiguous, with one value for each pair");
}

HOT seam_status bind_and_run(exchange *x, const arguments *a, int64_t entries, seam_field *fields) {
#pragma GCC unroll 3
  for (int list = 0; list < a->nlists; list++) {
    x->lists[list] = fields + list * x->nfields;
    const seam_status status = bind_list(x, list, a->lists[list], a->component_dim, entries);
    if (status != SEAM_OK) return status;
  }
  const seam_status status = a->results ? bind_results(x, a->results) : SEAM_OK;
  return status == SEAM_OK ? exchange_run(x) : status;
}

HOT void run(exchange_kind kind, const fortran_plan *plan, int op, const arguments *a,
             seam_request **request, int *stat) {
  exchange x = {.kind = kind,
                .ranks = (int)plan->entries,
                .plan = plan->handle,
                .op = (seam_op)op,
                .nfields = field_count(a->lists[0]),
                .request = request};
  seam_call call;
  if (a->flags || a->stream) {
    call = (seam_call){.flags = a->flags ? (uint32_t)*a->flags : 0,
                       .stream = a->stream ? *a->stream : NULL};
    x.call = &call;
  }
  seam_field few[FIELDS_ON_STACK];
  const size_t count = (size_t)x.nfields * (size_t)a->nlists;
  seam_field *fields = count <= FIELDS_ON_STACK ? few : malloc(count * sizeof *fields);
  const seam_status status = fields ? bind_and_run(&x, a, plan->entries, fields)
                                    : exchange_refuse(&x, "there is no memory for so many fields");
  if (fields != few) free(fields);
  if (status != SEAM_OK || stat) seam_fortran_report(status, stat);
}

/* Every exchange ends in the same optional arguments, those of optional.inc. */
#define OPTIONAL const int *component_dim, const int *flags, void *const *stream, int *stat
#define RUN(kind, op, request, nlists, ...)                                                        \
  run(kind, plan, op, &(arguments){nlists, {__VA_ARGS__}, component_dim, flags, stream, NULL},     \
      request, stat)

void seam_fortran_gs_apply(const fortran_plan *plan, int op, descriptor *fields, OPTIONAL) {
  RUN(GS, op, NULL, 1, fields);
}

void seam_fortran_gs_begin(const fortran_plan *plan, int op, descriptor *fields,
                           seam_request **request, OPTIONAL) {
  RUN(GS, op, request, 1, fields);
}

void seam_fortran_gs_dot_begin(const fortran_plan *plan, int op, descriptor *x, descriptor *y,
                               descriptor *results, seam_request **request, OPTIONAL) {
  run(GS_DOT, plan, op, &(arguments){2, {x, y}, component_dim, flags, stream, results}, request,
      stat);
}

void seam_fortran_gs_dot(const fortran_plan *plan, int op, descriptor *x, descriptor *y,
                         descriptor *results, OPTIONAL) {
  seam_fortran_gs_dot_begin(plan, op, x, y, results, NULL, component_dim, flags, stream, stat);
}

void seam_fortran_sf_bcast(const fortran_plan *plan, int op, descriptor *roots, descriptor *leaves,
                           OPTIONAL) {
  RUN(BCAST, op, NULL, 2, roots, leaves);
}

void seam_fortran_sf_bcast_begin(const fortran_plan *plan, int op, descriptor *roots,
                                 descriptor *leaves, seam_request **request, OPTIONAL) {
  RUN(BCAST, op, request, 2, roots, leaves);
}

void seam_fortran_sf_reduce(const fortran_plan *plan, int op, descriptor *leaves, descriptor *roots,
                            OPTIONAL) {
  RUN(REDUCE, op, NULL, 2, leaves, roots);
}

void seam_fortran_sf_reduce_begin(const fortran_plan *plan, int op, descriptor *leaves,
                                  descriptor *roots, seam_request **request, OPTIONAL) {
  RUN(REDUCE, op, request, 2, leaves, roots);
}

void seam_fortran_sf_fetch_and_op(const fortran_plan *plan, int op, descriptor *leaves,
                                  descriptor *roots, descriptor *fetched, OPTIONAL) {
  RUN(FETCH_AND_OP, op, NULL, 3, leaves, roots, fetched);
}

void seam_fortran_sf_fetch_and_op_begin(const fortran_plan *plan, int op, descriptor *leaves,
                                        descriptor *roots, descriptor *fetched,
                                        seam_request **request, OPTIONAL) {
  RUN(FETCH_AND_OP, op, request, 3, leaves, roots, fetched);
}

void seam_fortran_sf_gather(const fortran_plan *plan, descriptor *leaves, descriptor *gathered,
                            OPTIONAL) {
  RUN(GATHER, SEAM_REPLACE, NULL, 2, leaves, gathered);
}

void seam_fortran_sf_gather_begin(const fortran_plan *plan, descriptor *leaves,
                                  descriptor *gathered, seam_request **request, OPTIONAL) {
  RUN(GATHER, SEAM_REPLACE, request, 2, leaves, gathered);
}

void seam_fortran_sf_scatter(const fortran_plan *plan, descriptor *gathered, descriptor *leaves,
                             OPTIONAL) {
  RUN(SCATTER, SEAM_REPLACE, NULL, 2, gathered, leaves);
}

void seam_fortran_sf_scatter_begin(const fortran_plan *plan, descriptor *gathered,
                                   descriptor *leaves, seam_request **request, OPTIONAL) {
  RUN(SCATTER, SEAM_REPLACE, request, 2, gathered, leaves);
}

static void tune(exchange_kind kind, const fortran_plan *plan, descriptor *fields,
                 const int *component_dim, int *stat) {
  run(kind, plan, SEAM_REPLACE, &(arguments){1, {fields}, component_dim, NULL, NULL, NULL}, NULL,
      stat);
}

void seam_fortran_gs_tune(const fortran_plan *plan, descriptor *fields, const int *component_dim,
                          int *stat) {
  tune(GS_TUNE, plan, fields, component_dim, stat);
}

void seam_fortran_sf_tune(const fortran_plan *plan, descriptor *fields, const int *component_dim,
                          int *stat) {
  tune(SF_TUNE, plan, fields, component_dim, stat);
}

/* A collective takes no component_dim and no flags. */
static void collect(exchange_kind kind, const fortran_plan *ctx, int op, descriptor *inputs,
                    descriptor *outputs, seam_request **request, void *const *stream, int *stat) {
  run(kind, ctx, op,
      &(arguments){2, {inputs, outputs ? outputs : inputs}, NULL, NULL, stream, NULL}, request,
      stat);
}

void seam_fortran_allreduce(const fortran_plan *ctx, int op, descriptor *inputs,
                            descriptor *outputs, void *const *stream, int *stat) {
  collect(ALLREDUCE, ctx, op, inputs, outputs, NULL, stream, stat);
}

void seam_fortran_allreduce_begin(const fortran_plan *ctx, int op, descriptor *inputs,
                                  descriptor *outputs, seam_request **request, void *const *stream,
                                  int *stat) {
  collect(ALLREDUCE, ctx, op, inputs, outputs, request, stream, stat);
}

void seam_fortran_allgather(const fortran_plan *ctx, descriptor *inputs, descriptor *outputs,
                            void *const *stream, int *stat) {
  collect(ALLGATHER, ctx, SEAM_REPLACE, inputs, outputs, NULL, stream, stat);
}

void seam_fortran_allgather_begin(const fortran_plan *ctx, descriptor *inputs, descriptor *outputs,
                                  seam_request **request, void *const *stream, int *stat) {
  collect(ALLGATHER, ctx, SEAM_REPLACE, inputs, outputs, request, stream, stat);
}

void seam_fortran_reduce_scatter(const fortran_plan *ctx, int op, descriptor *inputs,
                                 descriptor *outputs, void *const *stream, int *stat) {
  collect(REDUCE_SCATTER, ctx, op, inputs, outputs, NULL, stream, stat);
}

void seam_fortran_reduce_scatter_begin(const fortran_plan *ctx, int op, descriptor *inputs,
                                       descriptor *outputs, seam_request **request,
                                       void *const *stream, int *stat) {
  collect(REDUCE_SCATTER, ctx, op, inputs, outputs, request, stream, stat);
}

void seam_fortran_window_allocate(seam_ctx *const *ctx, int64_t bytes, void **memory, int *stat) {
  seam_fortran_report(seam_window_allocate(*ctx, bytes, memory), stat);
}

void seam_fortran_device_window_allocate(seam_ctx *const *ctx, int64_t bytes, void **memory,
                                         int *stat) {
  seam_fortran_report(seam_device_window_allocate(*ctx, bytes, memory), stat);
}

void seam_fortran_device_window_free(seam_ctx *const *ctx, void **memory, int *stat) {
  seam_fortran_report(seam_device_window_free(*ctx, memory), stat);
}

void seam_fortran_window_free(seam_ctx *const *ctx, void **memory, int *stat) {
  seam_fortran_report(seam_window_free(*ctx, memory), stat);
}
