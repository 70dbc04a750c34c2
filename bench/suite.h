/* The meshes and orders that a gather-scatter benchmark runs through. */
#ifndef SEAM_BENCH_SUITE_H
#define SEAM_BENCH_SUITE_H

#include "bench.h"
#include "report.h"

typedef struct {
  const settings *settings;
  report *report;
  int nfields;
  const number_list *orders, *sizes; /* defaults in place of the usual ones; may be NULL */
  void *state;                       /* the benchmark's own */
} suite;

typedef void suite_visit(const suite *s, problem *p, const char *label, int order);

/* Collective. Visits every case, then prints the report's summary. */
void suite_run(const suite *s, suite_visit *visit);

#endif
