/* Opens, verifies and times candidates within a budget. Every decision rests on values that were
 * reduced over the ranks, so all take it alike. */
#ifndef SEAM_TUNE_RACE_H
#define SEAM_TUNE_RACE_H

#include "tune/standings.h"
#include "tune/trial.h"

typedef struct {
  team *team;
  const options *options;
  const traffic *traffic;
  standings *standings;
  bool on_device; /* some candidate is a device transport, so all are timed on device memory */
  int64_t began;  /* on this rank's clock */
  channel *channels[MOST_CANDIDATES]; /* those that are open */
} race;

/* All are collective, and fail on all ranks or none. */

seam_status race_open(race *r, int index);

/* Fills in the standings, and leaves channels open also on failure. A candidate that fails is
 * marked unusable, which is no failure here unless memory ran out. */
seam_status race_run(race *r);

/* Discards the channels that are still open. */
void race_end(race *r);

#endif
