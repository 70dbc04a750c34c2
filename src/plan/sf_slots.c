/* A counting sort. Slots ascend by destination, except that within a tile those of one size come
 * together, so that the kernels' loops have constant bounds. */
#include "plan/sf_slots.h"

#include "plan/sf.h"
#include "plan/sf_chunks.h"

enum {
  TILE = 4096,
  BLOCK = 128,         /* edges between two looks at whether a search is over */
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
  for (uint32_t first = 1; first < count; first += BLOCK) {
    uint32_t descents = 0;
    for (size_t i = first; i < LESSER(first + BLOCK, count); i++)
      descents |= keys[i - 1] >= keys[i];
    if (descents) return false;
  }
  return true;
}

INLINE void mark_chunk(size_t e, size_t width, const uint32_t *keys, uint32_t lowest,
                       uint8_t *marks, uint32_t *repeats) {
  size_t at[CHUNK];
  FOR_CHUNK(j, width) at[j] = keys[e + j] - lowest;
  FOR_CHUNK(j, width) *repeats |= marks[at[j]], marks[at[j]] = 1;
}

/* Neighbouring bits of a set wait for each other's stores, so dense keys get a byte each. */
static seam_status find_repeats(const edge_keys *k, bool *found) {
  const uint32_t *const keys = k->keys, lowest = k->lowest;
  const bool bytes = k->range / MOST_BYTES < k->count;
  bitset seen;
  TRY(bitset_create(&seen, (size_t)k->range * (bytes ? 8 : 1)));
  uint32_t repeats = 0;
  for (size_t first = 0, end = 0; first < k->count && !repeats; first = end) {
    end = LESSER(first + BLOCK, k->count);
    if (bytes)
      IN_CHUNKS(mark_chunk, first, end, keys, lowest, (uint8_t *)seen, &repeats);
    else
      for (size_t e = first; e < end; e++) repeats |= bitset_add(seen, keys[e] - lowest);
  }
  *found = repeats;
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

/* Lists the keys that have one edge in `singles`, and moves the others up in `keys`. */
INLINE void split_chunk(size_t i, size_t width, uint32_t *keys, const uint32_t *table,
                        uint32_t *singles, size_t *nsingles) {
  uint32_t key[CHUNK], single[CHUNK];
  FOR_CHUNK(j, width) key[j] = keys[i + j], single[j] = table[key[j]] == 1;
  FOR_CHUNK(j, width) {
    singles[*nsingles] = keys[i + j - *nsingles] = key[j];
    *nsingles += single[j];
  }
}

INLINE void append_chunk(size_t i, size_t width, const uint32_t *keys, const uint32_t *table,
                         uint32_t **ends) {
  uint32_t key[CHUNK], size[CHUNK], *to[CHUNK];
  FOR_CHUNK(j, width) key[j] = keys[i + j], size[j] = LESSER(table[key[j]], SIZES);
  FOR_CHUNK(j, width) to[j] = ends[size[j] - 1]++;
  FOR_CHUNK(j, width) * to[j] = key[j];
}

INLINE void place_chunk(size_t i, size_t width, const uint32_t *keys, uint32_t *table,
                        uint32_t first, uint32_t size) {
  uint32_t key[CHUNK];
  FOR_CHUNK(j, width) key[j] = keys[i + j];
  FOR_CHUNK(j, width) table[key[j]] = first + (uint32_t)(i + j) * size;
}

/* Sorts a tile of keys by size. `lists` has room for the tile in each size. */
static void sort_tile(uint32_t *keys, size_t count, const uint32_t *table, uint32_t *lists,
                      slots *s) {
  uint32_t *ends[SIZES];
  for (size_t i = 0; i < SIZES; i++) ends[i] = lists + i * count;
  size_t nsingles = 0; /* the commonest size has its cursor in a register */
  IN_CHUNKS(split_chunk, 0, count, keys, table, lists, &nsingles);
  ends[0] += nsingles;
  IN_CHUNKS(append_chunk, 0, count - nsingles, keys, table, ends);
  for (uint32_t size = 1; size <= SIZES; size++, lists += count) {
    const uint32_t length = (uint32_t)(ends[size - 1] - lists);
    if (length == 0) continue;
    if (size < SIZES) add_batch(s, length, size);
    for (uint32_t i = 0; size == SIZES && i < length; i++) add_batch(s, 1, table[lists[i]]);
    keys = (uint32_t *)memcpy(keys, lists, length * sizeof *keys) + length;
  }
}

INLINE void count_chunk(size_t e, size_t width, const uint32_t *keys, uint32_t lowest,
                        uint32_t *table) {
  size_t key[CHUNK];
  FOR_CHUNK(j, width) key[j] = keys[e + j] - lowest;
  FOR_CHUNK(j, width) table[key[j]]++;
}

INLINE void list_chunk(size_t key, size_t width, const uint32_t *table, uint32_t *used,
                       size_t *nused) {
  size_t counts[CHUNK];
  FOR_CHUNK(j, width) counts[j] = table[key + j];
  FOR_CHUNK(j, width) used[*nused] = (uint32_t)(key + j), *nused += counts[j] > 0;
}

INLINE void fill_chunk(size_t e, size_t width, const uint32_t *keys, uint32_t lowest,
                       uint32_t *table, const uint32_t *sources, uint32_t *sorted) {
  uint32_t to[CHUNK], source[CHUNK];
  FOR_CHUNK(j, width) to[j] = keys[e + j] - lowest, source[j] = sources[e + j];
  FOR_CHUNK(j, width) to[j] = table[to[j]]++;
  FOR_CHUNK(j, width) sorted[to[j]] = source[j];
}

static seam_status sort_sources(const edge_keys *k, const uint32_t *sources, slots *s) {
  TRY(ALLOCATE(s->sources, k->count));
  const uint32_t *used = s->destinations;
  uint32_t next = 0;
  FOR_EACH_BATCH(b, s) {
    const slot_batch batch = *b;
    IN_CHUNKS(place_chunk, 0, batch.count, used, k->table, next, batch.size);
    used += batch.count;
    next += batch.count * batch.size;
  }
  const edge_keys e = *k;
  uint32_t *const sorted = s->sources;
  IN_CHUNKS(fill_chunk, 0, e.count, e.keys, e.lowest, e.table, sources, sorted);
  return SEAM_OK;
}

static seam_status sort_edges(edge_keys *k, const uint32_t *sources, slots *s) {
  const uint32_t *const keys = k->keys, count = k->count, lowest = k->lowest, range = k->range;
  const uint32_t most = LESSER(count, range);
  TRY(ALLOCATE(k->table, range + (size_t)SIZES * LESSER(most, TILE)));
  TRY(ALLOCATE(s->destinations, most + 1));
  uint32_t *const table = memset(k->table, 0, range * sizeof *table), *const used = s->destinations;
  IN_CHUNKS(count_chunk, 0, count, keys, lowest, table);
  size_t nused = 0;
  IN_CHUNKS(list_chunk, 0, range, table, used, &nused);
  s->count = (uint32_t)nused;
  for (size_t first = 0; first < nused; first += TILE)
    sort_tile(used + first, LESSER(nused - first, TILE), table, table + range, s);
  TRY(words_status(&s->batches));
  if (sources) TRY(sort_sources(k, sources, s));
  const uint32_t *const originals = k->originals;
  for (size_t i = 0; i < nused; i++) used[i] = originals ? originals[used[i]] : used[i] + lowest;
  return SEAM_OK;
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
