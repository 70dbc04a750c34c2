/* Stable radix sorting of a permutation, and the hash that spreads keys. */
#ifndef SEAM_BASE_SORT_H
#define SEAM_BASE_SORT_H

#include "base/error.h"

#include <stddef.h>

/* Reorders `order` so that keys[order[i]] ascends. Sort by the least significant key first. */
seam_status sort_by_key(size_t count, uint32_t *order, const uint32_t *keys);

/* Allocates the permutation of 0 .. count - 1 that sorts the keys. The caller frees it, also on
 * failure. */
seam_status sorted_order(size_t count, const uint32_t *keys, uint32_t **order);

/* Every bit of the result depends on every bit of x. */
static inline uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 32)) * 0x9e3779b97f4a7c15U;
  x = (x ^ (x >> 29)) * 0xbf58476d1ce4e5b9U;
  return x ^ (x >> 32);
}

#endif
