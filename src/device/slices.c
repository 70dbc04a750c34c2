/* Groups run in the order of their last entries, a tile at a time, so that one sweep serves every
 * multiplicity and each cache line comes from memory once. Within a tile they go by shape, and
 * then by first index, which puts the points of a face on neighbouring threads. */
#include "device/slices.h"

#include "base/sort.h"

enum { TILE = 4096, SLICE_WORDS = sizeof(slice) / sizeof(uint32_t) };

/* Each group is spelled as its header, whose last three words are left out, and its indices. */
enum { GROUP_INDICES = HEAD_BEFORE };

typedef struct {
  words groups, starts;
  uint32_t mode;
  message_place message;
} listing;

static size_t columns_of(const uint32_t *group) {
  return (size_t)group[HEAD_SOURCES] + group[HEAD_ENTRIES];
}

static void open_group(listing *l, uint32_t nsources, uint32_t nentries, uint32_t divisor) {
  words_push(&l->starts, (uint32_t)l->groups.count);
  words_append(&l->groups, (uint32_t[GROUP_INDICES]){nsources, nentries, divisor}, GROUP_INDICES);
}

static void list_groups(const fold_list *list, const void *context) {
  listing *l = (listing *)context;
  const size_t size = (size_t)list->nsources + list->nentries;
  for (size_t g = 0; g < list->count && list->nentries > 0; g++) {
    open_group(l, list->nsources, list->nentries, list->divisor);
    words_append(&l->groups, list->indices + g * size, size);
  }
}

static uint32_t first_index(const uint32_t *group) { return group[GROUP_INDICES]; }

static uint32_t shape_key(const uint32_t *group) {
  return group[HEAD_SOURCES] << 22 ^ group[HEAD_ENTRIES] << 11 ^ group[HEAD_DIVISOR];
}

static uint32_t tile_of(const uint32_t *group) {
  return group[GROUP_INDICES + columns_of(group) - 1] / TILE;
}

static seam_status sort_groups(const listing *l, uint32_t *order, uint32_t *keys) {
  uint32_t (*const criteria[])(const uint32_t *) = {first_index, shape_key, tile_of};
  for (size_t g = 0; g < l->starts.count; g++) order[g] = (uint32_t)g;
  for (size_t c = 0; c < COUNT_OF(criteria); c++) {
    for (size_t g = 0; g < l->starts.count; g++)
      keys[g] = criteria[c](l->groups.at + l->starts.at[g]);
    TRY(sort_by_key(l->starts.count, order, keys));
  }
  return SEAM_OK;
}

/* Patterns follow their length, which only the builder reads. */
static uint32_t *slot_for(const slice_builder *b, const uint32_t *pattern) {
  const uint32_t length = pattern[-1];
  uint64_t hash = 0;
  for (uint32_t i = 0; i < length; i++) hash = (hash + pattern[i]) * 0x9e3779b97f4a7c15U + i;
  for (size_t at = scramble(hash);; at++) {
    uint32_t *slot = &b->known[at & (b->room - 1)];
    const uint32_t *other = b->patterns.at + *slot;
    if (!*slot || (other[-1] == length && memcmp(other, pattern, length * sizeof *other) == 0))
      return slot;
  }
}

static seam_status grow_table(slice_builder *b) {
  slice_builder larger = *b;
  larger.room = GREATER(4 * b->room, 256);
  TRY(ALLOCATE_ZEROED(larger.known, larger.room));
  for (size_t i = 0; i < b->room; i++)
    if (b->known[i]) *slot_for(&larger, b->patterns.at + b->known[i]) = b->known[i];
  free(b->known);
  *b = larger;
  return SEAM_OK;
}

/* Keeps the pattern just written at *start, or drops it for an equal one. */
static seam_status share_pattern(slice_builder *b, uint32_t *start) {
  TRY(words_status(&b->patterns));
  REQUIRE(b->patterns.count + b->slices.count + SLICE_WORDS < UINT32_MAX,
          "the plan is too large for a device; use more ranks");
  if (2 * b->nknown >= b->room) TRY(grow_table(b));
  b->patterns.at[*start - 1] = (uint32_t)b->patterns.count - *start;
  uint32_t *slot = slot_for(b, b->patterns.at + *start);
  if (*slot) {
    b->patterns.count = *start - 1;
    *start = *slot;
  } else {
    *slot = *start;
    b->nknown++;
  }
  return SEAM_OK;
}

typedef struct {
  uint32_t count;
  const uint32_t *groups[SLICE_GROUPS];
} rows;

static uint32_t least_in(const rows *r, size_t column) {
  uint32_t least = UINT32_MAX;
  for (uint32_t i = 0; i < r->count; i++)
    least = LESSER(least, r->groups[i][GROUP_INDICES + column]);
  return least;
}

static bool is_compact(const rows *r) {
  for (size_t j = 0; j < columns_of(r->groups[0]); j++) {
    const uint32_t least = least_in(r, j);
    for (uint32_t i = 0; i < r->count; i++)
      if (r->groups[i][GROUP_INDICES + j] - least > UINT16_MAX) return false;
  }
  return true;
}

