/* An f64 gather-scatter on a mesh, with an answer that is worked out without Seam. */
#ifndef SEAM_TOOLS_PROBLEM_H
#define SEAM_TOOLS_PROBLEM_H

#include "mesh.h"
#include "timing.h"

#include <seam.h>
#include <stddef.h>

enum { MAX_FIELDS = 3 };

typedef struct {
  mesh_points points;
  int dimension;
  int64_t total_elements;
  int64_t total_points;
  int nfields;
  double *values; /* nfields * points.n */
  void *memory;   /* that holds them */
  int64_t *sums;  /* what a sum makes of each point's test value */
  int64_t max_multiplicity;
  seam_ctx *device; /* or NULL */
  void *on_device;  /* where the values are worked on, if there is one */
} problem;

typedef enum { FIELDS_APART, FIELDS_INTERLEAVED } field_layout;

/* All calls are collective, and a failure ends the job. */

/* The values are where malloc puts them or, if `aligned`, at the start of a cache line. */
void problem_open(problem *p, const char *spec, int order, int nfields, bool aligned);

/* The same, with the mesh cut into compact parts and not into ranges of its own order. */
void problem_open_compact(problem *p, const char *spec, int order, int nfields);

/* From now on, calls and timings are on the context's device. */
void problem_move_to_device(problem *p, seam_ctx *ctx);
void problem_close(problem *p);

/* Runs the contender once, and requires the exact sums in the first `nfields` fields. */
void problem_verify(problem *p, const contender *c, int nfields, field_layout layout);

workload problem_workload(problem *p);

/* Replaces each value by the MPI_SUM or MPI_MIN of those with its point's id, on all ranks. */
void combine_by_id(const mesh_points *points, MPI_Op op, int64_t *values);

/* A small whole number for each position on each rank, so that sums are exact in any order. */
double test_value(int64_t position);
double test_value_on(int rank, int64_t position);

/* The state of a contender that calls Seam. */
typedef struct {
  seam_gs *gs;
  seam_op op;
  int nfields;
  seam_field fields[MAX_FIELDS];
} gs_call;

gs_call gs_call_on(const problem *p, seam_gs *gs, seam_op op, int nfields, field_layout layout);
const char *gs_call_blocking(void *call);
const char *gs_call_split(void *call);
const char *gs_call_field_by_field(void *call);

static inline const char *failure_of(seam_status status) {
  return status == SEAM_OK ? NULL : seam_last_error();
}

#endif
