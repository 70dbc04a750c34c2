/* Checks a rank's leaves and sorts them by their roots' rank. Many forests serve only a few calls,
 * so this reads the graph as few times as it can. */
#include "plan/sf.h"

#include "base/sort.h"

#include <inttypes.h>

enum {
  BLOCK = 64,  /* leaves that are handled at once if they name one rank */
  COUNTERS = 4 /* for each rank, so that one count need not wait for the last */
};

seam_status sf_check_sizes(int64_t nroots, int64_t nleaves, const void *roots) {
  REQUIRE(nroots >= 0 && nroots <= SEAM_MAX_ENTRIES,
          "nroots is %" PRId64 ", but a rank holds from 0 to %d roots", nroots, SEAM_MAX_ENTRIES);
  REQUIRE(nleaves >= 0 && nleaves <= SEAM_MAX_ENTRIES,
          "nleaves is %" PRId64 ", but a rank holds from 0 to %d leaves", nleaves,
          SEAM_MAX_ENTRIES);
  REQUIRE(roots || nleaves == 0, "the leaves' roots are NULL, but nleaves is %" PRId64, nleaves);
  return SEAM_OK;
}

/* Names the first bad leaf. */
static seam_status check_leaves(int nranks, const sf_graph *g) {
  for (int64_t i = 0; i < g->nleaves; i++) {
    REQUIRE(g->roots[i].rank >= 0 && g->roots[i].rank < nranks,
            "leaf %" PRId64 " names rank %d, but the ranks run from 0 to %d", i, g->roots[i].rank,
            nranks - 1);
    REQUIRE(!g->leaves || (g->leaves[i] >= 0 && g->leaves[i] < SEAM_MAX_ENTRIES),
            "leaf %" PRId64 " is at position %" PRId64 ", but positions run from 0 to %d", i,
            g->leaves[i], SEAM_MAX_ENTRIES - 1);
  }
  return SEAM_OK;
}

static seam_status read_positions(int nranks, const sf_graph *g, sf_pattern *p) {
  const int64_t *at = g->leaves, n = g->nleaves;
  p->leaf_range = (index_range){0, n};
  if (!at || n == 0) return SEAM_OK;
  int64_t ascending = 1;
  while (ascending < n && at[ascending - 1] < at[ascending]) ascending++;
  int64_t lowest = at[0], highest = at[ascending - 1];
  for (int64_t i = ascending; i < n; i++) {
    lowest = LESSER(lowest, at[i]);
    highest = GREATER(highest, at[i]);
  }
  if (lowest < 0 || highest >= SEAM_MAX_ENTRIES) return check_leaves(nranks, g);
  p->leaf_range = (index_range){lowest, highest + 1};
  if (ascending == n) return SEAM_OK;
  bitset seen;
  TRY(bitset_create(&seen, (size_t)(highest - lowest)));
  int64_t distinct = 0;
  while (distinct < n && !bitset_add(seen, (size_t)(at[distinct] - lowest))) distinct++;
  p->repeats = distinct < n;
  free(seen);
  return SEAM_OK;
}

/* An index out of range stays out of range, and is reported once the ranks' sizes are known. */
static inline uint32_t index_of(seam_remote root) {
  return (uint32_t)LESSER((uint64_t)root.index, INT32_MAX);
}

static inline bool names_one_rank(const seam_remote *roots, size_t count) {
  int32_t differences = roots[0].rank ^ roots[count - 1].rank;
  if (differences) return false;
  for (size_t i = 0; i < count; i++) differences |= roots[i].rank ^ roots[0].rank;
  return !differences;
}

/* Where the leaves go. `listed` is `positions` if the graph has none. */
typedef struct {
  uint32_t *roots, *positions, *listed;
} columns;

static seam_status allocate_columns(const sf_graph *g, sf_pattern *p, columns *c) {
  const size_t n = (size_t)g->nleaves;
  if (g->leaves) {
    free(p->my_edges);
    TRY(ALLOCATE(p->my_edges, p->my_words = 3 * n));
  }
  p->listed = p->my_edges + p->my_words - n;
  *c = (columns){p->my_edges, p->my_edges + n, p->listed};
  return SEAM_OK;
}

/* Moves the leaves from `first` to `end` to the places from `to` on. */
static inline void move_leaves(const sf_graph *g, size_t first, size_t end, columns c, size_t to) {
  for (size_t i = first; i < end; i++) c.roots[to + i - first] = index_of(g->roots[i]);
  if (!g->leaves || c.listed != c.positions)
    for (uint32_t i = 0; i < (uint32_t)(end - first); i++) c.listed[to + i] = (uint32_t)first + i;
  for (size_t i = first; g->leaves && i < end; i++)
    c.positions[to + i - first] = (uint32_t)g->leaves[i];
}

