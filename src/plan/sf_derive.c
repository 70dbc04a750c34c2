/* Graphs that are worked out from another forest. Each is made in three steps: one end of every
 * edge writes two numbers, they travel to the other end, and that end lists the new graph. */
#include "plan/sf.h"

#include "base/sort.h"

#include <inttypes.h>

typedef struct {
  uint32_t *first, *second;
} edge_values;

typedef struct {
  const sf_pattern *p;
  edge_values at_roots, at_leaves; /* in the order of the links' `theirs` and `mine` edges */
  const sf_pattern *upper;         /* compose */
  const bool *roots, *leaves;      /* restrict */
  const int64_t *root_offsets;     /* expand */
  int64_t *leaf_offsets;
  sf_derived *graph;
} derivation;

typedef seam_status derivation_step(const derivation *d);

static seam_status allocate_values(edge_values *v, size_t count) {
  TRY(ALLOCATE_ZEROED(v->first, 2 * count));
  v->second = v->first + count;
  return SEAM_OK;
}

static seam_status send_values(const team *t, const derivation *d, bool to_leaves) {
  const edge_values out = to_leaves ? d->at_roots : d->at_leaves,
                    in = to_leaves ? d->at_leaves : d->at_roots;
  FOR_EACH_LINK(l, d->p) {
    const size_t at = to_leaves ? l->first_theirs : l->first_mine;
    const uint32_t count = to_leaves ? l->theirs.count : l->mine.count;
    TRY(team_post(t, l->rank, out.first + at, count));
    TRY(team_post(t, l->rank, out.second + at, count));
  }
  FOR_EACH_LINK(l, d->p) {
    const size_t at = to_leaves ? l->first_mine : l->first_theirs;
    const uint32_t count = to_leaves ? l->mine.count : l->theirs.count;
    TRY(team_collect(t, l->rank, in.first + at, count));
    TRY(team_collect(t, l->rank, in.second + at, count));
  }
  return SEAM_OK;
}

static seam_status derive(const team *t, derivation d, derivation_step *write, bool to_leaves,
                          derivation_step *list) {
  seam_status mine = allocate_values(&d.at_roots, d.p->ngathered);
  if (mine == SEAM_OK) mine = allocate_values(&d.at_leaves, (size_t)d.p->nleaves);
  seam_status status = team_agree(t, mine == SEAM_OK ? write(&d) : mine);
  if (status == SEAM_OK) {
    mine = send_values(t, &d, to_leaves);
    status = team_agree(t, mine == SEAM_OK ? list(&d) : mine);
  }
  free(d.at_roots.first);
  free(d.at_leaves.first);
  return status;
}

static seam_status allocate_graph(sf_derived *g, int64_t nroots, size_t most_leaves) {
  g->nroots = nroots;
  TRY(ALLOCATE(g->leaves, most_leaves));
  return ALLOCATE(g->roots, most_leaves);
}

/* ---- Compose and restrict: a leaf gets its new root's rank plus one, or 0, and its index ---- */

static seam_status list_kept_leaves(const derivation *d) {
  const sf_pattern *p = d->p;
  sf_derived *g = d->graph;
  TRY(allocate_graph(g, d->upper ? d->upper->nroots : p->nroots, (size_t)p->nleaves));
  sf_read_graph(p, g->leaves, NULL);
  for (size_t e = 0; e < (size_t)p->nleaves; e++)
    g->roots[sf_leaf_of(p, e)] =
        (seam_remote){(int32_t)d->at_leaves.first[e] - 1, d->at_leaves.second[e]};
  for (int64_t i = 0; i < p->nleaves; i++) {
    if (g->roots[i].rank < 0 || (d->leaves && !d->leaves[g->leaves[i]])) continue;
    g->leaves[g->nleaves] = g->leaves[i];
    g->roots[g->nleaves++] = g->roots[i];
  }
  return SEAM_OK;
}

static seam_status index_by_position(const sf_pattern *p, edge_values roots) {
  FOR_EACH_LINK(l, p) {
    for (uint32_t e = 0; e < l->mine.count; e++) {
      const uint32_t position = l->mine.leaves[e];
      REQUIRE(!roots.first[position],
              "leaf %u of the first forest is at position %u, as another is, so that position has "
              "no one root; list it once",
              sf_leaf_of(p, l->first_mine + e), position);
      roots.first[position] = (uint32_t)l->rank + 1;
      roots.second[position] = l->mine.roots[e];
    }
  }
  return SEAM_OK;
}

static seam_status write_upper_roots(const derivation *d) {
  const int64_t positions = d->upper->leaf_range.end;
  edge_values upper;
  TRY(allocate_values(&upper, (size_t)positions));
  const seam_status status = index_by_position(d->upper, upper);
  FOR_EACH_LINK(l, d->p) {
    for (uint32_t e = 0; e < l->theirs.count; e++) {
      if (l->theirs.roots[e] >= positions) continue;
      d->at_roots.first[l->first_theirs + e] = upper.first[l->theirs.roots[e]];
      d->at_roots.second[l->first_theirs + e] = upper.second[l->theirs.roots[e]];
    }
  }
  free(upper.first);
  return status;
}

seam_status sf_compose(const team *t, const sf_pattern *a, const sf_pattern *b, sf_derived *graph) {
  return derive(t, (derivation){.p = b, .upper = a, .graph = graph}, write_upper_roots, true,
                list_kept_leaves);
}

static seam_status write_marked_roots(const derivation *d) {
  const uint32_t rank = (uint32_t)d->p->links[d->p->self].rank;
  FOR_EACH_LINK(l, d->p) {
    for (uint32_t e = 0; e < l->theirs.count; e++) {
      if (d->roots && !d->roots[l->theirs.roots[e]]) continue;
      d->at_roots.first[l->first_theirs + e] = rank + 1;
      d->at_roots.second[l->first_theirs + e] = l->theirs.roots[e];
    }
  }
  return SEAM_OK;
}

