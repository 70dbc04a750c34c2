/* What Seam's local kernel is set beside. Each baseline comes in several forms; its best counts. */
#ifndef SEAM_BENCH_DEVICE_BASELINES_H
#define SEAM_BENCH_DEVICE_BASELINES_H

#include "problem.h"

typedef struct {
  seam_ctx *ctx;
  seam_kernel kernels[2]; /* the second may have no source */
} baseline;

enum { TWO_KERNEL_FORMS = 2, FUSED_FORMS = 3 };

/* For a problem on one rank, whose values are on the device. */
baseline baseline_copy(const problem *p);
baseline baseline_two_kernels(const problem *p, int form);
baseline baseline_fused(const problem *p, int form);
void baseline_free(baseline *b);

/* A contender's function. */
const char *baseline_run(void *state);

#endif
