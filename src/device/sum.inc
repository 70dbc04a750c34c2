/* The kernel for the sum of a rank's own copies, in the type LANE: groups that have no sources.
 * It is bound by memory, so it needs few registers, to fill a GPU, and many loads under way. */
#include "device/slice.inc"

typedef struct {
  GLOBAL const uint32_t *map;
  GLOBAL char *data;
  uint32_t step, row;
} field_view;

INLINE GLOBAL LANE *entry_at(field_view a, uint32_t index) {
  return (GLOBAL LANE *)(a.data + (uint64_t)index * a.step);
}

INLINE uint32_t index_of(field_view a, slice s, uint32_t j) {
  const uint32_t column = s.pattern + HEAD_WORDS + j * column_words(s.shape);
  return s.entry_base + index_in(a.map + column, s.shape, a.row);
}

/* The faces of a mesh, which are most of it. No branch stands between the loads of the indices, and
 * all loads go out before any store. */
INLINE void sum_pairs(field_view a, uint32_t first, uint32_t end) {
  uint32_t left[SUM_WARP_SLICES], right[SUM_WARP_SLICES];
  bool active[SUM_WARP_SLICES];
  LANE lefts[SUM_WARP_SLICES], rights[SUM_WARP_SLICES];
  UNROLLED for (uint32_t k = 0; k < SUM_WARP_SLICES; k++) {
    const uint32_t i = first + k * BLOCK_WARPS;
    const slice s = ((GLOBAL const slice *)a.map)[i < end ? i : end - 1];
    active[k] = (i < end) & (a.row < groups_in(s.shape)) & ((s.shape & SHAPE_PAIRS) != 0);
    const field_view safe = {a.map, a.data, a.step, active[k] ? a.row : 0};
    left[k] = index_of(safe, s, 0);
    right[k] = index_of(safe, s, active[k]);
  }
  UNROLLED for (uint32_t k = 0; k < SUM_WARP_SLICES; k++) {
    lefts[k] = active[k] ? *entry_at(a, left[k]) : 0;
    rights[k] = active[k] ? *entry_at(a, right[k]) : 0;
  }
  UNROLLED for (uint32_t k = 0; k < SUM_WARP_SLICES; k++) {
    if (active[k]) *entry_at(a, left[k]) = *entry_at(a, right[k]) = lefts[k] + rights[k];
  }
}

/* Edges have four copies, which are loaded together. Further ones go one by one. */
INLINE void sum_copies(field_view a, slice s) {
  enum { AT_ONCE = 4 };
  const uint32_t count = a.map[s.pattern + HEAD_ENTRIES];
  LANE terms[AT_ONCE];
  UNROLLED for (uint32_t j = 0; j < AT_ONCE; j++) {
    terms[j] = *entry_at(a, index_of(a, s, j < count ? j : 0));
  }
  LANE sum = terms[0];
  UNROLLED for (uint32_t j = 1; j < AT_ONCE; j++) sum = j < count ? sum + terms[j] : sum;
  ROLLED for (uint32_t j = AT_ONCE; j < count; j++) sum += *entry_at(a, index_of(a, s, j));
  ROLLED for (uint32_t j = 0; j < count; j++) *entry_at(a, index_of(a, s, j)) = sum;
}

/* A warp's slices lie apart, so that a run of larger groups is spread over the block's warps. */
FOLD_KERNEL {
  enum { CHUNK = BLOCK_WARPS * SUM_WARP_SLICES };
  FIND_FIELD(field, block);
  const uint32_t chunks = (launch.nslices - 1) / CHUNK + 1;
  const position p = position_of(block, THREAD, launch.fields[field].lane_threads, chunks);
  const uint64_t offset = launch.fields[field].entries.offset +
                          p.plane * launch.fields[field].entries.plane + p.lane * sizeof(LANE);
  const field_view a = {(GLOBAL const uint32_t *)m0, ENTRIES_OF(field) + offset,
                   launch.fields[field].entries.step, p.row};
  const uint32_t first = launch.first_slice + p.chunk * CHUNK + p.warp;
  const uint32_t end = launch.first_slice + launch.nslices;
  sum_pairs(a, first, end);
  UNROLLED for (uint32_t k = 0; k < SUM_WARP_SLICES; k++) {
    const uint32_t i = first + k * BLOCK_WARPS;
    if (i >= end) return;
    const slice s = ((GLOBAL const slice *)m0)[i];
    if (!(s.shape & SHAPE_PAIRS) && p.row < groups_in(s.shape)) sum_copies(a, s);
  }
}
