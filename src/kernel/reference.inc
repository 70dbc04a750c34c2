/* The reference kernels of the type LANE, for the operations in its column, IF_FAMILY. */

/* Whether the commonest shapes get loops of their own. Real lanes have tuned kernels for them. */
#ifdef REAL
#define HAS_SHORTCUTS false
#else
#define HAS_SHORTCUTS true
#endif

#ifdef OWN_STORAGE
#define STORED_BYTES(array) type_table[(array).storage].size
#else
#define STORED_BYTES(array) sizeof(LANE)

INLINE LANE OF_LANE(load)(const char *at, seam_type storage) {
  LANE value;
  return (void)storage, memcpy(&value, at, sizeof value), value;
}

INLINE void OF_LANE(store)(char *at, seam_type storage, LANE value) {
  (void)storage, memcpy(at, &value, sizeof value);
}
#endif

INLINE LANE OF_LANE(term)(side s, uint32_t j) { return OF_LANE(load)(address_of(s, j), s.storage); }

#include "kernel/group.inc"

/* Takes copies, which the stores cannot alias. */
INLINE void OF_LANE(fold_list)(int op, const fold_list list, const fold_operands o) {
  const size_t source_bytes = STORED_BYTES(o.sources), entry_bytes = STORED_BYTES(o.entries);
  const uint32_t *group = list.indices;
  for (uint32_t g = 0; g < list.count; g++, group += (size_t)list.nsources + list.nentries)
    for (size_t lane = 0; lane < o.width; lane++) {
      const side sources = {o.sources.base + lane * source_bytes, o.sources.step, o.sources.storage,
                            group, list.nsources};
      const side entries = {o.entries.base + lane * entry_bytes, o.entries.step, o.entries.storage,
                            group + list.nsources, list.nentries};
      const LANE result = OF_LANE(fold_group)(op, list.mode, list.divisor, sources, entries);
      for (uint32_t j = 0; j < list.nentries; j++)
        OF_LANE(store)(address_of(entries, j), entries.storage, result);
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
  LANE result = OF_LANE(load)(at[0].base, at[0].storage);
  UNROLL for (uint32_t j = 1; j < size; j++) {
    result = OF_LANE(combine)(op, result, OF_LANE(load)(at[j].base, at[j].storage));
  }
  UNROLL for (uint32_t j = 0; j < size; j++) OF_LANE(store)(at[j].base, at[j].storage, result);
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
      char *root = o.entries.base + plan.roots[r] * o.entries.step + lane * STORED_BYTES(o.entries);
      const LANE old = OF_LANE(load)(root, o.entries.storage);
      OF_LANE(scan_state) state = {old, old, old};
      for (uint32_t t = plan.starts[r]; t < plan.starts[r + 1]; t++) {
        char *at = o.sources.base + t * o.sources.step + lane * STORED_BYTES(o.sources);
        const LANE term = OF_LANE(load)(at, o.sources.storage);
        OF_LANE(store)(at, o.sources.storage, state.now);
        OF_LANE(scan_term)(op, &state, term, plan.opens_rank[t]);
      }
      OF_LANE(store)(root, o.entries.storage, state.now);
    }
}

/* clang-format off */
#define DEFINE_KERNEL(op, name, identity, real, complex, integer, pair)                            \
  IF_FAMILY(real, complex, integer, pair)(                                                         \
    static void OF_LANE(fold_##name)(const fold_list *list, const void *o) {                       \
      OF_LANE(fold)(op, list, o);                                                                  \
    }                                                                                              \
    static const uint32_t *OF_LANE(blocks_##name)(const fold_step *step, const uint32_t *at,       \
                                                  const fold_operands *o) {                        \
      return OF_LANE(fold_blocks)(op, step, at, o);                                                \
    }                                                                                              \
    static void OF_LANE(scan_##name)(const scan_plan *plan, const fold_operands *o) {              \
      OF_LANE(scan)(op, *plan, *o);                                                                \
    })
#define LIST_KERNEL(op, name, identity, real, complex, integer, pair)                              \
  IF_FAMILY(real, complex, integer, pair)(KERNEL_ROW(op, name))
#define KERNEL_ROW(op, name)                                                                       \
  [op] = {OF_LANE(fold_##name), OF_LANE(blocks_##name), OF_LANE(scan_##name)},
/* clang-format on */
FOR_EACH_LANE_OP(DEFINE_KERNEL)
static const reference_kernel OF_LANE(kernels)[LANE_OP_COUNT] = {FOR_EACH_LANE_OP(LIST_KERNEL)};

#undef DEFINE_KERNEL
#undef LIST_KERNEL
#undef KERNEL_ROW
#undef STORED_BYTES
#undef HAS_SHORTCUTS
#undef LANE
