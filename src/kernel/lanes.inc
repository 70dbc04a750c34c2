/* The tuned loops of the type LANE, whose widest vector has WIDEST lanes. */

#define WITH_LANES(name, lanes) JOIN(name, JOIN(LANE, lanes))

#define LANES 1
#include "kernel/vectors.inc"
#if WIDEST > 1
#define LANES 2
#include "kernel/vectors.inc"
#endif
#if WIDEST > 2
#define LANES 4
#include "kernel/vectors.inc"
#endif
#if WIDEST > 4
#define LANES 8
#include "kernel/vectors.inc"
#endif

/* Whether the arithmetic costs more than gathering two scattered groups into a vector. */
#undef IS_COSTLY
#ifdef REAL
#define IS_COSTLY(s) ((s).op == SEAM_MIN || (s).op == SEAM_MAX)
#else
#define IS_COSTLY(s) false
#endif

/* Folds two groups, the second's columns `gaps` after the first's, and moves on. */
INLINE void OF_LANE(fold_two)(shape s, char **at, const ptrdiff_t *gaps) {
#ifdef REAL
  if (IS_COSTLY(s)) {
    WITH_LANES(fold_next, 2)(s, at, gaps);
    return;
  }
#endif
  char *next[MAX_COLUMNS];
  UNROLL for (int j = 0; j < s.ncolumns; j++) next[j] = at[j] + gaps[j];
  const LANE first = WITH_LANES(fold_terms, 1)(s, at, gaps),
             second = WITH_LANES(fold_terms, 1)(s, next, gaps);
  UNROLL for (int j = s.nsources; j < s.ncolumns; j++) AT(at[j]) = first, AT(next[j]) = second;
  UNROLL for (int j = 0; j < s.ncolumns; j++) at[j] = next[j] + gaps[j];
}

/* The two ways to fold a row of `count` lanes. Column j is at at[j], then every gaps[j] bytes. */
INLINE void OF_LANE(fold_singly)(shape s, size_t count, char **at, const ptrdiff_t *gaps) {
  for (size_t left = count / 2; left > 0; left--) OF_LANE(fold_two)(s, at, gaps);
  if (count & 1) WITH_LANES(fold_next, 1)(s, at, gaps);
}

INLINE void OF_LANE(fold_in_vectors)(shape s, size_t count, char **at, const ptrdiff_t *gaps) {
  for (size_t left = count / WIDEST; left > 0; left--) WITH_LANES(fold_next, WIDEST)(s, at, gaps);
#if WIDEST > 4
  if (count & 4) WITH_LANES(fold_next, 4)(s, at, gaps);
#endif
#if WIDEST > 2
  if (count & 2) WITH_LANES(fold_next, 2)(s, at, gaps);
#endif
  if (WIDEST > 1 && count & 1) WITH_LANES(fold_next, 1)(s, at, gaps);
}

/* Folds `count` adjacent lanes of every column. */
INLINE void OF_LANE(fold_adjacent)(shape s, size_t count, char *const *starts) {
  char *at[MAX_COLUMNS];
  ptrdiff_t gaps[MAX_COLUMNS];
  UNROLL for (int j = 0; j < s.ncolumns; j++) at[j] = starts[j], gaps[j] = SIZE;
  s.kind = STEP_ALIGNED;
  OF_LANE(fold_in_vectors)(s, count, at, gaps);
}

/* An array_loop. */
INLINE void OF_LANE(fold_arrays)(int op, const char *a, const char *b, char *to, char *also,
                                 size_t bytes) {
  if (op == SEAM_MEAN || op == SEAM_SUM_INVARIANT) op = SEAM_SUM;
  char *const at[] = {(char *)a, (char *)b, to, also};
  if (also)
    OF_LANE(fold_adjacent)((shape){op, .nsources = 2, .ncolumns = 4}, bytes / sizeof(LANE), at);
  else
    OF_LANE(fold_adjacent)((shape){op, .nsources = 2, .ncolumns = 3}, bytes / sizeof(LANE), at);
}

INLINE LANE OF_LANE(fold_listed)(int op, const char *lane, ptrdiff_t step, const uint32_t *indices,
                                 size_t count) {
  LANE result = AT(lane + indices[0] * step);
  UNROLL_TWICE for (size_t j = 1; j < count; j++) {
    result = WITH_LANES(combine, 1)(op, result, AT(lane + indices[j] * step));
  }
  return result;
}

/* A list of groups whose size is not constant. The shape only tells whether they have sources. */
INLINE void OF_LANE(fold_any)(shape s, layout l, const fold_step *step) {
  prefetcher ahead = prefetcher_of(l, step);
  const size_t nsources = s.nsources ? step->nsources : 0, nentries = step->nentries;
  const uint32_t *w = step_words(step);
  for (uint32_t left = step->count; left > 0; left--, w += nsources + nentries) {
    if (l.prefetching) {
      prefetch_tile(&ahead, false, STEP_SWEPT, nsources + nentries);
      prefetch_words(w);
      prefetch_words(w + CACHE_LINE / sizeof *w);
    }
    for (size_t at = 0; at < l.width * sizeof(LANE); at += SIZE) {
      char *lane = l.entries + at;
      LANE result = {0};
      if (s.nsources)
        result = OF_LANE(fold_listed)(s.op, l.sources + at, l.source_step, w, nsources);
      if (s.mode != FOLD_ASSIGN) {
        const LANE old = OF_LANE(fold_listed)(s.op, lane, l.entry_step, w + nsources, nentries);
        result = s.nsources ? WITH_LANES(combine, 1)(s.op, old, result) : old;
      }
#ifdef REAL
      if (s.op == SEAM_MEAN) result /= (LANE)s.divisor;
#endif
      UNROLL_TWICE for (size_t j = 0; j < nentries; j++) {
        AT(lane + w[nsources + j] * l.entry_step) = result;
      }
    }
  }
}

#define LAYOUT unit
#define UNIT 1
#include "kernel/steps.inc"
#define LAYOUT wide
#define UNIT 0
#include "kernel/steps.inc"

#undef WIDEST
#undef LANE
