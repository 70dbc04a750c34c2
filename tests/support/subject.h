/* Plans of either front end, and comparing them with the oracle. */
#ifndef SEAM_TEST_SUBJECT_H
#define SEAM_TEST_SUBJECT_H

#include "harness.h"
#include "patterns.h"
#include "settings.h"

/* ---- One plan: a seam_gs or a seam_sf, to suit the pattern ---- */

seam_status try_plan(seam_ctx *ctx, const pattern *p, const char *options, void **plan);
void *make_plan(seam_ctx *ctx, const pattern *p, const char *options);
void destroy_plan(const pattern *p, void *plan);
seam_plan_info plan_info(const pattern *p, const void *plan);
oracle_graph *graph_of(const pattern *p);

/* Sums one f64 field, by gather-scatter or reduction, and compares with the oracle. */
void assert_plan_works(const pattern *p, void *plan);

/* ---- Cases ---- */

/* One field of f64. */
oracle_case simple_case(oracle_exchange exchange, seam_op op, int components, uint64_t seed);

/* Any exchange that suits the pattern, with any operation, form and fields. */
oracle_case random_case(const pattern *p, uint64_t seed, int max_fields);

/* ---- A pattern, its oracle and a plan for each setting of a scope ---- */

typedef struct {
  pattern pattern;
  oracle_graph *graph;
  scope scope;
  int nplans;
  void *plans[MAX_SETTINGS];
} subject;

/* Takes the pattern over. */
subject open_subject(pattern p, scope in_scope);
void close_subject(subject *s);

/* Names the n-th setting in a failure's report, and returns its plan. */
void *nth_plan(const subject *s, int n);

/* These run on every plan. */
void check_case(const subject *s, oracle_case c);
void check_random_cases(const subject *s, uint64_t seed, int count, int max_fields);
void check_whole_table(const subject *s, oracle_exchange exchange);

/* What solvers call, in each exchange, and then a few random cases. Takes the pattern over. */
void check_pattern(pattern p, scope in_scope, uint64_t seed, int random_cases);

#endif
