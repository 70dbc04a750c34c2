/* Opens, verifies and times candidates within a budget. Every decision rests on values that were
 * reduced over the ranks, so all take it alike. */
#ifndef SEAM_TUNE_RUN_H
#define SEAM_TUNE_RUN_H

#include "tune/timings.h"
#include "tune/trial.h"

#define OUT_OF_BUDGET "tune_budget ran out"

typedef struct {
  team *team;
  const options *options;
  const traffic *traffic;
  timings *timings;
  transport_id links; /* shm or mpi: they serve split calls beside a candidate that cannot */
  bool on_device;     /* some candidate is a device transport, so all are timed on device memory */
  bool light_only;    /* those that are slow to open are tried only if the first, shm, fails */
  channel **twin;     /* as in channel_setup; only where nothing is timed */
  int64_t began;      /* on this rank's clock */
  channel *channels[MOST_CANDIDATES]; /* those that are open */
} tuning_run;

/* All are collective, and fail on all ranks or none. */

seam_status tuning_run_open(tuning_run *r, int index);

/* Fills in the timings, and leaves channels open also on failure. A candidate that fails is
 * marked unusable, which is no failure here unless memory ran out. */
seam_status tuning_run_time(tuning_run *r);

/* Discards the channels that are still open. */
void tuning_run_end(tuning_run *r);

#endif
