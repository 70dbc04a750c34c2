/* The settings of one run, and the benchmarks that it can choose. */
#ifndef SEAM_BENCH_H
#define SEAM_BENCH_H

#include "gslib.h"
#include "job.h"
#include "problem.h"

enum { MAX_ITEMS = 128, MAX_VARIANTS = 4 };

typedef struct {
  int count;
  int64_t item[MAX_ITEMS];
} number_list;

typedef struct {
  int count;
  const char *item[MAX_ITEMS];
} name_list;

/* An empty list means the benchmark's own default. */
typedef struct {
  name_list cases; /* meshes or graphs */
  name_list extra; /* meshes run after those */
  number_list orders, sizes, components;
  name_list options; /* one variant of Seam for each; the first is scored */
  seam_ctx *contexts[MAX_VARIANTS];
  const gslib *gslib;  /* NULL if none was named */
  const char *feature; /* part of the names to run, or NULL */
  double budget;       /* seconds of timing for a case */
  bool quick, aligned, sparse;
} settings;

static inline const number_list *choose_list(const settings *s, const number_list *given,
                                             const number_list *quick, const number_list *full) {
  return given->count ? given : s->quick ? quick : full;
}

/* The column of the v-th --options. */
static inline const char *variant_name(int v) {
  static const char *const names[MAX_VARIANTS] = {"seam", "seam #2", "seam #3", "seam #4"};
  return names[v];
}

void bench_sum(const settings *s);
void bench_fields(const settings *s);
void bench_invariant(const settings *s);
void bench_features(const settings *s);
void bench_streaming(const settings *s);
void bench_tune(const settings *s);
void bench_transports(const settings *s);
void bench_setup(const settings *s);
void bench_forest(const settings *s);
void bench_forest_setup(const settings *s);
void bench_drop_in(const settings *s);
void bench_drop_in_fields(const settings *s);
void bench_plug_in(const settings *s);

#endif
