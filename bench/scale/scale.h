/* The scale benchmark. Rank 0 makes a pattern for all ranks and works out its result alone. Each
 * contender then sets it up, has its result checked, and is counted and timed. */
#ifndef SEAM_BENCH_SCALE_H
#define SEAM_BENCH_SCALE_H

#include "graphs.h"
#include "gslib.h"
#include "job.h"

/* ---- Patterns ---- */

typedef struct {
  const char *mesh; /* NULL for a built-in one that grows with the ranks */
  int order, size;  /* 0 for the pattern's own */
} pattern_settings;

/* As gslib reads them: a negative id receives and does not contribute. */
typedef struct {
  int *counts; /* for each rank */
  int64_t *ids;
} all_ids;

typedef enum {
  SUM,       /* every copy contributes */
  FLAGGED,   /* one copy of each id does, and a rank lists those first */
  GHOSTS,    /* the same, as a star forest */
  ALL_REDUCE /* every rank has the same ids in the same order */
} pattern_kind;

typedef struct {
  const char *name;
  pattern_kind kind;
  int order, size; /* the defaults; 0 for what it does not use */
  bool (*make)(const pattern_settings *s, int nranks, all_ids *all, mesh_error *error);
  const char *help;
} pattern;

extern const pattern patterns[];
extern const int npatterns;

/* One rank's share of a pattern. In the forest, an id's first contributor is the root of the other
 * copies. The leaves lie among the roots for a sum, and otherwise packed after them. */
typedef struct {
  pattern_kind kind;
  problem problem;
  graph forest;
  int64_t shared_ids; /* that lie on several ranks, in the whole pattern */
} share;

/* Collective; a failure ends the job. */
share distribute(const pattern *p, pattern_settings s);
void share_free(share *s);

/* ---- Contenders ---- */

typedef struct method method;

/* A method on one pattern: the state of a contender. */
typedef struct {
  const method *method;
  share *share;
  seam_ctx *ctx;
  seam_gs *gs;
  seam_sf *sf;
  gslib_plan gslib;
  void *petsc;
} plan;

struct method {
  const char *name;
  bool (*prepare)(plan *p); /* untimed; false if it cannot run this pattern */
  const char *(*create)(void *plan);
  const char *(*run)(void *plan);
  void (*destroy)(plan *p);
};

/* Seam's is the first. */
extern const method methods[];
extern const int nmethods;

#endif
