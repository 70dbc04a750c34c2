/* The reference kernels of the type LANE: any group, lane by lane. OPS(X) lists its operations.
 * With REAL it can divide and sum invariantly; with OWN_STORAGE it has its own load and store. */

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
#ifndef OWN_STORAGE
  /* Entries of one lane, with constants in place of the loop over lanes and the multiplications. */
  if (o->width == 1 && o->sources.step == sizeof(LANE) && o->entries.step == sizeof(LANE)) {
    const fold_operands unit = {.sources = {.base = o->sources.base, .step = sizeof(LANE)},
                                .entries = {.base = o->entries.base, .step = sizeof(LANE)},
                                .width = 1};
    OF_LANE(fold_list)(op, *list, unit);
    return;
  }
#endif
  OF_LANE(fold_list)(op, *list, *o);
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
  static void OF_LANE(scan_##op)(const scan_plan *plan, const fold_operands *o) {                  \
    OF_LANE(scan)(op, *plan, *o);                                                                  \
  }
#define ITEM(op) [op] = {OF_LANE(fold_##op), OF_LANE(scan_##op)},
OPS(DEFINE)
static const reference_kernel OF_LANE(kernels)[LANE_OP_COUNT] = {OPS(ITEM)};

#undef DEFINE
#undef ITEM
#undef LANE
