/* Opens, verifies and times candidates within a budget, and takes the best. Every decision rests on
 * values that were reduced over the ranks, so all take it alike. */
#ifndef SEAM_TUNE_RUN_H
#define SEAM_TUNE_RUN_H

#include "exchange/plan.h"
#include "tune/candidates.h"

typedef struct {
  team *team;
  const options *options;
  const traffic *traffic;
  timings *timings;
  bool light_only;    /* those that are slow to open are tried only if the first, shm, fails */
  channel **replies;  /* as in channel_setup; only where nothing is timed */
  int64_t began;      /* on this rank's clock */
  transport_id links; /* shm or mpi: they serve split calls beside a candidate that cannot */
  channel *channels[MOST_CANDIDATES]; /* those that are open */
} tuning_run;

/* All are collective, and fail on all ranks or none. */

/* Fills in the timings, or says why nothing was timed. A candidate that fails is marked unusable,
 * which is no failure here unless memory ran out. */
seam_status tuning_run_time(tuning_run *r, const plan_counts *counts, const char **skipped);

/* Takes the best candidate that opens: a winner may have run out of windows since it was timed. */
seam_status tuning_run_choose(tuning_run *r, channel_choice *chosen, const candidate **best);

/* Discards the channels that are still open, also after a failure. */
void tuning_run_end(tuning_run *r);

#define NO_PEERS "no rank has a peer"

#endif
