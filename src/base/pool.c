#include "base/pool.h"

#include <sys/mman.h>

/* malloc keeps much of what is freed. So huge items, and those of a burst of calls, are mapped. */
enum { USUAL_ITEMS = 4, MAPPED_IN_BURST = 16 << 10, ALWAYS_MAPPED = 32 << 20 };

void pool_free_item(void *taken) {
  pool_item *item = (pool_item *)taken - 1;
  if (item->mapped)
    munmap(item, sizeof *item + item->capacity);
  else
    free(item);
}

static void free_spare(pool *p, pool_item **at) {
  pool_item *item = *at;
  *at = item->next;
  p->nspare--;
  if (p->clear) p->clear(item + 1);
  pool_free_item(item + 1);
}

static bool replace_spare(pool *p, pool_item **at, size_t bytes) {
  if (*at) free_spare(p, at);
  const size_t size = sizeof(pool_item) + bytes;
  const bool mapped = bytes >= (p->ntaken < USUAL_ITEMS ? ALWAYS_MAPPED : MAPPED_IN_BURST);
  pool_item *item = mapped     ? allocate_pages(size)
                    : p->clear ? allocate_zeroed(1, size)
                               : allocate(1, size);
  if (!item) return false;
  *item = (pool_item){*at, bytes, mapped};
  *at = item;
  p->nspare++;
  return true;
}

bool pool_refill(pool *p, size_t bytes) { return replace_spare(p, &p->spare, bytes); }

bool pool_refill_two(pool *p, size_t bytes) {
  enum { MOST_DOUBLED = 1 << 20 };
  pool_item **at = &p->spare;
  for (size_t i = p->ntaken; i < 2 && bytes <= MOST_DOUBLED; i++, at = &(*at)->next)
    if ((!*at || (*at)->capacity < bytes) && !replace_spare(p, at, bytes)) return false;
  return true;
}

void pool_trim(pool *p) {
  size_t kept = p->ntaken;
  for (pool_item **at = &p->spare; *at;) {
    const size_t needed = kept <= p->most_taken ? p->largest : 0;
    if (kept >= p->most_taken + USUAL_ITEMS || is_oversized((*at)->capacity, needed)) {
      free_spare(p, at);
    } else {
      at = &(*at)->next;
      kept++;
    }
  }
  p->most_taken = p->ntaken;
  p->largest_before = p->largest;
  p->largest = 0;
}

void pool_free(pool *p) {
  while (p->spare) free_spare(p, &p->spare);
}
