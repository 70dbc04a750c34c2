/* The module's exchanges. */
#include "shim.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIELDS_ON_STACK = 48 };

typedef struct {
  descriptor *lists[MOST_LISTS];
  const int *component_dim, *flags;
  void *const *stream;
} arguments;

/* Returns false, with the cause, if the i-th field of a list cannot be exchanged. */
static bool bind_field(exchange *x, const arguments *a, int list, int i, int64_t entries,
                       char *cause) {
  fortran_field f;
  field_read(a->lists[list], i, a->component_dim, &f);
  if (!f.fault && f.truth) f.fault = layout_check_truth(x->op);
  if (!f.fault && (x->kind != GS || !x->plan || f.entries == entries)) {
    x->lists[list][i] = f.field;
    return true;
  }
  char name[32];
  snprintf(name, sizeof name, x->nfields > 1 ? "%s(%d)" : "%s", exchange_forms[x->kind].names[list],
           i + 1);
  if (f.fault)
    snprintf(cause, CAUSE_SIZE, "the argument %s %s", name, f.fault);
  else
    snprintf(cause, CAUSE_SIZE,
             "the argument %s has %" PRId64 " entries, but the plan has %" PRId64
             "; pass a section of that size, or name the components' dimension in component_dim",
             name, f.entries, entries);
  return false;
}

static seam_status bind_and_run(exchange *x, const arguments *a, int64_t entries,
                                seam_field *fields) {
  const exchange_form *form = &exchange_forms[x->kind];
  char cause[CAUSE_SIZE];
  for (int list = 0; list < form->nlists; list++) {
    x->lists[list] = fields + list * x->nfields;
    if (list > 0 && field_count(a->lists[list]) != x->nfields) {
      snprintf(cause, sizeof cause, "there are %d fields in %s, but %d in %s", x->nfields,
               form->names[0], field_count(a->lists[list]), form->names[list]);
      return exchange_refuse(x, cause);
    }
    for (int i = 0; i < x->nfields; i++)
      if (!bind_field(x, a, list, i, entries, cause)) return exchange_refuse(x, cause);
  }
  return exchange_run(x);
}

static void run(exchange_kind kind, const fortran_plan *plan, int op, const arguments *a,
                seam_request **request, int *stat) {
  exchange x = {.kind = kind,
                .plan = plan->handle,
                .op = (seam_op)op,
                .nfields = field_count(a->lists[0]),
                .call = {.flags = a->flags ? (uint32_t)*a->flags : 0,
                         .stream = a->stream ? *a->stream : NULL},
                .request = request};
  seam_field few[FIELDS_ON_STACK];
  const size_t count = (size_t)x.nfields * (size_t)exchange_forms[kind].nlists;
  seam_field *fields = count <= FIELDS_ON_STACK ? few : malloc(count * sizeof *fields);
  const seam_status status = fields ? bind_and_run(&x, a, plan->entries, fields)
                                    : exchange_refuse(&x, "there is no memory for so many fields");
  if (fields != few) free(fields);
  if (status != SEAM_OK || stat) seam_fortran_report(status, stat);
}

/* Every exchange ends in the same optional arguments, those of optional.inc. */
#define OPTIONAL const int *component_dim, const int *flags, void *const *stream, int *stat
#define RUN(kind, op, request, ...)                                                                \
  run(kind, plan, op, &(arguments){{__VA_ARGS__}, component_dim, flags, stream}, request, stat)

void seam_fortran_gs_apply(const fortran_plan *plan, int op, descriptor *fields, OPTIONAL) {
  RUN(GS, op, NULL, fields);
}

void seam_fortran_gs_begin(const fortran_plan *plan, int op, descriptor *fields,
                           seam_request **request, OPTIONAL) {
  RUN(GS, op, request, fields);
}

void seam_fortran_sf_bcast(const fortran_plan *plan, int op, descriptor *roots, descriptor *leaves,
                           OPTIONAL) {
  RUN(BCAST, op, NULL, roots, leaves);
}

void seam_fortran_sf_bcast_begin(const fortran_plan *plan, int op, descriptor *roots,
                                 descriptor *leaves, seam_request **request, OPTIONAL) {
  RUN(BCAST, op, request, roots, leaves);
}

void seam_fortran_sf_reduce(const fortran_plan *plan, int op, descriptor *leaves, descriptor *roots,
                            OPTIONAL) {
  RUN(REDUCE, op, NULL, leaves, roots);
}

void seam_fortran_sf_reduce_begin(const fortran_plan *plan, int op, descriptor *leaves,
                                  descriptor *roots, seam_request **request, OPTIONAL) {
  RUN(REDUCE, op, request, leaves, roots);
}

void seam_fortran_sf_fetch_and_op(const fortran_plan *plan, int op, descriptor *leaves,
                                  descriptor *roots, descriptor *fetched, OPTIONAL) {
  RUN(FETCH_AND_OP, op, NULL, leaves, roots, fetched);
}

void seam_fortran_sf_fetch_and_op_begin(const fortran_plan *plan, int op, descriptor *leaves,
                                        descriptor *roots, descriptor *fetched,
                                        seam_request **request, OPTIONAL) {
  RUN(FETCH_AND_OP, op, request, leaves, roots, fetched);
}

void seam_fortran_sf_gather(const fortran_plan *plan, descriptor *leaves, descriptor *gathered,
                            OPTIONAL) {
  RUN(GATHER, SEAM_REPLACE, NULL, leaves, gathered);
}

void seam_fortran_sf_gather_begin(const fortran_plan *plan, descriptor *leaves,
                                  descriptor *gathered, seam_request **request, OPTIONAL) {
  RUN(GATHER, SEAM_REPLACE, request, leaves, gathered);
}

void seam_fortran_sf_scatter(const fortran_plan *plan, descriptor *gathered, descriptor *leaves,
                             OPTIONAL) {
  RUN(SCATTER, SEAM_REPLACE, NULL, gathered, leaves);
}

void seam_fortran_sf_scatter_begin(const fortran_plan *plan, descriptor *gathered,
                                   descriptor *leaves, seam_request **request, OPTIONAL) {
  RUN(SCATTER, SEAM_REPLACE, request, gathered, leaves);
}
