/* The caches of the machine that runs, which decide when the kernels prefetch. */
#ifndef SEAM_KERNEL_CACHE_H
#define SEAM_KERNEL_CACHE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* The bytes of an array that stay in a core's own caches, and in its share of the last one. */
typedef struct {
  atomic_size_t own, last;
} cache_capacity;

extern cache_capacity cache_holds;

/* Reads the caches' sizes, and divides them among this many ranks of the machine. A context may be
 * a part of the job, so the highest count so far stands. */
void cache_divide_among(int ranks);

static inline bool outgrows_own_cache(size_t bytes) {
  return bytes > atomic_load_explicit(&cache_holds.own, memory_order_relaxed);
}

static inline bool outgrows_last_cache(size_t bytes) {
  return bytes > atomic_load_explicit(&cache_holds.last, memory_order_relaxed);
}

#endif
