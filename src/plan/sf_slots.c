/* A counting sort. Slots ascend by destination, except that within a tile those of one size come
 * together, so that the kernels' loops have constant bounds. */
#include "plan/sf_slots.h"

#include "plan/sf.h"

enum {
  TILE = 4096,
  SIZES = MAX_COLUMNS, /* slots of this size and above come together */
  MOST_BYTES = 16,     /* for each edge, to find repeats */
  SPARSE = 4           /* destinations in the range for each edge, above which they get numbers */
};

/* The edges' destinations as keys: keys[e] - lowest is below `range`. */
typedef struct {
  uint32_t count, lowest, range;
  const uint32_t *keys;
  bitset used;
  uint32_t *numbered, *originals; /* if sparse: the keys, and the destination behind each */
  uint32_t *table;                /* by key: its number of edges, and then its next source */
} edge_keys;

static bool ascends(uint32_t count, const uint32_t *keys) {
  enum { BLOCK = 256 };
  for (uint32_t first = 1; first < count; first += BLOCK) {
    uint32_t descents = 0;
    for (size_t i = first; i < LESSER(first + BLOCK, count); i++)
      descents |= keys[i - 1] >= keys[i];
    if (descents) return false;
  }
  return true;
}

/* Neighbouring bits of a set wait for each other's stores, so dense keys get a byte each. */
static seam_status find_repeats(const edge_keys *k, bool *repeats) {
  const uint32_t *const keys = k->keys, count = k->count, lowest = k->lowest;
  const bool bytes = k->range / MOST_BYTES < count;
  bitset seen;
  TRY(bitset_create(&seen, (size_t)k->range * (bytes ? 8 : 1)));
  uint8_t *const marks = (uint8_t *)seen;
  uint32_t e = 0;
  if (bytes)
    for (; e < count && !marks[keys[e] - lowest]; e++) marks[keys[e] - lowest] = 1;
  else
    while (e < count && !bitset_add(seen, keys[e] - lowest)) e++;
  *repeats = e < count;
  free(seen);
  return SEAM_OK;
}

/* The compiler's own is a library call unless the build names a CPU. */
static inline uint32_t count_bits(uint64_t x) {
  x -= x >> 1 & 0x5555555555555555U;
  x = (x & 0x3333333333333333U) + (x >> 2 & 0x3333333333333333U);
  return (uint32_t)(((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U >> 56);
}

/* Replaces each key with the number of distinct ones below it. */
static seam_status number_keys(edge_keys *k) {
  const size_t nwords = k->range / 64 + 1;
  TRY(ALLOCATE(k->numbered, 2 * (size_t)k->count + nwords));
  k->originals = k->numbered + k->count;
  uint32_t *below = k->originals + k->count, distinct = 0;
  TRY(bitset_create(&k->used, k->range));
  for (uint32_t e = 0; e < k->count; e++) bitset_add(k->used, k->keys[e] - k->lowest);
  for (size_t w = 0; w < nwords; w++) {
    if (!k->used[w]) continue;
    below[w] = distinct;
    distinct += count_bits(k->used[w]);
  }
  for (uint32_t e = 0; e < k->count; e++) {
    const uint32_t key = k->keys[e] - k->lowest;
    k->numbered[e] = below[key / 64] + count_bits(k->used[key / 64] & ~(UINT64_MAX << key % 64));
    k->originals[k->numbered[e]] = k->keys[e];
  }
  k->keys = k->numbered;
  k->lowest = 0;
  k->range = distinct;
  return SEAM_OK;
}

static void add_batch(slots *s, uint32_t count, uint32_t size) {
  slot_batch *last = s->batches.count ? (slot_batch *)(s->batches.at + s->batches.count) - 1 : NULL;
  if (last && last->size == size)
    last->count += count;
  else
    words_append(&s->batches, &(slot_batch){count, size}, sizeof(slot_batch) / sizeof(uint32_t));
}

/* Sorts a tile of keys by size, and gives their sources the places from `next` on. `lists` has room
 * for the tile in each size. Returns the next place. */
static uint32_t sort_tile(uint32_t *keys, uint32_t count, uint32_t *table, uint32_t *lists,
                          uint32_t next, slots *s) {
  uint32_t *ends[SIZES];
  for (size_t i = 0; i < SIZES; i++) ends[i] = lists + i * count;
  /* The commonest size goes first, with its cursor in a register. */
  uint32_t nsingles = 0;
  for (uint32_t i = 0; i < count; i++) {
    const uint32_t key = keys[i];
    lists[nsingles] = keys[i - nsingles] = key;
    nsingles += table[key] == 1;
  }
  ends[0] += nsingles;
  for (uint32_t i = 0; i < count - nsingles; i++)
    *ends[LESSER(table[keys[i]], SIZES) - 1]++ = keys[i];
  for (uint32_t size = 1; size <= SIZES; size++, lists += count) {
    const uint32_t length = (uint32_t)(ends[size - 1] - lists);
    if (size < SIZES && length > 0) add_batch(s, length, size);
    for (uint32_t i = 0; i < length; i++) {
      const uint32_t key = *keys++ = lists[i], own = table[key];
      if (size == SIZES) add_batch(s, 1, own);
      table[key] = next;
      next += own;
    }
  }
  return next;
}

static seam_status sort_edges(edge_keys *k, const uint32_t *sources, slots *s) {
  const uint32_t *const keys = k->keys, count = k->count, lowest = k->lowest, range = k->range;
  const uint32_t most = LESSER(count, range);
  TRY(ALLOCATE(k->table, range + (size_t)SIZES * LESSER(most, TILE)));
  TRY(ALLOCATE(s->destinations, most + 1));
  uint32_t *const table = memset(k->table, 0, range * sizeof *table), *const used = s->destinations;
  for (uint32_t e = 0; e < count; e++) table[keys[e] - lowest]++;
  uint32_t nused = 0;
  for (uint32_t key = 0; key < range; key++) {
    used[nused] = key;
    nused += (0 - table[key]) >> 31; /* 1 unless it is 0, in one cycle */
  }
  for (uint32_t first = 0, next = 0; first < nused; first += TILE)
    next = sort_tile(used + first, LESSER(nused - first, TILE), table, table + range, next, s);
  for (uint32_t i = 0; i < nused; i++)
    used[i] = k->originals ? k->originals[used[i]] : used[i] + lowest;
  s->count = nused;
  if (sources) TRY(ALLOCATE(s->sources, count));
  for (uint32_t e = 0; sources && e < count; e++)
    s->sources[table[keys[e] - lowest]++] = sources[e];
  return words_status(&s->batches);
}

seam_status slots_find(uint32_t nedges, const uint32_t *destinations, const uint32_t *sources,
                       slots *s) {
  *s = (slots){.count = nedges, .nedges = nedges};
  if (ascends(nedges, destinations)) return SEAM_OK;
  const index_range range = range_of(nedges, destinations);
  edge_keys k = {.count = nedges,
                 .keys = destinations,
                 .lowest = (uint32_t)range.first,
                 .range = (uint32_t)(range.end - range.first)};
  bool repeats = false;
  seam_status status = find_repeats(&k, &repeats);
  if (repeats && k.range / SPARSE > nedges) status = number_keys(&k);
  if (repeats && status == SEAM_OK) status = sort_edges(&k, sources, s);
  free(k.used);
  free(k.numbered);
  free(k.table);
  return status;
}

void slots_free(slots *s) {
  free(s->destinations);
  free(s->sources);
  words_free(&s->batches);
}
