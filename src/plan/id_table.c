#include "plan/id_table.h"

#include "base/sort.h"

/* Ids that differ in their low bits are often neighbours in the mesh, so they share cache lines. */
enum { NEAR_BITS = 3, STRIDE = (1 << NEAR_BITS) + 1 /* leaves their cluster */ };

enum {
  DENSE_SPREAD = 3, /* ids for each item */
  LOOKAHEAD = 64    /* items */
};

static inline int64_t raw_id(const id_list *ids, size_t i) {
  int64_t id = 0;
  memcpy(&id, ids->first + i * ids->step, sizeof id);
  return id;
}

static inline uint64_t id_of(const id_list *ids, size_t i) {
  const int64_t id = raw_id(ids, i);
  return id < 0 ? -(uint64_t)id : (uint64_t)id;
}

/* The place need not be within the array. */
static inline void fetch_beyond(const void *array, size_t bytes) {
  __builtin_prefetch((const void *)((uintptr_t)array + bytes));
}

id_range id_range_of(const id_list *ids) {
  id_range range = {.lowest = UINT64_MAX};
  int64_t signs = 0;
  for (size_t i = 0; i < ids->count; i++) {
    if (raw_id(ids, i) == ids->skipped) continue;
    range.lowest = LESSER(range.lowest, id_of(ids, i));
    range.highest = GREATER(range.highest, id_of(ids, i));
    signs |= raw_id(ids, i);
  }
  range.any_negative = signs < 0;
  return range;
}

/* The tables hold an item's number plus one, so that zeroed memory is empty. */
static void link_dense(const id_list ids, uint64_t lowest, uint32_t *table, uint32_t *previous) {
  for (size_t i = 0; i < ids.count; i++) {
    if (i + LOOKAHEAD < ids.count)
      fetch_beyond(table, (id_of(&ids, i + LOOKAHEAD) - lowest) * sizeof *table);
    previous[i] = SKIPPED_ITEM;
    if (raw_id(&ids, i) == ids.skipped) continue;
    uint32_t *slot = &table[id_of(&ids, i) - lowest];
    previous[i] = *slot - 1;
    *slot = (uint32_t)i + 1;
  }
}

/* The bits of a slot that the item's number leaves hold a tag from the hash, which spares a look at
 * the ids of most other items. */
typedef struct {
  uint32_t *slots;
  size_t size;
  uint32_t item_bits;
} hash_table;

typedef struct {
  uint32_t home, tag;
} probe;

static inline probe probe_for(const hash_table *t, uint64_t id) {
  const uint64_t hash = scramble(id >> NEAR_BITS);
  const uint64_t cluster = (hash >> 32) * (t->size >> NEAR_BITS) >> 32;
  const probe p = {(uint32_t)(cluster << NEAR_BITS | ((id + hash) & ((1 << NEAR_BITS) - 1))),
                   (uint32_t)hash & ~t->item_bits};
  __builtin_prefetch(&t->slots[p.home]);
  return p;
}

/* Puts item i in the place of the last one with its id, and returns that one. */
static inline uint32_t replace(const hash_table *t, const id_list *ids, size_t i, probe p) {
  if (raw_id(ids, i) == ids->skipped) return SKIPPED_ITEM;
  size_t at = p.home;
  for (uint32_t slot = 0; (slot = t->slots[at]);) {
    if ((slot ^ p.tag) <= t->item_bits && id_of(ids, (slot ^ p.tag) - 1) == id_of(ids, i)) break;
    at += STRIDE;
    if (at >= t->size) at -= t->size;
  }
  const uint32_t earlier = (t->slots[at] & t->item_bits) - 1;
  t->slots[at] = p.tag | ((uint32_t)i + 1);
  return earlier;
}

/* The id that the home slot names or, if that is another, the slots after it. No branch depends on
 * the slot, which may still be on its way. */
static inline void fetch_next_step(const hash_table *t, const id_list *ids, probe p) {
  const uint32_t slot = t->slots[p.home], item = (slot ^ p.tag) - 1;
  const size_t alike = -(size_t)(item < t->item_bits);
  const size_t stride = -(size_t)(slot != 0) & ~alike & STRIDE * sizeof slot;
  __builtin_prefetch(ids->first + (item & alike) * ids->step);
  fetch_beyond(&t->slots[p.home], stride);
  fetch_beyond(&t->slots[p.home], 2 * stride);
}

/* Two slots for each item, in whole clusters, and with no factor in common with the stride. */
static size_t hashed_size(size_t count) {
  const size_t clusters = LESSER((2 * count >> NEAR_BITS) + 2, (size_t)1 << (32 - NEAR_BITS));
  return (clusters + (clusters % 3 == 0)) << NEAR_BITS;
}

static void link_hashed(const id_list ids, uint32_t *slots, uint32_t *previous) {
  const hash_table t = {slots, hashed_size(ids.count),
                        UINT32_MAX >> __builtin_clz((uint32_t)ids.count | 1)};
  probe probes[LOOKAHEAD];
  for (size_t i = 0; i < LESSER(ids.count, LOOKAHEAD); i++)
    probes[i] = probe_for(&t, id_of(&ids, i));
  for (size_t i = 0; i < ids.count; i++) {
    const probe p = probes[i % LOOKAHEAD];
    if (i + LOOKAHEAD < ids.count) {
      probes[i % LOOKAHEAD] = probe_for(&t, id_of(&ids, i + LOOKAHEAD));
      fetch_next_step(&t, &ids, probes[(i + LOOKAHEAD / 2) % LOOKAHEAD]);
    }
    previous[i] = replace(&t, &ids, i, p);
  }
}

seam_status link_equal_ids(const id_list *ids, id_range range, uint32_t **links) {
  const size_t count = ids->count, spread = range.highest - range.lowest;
  const bool dense = spread < DENSE_SPREAD * count;
  TRY(ALLOCATE_ZEROED(*links, count + (dense ? GREATER(spread + 1, count) : hashed_size(count))));
  if (dense)
    link_dense(*ids, range.lowest, *links + count, *links);
  else
    link_hashed(*ids, *links + count, *links);
  return SEAM_OK;
}

static seam_status count_copies(chains *c, words *skipped) {
  for (uint32_t i = 0; i < c->n; i++) {
    const uint32_t before = c->previous[i], soon = c->previous[LESSER(i + LOOKAHEAD, c->n - 1)];
    __builtin_prefetch(&c->copies[LESSER(soon, i)]);
    c->copies[i] = before != SKIPPED_ITEM;
    if (before == SKIPPED_ITEM) words_push(skipped, i);
    if (before >= SKIPPED_ITEM) continue;
    c->copies[i] += c->copies[before];
    c->copies[before] = 0;
  }
  return words_status(skipped);
}

seam_status link_chains(const id_list *ids, id_range range, chains *c, words *skipped) {
  c->n = (uint32_t)ids->count;
  TRY(link_equal_ids(ids, range, &c->previous));
  buffer links = {c->previous, 0};
  TRY(buffer_resize(&links, 2 * ids->count * sizeof *c->previous));
  c->previous = links.data;
  c->copies = c->previous + c->n;
  return count_copies(c, skipped);
}
