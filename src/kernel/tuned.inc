/* The bodies of the tuned kernels of the type LANE.
 *
 * Everything inlines into one function for each operation and form. Loops of constant length over
 * local arrays then become vectors of exactly the width that a row has. */

#define SIZE ((ptrdiff_t)sizeof(LANE))
#define VECTOR (VECTOR_BYTES / (int)sizeof(LANE))

INLINE LANE OF_LANE(fold_terms)(shape s, LANE *terms, LANE divisor) {
  const int count = s.nsources + (s.mode == FOLD_ASSIGN ? 0 : s.nentries);
#ifdef REAL
  if (s.op == SEAM_SUM_INVARIANT) return OF_LANE(sorted_sum)(terms, count);
#endif
  LANE result = terms[0];
  const int leading = s.nsources ? s.nsources : count;
  UNROLL for (int j = 1; j < leading; j++) result = OF_LANE(combine)(s.op, result, terms[j]);
  if (s.nsources && count > s.nsources) {
    LANE old = terms[s.nsources];
    UNROLL for (int j = s.nsources + 1; j < count; j++) old = OF_LANE(combine)(s.op, old, terms[j]);
    result = OF_LANE(combine)(s.op, old, result);
  }
  if (s.op != SEAM_MEAN) return result;
  /* Without sources the divisor is known, and a power of two becomes a multiplication. */
  return result / (s.nsources ? divisor : (LANE)count);
}

/* Folds `lanes` groups at once. Column j is at at[j], then every gaps[j] bytes; it moves on. */
INLINE void OF_LANE(fold_lanes)(shape s, int lanes, char **at, const ptrdiff_t *gaps,
                                LANE divisor) {
  const int ncolumns = s.nsources + s.nentries;
  LANE results[VECTOR];
  UNROLL for (int i = 0; i < lanes; i++) {
    LANE terms[MAX_COLUMNS];
    UNROLL for (int j = 0; j < ncolumns; j++) memcpy(&terms[j], at[j] + i * gaps[j], sizeof(LANE));
    results[i] = OF_LANE(fold_terms)(s, terms, divisor);
  }
  UNROLL for (int j = s.nsources; j < ncolumns; j++) {
    UNROLL for (int i = 0; i < lanes; i++) memcpy(at[j] + i * gaps[j], &results[i], sizeof(LANE));
  }
  UNROLL for (int j = 0; j < ncolumns; j++) at[j] += lanes * gaps[j];
}

/* The same for any number of groups, up to `most` at a time. */
INLINE void OF_LANE(fold_span)(shape s, int most, size_t count, char *const *starts,
                               const ptrdiff_t *gaps, LANE divisor) {
  char *at[MAX_COLUMNS];
  UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] = starts[j];
  for (size_t left = count / (size_t)most; left > 0; left--)
    OF_LANE(fold_lanes)(s, most, at, gaps, divisor);
  if (most > 4 && count & 4) OF_LANE(fold_lanes)(s, LESSER(4, VECTOR), at, gaps, divisor);
  if (most > 2 && count & 2) OF_LANE(fold_lanes)(s, 2, at, gaps, divisor);
  if (most > 1 && count & 1) OF_LANE(fold_lanes)(s, 1, at, gaps, divisor);
}

/* Folds `count` adjacent lanes of every column. */
INLINE void OF_LANE(fold_adjacent)(shape s, size_t count, char *const *at, LANE divisor) {
  const ptrdiff_t gaps[MAX_COLUMNS] = {SIZE, SIZE, SIZE, SIZE, SIZE, SIZE, SIZE, SIZE};
  OF_LANE(fold_span)(s, VECTOR, count, at, gaps, divisor);
}

/* Folds `length` groups whose entries lie `gaps` apart. */
INLINE void OF_LANE(fold_row)(shape s, const layout *l, size_t length, char *const *starts,
                              const ptrdiff_t *gaps, LANE divisor) {
  char *at[MAX_COLUMNS];
  UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] = starts[j];
  for (size_t i = 0; i < length; i++) {
    OF_LANE(fold_adjacent)(s, l->width, at, divisor);
    UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] += gaps[j];
  }
}

INLINE const uint32_t *OF_LANE(fold_lists)(shape s, const layout *l, const fold_step *step,
                                           const uint32_t *w) {
  const int ncolumns = s.nsources + s.nentries;
  const int counting = s.kind == STEP_LIST ? -1 : s.kind == STEP_NEXT_SOURCE ? 0 : ncolumns - 1;
  const LANE divisor = (LANE)step->divisor;
  ptrdiff_t next = counting < 0 ? 0 : *w++;
  for (uint32_t left = step->count; left > 0; left--, next++) {
    char *at[MAX_COLUMNS];
    UNROLL for (int j = 0; j < ncolumns; j++) {
      const ptrdiff_t index = j == counting ? next : *w++;
      at[j] =
          j < s.nsources ? l->sources + index * l->source_step : l->entries + index * l->entry_step;
    }
    OF_LANE(fold_adjacent)(s, l->width, at, divisor);
  }
  return w;
}

INLINE const uint32_t *OF_LANE(fold_runs)(shape s, const layout *l, const fold_step *step,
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
        OF_LANE(fold_row)(s, l, run.length, at, gaps, divisor);
      else if (s.op == SEAM_REPLACE && lanes >= LONG_ROW)
        memcpy(at[1], at[0], lanes * sizeof(LANE));
      else
        OF_LANE(fold_adjacent)(s, lanes, at, divisor);
    }
  }
  return w;
}

INLINE const uint32_t *OF_LANE(fold_blocks)(shape s, const layout *l, const fold_step *step,
                                            const uint32_t *w) {
  const fold_column *c = (const fold_column *)w;
  const int rows = step->rows;
  const size_t length = step->row_length;
  for (uint32_t left = step->count; left > 0; left--, c += s.nentries) {
    char *at[MAX_COLUMNS];
    ptrdiff_t along[MAX_COLUMNS], across[MAX_COLUMNS];
    UNROLL for (int j = 0; j < s.nentries; j++) {
      const bool listed = s.kind == STEP_STRIDED || (s.kind == STEP_HALF && j == 1);
      at[j] = l->entries + c[j].first * l->entry_step;
      along[j] = (listed ? c[j].along : s.kind == STEP_REVERSED && j == 1 ? -1 : 1) * l->entry_step;
      across[j] = c[j].across * l->entry_step;
    }
    for (int row = rows; row > 0; row--) {
      if (s.unit)
        OF_LANE(fold_span)
        (s,
         s.kind == STEP_STRIDED ? 1
         : s.kind == STEP_HALF  ? 2
                                : VECTOR,
         length, at, along, 1);
      else if (s.kind == STEP_ALIGNED && l->entry_step == (ptrdiff_t)l->width * SIZE)
        OF_LANE(fold_adjacent)(s, length * l->width, at, 1);
      else
        OF_LANE(fold_row)(s, l, length, at, along, 1);
      if (s.nentries > 2) break;
      UNROLL for (int j = 0; j < s.nentries; j++) at[j] += across[j];
    }
  }
  return (const uint32_t *)c;
}

#undef SIZE
#undef VECTOR
#undef LANE
