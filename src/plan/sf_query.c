/* What a forest's pattern can tell about its roots and leaves. */
#include "plan/sf.h"

#include "base/sort.h"

index_range range_of(size_t count, const uint32_t *indices) {
  int32_t lowest = INT32_MAX, highest = -1; /* SSE2 compares only signed numbers */
  for (size_t i = 0; i < count; i++) {
    lowest = LESSER(lowest, (int32_t)indices[i]);
    highest = GREATER(highest, (int32_t)indices[i]);
  }
  return (index_range){lowest, (int64_t)highest + 1};
}

void sf_read_graph(const sf_pattern *p, int64_t *leaves, seam_remote *roots) {
  FOR_EACH_LINK(l, p) {
    for (uint32_t e = 0; e < l->mine.count; e++) {
      const uint32_t leaf = sf_leaf_of(p, l->first_mine + e);
      if (leaves) leaves[leaf] = l->mine.leaves[e];
      if (roots) roots[leaf] = (seam_remote){l->rank, l->mine.roots[e]};
    }
  }
}

void sf_count_degrees(const sf_pattern *p, int64_t *degrees) {
  for (int64_t r = 0; r < p->nroots; r++) degrees[r] = 0;
  FOR_EACH_LINK(l, p) {
    for (uint32_t e = 0; e < l->theirs.count; e++) degrees[l->theirs.roots[e]]++;
  }
}

seam_status sf_find_sharing(sf_pattern *p) {
  bitset is_leaf;
  TRY(bitset_create(&is_leaf, (size_t)GREATER(p->leaf_range.end, p->root_range.end)));
  for (int64_t i = 0; i < p->nleaves; i++) bitset_add(is_leaf, p->my_edges[p->nleaves + i]);
  p->sharing = SHARING_NONE;
  FOR_EACH_LINK(l, p) {
    for (uint32_t e = 0; e < l->theirs.count; e++)
      if (bitset_has(is_leaf, l->theirs.roots[e])) p->sharing = SHARING_SOME;
  }
  free(is_leaf);
  return SEAM_OK;
}

/* `roots` and `links` give those of each edge. */
static seam_status gather_by_root(sf_pattern *p, const uint32_t *roots, const uint32_t *links,
                                  uint32_t **order) {
  const size_t n = p->ngathered;
  TRY(sorted_order(n, roots, order));
  uint32_t *places = allocate(1, (3 * n + 1) * sizeof *places + n * sizeof(bool));
  if (!places) return SEAM_ERR_MEMORY;
  uint32_t *used = places + n, *starts = used + n, count = 0;
  bool *opens_rank = (bool *)(starts + n + 1);
  for (uint32_t i = 0; i < n; i++) {
    const uint32_t edge = (*order)[i];
    const bool opens_root = i == 0 || roots[edge] != used[count - 1];
    places[edge] = i;
    opens_rank[i] = opens_root || links[edge] != links[(*order)[i - 1]];
    if (!opens_root) continue;
    used[count] = roots[edge];
    starts[count++] = i;
  }
  starts[count] = (uint32_t)n;
  p->gathering = (sf_gathering){places, {count, used, starts, opens_rank}};
  return SEAM_OK;
}

seam_status sf_prepare_gathering(sf_pattern *p) {
  if (p->gathering.places) return SEAM_OK;
  uint32_t *roots = NULL, *order = NULL;
  TRY(ALLOCATE(roots, 2 * p->ngathered));
  uint32_t *links = roots + p->ngathered;
  FOR_EACH_LINK(l, p) {
    for (uint32_t e = 0; e < l->theirs.count; e++) {
      roots[l->first_theirs + e] = l->theirs.roots[e];
      links[l->first_theirs + e] = (uint32_t)l->rank;
    }
  }
  const seam_status status = gather_by_root(p, roots, links, &order);
  free(roots);
  free(order);
  return status;
}