static void deal_leaves(const sf_graph g, uint32_t *next, columns c) {
  for (size_t first = 0, n = (size_t)g.nleaves; first < n; first += BLOCK) {
    const size_t end = LESSER(first + BLOCK, n);
    if (names_one_rank(g.roots + first, end - first)) {
      move_leaves(&g, first, end, c, next[g.roots[first].rank]);
      next[g.roots[first].rank] += (uint32_t)(end - first);
      continue;
    }
    for (size_t i = first; i < end; i++) {
      const uint32_t to = next[g.roots[i].rank]++;
      c.roots[to] = index_of(g.roots[i]);
      c.listed[to] = (uint32_t)i;
      if (g.leaves) c.positions[to] = (uint32_t)g.leaves[i];
    }
  }
}

/* With a counter for each rank of the job. */
static seam_status sort_by_counting(int nranks, const sf_graph *g, sf_pattern *p, words *by_rank,
                                    uint32_t **memory) {
  TRY(ALLOCATE_ZEROED(*memory, COUNTERS * (size_t)nranks));
  uint32_t *const counts = *memory;
  for (size_t first = 0, n = (size_t)g->nleaves; first < n; first += BLOCK) {
    const size_t length = LESSER(BLOCK, n - first);
    const size_t alike = names_one_rank(g->roots + first, length) ? length : 1;
    for (size_t i = first; i < first + length; i += alike) {
      if ((uint32_t)g->roots[i].rank >= (uint32_t)nranks) return check_leaves(nranks, g);
      counts[COUNTERS * (size_t)g->roots[i].rank + i % COUNTERS] += (uint32_t)alike;
    }
  }
  for (uint32_t rank = 0, next = 0; rank < (uint32_t)nranks; rank++) {
    uint32_t count = 0;
    for (size_t j = 0; j < COUNTERS; j++) count += counts[COUNTERS * (size_t)rank + j];
    if (count > 0) words_append(by_rank, (uint32_t[]){rank, count}, 2);
    counts[rank] = next;
    next += count;
  }
  columns c;
  TRY(allocate_columns(g, p, &c));
  deal_leaves(*g, counts, c);
  return SEAM_OK;
}

/* Most graphs are sorted already, and then take one pass. Sets *sorted. */
static seam_status copy_if_sorted(int nranks, const sf_graph *g, sf_pattern *p, words *by_rank,
                                  bool *sorted) {
  const size_t n = (size_t)g->nleaves;
  TRY(ALLOCATE(p->my_edges, p->my_words = 2 * n));
  const columns c = {p->my_edges, p->my_edges + n, p->my_edges + n};
  for (size_t first = 0, end = 0; first < n; first = end) {
    const int32_t rank = g->roots[first].rank;
    if (rank < (first ? g->roots[first - 1].rank : 0) || rank >= nranks) return SEAM_OK;
    for (size_t from = end; end < n && g->roots[end].rank == rank; from = end) {
      const size_t most = LESSER(from + BLOCK, n);
      if (names_one_rank(g->roots + from, most - from)) end = most;
      while (end < most && g->roots[end].rank == rank) end++;
      move_leaves(g, from, end, c, from);
    }
    words_append(by_rank, (uint32_t[]){(uint32_t)rank, (uint32_t)(end - first)}, 2);
  }
  *sorted = true;
  return SEAM_OK;
}

/* For a job with more ranks than there are leaves here. */
static seam_status sort_by_radix(int nranks, const sf_graph *g, sf_pattern *p, words *by_rank,
                                 uint32_t **order) {
  const size_t n = (size_t)g->nleaves;
  columns c;
  TRY(check_leaves(nranks, g));
  TRY(allocate_columns(g, p, &c));
  for (size_t i = 0; i < n; i++) c.roots[i] = (uint32_t)g->roots[i].rank;
  TRY(sorted_order(n, c.roots, order));
  for (size_t first = 0, end = 0; first < n; first = end) {
    const int32_t rank = g->roots[(*order)[first]].rank;
    for (; end < n && g->roots[(*order)[end]].rank == rank; end++)
      move_leaves(g, (*order)[end], (size_t)(*order)[end] + 1, c, end);
    words_append(by_rank, (uint32_t[]){(uint32_t)rank, (uint32_t)(end - first)}, 2);
  }
  return SEAM_OK;
}

seam_status sf_sort_leaves(int nranks, const sf_graph *g, sf_pattern *p, words *by_rank) {
  TRY(sf_check_sizes(g->nroots, g->nleaves, g->roots));
  p->nroots = g->nroots;
  p->nleaves = g->nleaves;
  TRY(read_positions(nranks, g, p));
  bool sorted = false;
  TRY(copy_if_sorted(nranks, g, p, by_rank, &sorted));
  if (sorted) return words_status(by_rank);
  by_rank->count = 0;
  uint32_t *scratch = NULL;
  const seam_status status = nranks <= g->nleaves
                                 ? sort_by_counting(nranks, g, p, by_rank, &scratch)
                                 : sort_by_radix(nranks, g, p, by_rank, &scratch);
  free(scratch);
  return status == SEAM_OK ? words_status(by_rank) : status;
}
