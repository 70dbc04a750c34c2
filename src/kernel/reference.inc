/* The reference kernels of the type LANE: any group, lane by lane. OPS(X) lists its operations.
 * With REAL it can divide and sum invariantly; with OWN_STORAGE it has its own load and store. */

/* Whether the commonest shapes get loops of their own. Real lanes have tuned kernels for them. */
#ifdef REAL
#define HAS_SHORTCUTS false
#else
#define HAS_SHORTCUTS true
#endif

#ifndef OWN_STORAGE
INLINE LANE OF_LANE(load)(const fold_array *a, uint32_t index, size_t lane) {
  LANE value;
  memcpy(&value, a->base + index * a->step + lane * sizeof value, sizeof value);
  return value;
}

INLINE void OF_LANE(store)(const fold_array *a, uint32_t index, size_t lane, LANE value) {
  memcpy(a->base + index * a->step + lane * sizeof value, &value, sizeof value);
}
#endif

INLINE LANE OF_LANE(fold_onto)(int op, LANE result, const fold_array *a, const uint32_t *indices,
                               uint32_t count, size_t lane) {
  for (uint32_t j = 0; j < count; j++)
    result = OF_LANE(combine)(op, result, OF_LANE(load)(a, indices[j], lane));
  return result;
}

INLINE LANE OF_LANE(fold_all)(int op, const fold_array *a, const uint32_t *indices, uint32_t count,
                              size_t lane) {
  return OF_LANE(fold_onto)(op, OF_LANE(load)(a, indices[0], lane), a, indices + 1, count - 1,
                            lane);
}

#ifdef REAL
static LANE OF_LANE(sum_invariantly)(const fold_list *list, const fold_operands *o,
                                     const uint32_t *group, size_t lane) {
  const uint32_t count = list->nsources + (list->mode == FOLD_ASSIGN ? 0 : list->nentries);
#define TERM(j) OF_LANE(load)((j) < list->nsources ? &o->sources : &o->entries, group[j], lane)
  if (count <= MAX_SORTED_TERMS) {
    LANE terms[MAX_SORTED_TERMS] = {0};
    for (uint32_t j = 0; j < count; j++) terms[j] = TERM(j);
    return OF_LANE(sorted_sum)(terms, (int)count);
  }
  invariant_sum sum = INVARIANT_SUM_START;
  for (uint32_t j = 0; j < count; j++) invariant_survey(&sum, TERM(j));
  for (uint32_t j = 0; j < count; j++) invariant_add(&sum, TERM(j));
  return (LANE)invariant_result(&sum);
#undef TERM
}
#endif

INLINE LANE OF_LANE(fold_group)(int op, const fold_list *list, const fold_operands *o,
                                const uint32_t *group, size_t lane) {
  const uint32_t nsources = list->nsources;
  if (list->mode == FOLD_ASSIGN && nsources == 0) {
#ifdef OWN_STORAGE
    return OF_LANE(identity)(op, o->entries.storage);
#else
    return OF_LANE(identity)(op);
#endif
  }
#ifdef REAL
  if (op == SEAM_SUM_INVARIANT) return OF_LANE(sum_invariantly)(list, o, group, lane);
#endif
  if (list->mode == FOLD_ASSIGN) return OF_LANE(fold_all)(op, &o->sources, group, nsources, lane);
  const LANE old = OF_LANE(fold_all)(op, &o->entries, group + nsources, list->nentries, lane);
  if (list->mode == FOLD_CHAIN || nsources == 0)
    return OF_LANE(fold_onto)(op, old, &o->sources, group, nsources, lane);
  const LANE other = OF_LANE(fold_all)(op, &o->sources, group, nsources, lane);
  return list->mode == FOLD_MERGE ? OF_LANE(combine)(op, old, other)
                                  : OF_LANE(combine)(op, other, old);
}

/* Takes copies, which the stores cannot alias. */
INLINE void OF_LANE(fold_list)(int op, const fold_list list, const fold_operands o) {
  const uint32_t *group = list.indices;
  for (uint32_t g = 0; g < list.count; g++, group += (size_t)list.nsources + list.nentries)
    for (size_t lane = 0; lane < o.width; lane++) {
      LANE result = OF_LANE(fold_group)(op, &list, &o, group, lane);
#ifdef REAL
      if (op == SEAM_MEAN && list.divisor > 1) result /= (LANE)list.divisor;
#endif
      for (uint32_t j = 0; j < list.nentries; j++)
        OF_LANE(store)(&o.entries, group[list.nsources + j], lane, result);
    }
}

