/* Groups run in the order of their last entries, a range at a time, so that one sweep serves every
 * multiplicity and each cache line comes from memory once. Within a range they go by shape, and
 * then by first index, which puts the points of a face on neighbouring threads. */
#include "device/slices.h"

#include "base/sort.h"

enum { RANGE = 4096, SLICE_WORDS = sizeof(slice) / sizeof(uint32_t) };

_Static_assert(sizeof(tile) == sizeof(slice), "tiles follow the slices in one array");

/* A group is listed as the header of its pattern, the words that its places take, those places, and
 * its indices. Groups that differ only in their indices have one shape. */
enum { GROUP_PLACE_WORDS = HEAD_WORDS, GROUP_PLACES };

typedef struct {
  words groups, starts;
  uint32_t mode;
  map_places places;
} listing;

static size_t columns_of(const uint32_t *group) {
  return (size_t)group[HEAD_SOURCES] + group[HEAD_ENTRIES];
}

static const uint32_t *indices_of(const uint32_t *group) {
  return group + GROUP_PLACES + group[GROUP_PLACE_WORDS];
}

static void open_group(listing *l, uint32_t nsources, uint32_t nentries, uint32_t divisor) {
  const uint32_t places = (l->places.sources ? nsources : 0) + (l->places.entries ? nentries : 0);
  words_push(&l->starts, (uint32_t)l->groups.count);
  words_append(&l->groups, (uint32_t[]){nsources, nentries, divisor, places * PLACE_WORDS},
               GROUP_PLACES);
}

static packed_entry find_source(const map_places *p, uint32_t index) {
  return p->copied_from && p->copied_from[index].place ? p->copied_from[index]
                                                       : (packed_entry){p->sources, index};
}

static void list_groups(const fold_list *list, const void *context) {
  listing *l = (listing *)context;
  const map_places *p = &l->places;
  const uint32_t *group = list->indices, nsources = list->nsources;
  for (size_t g = 0; g < list->count && list->nentries > 0; g++) {
    open_group(l, nsources, list->nentries, list->divisor);
    for (uint32_t j = 0; p->sources && j < nsources; j++)
      words_append(&l->groups, find_source(p, group[j]).place, PLACE_WORDS);
    for (uint32_t j = 0; p->entries && j < list->nentries; j++)
      words_append(&l->groups, p->entries, PLACE_WORDS);
    for (uint32_t j = 0; j < nsources; j++) words_push(&l->groups, find_source(p, group[j]).index);
    words_append(&l->groups, group + nsources, list->nentries);
    group += (size_t)nsources + list->nentries;
  }
}

static uint32_t first_index(const uint32_t *group) { return *indices_of(group); }

/* Shapes that share a key only make shorter slices. */
static uint32_t shape_key(const uint32_t *group) {
  uint64_t key = 0;
  for (const uint32_t *w = group + GROUP_PLACES; w < indices_of(group); w++)
    key = scramble(key + *w + 1);
  return (uint32_t)key ^ group[HEAD_SOURCES] << 22 ^ group[HEAD_ENTRIES] << 11 ^
         group[HEAD_DIVISOR];
}

static bool same_shape(const uint32_t *a, const uint32_t *b) {
  return a[GROUP_PLACE_WORDS] == b[GROUP_PLACE_WORDS] &&
         memcmp(a, b, (size_t)(indices_of(a) - a) * sizeof *a) == 0;
}

static uint32_t range_of(const uint32_t *group) {
  return indices_of(group)[columns_of(group) - 1] / RANGE;
}

static seam_status sort_groups(const listing *l, uint32_t *order, uint32_t *keys) {
  uint32_t (*const criteria[])(const uint32_t *) = {first_index, shape_key, range_of};
  for (size_t g = 0; g < l->starts.count; g++) order[g] = (uint32_t)g;
  for (size_t c = 0; c < COUNT_OF(criteria); c++) {
    for (size_t g = 0; g < l->starts.count; g++)
      keys[g] = criteria[c](l->groups.at + l->starts.at[g]);
    TRY(sort_by_key(l->starts.count, order, keys));
  }
  return SEAM_OK;
}

typedef struct {
  uint32_t count;
  const uint32_t *groups[SLICE_GROUPS];
} rows;

static uint32_t least_in(const rows *r, size_t column) {
  uint32_t least = UINT32_MAX;
  for (uint32_t i = 0; i < r->count; i++) least = LESSER(least, indices_of(r->groups[i])[column]);
  return least;
}

static bool is_compact(const rows *r) {
  for (size_t j = 0; j < columns_of(r->groups[0]); j++) {
    const uint32_t least = least_in(r, j);
    for (uint32_t i = 0; i < r->count; i++)
      if (indices_of(r->groups[i])[j] - least > UINT16_MAX) return false;
  }
  return true;
}

static void write_column(words *w, const rows *r, size_t column, uint32_t base, bool compact) {
  const uint32_t least = least_in(r, column);
  uint32_t offsets[SLICE_GROUPS] = {0};
  for (uint32_t i = 0; i < r->count; i++)
    offsets[i >> compact] |= (indices_of(r->groups[i])[column] - least) << (i & compact) * 16;
  words_push(w, least - base);
  words_append(w, offsets, (r->count + compact) >> compact);
}

