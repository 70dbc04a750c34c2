/* The tuner's table, and the rules that turn times into a choice. Every rank holds the same one. */
#ifndef SEAM_TUNE_TIMINGS_H
#define SEAM_TUNE_TIMINGS_H

#include "base/options.h"

enum { MOST_CANDIDATES = 32, MOST_ROUNDS = 21 };

typedef struct {
  transport_id id;
  int64_t variant;   /* a value of the transport's variant option; 0 for none */
  bool serves_split; /* it keeps the progress guarantee of split calls */
  bool unusable;
  bool refused;    /* it would not open when it was last chosen */
  bool dropped;    /* a clear loser */
  double estimate; /* the model's time */
  int rounds;
  double times[MOST_ROUNDS]; /* of one transfer on the slowest rank, ascending */
  char options[64];          /* that force it */
  char reason[256];          /* why it was not timed */
} candidate;

/* Of equal estimates, the first is preferred. */
typedef struct {
  int count;
  candidate at[MOST_CANDIDATES];
} timings;

void candidate_record(candidate *c, double seconds);

/* NaN if it was never timed. */
double candidate_time(const candidate *c);

/* Call after each round. A candidate far behind goes at once if a transfer takes it `too_long`. */
void timings_drop_losers(timings *table, double too_long);

/* The best usable candidate outside `excluded`, which has a bit for each; or -1. That is the one
 * with the least estimate, the favourite, unless another was clearly and repeatedly faster. */
int timings_choose(const timings *table, bool for_split, uint32_t excluded);

#endif
