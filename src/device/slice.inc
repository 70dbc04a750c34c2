/* What the fold kernels share: their parameters, a thread's work, and the indices of a slice. */
#include "device/slice.h"

#ifdef MEMORY_IS_ADDRESS
#define FOLD_KERNEL SEAM_OPEN SEAM_BUFFERS, SEAM_CONSTANTS(fold_launch, launch, 4) SEAM_CLOSE
#define SOURCES_OF(field) m0
#define ENTRIES_OF(field) m0
#else
#define FIELD_BUFFERS(i, s, e) SEAM_BUFFER(sources##i, s), SEAM_BUFFER(entries##i, e)
#define FOLD_KERNEL                                                                                \
  SEAM_OPEN SEAM_BUFFERS, FIELD_BUFFERS(0, 4, 5), FIELD_BUFFERS(1, 6, 7), FIELD_BUFFERS(2, 8, 9),  \
      FIELD_BUFFERS(3, 10, 11), FIELD_BUFFERS(4, 12, 13), FIELD_BUFFERS(5, 14, 15),                \
      FIELD_BUFFERS(6, 16, 17), FIELD_BUFFERS(7, 18, 19),                                          \
      SEAM_CONSTANTS(fold_launch, launch, 20) SEAM_CLOSE
#define ONE_OF(b, i)                                                                               \
  ((i) < 4 ? (i) < 2 ? (i) < 1 ? b##0 : b##1 : (i) < 3 ? b##2 : b##3                               \
           : (i) < 6 ? (i) < 5 ? b##4 : b##5 : (i) < 7 ? b##6 : b##7)
#define SOURCES_OF(field) ONE_OF(sources, field)
#define ENTRIES_OF(field) ONE_OF(entries, field)
#endif

enum { BLOCK_WARPS = BLOCK_THREADS / SLICE_GROUPS };

/* Declares this block's `field`, and its number among that field's blocks. */
#define FIND_FIELD(field, block)                                                                   \
  uint32_t field = 0, block = BLOCK;                                                               \
  while (BLOCK >= launch.fields[field].end_block) block = BLOCK - launch.fields[field++].end_block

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
