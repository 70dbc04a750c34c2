/* What the tuner knows before it opens any transport: a plan's counts, and the candidates that its
 * options ask for, with the model's estimates. */
#ifndef SEAM_TUNE_CANDIDATES_H
#define SEAM_TUNE_CANDIDATES_H

#include "tune/timings.h"
#include "tune/trial.h"

/* Each is the most on any rank. */
typedef struct {
  int64_t failed;
  int64_t peers, bytes, message_bytes, entry_bytes, nflows, direct, oversubscribed;
  traffic_counts model;
} plan_counts;

/* Collective, in one reduction that is also an agreement on `mine`. Without flows, it counts what
 * the peers' layout says. */
seam_status count_traffic(const team *t, const options *o, const traffic *what, seam_status mine,
                          plan_counts *c);

/* Collective, and equal on all ranks. Those that cannot run are listed too, with the reason. */
void candidates_list(const team *t, const options *o, const traffic_counts *counts, timings *table);

/* Writes the options that force a transport, or a variant of it. */
void candidate_spell(transport_id id, int64_t variant, char *text, size_t size);

#endif
