/* A table of times, one row a case, with ratios that are summed up against their targets. */
#ifndef SEAM_BENCH_REPORT_H
#define SEAM_BENCH_REPORT_H

#include "timing.h"

enum { LABEL_SIZE = 96, MAX_SCORES = 4 };

#define ANY_OTHER "the best other column" /* as a rival */

/* How many times as fast as the faster of its rivals the subject is. All are named by column. */
typedef struct {
  const char *name;
  const char *subject;
  const char *rivals[2];
  double mean_target, worst_target; /* 0: none */
  int count;
  double log_sum, worst;
  char worst_case[LABEL_SIZE];
} score;

typedef struct {
  const char *size_name;
  const char *note_name;    /* heads the text after the ratios; may be NULL */
  score scores[MAX_SCORES]; /* up to the first without a name */
  bool started;
} report;

typedef struct {
  const char *label;
  int64_t size;
  const char *note;
} report_case;

/* Collective. Times the contenders and prints their row. */
void report_measure(report *r, report_case c, const workload *work, int count,
                    const contender *contenders, double budget);

void report_summary(const report *r);

static inline const char *verdict(bool met) { return met ? "met" : "MISSED"; }

#endif
