/* A thread's work in a launch of slices, and the indices of a slice. */
#include "device/launch.inc"

enum { BLOCK_WARPS = BLOCK_THREADS / SLICE_GROUPS };

/* A chunk is the slices that one block would take if an entry had one lane. */
typedef struct {
  uint32_t plane, chunk, warp, row, lane;
} position;

/* Neighbouring threads take neighbouring lanes, then neighbouring groups. Planes come last. */
INLINE position position_of(uint32_t block, uint32_t index, uint32_t lane_threads,
                            uint32_t chunks) {
  position p = {0, block, 0, 0, 0};
  if (lane_threads > 1) {
    const uint32_t member = block % lane_threads * BLOCK_THREADS + index;
    p.chunk = block / lane_threads;
    p.lane = member % lane_threads;
    index = member / lane_threads;
  }
  if (p.chunk >= chunks) {
    p.plane = p.chunk / chunks;
    p.chunk %= chunks;
  }
  p.warp = index / SLICE_GROUPS;
  p.row = index % SLICE_GROUPS;
  return p;
}

INLINE uint32_t groups_in(uint32_t shape) { return shape & 0xff; }

INLINE uint32_t column_words(uint32_t shape) {
  return 1 + (shape & SHAPE_COMPACT ? (groups_in(shape) + 1) / 2 : groups_in(shape));
}

/* A group's index in a column, from its side's base. */
INLINE uint32_t index_in(GLOBAL const uint32_t *column, uint32_t shape, uint32_t row) {
  const uint32_t compact = shape / SHAPE_COMPACT & 1, word = column[1 + (row >> compact)];
  return column[0] + (compact ? word >> (row & 1) * 16 & 0xffff : word);
}
