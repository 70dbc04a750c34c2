/* The reference kernels of the type LANE, for the operations in its column, IF_FAMILY. */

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

#ifndef REAL
/* Faces or edges of `size` columns, on entries of one lane, without spelling them out. */
INLINE void OF_LANE(fold_blocks)(int op, uint32_t size, const fold_step *step, char *entries) {
  const fold_column *block = step_columns(step);
  const uint32_t rows = step->rows, length = step->row_length;
  for (uint32_t left = step->count; left > 0; left--, block += size) {
    fold_column c[MAX_BLOCK_COLUMNS];
    UNROLL for (uint32_t j = 0; j < size; j++) c[j] = block_column(block, size, j);
    for (ptrdiff_t row = 0; row < rows; row++) {
      UNROLL_TWICE for (ptrdiff_t i = 0; i < length; i++) {
        LANE *at[MAX_BLOCK_COLUMNS], result;
        UNROLL for (uint32_t j = 0; j < size; j++) {
          at[j] = (LANE *)entries + c[j].first + row * c[j].across + i * c[j].along;
          const LANE term = OF_LANE(load)((char *)at[j], 0);
          result = j ? OF_LANE(combine)(op, result, term) : term;
        }
        UNROLL for (uint32_t j = 0; j < size; j++) OF_LANE(store)((char *)at[j], 0, result);
      }
    }
  }
}
#endif

INLINE bool OF_LANE(try_blocks)(int op, const fold_step *step, const fold_operands *o) {
#ifndef REAL
  if (step->nsources > 0 || !is_unit(o, sizeof(LANE))) return false;
  if (step->nentries == 2) return OF_LANE(fold_blocks)(op, 2, step, o->entries.base), true;
  if (step->nentries == 4) return OF_LANE(fold_blocks)(op, 4, step, o->entries.base), true;
#endif
  return (void)op, (void)step, (void)o, false;
}

/* On entries of one lane, constants replace the loop over lanes and the multiplications. The
 * commonest shapes also get loops of their own, but for real lanes, which have tuned kernels. */
INLINE void OF_LANE(fold)(int op, const fold_list *list, const fold_operands *o) {
  fold_operands unit = *o;
  unit.width = 1;
  unit.sources.step = unit.entries.step = sizeof(LANE);
  if (!is_unit(o, sizeof(LANE))) {
    OF_LANE(fold_list)(op, *list, *o);
    return;
  }
#ifndef REAL
  const bool assigns = list->mode == FOLD_ASSIGN,
             pairs = list->nsources == 1 && list->nentries == 1;
  /* Two terms commute, unless one replaces the other. */
  const bool merges = !assigns && (list->mode != FOLD_MERGE_BEHIND || op != SEAM_REPLACE);
  if (merges && list->nsources == 0)
    OF_LANE(fold_list)(op, reshaped(list, FOLD_MERGE, 0, list->nentries), unit);
  else if (pairs && merges)
    OF_LANE(fold_list)(op, reshaped(list, FOLD_MERGE, 1, 1), unit);
  else if (pairs && assigns)
    OF_LANE(fold_list)(op, reshaped(list, FOLD_ASSIGN, 1, 1), unit);
  else
#endif
    OF_LANE(fold_list)(op, *list, unit);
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
    static bool OF_LANE(blocks_##name)(const fold_step *step, const fold_operands *o) {            \
      return OF_LANE(try_blocks)(op, step, o);                                                     \
    }                                                                                              \
    static void OF_LANE(scan_##name)(const scan_plan *plan, const fold_operands *o) {              \
      OF_LANE(scan)(op, *plan, *o);                                                                \
    })
#define LIST_KERNEL(op, name, identity, real, complex, integer, pair)                              \
  IF_FAMILY(real, complex, integer, pair)(KERNEL_ROW(op, name))
#define KERNEL_ROW(op, name) [op] = {OF_LANE(fold_##name), OF_LANE(blocks_##name), OF_LANE(scan_##name)},
/* clang-format on */
FOR_EACH_LANE_OP(DEFINE_KERNEL)
static const reference_kernel OF_LANE(kernels)[LANE_OP_COUNT] = {FOR_EACH_LANE_OP(LIST_KERNEL)};

#undef DEFINE_KERNEL
#undef LIST_KERNEL
#undef KERNEL_ROW
#undef STORED_BYTES
#undef LANE
