/* Inner products over a gather-scatter plan's ids: local sums, then one of the context's
 * collectives. */
#ifndef SEAM_COLLECTIVE_DOT_H
#define SEAM_COLLECTIVE_DOT_H

#include "collective/collective.h"
#include "exchange/plan.h"
#include "plan/gs.h"

/* Marks the values that count, in rows with this many for each entry. */
typedef struct dot_mask {
  struct dot_mask *next;
  size_t width;
  void *on_device; /* or NULL */
  uint32_t bits[];
} dot_mask;

/* What a plan keeps from its first inner product on. Starts zeroed. */
typedef struct {
  dot_mask *masks;
  size_t bytes;     /* of those */
  device_pool pool; /* of their copies on the device */
} dot_state;

typedef struct {
  const plan *plan;
  size_t plan_slot; /* equal on all ranks */
  const gs_pattern *pattern;
  dot_state *state;
  seam_op op;
  int npairs;
  const seam_field *x, *y;
  double *results;
  const seam_call *call;
} dot_arguments;

collective_preparer prepare_dot;
void dot_state_free(dot_state *s);

#endif
