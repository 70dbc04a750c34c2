/* Memory that calls use again and again, and that goes back to the system once they stop needing
 * it. Taking and giving take constant time. */
#ifndef SEAM_BASE_POOL_H
#define SEAM_BASE_POOL_H

#include "base/memory.h"

typedef struct pool_item {
  _Alignas(16) struct pool_item *next;
  size_t capacity;
  bool mapped;
} pool_item;

/* Starts zeroed. */
typedef struct {
  void (*clear)(void *item); /* optional: frees what an item owns. New items are then zeroed. */
  pool_item *spare;          /* the most recently given first, as it is in cache */
  size_t nspare, ntaken;
  size_t most_taken, largest; /* since the last trim */
  size_t largest_before;
} pool;

/* Memory below this is never worth returning, nor is any that is less than 4 times too large. */
static inline bool is_oversized(size_t capacity, size_t needed) {
  return capacity > 128 << 10 && capacity / 4 > needed;
}

/* For the two functions below. */
bool pool_refill(pool *p, size_t bytes);
bool pool_refill_two(pool *p, size_t bytes);

/* NULL only on failure, which it describes. */
static inline void *pool_take(pool *p, size_t bytes) {
  if ((!p->spare || p->spare->capacity < bytes) && !pool_refill(p, bytes)) return NULL;
  pool_item *item = p->spare;
  p->spare = item->next;
  p->nspare--;
  if (++p->ntaken > p->most_taken) p->most_taken = p->ntaken;
  if (bytes > p->largest) p->largest = bytes;
  return item + 1;
}

/* The same where timing decides whether one item is taken or two. It readies both from the start,
 * so that a late peer causes no allocation. */
static inline void *pool_take_of_two(pool *p, size_t bytes) {
  const size_t wanted = GREATER(bytes, GREATER(p->largest, p->largest_before));
  const pool_item *first = p->spare, *second = first && p->ntaken == 0 ? first->next : first;
  const bool ready = second && first->capacity >= wanted && second->capacity >= wanted;
  return ready || pool_refill_two(p, wanted) ? pool_take(p, bytes) : NULL;
}

static inline size_t pool_capacity(const void *taken) {
  return ((const pool_item *)taken - 1)->capacity;
}

/* Takes NULL too. */
static inline void pool_give(pool *p, void *taken) {
  if (!taken) return;
  pool_item *item = (pool_item *)taken - 1;
  item->next = p->spare;
  p->spare = item;
  p->nspare++;
  p->ntaken--;
}

/* Frees what has not been needed since the last trim. */
void pool_trim(pool *p);

/* Frees the spare items. One that is still taken is freed on its own. */
void pool_free(pool *p);
void pool_free_item(void *taken);

#endif
