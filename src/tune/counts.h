/* What the tuner knows of a plan before it opens any transport. */
#ifndef SEAM_TUNE_COUNTS_H
#define SEAM_TUNE_COUNTS_H

#include "tune/trial.h"

/* Each is the most on any rank. */
typedef struct {
  int64_t failed;
  int64_t peers, bytes, message_bytes, entry_bytes, nflows, lends, oversubscribed;
  traffic_counts model;
} plan_counts;

/* Collective, in one reduction that is also an agreement on `mine`. Without flows, it counts what
 * the peers' layout says. */
seam_status count_traffic(const team *t, const options *o, const traffic *what, seam_status mine,
                          plan_counts *c);

#endif
