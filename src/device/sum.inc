/* The sum of a rank's own copies, by tiles, for entries of WIDTH lanes of the type LANE.
 *
 * A GPU's cache takes a request for each sector that a warp touches, and that bounds this kernel
 * before the memory does. So neighbouring threads load and store neighbouring addresses. */
#include "device/launch.inc"
#include "device/tile.h"

enum { THREAD_LANES = WIDTH * TILE_ENTRIES / BLOCK_THREADS };

typedef struct {
  tile t;
  GLOBAL const uint32_t *words;
  GLOBAL char *data; /* at the tile's base */
  uint32_t step;
} tile_view;

/* Each takes the number of a lane among all of the tile's, in the order of their addresses. */
INLINE uint32_t position_in_stage(tile_view v, uint32_t i) {
  return v.words[i / WIDTH] % TILE_ENTRIES * WIDTH + i % WIDTH;
}

INLINE GLOBAL LANE *address_of(tile_view v, uint32_t i) {
  GLOBAL const uint8_t *rest = (GLOBAL const uint8_t *)(v.words + v.t.nentries + v.t.nothers);
  uint32_t offset = v.words[i / WIDTH] >> POSITION_BITS;
  if (v.t.is_far) offset |= (uint32_t)rest[i / WIDTH] << NEAR_BITS;
  return (GLOBAL LANE *)(v.data + (uint64_t)offset * v.step) + i % WIDTH;
}

/* Blocks take the last tile first: the caller's kernel has most likely left that in the cache. */
FOLD_KERNEL {
  SHARED LANE stage[WIDTH * TILE_ENTRIES];
  FIND_FIELD(field);
  const uint32_t reversed = launch.fields[field].end_block - 1 - BLOCK;
  const uint32_t plane = reversed < launch.count ? 0 : reversed / launch.count;
  const tile t = ((GLOBAL const tile *)m0)[launch.first + reversed - plane * launch.count];
  const array_layout a = launch.fields[field].entries;
  const tile_view v = {t, (GLOBAL const uint32_t *)m0 + t.pattern,
                       ENTRIES_OF(field) + a.offset + plane * a.plane + (uint64_t)t.base * a.step,
                       a.step};
  const uint32_t lanes = WIDTH * t.nentries, pair_lanes = WIDTH * t.npairs;

  if (THREAD < lanes) {
    /* No branch stands between the loads, so that they are all under way at once. */
    LANE values[THREAD_LANES];
    UNROLLED for (uint32_t k = 0; k < THREAD_LANES; k++) {
      const uint32_t i = k * BLOCK_THREADS + THREAD;
      values[k] = load_with_line(address_of(v, i < lanes ? i : THREAD));
    }
    UNROLLED for (uint32_t k = 0; k < THREAD_LANES; k++) {
      const uint32_t i = k * BLOCK_THREADS + THREAD;
      if (i < lanes) stage[position_in_stage(v, i)] = values[k];
    }
  }
  BARRIER();

  ROLLED for (uint32_t i = THREAD; i < pair_lanes; i += BLOCK_THREADS)
    stage[i] = stage[pair_lanes + i] = stage[i] + stage[pair_lanes + i];
  /* From the other end, where the threads have had fewer pairs. */
  ROLLED for (uint32_t i = BLOCK_THREADS - 1 - THREAD; i < WIDTH * t.nothers; i += BLOCK_THREADS) {
    const uint32_t group = v.words[t.nentries + i / WIDTH];
    const uint32_t first = group % TILE_ENTRIES * WIDTH + i % WIDTH;
    const uint32_t end = first + (group >> POSITION_BITS) * WIDTH;
    LANE sum = stage[first];
    ROLLED for (uint32_t j = first + WIDTH; j < end; j += WIDTH) sum += stage[j];
    ROLLED for (uint32_t j = first; j < end; j += WIDTH) stage[j] = sum;
  }
  BARRIER();

  UNROLLED for (uint32_t k = 0; k < THREAD_LANES; k++) {
    const uint32_t i = k * BLOCK_THREADS + THREAD;
    if (i < lanes) *address_of(v, i) = stage[position_in_stage(v, i)];
  }
}
