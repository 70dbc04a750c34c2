/* Groups go in the order of their last entries, so that one sweep serves every multiplicity and
 * each cache line comes from memory once. */
#include "device/tiles.h"

#include "base/sort.h"

static uint32_t last_entry(const uint32_t *group) { return group[group[0]]; }

typedef struct {
  uint32_t least, most;
} extent;

static extent extend(extent e, const uint32_t *group) {
  for (uint32_t j = 1; j <= group[0]; j++)
    e = (extent){LESSER(e.least, group[j]), GREATER(e.most, group[j])};
  return e;
}

static const extent no_extent = {UINT32_MAX, 0};

static bool fits(size_t nentries, extent e) {
  return nentries <= TILE_ENTRIES && (e.most - e.least) >> FAR_BITS == 0;
}

static void list_groups(const fold_list *list, const void *context) {
  tile_builder *b = (tile_builder *)context;
  b->unfit |= list->nsources > 0 || list->mode == FOLD_ASSIGN || b->groups.count > INT32_MAX;
  for (size_t g = 0; g < list->count && list->nentries > 0 && !b->unfit; g++) {
    const size_t start = b->groups.count;
    words_push(&b->starts, (uint32_t)start);
    words_push(&b->groups, list->nentries);
    words_append(&b->groups, list->indices + g * list->nentries, list->nentries);
    if (b->groups.failed) return;
    b->unfit = !fits(list->nentries, extend(no_extent, b->groups.at + start));
  }
}

void tiles_add(tile_builder *b, const fold_map *map) {
  if (!b->unfit) fold_map_visit(map, list_groups, b);
}

/* How many of these groups make the next tile. It ends at the widest gap in its second half, which
 * in a mesh lies between two elements, so that a regular mesh has few patterns. */
static size_t tile_length(const uint32_t *groups, const uint32_t *starts, size_t count) {
  size_t best = 0, nentries = 0;
  uint32_t widest = 0;
  extent e = no_extent;
  for (size_t g = 0; g < count; g++) {
    const uint32_t *group = groups + starts[g];
    const bool half_full = nentries >= TILE_ENTRIES / 2;
    const uint32_t gap = half_full ? last_entry(group) - last_entry(groups + starts[g - 1]) : 0;
    if (gap >= widest) widest = gap, best = g;
    if (!fits(nentries += group[0], e = extend(e, group))) return best;
  }
  return count;
}

static seam_status add_tile(const uint32_t *groups, const uint32_t *starts, size_t count,
                            words *tiles, words *patterns) {
  uint32_t staged[TILE_ENTRIES], order[TILE_ENTRIES], others[TILE_ENTRIES];
  uint32_t npairs = 0, nothers = 0;
  for (size_t g = 0; g < count; g++) npairs += groups[starts[g]] == 2;
  uint32_t nentries = 2 * npairs;
  for (size_t g = 0, pair = 0; g < count; g++) {
    const uint32_t size = groups[starts[g]], *entries = groups + starts[g] + 1;
    if (size == 2) {
      staged[pair] = entries[0];
      staged[npairs + pair++] = entries[1];
    } else {
      others[nothers++] = size << POSITION_BITS | nentries;
      memcpy(staged + nentries, entries, size * sizeof *entries);
      nentries += size;
    }
  }
  for (uint32_t i = 0; i < nentries; i++) order[i] = i;
  TRY(sort_by_key(nentries, order, staged));

  const uint32_t base = staged[order[0]];
  const bool is_far = (staged[order[nentries - 1]] - base) >> NEAR_BITS > 0;
  const tile t = {(uint32_t)patterns->count, base,  (uint16_t)nentries, (uint16_t)npairs,
                  (uint16_t)nothers,         is_far};
  uint8_t rest[TILE_ENTRIES] = {0};
  for (uint32_t i = 0; i < nentries; i++) {
    const uint32_t offset = staged[order[i]] - base;
    words_push(patterns, offset << POSITION_BITS | order[i]);
    rest[i] = (uint8_t)(offset >> NEAR_BITS);
  }
  words_append(patterns, others, nothers);
  if (is_far) words_append(patterns, rest, (nentries + 3) / 4);
  words_append(tiles, &t, sizeof t / sizeof(uint32_t));
  return SEAM_OK;
}

static seam_status cut_tiles(const tile_builder *b, uint32_t **order, uint32_t *keys, words *tiles,
                             words *patterns) {
  const size_t count = b->starts.count;
  for (size_t g = 0; g < count; g++) keys[g] = last_entry(b->groups.at + b->starts.at[g]);
  TRY(sorted_order(count, keys, order));
  uint32_t *starts = *order;
  for (size_t g = 0; g < count; g++) starts[g] = b->starts.at[starts[g]];
  for (size_t g = 0, length = 0; g < count; g += length) {
    length = tile_length(b->groups.at, starts + g, count - g);
    TRY(add_tile(b->groups.at, starts + g, length, tiles, patterns));
  }
  return SEAM_OK;
}

seam_status tiles_finish(tile_builder *b, words *tiles, words *patterns) {
  uint32_t *order = NULL, *keys = NULL;
  seam_status status = b->groups.failed || b->starts.failed ? SEAM_ERR_MEMORY : SEAM_OK;
  if (status == SEAM_OK && !b->unfit) status = ALLOCATE(keys, b->starts.count);
  if (keys) status = cut_tiles(b, &order, keys, tiles, patterns);
  free(order);
  free(keys);
  tiles_free(b);
  return status;
}

void tiles_free(tile_builder *b) {
  words_free(&b->groups);
  words_free(&b->starts);
}