seam_status sf_restrict(const team *t, const sf_pattern *p, const bool *roots, const bool *leaves,
                        sf_derived *graph) {
  return derive(t, (derivation){.p = p, .roots = roots, .leaves = leaves, .graph = graph},
                write_marked_roots, true, list_kept_leaves);
}

/* ---- Invert: a root gets its leaf's rank and position ---- */

static seam_status write_positions(const derivation *d) {
  FOR_EACH_LINK(l, d->p) {
    for (uint32_t e = 0; e < l->mine.count; e++) {
      d->at_leaves.first[l->first_mine + e] = (uint32_t)d->p->links[d->p->self].rank;
      d->at_leaves.second[l->first_mine + e] = l->mine.leaves[e];
    }
  }
  return SEAM_OK;
}

static seam_status list_by_root(const derivation *d, const uint32_t *roots, const uint32_t *order) {
  sf_derived *g = d->graph;
  g->nleaves = (int64_t)d->p->ngathered;
  for (int64_t i = 0; i < g->nleaves; i++) {
    g->leaves[i] = roots[order[i]];
    g->roots[i] = (seam_remote){(int32_t)d->at_roots.first[order[i]], d->at_roots.second[order[i]]};
    REQUIRE(i == 0 || g->leaves[i] != g->leaves[i - 1],
            "root %" PRId64 " has two leaves, at position %" PRId64 " on rank %d and %" PRId64
            " on rank %d, so the forest has no inverse; drop one with seam_sf_restrict",
            g->leaves[i], g->roots[i - 1].index, g->roots[i - 1].rank, g->roots[i].index,
            g->roots[i].rank);
  }
  return SEAM_OK;
}

static seam_status list_roots_as_leaves(const derivation *d) {
  const sf_pattern *p = d->p;
  uint32_t *roots = NULL, *order = NULL;
  TRY(allocate_graph(d->graph, p->leaf_range.end, p->ngathered));
  TRY(ALLOCATE(roots, p->ngathered));
  FOR_EACH_LINK(l, p) {
    for (uint32_t e = 0; e < l->theirs.count; e++) roots[l->first_theirs + e] = l->theirs.roots[e];
  }
  seam_status status = sorted_order(p->ngathered, roots, &order);
  if (status == SEAM_OK) status = list_by_root(d, roots, order);
  free(roots);
  free(order);
  return status;
}

seam_status sf_invert(const team *t, const sf_pattern *p, sf_derived *graph) {
  return derive(t, (derivation){.p = p, .graph = graph}, write_positions, false,
                list_roots_as_leaves);
}

/* ---- Expand: a leaf gets the offsets at which its root's values begin and end ---- */

static seam_status write_offsets(const derivation *d) {
  const int64_t *offsets = d->root_offsets;
  REQUIRE(offsets || d->p->nroots == 0, "root_offsets is NULL");
  REQUIRE(d->leaf_offsets || d->p->nleaves == 0, "leaf_offsets is NULL");
  if (!offsets) return SEAM_OK;
  for (int64_t r = 0; r <= d->p->nroots; r++)
    REQUIRE(offsets[r] >= (r ? offsets[r - 1] : 0) && offsets[r] <= SEAM_MAX_ENTRIES,
            "root_offsets[%" PRId64 "] is %" PRId64 ", but offsets rise from 0 to at most %d", r,
            offsets[r], SEAM_MAX_ENTRIES);
  d->graph->nroots = offsets[d->p->nroots];
  FOR_EACH_LINK(l, d->p) {
    for (uint32_t e = 0; e < l->theirs.count; e++) {
      d->at_roots.first[l->first_theirs + e] = (uint32_t)offsets[l->theirs.roots[e]];
      d->at_roots.second[l->first_theirs + e] = (uint32_t)offsets[l->theirs.roots[e] + 1];
    }
  }
  return SEAM_OK;
}

static seam_status list_values(const derivation *d) {
  const sf_pattern *p = d->p;
  const uint32_t *begins = d->at_leaves.first, *ends = d->at_leaves.second;
  int64_t *offsets = d->leaf_offsets;
  if (!offsets) return SEAM_OK;
  offsets[0] = 0;
  for (size_t e = 0; e < (size_t)p->nleaves; e++)
    offsets[sf_leaf_of(p, e) + 1] = ends[e] - begins[e];
  for (int64_t i = 0; i < p->nleaves; i++) offsets[i + 1] += offsets[i];
  d->graph->nleaves = offsets[p->nleaves];
  TRY(sf_check_sizes(0, d->graph->nleaves, offsets));
  TRY(ALLOCATE(d->graph->roots, d->graph->nleaves));
  FOR_EACH_LINK(l, p) {
    for (size_t e = l->first_mine; e < l->first_mine + l->mine.count; e++) {
      seam_remote *next = d->graph->roots + offsets[sf_leaf_of(p, e)];
      for (uint32_t value = begins[e]; value < ends[e]; value++)
        *next++ = (seam_remote){l->rank, value};
    }
  }
  return SEAM_OK;
}

// NOLINTNEXTLINE(readability-non-const-parameter): list_values writes leaf_offsets
seam_status sf_expand(const team *t, const sf_pattern *p, const int64_t *root_offsets,
                      int64_t *leaf_offsets, sf_derived *graph) {
  const derivation d = {
      .p = p, .root_offsets = root_offsets, .leaf_offsets = leaf_offsets, .graph = graph};
  return derive(t, d, write_offsets, true, list_values);
}
