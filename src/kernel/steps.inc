/* The loop of each kind of step, for the type LANE. With UNIT an entry is one lane, and entries are
 * adjacent. */

#define BODY(name) JOIN(OF_LANE(name), LAYOUT)

INLINE void BODY(fold_group)(shape s, const layout *l, char **at, uint32_t divisor) {
#if UNIT
  (void)l;
  WITH_LANES(fold_next, 1)(s, at, NO_GAPS, divisor);
#else
  OF_LANE(fold_adjacent)(s, l->width, at, divisor);
#endif
}

/* Folds `length` groups whose entries lie `gaps` apart. */
INLINE void BODY(fold_row)(shape s, const layout *l, size_t length, char *const *starts,
                           const ptrdiff_t *gaps, uint32_t divisor) {
  char *at[2 * MAX_COLUMNS];
  UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] = starts[j];
#if UNIT
  (void)l;
  OF_LANE(fold_singly)(s, length, at, gaps, divisor);
#else
  /* Where rows are contiguous, a whole one is a single wide entry. */
  const bool joined = s.kind == STEP_ALIGNED && l->entry_step == (ptrdiff_t)l->width * SIZE;
  for (size_t left = joined ? 1 : length; left > 0; left--) {
    OF_LANE(fold_adjacent)(s, joined ? length * l->width : l->width, at, divisor);
    UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] += gaps[j];
  }
#endif
}

INLINE LANE BODY(fold_column)(int op, const char *lane, ptrdiff_t step, const uint32_t *indices,
                              size_t count) {
  LANE result = AT(lane + indices[0] * step);
  UNROLL_TWICE for (size_t j = 1; j < count; j++) {
    result = WITH_LANES(combine, 1)(op, result, AT(lane + indices[j] * step));
  }
  return result;
}

/* Groups of a size that is not constant. The shape only tells whether they have sources. */
INLINE const uint32_t *BODY(fold_many)(shape s, const layout *l, const fold_step *step,
                                       const uint32_t *w) {
  prefetcher ahead = prefetcher_of(l, step);
  const size_t nsources = s.nsources ? step->nsources : 0, nentries = step->nentries;
  for (uint32_t left = step->count; left > 0; left--, w += nsources + nentries) {
    if (l->prefetching) {
      prefetch_entries(l, &ahead, prefetches_for(MAX_COLUMNS));
      prefetch_words(w);
      prefetch_words(w + CACHE_LINE / sizeof *w);
    }
    for (size_t at = 0; at < l->width * sizeof(LANE); at += SIZE) {
      char *lane = l->entries + at;
      LANE result = {0};
      if (s.nsources)
        result = BODY(fold_column)(s.op, l->sources + at, l->source_step, w, nsources);
      if (s.mode != FOLD_ASSIGN) {
        const LANE old = BODY(fold_column)(s.op, lane, l->entry_step, w + nsources, nentries);
        result = s.nsources ? WITH_LANES(combine, 1)(s.op, old, result) : old;
      }
#ifdef REAL
      if (s.op == SEAM_MEAN) result /= (LANE)step->divisor;
#endif
      UNROLL_TWICE for (size_t j = 0; j < nentries; j++) {
        AT(lane + w[nsources + j] * l->entry_step) = result;
      }
    }
  }
  return w;
}

/* Groups that sweep through an array. */
INLINE const uint32_t *BODY(fold_swept)(shape s, const layout *l, const fold_step *step,
                                        const uint32_t *w) {
  const int ncolumns = s.nsources + s.nentries;
  const uint32_t divisor = step->divisor;
  prefetcher ahead = prefetcher_of(l, step);
  uint32_t left = step->count;
  char *at[2 * MAX_COLUMNS];
#if UNIT
  const bool small = ncolumns <= SMALL_GROUP;
  for (; (small || OF_LANE(is_costly)(s)) && left > 1; left -= 2, w += (size_t)(2 * ncolumns)) {
    if (l->prefetching) {
      prefetch_entries(l, &ahead, small ? 1 : 2 * prefetches_for_group(ncolumns));
      prefetch_words(w);
    }
    locate_two(s, l, w, at);
    OF_LANE(fold_two)(s, at, divisor);
  }
#endif
  for (; left > 0; left--) {
    if (l->prefetching && (ncolumns > SMALL_GROUP || left % 2))
      prefetch_entries(l, &ahead, prefetches_for_group(ncolumns)), prefetch_words(w);
    w = locate_group(s, l, w, -1, 0, at);
    BODY(fold_group)(s, l, at, divisor);
  }
  return w;
}

/* Groups with sources, which may lie anywhere. */
INLINE const uint32_t *BODY(fold_listed)(shape s, const layout *l, const fold_step *step,
                                         const uint32_t *w) {
  const int ncolumns = s.nsources + s.nentries;
  const int counting = s.kind == STEP_LIST ? -1 : s.kind == STEP_NEXT_SOURCE ? 0 : ncolumns - 1;
  const uint32_t divisor = step->divisor;
  ptrdiff_t next = counting < 0 ? 0 : *w++;
  uint32_t left = step->count;
  char *at[MAX_COLUMNS];
  /* Scattered misses in a large array overlap only if they are asked for early. */
  if (l->prefetching && step->scattered)
    for (; left > LOOKAHEAD; left--, next++) {
      locate_group(s, l, w + LOOKAHEAD * (ncolumns - (counting >= 0)), counting, next + LOOKAHEAD,
                   at);
      prefetch_group(s, at);
      w = locate_group(s, l, w, counting, next, at);
      BODY(fold_group)(s, l, at, divisor);
    }
#if UNIT
  /* With one such small group in it, the loop's own branch would be the limit. */
  for (; ncolumns == 2 && left > 1; left -= 2, next += 2) {
    w = locate_group(s, l, w, counting, next, at);
    w = locate_group(s, l, w, counting, next + 1, at + ncolumns);
    OF_LANE(fold_two)(s, at, divisor);
  }
#endif
  for (; left > 0; left--, next++) {
    if (ncolumns > 6 && l->prefetching) prefetch_words(w);
    w = locate_group(s, l, w, counting, next, at);
    BODY(fold_group)(s, l, at, divisor);
  }
  return w;
}

INLINE const uint32_t *BODY(fold_runs)(shape s, const layout *l, const fold_step *step,
                                       const uint32_t *w) {
  const uint32_t divisor = step->divisor;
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
        copy_lines(at[1], at[0], lanes * sizeof(LANE));
      else
        OF_LANE(fold_adjacent)(s, lanes, at, divisor);
    }
  }
  return w;
}

#if !UNIT
INLINE const uint32_t *BODY(fold_blocks)(shape s, const layout *l, const fold_step *step,
                                         const uint32_t *w) {
  const fold_column *c = (const fold_column *)w;
  const int rows = s.nentries > 2 ? 1 : step->rows, length = step->row_length;
  prefetcher ahead = prefetcher_of(l, step);
  for (uint32_t left = step->count; left > 0; left--, c += s.nentries) {
    block b = locate_block(s, l, c);
    for (int row = rows; row > 0; row--) {
      if (l->prefetching) prefetch_entries(l, &ahead, prefetches_for(length * s.nentries));
      BODY(fold_row)(s, l, (size_t)length, b.at, b.along, 1);
      UNROLL for (int j = 0; j < s.nentries; j++) b.at[j] += b.across[j];
    }
  }
  return (const uint32_t *)c;
}
#endif

#undef BODY
#undef LAYOUT
#undef UNIT
