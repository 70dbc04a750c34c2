/* Folding along rows of groups, for the type LANE.
 *
 * In cache the limit is the rate of loads and stores. Recent x86 cores commit two stores a cycle
 * only if some share a cache line, so results are stored column by column. */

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
INLINE bool OF_LANE(is_costly)(shape s) {
#ifdef REAL
  return s.op == SEAM_MIN || s.op == SEAM_MAX;
#else
  return (void)s, false;
#endif
}

/* Folds two groups; the second's columns follow the first's. */
INLINE void OF_LANE(fold_two)(shape s, char *const *at, uint32_t divisor) {
  const int ncolumns = s.nsources + s.nentries;
#ifdef REAL
  if (OF_LANE(is_costly)(s)) {
    ptrdiff_t gaps[MAX_COLUMNS];
    char *first[MAX_COLUMNS];
    UNROLL for (int j = 0; j < ncolumns; j++) first[j] = at[j], gaps[j] = at[ncolumns + j] - at[j];
    s.kind = STEP_LIST;
    WITH_LANES(fold_next, 2)(s, first, gaps, divisor);
    return;
  }
#endif
  const LANE first = WITH_LANES(fold_terms, 1)(s, at, NO_GAPS, divisor),
             second = WITH_LANES(fold_terms, 1)(s, at + ncolumns, NO_GAPS, divisor);
  UNROLL for (int j = s.nsources; j < ncolumns; j++) {
    AT(at[j]) = first;
    AT(at[ncolumns + j]) = second;
  }
}

/* The two ways to fold a row of `count` groups. Column j is at at[j], then every gaps[j] bytes. */
INLINE void OF_LANE(fold_singly)(shape s, size_t count, char **at, const ptrdiff_t *gaps,
                                 uint32_t divisor) {
  const int ncolumns = s.nsources + s.nentries;
  for (size_t left = count / 2; left > 0; left--) {
    UNROLL for (int j = 0; j < ncolumns; j++) at[ncolumns + j] = at[j] + gaps[j];
    OF_LANE(fold_two)(s, at, divisor);
    UNROLL for (int j = 0; j < ncolumns; j++) at[j] += 2 * gaps[j];
  }
  if (count & 1) WITH_LANES(fold_next, 1)(s, at, gaps, divisor);
}

INLINE void OF_LANE(fold_in_vectors)(shape s, size_t count, char **at, const ptrdiff_t *gaps,
                                     uint32_t divisor) {
#define FOLD_VECTORS(lanes)                                                                        \
  for (size_t left = (lanes) == WIDEST ? count / WIDEST : (count & (lanes)) != 0; left > 0;        \
       left--)                                                                                     \
  WITH_LANES(fold_next, lanes)(s, at, gaps, divisor)
#if WIDEST > 4
  FOLD_VECTORS(8);
#endif
#if WIDEST > 2
  FOLD_VECTORS(4);
#endif
#if WIDEST > 1
  FOLD_VECTORS(2);
#endif
  FOLD_VECTORS(1);
#undef FOLD_VECTORS
}

/* Folds `count` adjacent lanes of every column. */
INLINE void OF_LANE(fold_adjacent)(shape s, size_t count, char *const *starts, uint32_t divisor) {
  char *at[MAX_COLUMNS];
  ptrdiff_t gaps[MAX_COLUMNS];
  UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] = starts[j], gaps[j] = SIZE;
  s.kind = STEP_ALIGNED;
  OF_LANE(fold_in_vectors)(s, count, at, gaps, divisor);
}

/* An array_loop. */
INLINE void OF_LANE(fold_arrays)(int op, const char *a, const char *b, char *to, char *also,
                                 size_t bytes) {
  const bool adds = op == SEAM_MEAN || op == SEAM_SUM_INVARIANT;
  const shape s = {.op = adds ? SEAM_SUM : op, .mode = FOLD_ASSIGN, .nsources = 2, .nentries = 1};
  char *const at[] = {(char *)a, (char *)b, to, also};
  shape twice = s;
  twice.nentries = 2;
  if (also)
    OF_LANE(fold_adjacent)(twice, bytes / sizeof(LANE), at, 1);
  else
    OF_LANE(fold_adjacent)(s, bytes / sizeof(LANE), at, 1);
}

#define ROWS singly
#include "kernel/blocks.inc"
#define ROWS in_vectors
#include "kernel/blocks.inc"

#define LAYOUT unit
#define UNIT 1
#include "kernel/steps.inc"
#define LAYOUT wide
#define UNIT 0
#include "kernel/steps.inc"

#undef WIDEST
#undef LANE