static void write_column(words *w, const rows *r, size_t column, uint32_t base, bool compact) {
  const uint32_t least = least_in(r, column);
  uint32_t offsets[SLICE_GROUPS] = {0};
  for (uint32_t i = 0; i < r->count; i++)
    offsets[i >> compact] |= (r->groups[i][GROUP_INDICES + column] - least) << (i & compact) * 16;
  words_push(w, least - base);
  words_append(w, offsets, (r->count + compact) >> compact);
}

static seam_status add_slice(slice_builder *b, const listing *l, const rows *r) {
  const uint32_t *head = r->groups[0], nsources = head[HEAD_SOURCES];
  const bool compact = is_compact(r);
  const bool in_place = nsources == 0 && l->mode != FOLD_ASSIGN && head[HEAD_ENTRIES] <= UINT8_MAX;
  slice s = {(uint32_t)b->patterns.count + 1, least_in(r, 0), least_in(r, nsources),
             r->count | (uint32_t)compact << SHAPE_COMPACT | l->mode << SHAPE_MODE |
                 (in_place ? head[HEAD_ENTRIES] << SHAPE_COPIES : 0)};
  words_push(&b->patterns, 0);
  words_append(&b->patterns, head, GROUP_INDICES);
  words_push(&b->patterns, l->message.before);
  words_push(&b->patterns, l->message.count);
  words_push(&b->patterns, l->message.peer);
  for (size_t j = 0; j < columns_of(head); j++)
    write_column(&b->patterns, r, j, j < nsources ? s.source_base : s.entry_base, compact);
  TRY(share_pattern(b, &s.pattern));
  words_append(&b->slices, &s, SLICE_WORDS);
  return words_status(&b->slices);
}

static seam_status cut_slices(slice_builder *b, const listing *l, const uint32_t *order) {
  rows r = {0};
  for (size_t g = 0; g < l->starts.count; g++) {
    const uint32_t *group = l->groups.at + l->starts.at[order[g]];
    if (r.count == SLICE_GROUPS ||
        (r.count > 0 && (tile_of(group) != tile_of(r.groups[0]) ||
                         memcmp(group, r.groups[0], GROUP_INDICES * sizeof *group) != 0))) {
      TRY(add_slice(b, l, &r));
      r.count = 0;
    }
    r.groups[r.count++] = group;
  }
  return r.count ? add_slice(b, l, &r) : SEAM_OK;
}

static seam_status add_listing(slice_builder *b, listing *l) {
  uint32_t *order = NULL;
  seam_status status = l->groups.failed ? SEAM_ERR_MEMORY : words_status(&l->starts);
  if (l->groups.count > UINT32_MAX)
    status = FAIL(SEAM_ERR_ARGUMENT, "the plan is too large for a device; use more ranks");
  if (status == SEAM_OK) status = ALLOCATE(order, 2 * l->starts.count);
  if (status == SEAM_OK) status = sort_groups(l, order, order + l->starts.count);
  if (status == SEAM_OK) status = cut_slices(b, l, order);
  free(order);
  words_free(&l->groups);
  words_free(&l->starts);
  return status;
}

seam_status slices_add(slice_builder *b, const fold_map *map, message_place message) {
  listing l = {.mode = map->mode, .message = message};
  fold_map_visit(map, list_groups, &l);
  return add_listing(b, &l);
}

seam_status slices_add_scan(slice_builder *b, const scan_plan *scan) {
  listing l = {.mode = FOLD_SCAN};
  for (uint32_t r = 0; r < scan->count; r++) {
    open_group(&l, 1 + scan->starts[r + 1] - scan->starts[r], 1, 1);
    words_push(&l.groups, scan->starts[r]);
    for (uint32_t t = scan->starts[r]; t < scan->starts[r + 1]; t++)
      words_push(&l.groups, scan->opens_rank[t]);
    words_push(&l.groups, scan->roots[r]);
  }
  return add_listing(b, &l);
}

seam_status slices_upload(slice_builder *b, device_pool *pool, device_map *map) {
  words *all = &b->slices;
  const size_t first_pattern = all->count;
  *map = (device_map){0};
  if (first_pattern == 0) return SEAM_OK;
  for (size_t at = 0; at < first_pattern; at += SLICE_WORDS) all->at[at] += (uint32_t)first_pattern;
  words_append(all, b->patterns.at, b->patterns.count);
  TRY(words_status(all));
  const size_t bytes = all->count * sizeof *all->at;
  device_memory m;
  TRY(device_pool_take(pool, bytes, false, &m));
  TRY(device_transfer(pool->device, pool->device->service, m.handle, 0, all->at, bytes, true));
  *map = (device_map){m.handle, 0, (uint32_t)(first_pattern / SLICE_WORDS), bytes};
  return SEAM_OK;
}

void slices_free(slice_builder *b) {
  words_free(&b->slices);
  words_free(&b->patterns);
  free(b->known);
}
