/* The loops over a step's lists and blocks, for the type LANE. With UNIT an entry is one lane, and
 * entries are adjacent. */

#define BODY(name) JOIN(OF_LANE(name), LAYOUT)

/* Folds one group or, with UNIT, two; the second's columns follow the first's. */
INLINE void BODY(fold_groups)(shape s, layout l, int count, char **at) {
#if UNIT
  ptrdiff_t gaps[MAX_COLUMNS];
  UNROLL for (int j = 0; j < s.ncolumns; j++) gaps[j] = at[(count - 1) * s.ncolumns + j] - at[j];
  (void)l, count == 2 ? OF_LANE(fold_two)(s, at, gaps) : WITH_LANES(fold_next, 1)(s, at, gaps);
#else
  (void)count, OF_LANE(fold_adjacent)(s, l.width, at);
#endif
}

INLINE void BODY(fold_list)(shape s, layout l, const fold_step *step) {
  const bool sweeps = s.kind == STEP_SWEPT;
  /* With one small group in it, a loop's own branch would be the limit. */
  const int count =
      UNIT && (s.ncolumns == 2 || (sweeps && (s.ncolumns <= 4 || IS_COSTLY(s)))) ? 2 : 1;
  /* Wide entries skip lines, however orderly they are. */
  const bool scattered = step->scattered || !UNIT;
  /* Short groups that go from one array to another in order are best left to the hardware. */
  l.prefetching &= s.kind != STEP_LIST || s.ncolumns > 6 || scattered;
  cursor c = {step_words(step), step->first};
  prefetcher ahead = prefetcher_of(l, step);
  uint32_t turns = step->count / (uint32_t)count;
  char *at[2 * MAX_COLUMNS];
  /* Only some of the smallest groups gain from a second loop without the prefetching. */
  const bool one_loop = UNIT ? sweeps || s.ncolumns > 3 : s.ncolumns > 2;
  for (; turns > 0 && (one_loop || l.prefetching); turns--) {
    if (l.prefetching) {
      prefetch_words(c.w);
      if (sweeps)
        prefetch_tile(&ahead, UNIT, s.kind, (size_t)count * (size_t)s.ncolumns);
      else if (!scattered)
        prefetch_orderly(s, l, c);
      else if (turns > LOOKAHEAD / (uint32_t)count)
        prefetch_scattered(s, l, c, count);
    }
    c = locate_groups(s, l, c, count, at);
    BODY(fold_groups)(s, l, count, at);
  }
  for (; !one_loop && turns > 0; turns--) {
    c = locate_groups(s, l, c, count, at);
    BODY(fold_groups)(s, l, count, at);
  }
#if UNIT
  if (step->count % (uint32_t)count == 0) return;
  locate_groups(s, l, c, 1, at);
  WITH_LANES(fold_next, 1)(s, at, (const ptrdiff_t[MAX_COLUMNS]){0});
#endif
}

/* Folds `length` groups whose columns lie `gaps` apart. */
INLINE void BODY(fold_row)(shape s, layout l, size_t length, char **at, const ptrdiff_t *gaps) {
  /* Where a row has no gaps, it is a single wide entry. */
  const ptrdiff_t bytes = (ptrdiff_t)l.width * SIZE;
  const bool joined = s.kind == STEP_ALIGNED && gaps[0] == bytes && gaps[1] == bytes;
  if (joined && s.nsources && (s.op == SEAM_REPLACE || s.mode == FOLD_ASSIGN) &&
      length * l.width >= LONG_ROW) {
    copy_lines(at[1], at[0], length * (size_t)bytes);
    return;
  }
#if UNIT
  if (s.kind == STEP_STRIDED || s.op == SEAM_SUM_INVARIANT)
    OF_LANE(fold_singly)(s, length, at, gaps);
  else
    OF_LANE(fold_in_vectors)(s, length, at, gaps);
#else
  for (size_t left = joined ? 1 : length; left > 0; left--) {
    OF_LANE(fold_adjacent)(s, joined ? length * l.width : l.width, at);
    UNROLL for (int j = 0; j < s.ncolumns; j++) at[j] += gaps[j];
  }
#endif
}

INLINE void BODY(fold_blocks)(shape s, layout l, const fold_step *step) {
  const fold_column *c = step_columns(step);
  const int rows = s.nsources || s.ncolumns > 2 ? 1 : step->rows;
  const size_t length = s.length == ANY ? step->row_length : (size_t)s.length;
  prefetcher ahead = prefetcher_of(l, step);
  for (uint32_t left = step->count; left > 0; left--, c += s.ncolumns) {
    char *first[MAX_BLOCK_COLUMNS], *at[MAX_BLOCK_COLUMNS];
    ptrdiff_t along[MAX_BLOCK_COLUMNS], across[MAX_BLOCK_COLUMNS];
    UNROLL for (int j = 0; j < s.ncolumns; j++) {
      first[j] = LOCATE(s, l, j, c[j].first);
      along[j] = (IS_ADJACENT(s, j) ? 1 : c[j].along) * STEP_OF(s, l, j);
      across[j] = c[j].across * STEP_OF(s, l, j);
    }
    if (!s.nsources && l.prefetching) prefetch_words(c);
    for (int row = rows; row > 0; row--) {
      if (!s.nsources && l.prefetching)
        prefetch_tile(&ahead, UNIT, s.kind, length * (size_t)s.ncolumns);
      UNROLL for (int j = 0; j < s.ncolumns; j++) at[j] = first[j], first[j] += across[j];
      BODY(fold_row)(s, l, length, at, along);
    }
  }
}

#undef BODY
#undef LAYOUT
#undef UNIT
