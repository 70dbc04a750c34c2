/* The meaning of a fold: one lane of one group, of the type LANE. The reference kernels and the
 * devices share this file.
 *
 * The includer defines `side`, a group's sources or its entries, with their `count`, and
 * OF_LANE(term), which loads a side's j-th. With REAL, the lane can divide and sum invariantly.
 * With OWN_STORAGE it is narrow, and a side has a `storage`. LOADS_AT_ONCE is for devices, which
 * gain from asking for several terms before they need the first. */
#ifndef LOADS_AT_ONCE
#define LOADS_AT_ONCE 1
#endif

INLINE LANE OF_LANE(fold_onto)(int op, LANE result, side s, u32 first) {
  for (u32 j = first; j < s.count; j += LOADS_AT_ONCE) {
    LANE terms[LOADS_AT_ONCE];
    for (u32 k = 0; k < LOADS_AT_ONCE; k++) terms[k] = OF_LANE(term)(s, LESSER(j + k, s.count - 1));
    for (u32 k = 0; k < LOADS_AT_ONCE; k++)
      if (j + k < s.count) result = OF_LANE(combine)(op, result, terms[k]);
  }
  return result;
}

INLINE LANE OF_LANE(fold_side)(int op, side s) {
  return OF_LANE(fold_onto)(op, OF_LANE(term)(s, 0), s, 1);
}

#ifdef REAL
INLINE LANE OF_LANE(either_term)(side sources, side entries, u32 j) {
  return j < sources.count ? OF_LANE(term)(sources, j) : OF_LANE(term)(entries, j - sources.count);
}

/* The first `count` of the sources and the entries. */
INLINE LANE OF_LANE(sum_invariantly)(side sources, side entries, u32 count) {
  if (count <= MAX_SORTED_TERMS) {
    LANE terms[MAX_SORTED_TERMS] = {0};
    for (u32 j = 0; j < count; j++) terms[j] = OF_LANE(either_term)(sources, entries, j);
    return OF_LANE(sorted_sum)(terms, (int)count);
  }
  invariant_sum sum = INVARIANT_SUM_START;
  for (u32 j = 0; j < count; j++) invariant_survey(&sum, OF_LANE(either_term)(sources, entries, j));
  for (u32 j = 0; j < count; j++) invariant_add(&sum, OF_LANE(either_term)(sources, entries, j));
  return (LANE)invariant_result(&sum);
}
#endif

INLINE LANE OF_LANE(fold_sides)(int op, u32 mode, side sources, side entries) {
  const LANE first = OF_LANE(fold_side)(op, mode == FOLD_ASSIGN ? sources : entries);
  if (mode == FOLD_ASSIGN || sources.count == 0) return first;
  if (mode == FOLD_CHAIN) return OF_LANE(fold_onto)(op, first, sources, 0);
  const LANE other = OF_LANE(fold_side)(op, sources);
  return mode == FOLD_MERGE ? OF_LANE(combine)(op, first, other)
                            : OF_LANE(combine)(op, other, first);
}

/* What the group's entries receive. */
INLINE LANE OF_LANE(fold_group)(int op, u32 mode, u32 divisor, side sources, side entries) {
  const u32 count = sources.count + (mode == FOLD_ASSIGN ? 0 : entries.count);
#ifdef OWN_STORAGE
  if (count == 0) return OF_LANE(identity_of)(op, entries.storage);
#else
  if (count == 0) return OF_LANE(identity_of)(op);
#endif
#ifdef REAL
  if (op == SEAM_SUM_INVARIANT) return OF_LANE(sum_invariantly)(sources, entries, count);
  const LANE result = OF_LANE(fold_sides)(op, mode, sources, entries);
  return op == SEAM_MEAN && divisor > 1 ? result / (LANE)divisor : result;
#else
  return (void)divisor, OF_LANE(fold_sides)(op, mode, sources, entries);
#endif
}

/* A root in a fetch-and-op. It holds `now`, which is what it held `before` the present rank's
 * terms, folded with their `partial` result. All three start as its old value. */
typedef struct {
  LANE now, before, partial;
} OF_LANE(scan_state);

INLINE void OF_LANE(scan_term)(int op, OWN OF_LANE(scan_state) * s, LANE term, bool opens_rank) {
  if (opens_rank) s->before = s->now;
  s->partial = opens_rank ? term : OF_LANE(combine)(op, s->partial, term);
  s->now = OF_LANE(combine)(op, s->before, s->partial);
}
