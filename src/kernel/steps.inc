/* The body of each kind of step, for the type LANE. With UNIT an entry is one lane, and entries are
 * adjacent; the preprocessor picks, as inlining both ways would triple the build time. */

#define BODY(name) JOIN(OF_LANE(name), LAYOUT)

INLINE void BODY(fold_group)(shape s, const layout *l, char **at, LANE divisor) {
#if UNIT
  (void)l;
  OF_LANE(fold_lanes)(s, 1, at, (const ptrdiff_t[MAX_COLUMNS]){0}, divisor);
#else
  OF_LANE(fold_adjacent)(s, l->width, at, divisor);
#endif
}

/* Folds `length` groups whose entries lie `gaps` apart. */
INLINE void BODY(fold_row)(shape s, const layout *l, size_t length, char *const *starts,
                           const ptrdiff_t *gaps, LANE divisor) {
#if UNIT
  (void)l;
  const bool scattered =
      s.kind != STEP_ALIGNED && s.kind != STEP_HALF && s.op != SEAM_SUM_INVARIANT;
  OF_LANE(fold_span)
  (s, scattered ? 2 : s.kind == STEP_ALIGNED ? VECTOR : 4, length, starts, gaps, divisor);
#else
  /* Where rows are contiguous, a whole one is a single wide entry. */
  const bool joined = s.kind == STEP_ALIGNED && l->entry_step == (ptrdiff_t)l->width * SIZE;
  char *at[MAX_COLUMNS];
  UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] = starts[j];
  for (size_t left = joined ? 1 : length; left > 0; left--) {
    OF_LANE(fold_adjacent)(s, joined ? length * l->width : l->width, at, divisor);
    UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] += gaps[j];
  }
#endif
}

/* Groups in place, with a number of entries that is not constant. */
INLINE const uint32_t *BODY(fold_many)(shape s, const layout *l, const fold_step *step,
                                       const uint32_t *w) {
  if (s.op == SEAM_SUM_INVARIANT) return NULL;
  prefetcher ahead = prefetcher_of(l, step);
  const uint32_t count = step->nentries;
  for (uint32_t left = step->count; left > 0; left--, w += count) {
    prefetch_entries(s, &ahead, MAX_COLUMNS);
    prefetch_words(s, w);
    prefetch_words(s, w + CACHE_LINE / sizeof *w);
    for (char *lane = l->entries; lane < l->entries + l->width * sizeof(LANE); lane += SIZE) {
      LANE result = AT(lane + w[0] * l->entry_step);
      UNROLL_TWICE for (uint32_t j = 1; j < count; j++) {
        result = OF_LANE(combine)(s.op, result, AT(lane + w[j] * l->entry_step));
      }
      if (s.op == SEAM_MEAN) result /= (LANE)count;
      UNROLL_TWICE for (uint32_t j = 0; j < count; j++) AT(lane + w[j] * l->entry_step) = result;
    }
  }
  return w;
}

INLINE const uint32_t *BODY(fold_lists)(shape s, const layout *l, const fold_step *step,
                                        const uint32_t *w) {
  if (s.nentries == 0) return BODY(fold_many)(s, l, step, w);
  const int ncolumns = s.nsources + s.nentries;
  const int counting = s.kind == STEP_LIST ? -1 : s.kind == STEP_NEXT_SOURCE ? 0 : ncolumns - 1;
  const LANE divisor = (LANE)step->divisor;
  ptrdiff_t next = counting < 0 ? 0 : *w++;
  prefetcher ahead = prefetcher_of(l, step);
  uint32_t left = step->count;
  char *at[MAX_COLUMNS];
#if UNIT
  for (; s.nsources == 0 && ncolumns <= 4 && left > 1; left -= 2, w += (size_t)(2 * ncolumns)) {
    prefetch_entries(s, &ahead, 8);
    prefetch_words(s, w);
    OF_LANE(fold_two)(s, l->entries, w);
  }
#endif
  /* Scattered misses in a large array overlap only if they are asked for early. */
  if (s.nsources > 0 &&
      step->ahead * (size_t)GREATER(l->source_step, l->entry_step) > STREAMED_ABOVE)
    for (; left > LOOKAHEAD; left--, next++) {
      locate_group(s, l, w + LOOKAHEAD * (ncolumns - (counting >= 0)), counting, next + LOOKAHEAD,
                   at);
      prefetch_group(s, at);
      w = locate_group(s, l, w, counting, next, at);
      BODY(fold_group)(s, l, at, divisor);
    }
  for (; left > 0; left--, next++) {
    prefetch_entries(s, &ahead, ncolumns);
    prefetch_words(s, w);
    w = locate_group(s, l, w, counting, next, at);
    BODY(fold_group)(s, l, at, divisor);
  }
  return w;
}

