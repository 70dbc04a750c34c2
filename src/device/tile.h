/* A tile as the sum kernel reads it; the host and the kernel include this.
 *
 * A tile is some groups that have no sources. A block stages their entries in shared memory, sums
 * them there, and writes them back. Its pattern, which equal tiles share, holds:
 *
 *   a word for each entry, by ascending address: offset << POSITION_BITS | position;
 *   a word for each group that is not a pair: entries << POSITION_BITS | first position;
 *   if the tile is far, a byte for each entry: the high bits of its offset.
 *
 * An offset counts entries from the tile's base, and a position counts them in shared memory. The
 * i-th pair has the positions i and i + npairs. Another group's positions are adjacent. */
#ifndef SEAM_DEVICE_TILE_H
#define SEAM_DEVICE_TILE_H

#ifndef ON_DEVICE
#include <stdint.h>
#endif

enum { POSITION_BITS = 10, TILE_ENTRIES = 1 << POSITION_BITS };
enum { NEAR_BITS = 32 - POSITION_BITS, FAR_BITS = NEAR_BITS + 8 }; /* of an offset */

/* Wider entries go by slices, where neighbouring threads take neighbouring lanes. */
enum { MOST_TILE_WIDTH = 3 };

typedef struct __attribute__((aligned(16))) {
  uint32_t pattern; /* in words */
  uint32_t base;    /* the entry at offset 0 */
  uint16_t nentries, npairs, nothers, is_far;
} tile;

#endif
