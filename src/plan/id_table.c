#include "plan/id_table.h"

#include "base/sort.h"

/* Ids that differ in their low bits are often neighbours in the mesh, so they share cache lines. */
enum { NEAR_BITS = 3, LOOKAHEAD = 16 };

static inline int64_t raw_id(const id_list *ids, size_t i) {
  int64_t id = 0;
  memcpy(&id, ids->first + i * ids->step, sizeof id);
  return id;
}

static inline uint64_t id_of(const id_list *ids, size_t i) {
  return (uint64_t)llabs(raw_id(ids, i));
}

static inline size_t home_of(uint64_t id, size_t size) {
  const uint64_t hash = scramble(id >> NEAR_BITS);
  return (size_t)((hash >> 32) * (size >> NEAR_BITS) >> 32) << NEAR_BITS |
         ((id + hash) & ((1 << NEAR_BITS) - 1));
}

/* The tables hold an item's number plus one, so that zeroed memory is empty. */
static void link_dense(const id_list ids, uint64_t lowest, uint32_t *table, uint32_t *previous) {
  for (size_t i = 0; i < ids.count; i++) {
    previous[i] = NO_ITEM;
    if (raw_id(&ids, i) == ids.skipped) continue;
    uint32_t *slot = &table[id_of(&ids, i) - lowest];
    previous[i] = *slot - 1;
    *slot = (uint32_t)i + 1;
  }
}

static void link_hashed(const id_list ids, size_t size, uint32_t *table, uint32_t *previous) {
  for (size_t i = 0; i < ids.count; i++) {
    if (i + LOOKAHEAD < ids.count)
      __builtin_prefetch(&table[home_of(id_of(&ids, i + LOOKAHEAD), size)]);
    previous[i] = NO_ITEM;
    if (raw_id(&ids, i) == ids.skipped) continue;
    const uint64_t id = id_of(&ids, i);
    size_t at = home_of(id, size);
    /* An odd stride that leaves the neighbours' cluster, and in time reaches every slot. */
    while (table[at] && id_of(&ids, table[at] - 1) != id)
      at = (at + (1 << NEAR_BITS) + 1) & (size - 1);
    previous[i] = table[at] - 1;
    table[at] = (uint32_t)i + 1;
  }
}

seam_status link_equal_ids(const id_list *ids, uint32_t *previous) {
  uint64_t lowest = UINT64_MAX, highest = 0;
  for (size_t i = 0; i < ids->count; i++) {
    if (raw_id(ids, i) == ids->skipped) continue;
    lowest = LESSER(lowest, id_of(ids, i));
    highest = GREATER(highest, id_of(ids, i));
  }
  size_t size = 1 << NEAR_BITS;
  while (size < 2 * ids->count) size *= 2;
  const bool dense = lowest <= highest && highest - lowest < size;
  uint32_t *table = NULL;
  TRY(ALLOCATE_ZEROED(table, dense ? highest - lowest + 1 : size));
  if (dense)
    link_dense(*ids, lowest, table, previous);
  else
    link_hashed(*ids, size, table, previous);
  free(table);
  return SEAM_OK;
}