INLINE const uint32_t *BODY(fold_runs)(shape s, const layout *l, const fold_step *step,
                                       const uint32_t *w) {
  const LANE divisor = (LANE)step->divisor;
  const ptrdiff_t entry_bytes = (ptrdiff_t)l->width * SIZE;
  for (uint32_t left = step->count; left > 0; left--, w += sizeof(fold_run) / sizeof *w) {
    const fold_run run = *(const fold_run *)w;
    const ptrdiff_t gaps[2] = {run.source.along * l->source_step, run.entry.along * l->entry_step};
    const size_t lanes = run.length * l->width;
    for (ptrdiff_t row = 0; row < run.rows; row++) {
      char *const at[2] = {l->sources +
                               (run.source.first + row * run.source.across) * l->source_step,
                           l->entries + (run.entry.first + row * run.entry.across) * l->entry_step};
      if (gaps[0] != entry_bytes || gaps[1] != entry_bytes)
        BODY(fold_row)(s, l, run.length, at, gaps, divisor);
      else if (s.op == SEAM_REPLACE && lanes >= LONG_ROW)
        memcpy(at[1], at[0], lanes * sizeof(LANE));
      else
        OF_LANE(fold_adjacent)(s, lanes, at, divisor);
    }
  }
  return w;
}

/* Row by row, which suits a length that is constant or entries that are wide. */
INLINE const uint32_t *BODY(fold_rows)(shape s, const layout *l, int length, const fold_step *step,
                                       const uint32_t *w) {
  const fold_column *c = (const fold_column *)w;
  const int rows = s.nentries > 2 ? 1 : step->rows;
  prefetcher ahead = prefetcher_of(l, step);
  for (uint32_t left = step->count; left > 0; left--, c += s.nentries) {
    prefetch_words(s, &c->first);
    block b = locate_block(s, l, c);
    for (int row = rows; row > 0; row--) {
      prefetch_entries(s, &ahead, length * s.nentries);
      BODY(fold_row)(s, l, (size_t)length, b.at, b.along, 1);
      UNROLL for (int j = 0; j < s.nentries; j++) b.at[j] += b.across[j];
    }
  }
  return (const uint32_t *)c;
}

#if UNIT
/* Folds the next `lanes` groups of every row. */
INLINE void BODY(fold_strip)(shape s, int lanes, int rows, block *b) {
  for (int row = 0; row < rows; row++) {
    char *at[MAX_COLUMNS];
    UNROLL for (int j = 0; j < s.nentries; j++) at[j] = b->at[j] + row * b->across[j];
    OF_LANE(fold_lanes)(s, lanes, at, b->along, 1);
  }
  UNROLL for (int j = 0; j < s.nentries; j++) b->at[j] += lanes * b->along[j];
}

/* Strip by strip, so that a length which is not constant is taken apart once a block. */
INLINE const uint32_t *BODY(fold_blocks)(shape s, const layout *l, const fold_step *step,
                                         const uint32_t *w) {
  const fold_column *c = (const fold_column *)w;
  const int rows = s.nentries > 2 ? 1 : step->rows, length = step->row_length;
  prefetcher ahead = prefetcher_of(l, step);
  for (uint32_t left = step->count; left > 0; left--, c += s.nentries) {
    prefetch_entries(s, &ahead, 4 * rows * prefetches_for(length * s.nentries));
    block b = locate_block(s, l, c);
    for (int strips = length / 4; strips > 0; strips--) BODY(fold_strip)(s, 4, rows, &b);
    if (length & 2) BODY(fold_strip)(s, 2, rows, &b);
    if (length & 1) BODY(fold_strip)(s, 1, rows, &b);
  }
  return (const uint32_t *)c;
}
#else
INLINE const uint32_t *BODY(fold_blocks)(shape s, const layout *l, const fold_step *step,
                                         const uint32_t *w) {
  return BODY(fold_rows)(s, l, step->row_length, step, w);
}
#endif

#if UNIT
/* With code for each of the orders from 3 to 11. */
INLINE const uint32_t *BODY(fold_known_blocks)(shape s, const layout *l, const fold_step *step,
                                               const uint32_t *w) {
#define CASE(length)                                                                               \
  case length: return BODY(fold_rows)(s, l, length, step, w);
  /* clang-format off */
  switch (step->row_length) {
    CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10)
  default: return BODY(fold_rows)(s, l, step->row_length, step, w);
  }
  /* clang-format on */
#undef CASE
}
#endif

#undef BODY
#undef LAYOUT
#undef UNIT
