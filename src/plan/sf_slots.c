/* A counting sort. Slots ascend by destination, except that within a tile those of one size come
 * together, so that the kernels' loops have constant bounds. */
#include "plan/sf_slots.h"

#include "base/sort.h"

enum {
  TILE = 6000,         /* keys; no power of two, or the lists would share cache sets */
  SIZES = MAX_COLUMNS, /* slots of this size and above come together */
  MOST_BYTES = 16,     /* for each edge, to find repeats */
  SPARSE = 8           /* destinations in the range for each edge, above which they get numbers */
};

/* The edges' destinations as keys: keys[e] - lowest is below `range`. */
typedef struct {
  uint32_t count, lowest, range;
  const uint32_t *keys;
  const uint32_t *destinations; /* behind each key, if they were numbered */
} edge_keys;

/* Neighbouring bits of a set wait for each other's stores, so dense keys get a byte each. */
static seam_status find_repeats(const edge_keys k, bool *found) {
  const bool bytes = k.range / MOST_BYTES < k.count;
  bitset seen;
  TRY(bitset_create(&seen, (size_t)k.range * (bytes ? 8 : 1)));
  uint8_t *const marks = (uint8_t *)seen;
  uint32_t e = 0;
  if (bytes)
    while (e < k.count && marks[k.keys[e] - k.lowest]++ == 0) e++;
  else
    while (e < k.count && !bitset_add(seen, k.keys[e] - k.lowest)) e++;
  *found = e < k.count;
  free(seen);
  return SEAM_OK;
}

/* Replaces each key with the number of distinct ones below it. The caller frees *memory. */
static seam_status number_keys(edge_keys *k, uint32_t **memory) {
  uint32_t *order = NULL, distinct = 0;
  TRY(ALLOCATE(*memory, 2 * (size_t)k->count));
  TRY(sorted_order(k->count, k->keys, &order));
  uint32_t *const numbers = *memory, *const destinations = numbers + k->count;
  for (uint32_t i = 0; i < k->count; i++) {
    distinct += i == 0 || k->keys[order[i]] != k->keys[order[i - 1]];
    numbers[order[i]] = distinct - 1;
    destinations[distinct - 1] = k->keys[order[i]];
  }
  free(order);
  *k = (edge_keys){k->count, 0, distinct, numbers, destinations};
  return SEAM_OK;
}

static void add_batch(slots *s, uint32_t count, uint32_t size) {
  slot_batch *last = s->batches.count ? (slot_batch *)(s->batches.at + s->batches.count) - 1 : NULL;
  if (last && last->size == size)
    last->count += count;
  else if (count > 0)
    words_append(&s->batches, &(slot_batch){count, size}, sizeof(slot_batch) / sizeof(uint32_t));
}

/* Gives a slot to each used key of a tile, and replaces its number of edges in `table` with the
 * place of its first source. `lists` has room for the tile in each size. */
static void add_tile(const edge_keys k, uint32_t first, uint32_t count, uint32_t *restrict table,
                     uint32_t *restrict lists, slots *s) {
  uint32_t *ends[SIZES], *const others = lists + (size_t)SIZES * count;
  size_t nsingles = 0, nothers = 0; /* the commonest size has its cursor in a register */
  for (size_t key = first; key < (size_t)first + count; key++) {
    const uint32_t edges = table[key];
    lists[nsingles] = others[nothers] = (uint32_t)key;
    nsingles += edges == 1, nothers += edges > 1;
  }
  for (size_t i = 0; i < SIZES; i++) ends[i] = lists + i * count;
  ends[0] += nsingles;
  for (size_t i = 0; i < nothers; i++) *ends[LESSER(table[others[i]], SIZES) - 1]++ = others[i];
  uint32_t *slot = s->destinations + s->count, place = s->nedges;
  for (uint32_t size = 1; size <= SIZES; size++, lists += count) {
    if (size < SIZES) add_batch(s, (uint32_t)(ends[size - 1] - lists), size);
    for (const uint32_t *key = lists; key < ends[size - 1]; key++) {
      const uint32_t edges = table[*key];
      if (size == SIZES) add_batch(s, 1, edges);
      *slot++ = k.destinations ? k.destinations[*key] : *key + k.lowest;
      table[*key] = place;
      place += edges;
    }
  }
  s->count += (uint32_t)(nsingles + nothers);
  s->nedges = place;
}

static seam_status sort_edges(const edge_keys k, const uint32_t *sources, uint32_t *table,
                              slots *s) {
  TRY(ALLOCATE(s->destinations, LESSER(k.count, k.range)));
  if (sources) TRY(ALLOCATE(s->sources, k.count));
  memset(table, 0, k.range * sizeof *table);
  for (uint32_t e = 0; e < k.count; e++) table[k.keys[e] - k.lowest]++;
  s->count = s->nedges = 0;
  for (uint32_t first = 0; first < k.range; first += TILE)
    add_tile(k, first, LESSER(k.range - first, TILE), table, table + k.range, s);
  uint32_t *const sorted = s->sources;
  for (uint32_t e = 0; sources && e < k.count; e++)
    sorted[table[k.keys[e] - k.lowest]++] = sources[e];
  return words_status(&s->batches);
}

seam_status slots_find(uint32_t nedges, const uint32_t *destinations, index_range range,
                       const uint32_t *sources, slots *s) {
  *s = (slots){.count = nedges, .nedges = nedges};
  edge_keys k = {nedges, (uint32_t)range.first, (uint32_t)(range.end - range.first), destinations,
                 NULL};
  bool repeats = k.range < nedges;
  if (!repeats) TRY(find_repeats(k, &repeats));
  if (!repeats) return SEAM_OK;
  uint32_t *numbers = NULL, *table = NULL;
  seam_status status = k.range / SPARSE > nedges ? number_keys(&k, &numbers) : SEAM_OK;
  if (status == SEAM_OK) status = ALLOCATE(table, k.range + (SIZES + 1U) * LESSER(k.range, TILE));
  if (status == SEAM_OK) status = sort_edges(k, sources, table, s);
  free(numbers);
  free(table);
  return status;
}

void slots_free(slots *s) {
  free(s->destinations);
  free(s->sources);
  words_free(&s->batches);
}
