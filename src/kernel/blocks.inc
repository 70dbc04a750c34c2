/* Faces and edges with one lane in an entry, for the type LANE. ROWS names how rows are folded. */

#define OF_ROWS(name) OF_LANE(JOIN(name, ROWS))

INLINE const uint32_t *OF_ROWS(fold_blocks)(shape s, const layout *l, int length,
                                            const fold_step *step, const uint32_t *w) {
  const fold_column *c = (const fold_column *)w;
  const int rows = s.nentries > 2 ? 1 : step->rows;
  prefetcher ahead = prefetcher_of(l, step);
  for (uint32_t left = step->count; left > 0; left--, c += s.nentries) {
    block b = locate_block(s, l, c);
    if (l->prefetching) prefetch_words(&c->first);
    for (int row = rows; row > 0; row--) {
      if (l->prefetching) prefetch_entries(l, &ahead, prefetches_for(length * s.nentries));
      char *at[2 * MAX_COLUMNS];
      UNROLL for (int j = 0; j < s.nentries; j++) at[j] = b.at[j], b.at[j] += b.across[j];
      OF_ROWS(fold)(s, (size_t)length, at, b.along, 1);
    }
  }
  return (const uint32_t *)c;
}

INLINE const uint32_t *OF_ROWS(fold_no_orders)(shape s, const layout *l, const fold_step *step,
                                               const uint32_t *w) {
  return OF_ROWS(fold_blocks)(s, l, step->row_length, step, w);
}

/* With code for the faces of orders 5 and 7, at which most solvers run. */
INLINE const uint32_t *OF_ROWS(fold_few_orders)(shape s, const layout *l, const fold_step *step,
                                                const uint32_t *w) {
  if (s.nentries == 2 && step->row_length == 4) return OF_ROWS(fold_blocks)(s, l, 4, step, w);
  if (s.nentries == 2 && step->row_length == 6) return OF_ROWS(fold_blocks)(s, l, 6, step, w);
  return OF_ROWS(fold_no_orders)(s, l, step, w);
}

/* With code for each of the orders from 3 to 11; for edges only in sums. */
INLINE const uint32_t *OF_ROWS(fold_most_orders)(shape s, const layout *l, const fold_step *step,
                                                 const uint32_t *w) {
  const bool sums = s.op == SEAM_SUM || s.op == SEAM_SUM_INVARIANT;
#define CASE(length)                                                                               \
  case length: return OF_ROWS(fold_blocks)(s, l, length, step, w);
  /* clang-format off */
  switch (s.nentries > 2 && (!sums || step->row_length < SHORTEST_EDGE) ? 0 : step->row_length) {
    CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10)
  default: return OF_ROWS(fold_no_orders)(s, l, step, w);
  }
  /* clang-format on */
#undef CASE
}

#undef OF_ROWS
#undef ROWS
