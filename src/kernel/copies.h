/* Compiles the fold among a rank's own copies of each id: the gather-scatter's hot loop. */
#ifndef SEAM_KERNEL_COPIES_H
#define SEAM_KERNEL_COPIES_H

#include "kernel/map.h"

/* Entries with equal ids, linked from the last to the first. */
typedef struct {
  uint32_t n;
  uint32_t *copies;   /* at a chain's last entry, its length; elsewhere 0 */
  uint32_t *previous; /* at any entry of a chain but the first */
} chains;

/* Writes the chain that ends at `last`, in ascending order. */
static inline void chain_read(const chains *c, uint32_t last, uint32_t *entries) {
  for (uint32_t j = c->copies[last]; j-- > 0; last = j ? c->previous[last] : 0) entries[j] = last;
}

/* Appends the same. */
static inline void chain_append(const chains *c, uint32_t last, words *w) {
  if (w->count + c->copies[last] > w->capacity && !words_grow(w, c->copies[last])) return;
  chain_read(c, last, w->at + w->count);
  w->count += c->copies[last];
}

/* A group for each chain of two or more entries. Overwrites c->copies. Free the map also after a
 * failure. */
seam_status fold_compile_copies(chains *c, fold_map *map);

#endif
