/* Times several ways of doing one job, in turns, so that noise falls on all of them alike. */
#ifndef SEAM_TOOLS_TIMING_H
#define SEAM_TOOLS_TIMING_H

#include <seam.h>

enum { MAX_CONTENDERS = 12 };

typedef struct {
  const char *name;
  const char *(*run)(void *state); /* returns NULL, or why it failed; NULL to sit this one out */
  void *state;
  void (*undo)(void *state); /* if set, follows every run, untimed */
} contender;

/* The values that the contenders work on. Repeated sums grow, so they must start again in time. */
typedef struct {
  void (*refresh)(void *state); /* may be NULL */
  void *state;
  int64_t max_runs; /* between refreshes */
  bool show_progress;
} workload;

/* Collective. Sets seconds[i] to the median time of a run on the slowest rank, or to NaN for a
 * contender that sits out. Takes about `budget` seconds, but at least five turns. */
void time_contenders(const workload *work, int count, const contender *contenders, double budget,
                     double *seconds);

/* From now on, runs end when the context's stream has finished them; NULL ends that. */
void time_on_device(seam_ctx *ctx);

/* Collective. One untimed run; a failure ends the job. */
void run_contender(const contender *c);

/* Fills the array with values near the bottom of the normal range. */
void fill_small_values(double *values, int64_t count);

/* How often such values can be multiplied by `growth` and stay far from overflow. */
int64_t runs_before_overflow(double growth);

#endif
