/* Folding several groups at once, for the type LANE. Once inlined, loops of constant length over
 * local arrays become vectors of exactly the width that a row has.
 *
 * Recent x86 cores commit stores to one cache line a cycle, but two stores if they are to the same
 * line. That is the limit in cache, so results are stored column by column. */

/* A message's fields may start anywhere. */
typedef LANE OF_LANE(stored) __attribute__((may_alias, aligned(1)));

INLINE LANE OF_LANE(fold_terms)(shape s, LANE *terms, LANE divisor) {
  const int count = s.nsources + (s.mode == FOLD_ASSIGN ? 0 : s.nentries);
#ifdef REAL
  if (s.op == SEAM_SUM_INVARIANT) return OF_LANE(sorted_sum)(terms, count);
#endif
  LANE result = terms[0];
  const int leading = s.nsources ? s.nsources : count;
  UNROLL for (int j = 1; j < leading; j++) result = OF_LANE(combine)(s.op, result, terms[j]);
  if (count > leading) {
    LANE old = terms[leading];
    UNROLL for (int j = leading + 1; j < count; j++) old = OF_LANE(combine)(s.op, old, terms[j]);
    result = OF_LANE(combine)(s.op, old, result);
  }
  if (s.op != SEAM_MEAN) return result;
  /* Without sources the divisor is known, and a power of two becomes a multiplication. */
  return result / (s.nsources ? divisor : (LANE)count);
}

/* Folds `lanes` groups. Column j is at at[j], then every gaps[j] bytes; it moves on. */
INLINE void OF_LANE(fold_lanes)(shape s, int lanes, char **at, const ptrdiff_t *gaps,
                                LANE divisor) {
  const int ncolumns = s.nsources + s.nentries;
  LANE results[VECTOR];
  UNROLL for (int i = 0; i < lanes; i++) {
    LANE terms[MAX_COLUMNS];
    UNROLL for (int j = 0; j < ncolumns; j++) terms[j] = AT(at[j] + i * gaps[j]);
    results[i] = OF_LANE(fold_terms)(s, terms, divisor);
  }
  UNROLL for (int j = s.nsources; j < ncolumns; j++) {
    UNROLL for (int i = 0; i < lanes; i++) AT(at[j] + i * gaps[j]) = results[i];
  }
  UNROLL for (int j = 0; j < ncolumns; j++) at[j] += lanes * gaps[j];
}

/* The same for any number of groups, up to `most` at a time. */
INLINE void OF_LANE(fold_span)(shape s, int most, size_t count, char *const *starts,
                               const ptrdiff_t *gaps, LANE divisor) {
  char *at[MAX_COLUMNS];
  UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] = starts[j];
  const size_t whole = count / (size_t)most;
  if (__builtin_constant_p(count)) {
    UNROLL for (size_t i = 0; i < whole; i++) OF_LANE(fold_lanes)(s, most, at, gaps, divisor);
  } else {
    for (size_t left = whole; left > 0; left--) OF_LANE(fold_lanes)(s, most, at, gaps, divisor);
  }
  if (most > 4 && count & 4) OF_LANE(fold_lanes)(s, 4, at, gaps, divisor);
  if (most > 2 && count & 2) OF_LANE(fold_lanes)(s, 2, at, gaps, divisor);
  if (count & 1) OF_LANE(fold_lanes)(s, 1, at, gaps, divisor);
}

/* Folds `count` adjacent lanes of every column. */
INLINE void OF_LANE(fold_adjacent)(shape s, size_t count, char *const *at, LANE divisor) {
  const ptrdiff_t gaps[MAX_COLUMNS] = {SIZE, SIZE, SIZE, SIZE, SIZE, SIZE, SIZE, SIZE};
  OF_LANE(fold_span)(s, VECTOR, count, at, gaps, divisor);
}

/* Folds two listed groups of one lane in place. Indices load in pairs, to spare the load ports. */
INLINE void OF_LANE(fold_two)(shape s, char *entries, const uint32_t *w) {
  char *at[2 * MAX_COLUMNS];
  UNROLL for (int j = 0; j < 2 * s.nentries; j += 2) {
    uint64_t both = 0;
    memcpy(&both, w + j, sizeof both);
    at[j + BIG_ENDIAN_WORDS] = entries + (uint32_t)both * sizeof(LANE);
    at[j + !BIG_ENDIAN_WORDS] = entries + (both >> 32) * sizeof(LANE);
  }
  LANE results[2];
  UNROLL for (int g = 0; g < 2; g++) {
    LANE terms[MAX_COLUMNS];
    UNROLL for (int j = 0; j < s.nentries; j++) terms[j] = AT(at[g * s.nentries + j]);
    results[g] = OF_LANE(fold_terms)(s, terms, 1);
  }
  UNROLL for (int j = 0; j < s.nentries; j++) {
    AT(at[j]) = results[0];
    AT(at[s.nentries + j]) = results[1];
  }
}

#define LAYOUT unit
#define UNIT 1
#include "kernel/steps.inc"
#define LAYOUT wide
#define UNIT 0
#include "kernel/steps.inc"

#undef LANE