static void add_slice(slice_builder *b, const listing *l, const rows *r) {
  const uint32_t *head = r->groups[0], nsources = head[HEAD_SOURCES];
  const bool compact = is_compact(r);
  slice s = {(uint32_t)b->patterns.count, least_in(r, 0), least_in(r, nsources),
             r->count | l->mode << SHAPE_MODE_SHIFT};
  if (compact) s.shape |= SHAPE_COMPACT;
  if (l->places.sources) s.shape |= SHAPE_PACKED_SOURCES;
  if (l->places.entries) s.shape |= SHAPE_PACKED_ENTRIES;
  words_append(&b->patterns, head, HEAD_WORDS);
  for (size_t j = 0; j < columns_of(head); j++)
    write_column(&b->patterns, r, j, j < nsources ? s.source_base : s.entry_base, compact);
  words_append(&b->patterns, head + GROUP_PLACES, head[GROUP_PLACE_WORDS]);
  words_append(&b->slices, &s, SLICE_WORDS);
}

static void cut_slices(slice_builder *b, const listing *l, const uint32_t *order) {
  rows r = {0};
  for (size_t g = 0; g < l->starts.count; g++) {
    const uint32_t *group = l->groups.at + l->starts.at[order[g]];
    if (r.count == SLICE_GROUPS || (r.count > 0 && (range_of(group) != range_of(r.groups[0]) ||
                                                    !same_shape(group, r.groups[0])))) {
      add_slice(b, l, &r);
      r.count = 0;
    }
    r.groups[r.count++] = group;
  }
  if (r.count > 0) add_slice(b, l, &r);
}

static void add_listing(slice_builder *b, listing *l) {
  uint32_t *order = NULL;
  if (l->groups.failed || l->starts.failed) b->status = SEAM_ERR_MEMORY;
  if (l->groups.count > UINT32_MAX) b->status = FAIL(SEAM_ERR_ARGUMENT, PLAN_TOO_LARGE);
  if (b->status == SEAM_OK) b->status = ALLOCATE(order, 2 * l->starts.count);
  if (b->status == SEAM_OK) b->status = sort_groups(l, order, order + l->starts.count);
  if (b->status == SEAM_OK) cut_slices(b, l, order);
  free(order);
  words_free(&l->groups);
  words_free(&l->starts);
}

void slices_add(slice_builder *b, const fold_map *map, map_places places) {
  listing l = {.mode = map->mode, .places = places};
  fold_map_visit(map, list_groups, &l);
  add_listing(b, &l);
  b->tiles.unfit |= places.entries != NULL;
  tiles_add(&b->tiles, map);
}

void slices_add_scan(slice_builder *b, const scan_plan *scan) {
  listing l = {.mode = FOLD_SCAN};
  b->scans = true;
  for (uint32_t r = 0; r < scan->count; r++) {
    open_group(&l, 1 + scan->starts[r + 1] - scan->starts[r], 1, 1);
    words_push(&l.groups, scan->starts[r]);
    for (uint32_t t = scan->starts[r]; t < scan->starts[r + 1]; t++)
      words_push(&l.groups, scan->opens_rank[t]);
    words_push(&l.groups, scan->roots[r]);
  }
  add_listing(b, &l);
}

/* Returns where a pattern is in `all`, to which it is added unless it is there. `known` is a hash
 * table of such offsets, none of which is 0. */
static uint32_t share_pattern(words *all, uint32_t *known, size_t room, const uint32_t *pattern,
                              size_t length) {
  uint64_t hash = 0;
  for (size_t i = 0; i < length; i++) hash = (hash + pattern[i]) * 0x9e3779b97f4a7c15U + i;
  size_t at = scramble(hash) % room;
  for (; known[at]; at = (at + 1) % room)
    if (known[at] + length <= all->count &&
        !memcmp(all->at + known[at], pattern, length * sizeof *pattern))
      return known[at];
  known[at] = (uint32_t)all->count;
  words_append(all, pattern, length);
  return known[at];
}

static seam_status upload(slice_builder *b, device_pool *pool, device_map *map) {
  words *all = &b->slices;
  const uint32_t nslices = slices_count(b);
  TRY(tiles_finish(&b->tiles, all, &b->patterns));
  const size_t count = slices_count(b);
  if (all->failed || b->patterns.failed) return SEAM_ERR_MEMORY;
  REQUIRE(b->patterns.count + all->count < UINT32_MAX, PLAN_TOO_LARGE);
  uint32_t *known = NULL;
  TRY(ALLOCATE_ZEROED(known, 2 * count));
  for (size_t i = 0; i < count; i++) { /* the first word of each says where its pattern starts */
    const size_t start = all->at[i * SLICE_WORDS];
    const size_t end = i + 1 < count ? all->at[(i + 1) * SLICE_WORDS] : b->patterns.count;
    const uint32_t shared =
        share_pattern(all, known, 2 * count, b->patterns.at + start, end - start);
    all->at[i * SLICE_WORDS] = shared;
  }
  free(known);
  TRY(words_status(all));
  const size_t bytes = all->count * sizeof *all->at;
  void *memory = NULL;
  if (bytes > 0) TRY(device_pool_take(pool, bytes, all->at, &memory));
  *map = (device_map){memory, 0, nslices, (uint32_t)count - nslices, bytes, b->scans};
  return SEAM_OK;
}

seam_status slices_finish(slice_builder *b, device_pool *pool, device_map *map) {
  const seam_status status = b->status == SEAM_OK ? upload(b, pool, map) : b->status;
  words_free(&b->slices);
  words_free(&b->patterns);
  tiles_free(&b->tiles);
  return status;
}
