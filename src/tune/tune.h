/* Chooses a plan's transport: from the options, from a model of the costs, from a like plan,
 * or by timing the candidates. */
#ifndef SEAM_TUNE_TUNE_H
#define SEAM_TUNE_TUNE_H

#include "exchange/plan.h"
#include "tune/trial.h"

/* What a context has learnt. Starts as zero. */
typedef struct {
  struct tuning_result *results;
  bool oversubscribed; /* some node is known to have more ranks than cores */
  uint32_t mentioned;  /* a bit for each transport that was reported as unusable */
} tuner;

void tuner_free(tuner *t);

/* How one plan came by its transport. Starts as zero. */
typedef struct {
  struct tuning_result *result;
  const char *skipped; /* why there is no result */
  char options[64];    /* that pin the choice */
  bool reused;
  double seconds;
} tuning;

void tuning_free(tuning *t);
void tuning_describe(const tuning *t, const plan *p, seam_tuning *description);

typedef enum { TUNING_GS, TUNING_FOREST, TUNING_AGAIN } tuning_occasion;

/* Whether `tune_plan` will look at the traffic's flows. */
bool tuning_wanted(const options *o, tuning_occasion occasion);

/* Collective; fails on all ranks or none, and then changes nothing. Gives the plan a channel, or a
 * new one. */
seam_status tune_plan(tuner *t, plan *p, const traffic *what, tuning_occasion occasion,
                      tuning *outcome);

#endif
