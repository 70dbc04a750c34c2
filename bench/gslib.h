/* gslib, from a shared build that the user names. The build must use
 * this program's MPI and gslib's defaults: the prefix gslib_, 32-bit counts and 64-bit ids. */
#ifndef SEAM_BENCH_GSLIB_H
#define SEAM_BENCH_GSLIB_H

#include "problem.h"

typedef struct gslib gslib;

/* Collective; a failure ends the job. */
const gslib *gslib_load(const char *path);

/* The state of a contender. */
typedef struct {
  const gslib *library;
  const problem *problem;
  bool crystal; /* its crystal router, in place of its pairwise exchange */
  void *handle;
  bool all_reduce; /* or its all-reduce over all the shared ids */
} gslib_plan;

const char *gslib_create(void *plan);
void gslib_destroy(void *plan);

/* Sums of one field, of all the fields apart, and of all the fields interleaved. */
const char *gslib_sum(void *plan);
const char *gslib_sum_many(void *plan);
const char *gslib_sum_vec(void *plan);

/* Any of gslib's types and operations, on `components` adjacent values in each entry. */
bool gslib_has_kernel(seam_type type, seam_op op);
void gslib_apply(const gslib_plan *p, const seam_field *f, seam_op op, bool transposed);

#endif