INLINE void OF_LANE(fold)(int op, const fold_list *list, const fold_operands *o) {
#ifdef OWN_STORAGE
  const bool is_plain = false;
#else
  const bool is_plain = is_unit(o, sizeof(LANE));
#endif
  if (!is_plain) {
    OF_LANE(fold_list)(op, *list, *o);
    return;
  }
  const fold_operands unit = as_unit(o, sizeof(LANE));
  const bool assigns = list->mode == FOLD_ASSIGN;
  /* Two terms commute, unless one replaces the other. */
  const bool merges = !assigns && (list->mode != FOLD_MERGE_BEHIND || op != SEAM_REPLACE);
  const bool pairs = HAS_SHORTCUTS && list->nsources == 1 && list->nentries == 1;
  if (HAS_SHORTCUTS && merges && list->nsources == 0)
    OF_LANE(fold_list)(op, reshaped(list, FOLD_MERGE, 0, list->nentries), unit);
  else if (pairs && merges)
    OF_LANE(fold_list)(op, reshaped(list, FOLD_MERGE, 1, 1), unit);
  else if (pairs && assigns)
    OF_LANE(fold_list)(op, reshaped(list, FOLD_ASSIGN, 1, 1), unit);
  else
    OF_LANE(fold_list)(op, *list, unit);
}

/* The next group along a row. Column j is at at[j].base, and moves on by at[j].step. */
INLINE void OF_LANE(fold_along)(int op, uint32_t size, fold_array *at) {
  LANE result = OF_LANE(load)(&at[0], 0, 0);
  UNROLL for (uint32_t j = 1; j < size; j++) {
    result = OF_LANE(combine)(op, result, OF_LANE(load)(&at[j], 0, 0));
  }
  UNROLL for (uint32_t j = 0; j < size; j++) OF_LANE(store)(&at[j], 0, 0, result);
  UNROLL for (uint32_t j = 0; j < size; j++) at[j].base += (ptrdiff_t)at[j].step;
}

/* Faces and edges of `size` columns, without spelling them out. */
INLINE const uint32_t *OF_LANE(fold_blocks_of)(int op, uint32_t size, const fold_step step,
                                               const uint32_t *w, char *entries) {
  const fold_column *c = (const fold_column *)w;
  for (uint32_t left = step.count; left > 0; left--, c += size) {
    fold_array at[MAX_BLOCK_COLUMNS];
    ptrdiff_t turns[MAX_BLOCK_COLUMNS];
    UNROLL for (uint32_t j = 0; j < size; j++) {
      const fold_column column = block_column(c, size, j);
      at[j] = (fold_array){.base = entries + column.first * sizeof(LANE),
                           .step = (size_t)column.along * sizeof(LANE)};
      turns[j] = (column.across - column.along * step.row_length) * (ptrdiff_t)sizeof(LANE);
    }
    for (uint32_t row = step.rows; row > 0; row--) {
      for (uint32_t i = step.row_length / 2U; i > 0; i--) {
        OF_LANE(fold_along)(op, size, at);
        OF_LANE(fold_along)(op, size, at);
      }
      if (step.row_length % 2) OF_LANE(fold_along)(op, size, at);
      UNROLL for (uint32_t j = 0; j < size; j++) at[j].base += turns[j];
    }
  }
  return (const uint32_t *)c;
}

INLINE const uint32_t *OF_LANE(fold_blocks)(int op, const fold_step *step, const uint32_t *at,
                                            const fold_operands *o) {
  if (!HAS_SHORTCUTS || !is_unit(o, sizeof(LANE))) return NULL;
  if (step->nentries == 2) return OF_LANE(fold_blocks_of)(op, 2, *step, at, o->entries.base);
  return step->nentries == 4 ? OF_LANE(fold_blocks_of)(op, 4, *step, at, o->entries.base) : NULL;
}

INLINE void OF_LANE(scan)(int op, const scan_plan plan, const fold_operands o) {
  for (uint32_t r = 0; r < plan.count; r++)
    for (size_t lane = 0; lane < o.width; lane++) {
      LANE settled = OF_LANE(load)(&o.entries, plan.roots[r], lane);
      LANE current = settled, partial = settled;
      for (uint32_t t = plan.starts[r]; t < plan.starts[r + 1]; t++) {
        const LANE term = OF_LANE(load)(&o.sources, t, lane);
        OF_LANE(store)(&o.sources, t, lane, current);
        if (plan.opens_rank[t]) settled = current;
        partial = plan.opens_rank[t] ? term : OF_LANE(combine)(op, partial, term);
        current = OF_LANE(combine)(op, settled, partial);
      }
      OF_LANE(store)(&o.entries, plan.roots[r], lane, current);
    }
}

#define DEFINE(op)                                                                                 \
  static void OF_LANE(fold_##op)(const fold_list *list, const void *o) {                           \
    OF_LANE(fold)(op, list, o);                                                                    \
  }                                                                                                \
  static const uint32_t *OF_LANE(blocks_##op)(const fold_step *step, const uint32_t *at,           \
                                              const fold_operands *o) {                            \
    return OF_LANE(fold_blocks)(op, step, at, o);                                                  \
  }                                                                                                \
  static void OF_LANE(scan_##op)(const scan_plan *plan, const fold_operands *o) {                  \
    OF_LANE(scan)(op, *plan, *o);                                                                  \
  }
#define ITEM(op) [op] = {OF_LANE(fold_##op), OF_LANE(blocks_##op), OF_LANE(scan_##op)},
OPS(DEFINE)
static const reference_kernel OF_LANE(kernels)[LANE_OP_COUNT] = {OPS(ITEM)};

#undef DEFINE
#undef ITEM
#undef HAS_SHORTCUTS
#undef LANE
