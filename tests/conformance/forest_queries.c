/* What a forest tells about its graph, and the forests made from others. */
#include "everyone.h"

/* A root as one number. */
static int64_t key(int rank, int64_t index) { return index * MOST_RANKS + rank; }

static everyone all_roots(const pattern *p) {
  int64_t keys[MOST_ITEMS] = {0};
  for (int64_t i = 0; i < p->n; i++) keys[i] = key(p->roots[i].rank, p->roots[i].index);
  return collect(keys, p->n);
}

static pattern sample(int which) {
  if (which == 4) return halo_forest(6, 5, 2, 1, 2);
  if (which == 5) return line_forest(50, world_rank - 1);
  return random_forest(which, 25, 60, which);
}
enum { SAMPLES = 6 };

static void assert_graph(const seam_sf *sf, const pattern *p) {
  int64_t nroots, nleaves, *leaves = NEW(int64_t, p->n);
  seam_remote *roots = NEW(seam_remote, p->n);
  assert_ok(seam_sf_graph(sf, &nroots, &nleaves, NULL, NULL));
  assert_int_equal(nroots, p->nroots);
  assert_int_equal(nleaves, p->n);
  assert_ok(seam_sf_graph(sf, NULL, NULL, leaves, roots));
  for (int64_t i = 0; i < p->n; i++) {
    assert_int_equal(leaves[i], p->leaves ? p->leaves[i] : i);
    assert_int_equal(roots[i].rank, p->roots[i].rank);
    assert_int_equal(roots[i].index, p->roots[i].index);
  }
  free(leaves);
  free(roots);
}

static void assert_degrees(const seam_sf *sf, const pattern *p, const everyone *all) {
  int64_t degrees[MOST_ITEMS];
  memset(degrees, 1, sizeof degrees);
  assert_ok(seam_sf_degrees(sf, degrees));
  for (int64_t root = 0; root < p->nroots; root++) {
    int64_t expected = 0;
    for (int r = 0; r < world_size; r++) expected += occurrences(all, r, key(world_rank, root));
    assert_int_equal(degrees[root], expected);
  }
}

/* Returns their number. */
static int64_t assert_roots_of(const seam_sf *sf, int rank, const everyone *all) {
  int64_t count, again, found = 0, roots[MOST_ITEMS];
  assert_ok(seam_sf_roots_of(sf, rank, &count, NULL));
  assert_ok(seam_sf_roots_of(sf, rank, &again, roots));
  for (int64_t i = 0; i < all->n[rank]; i++)
    if (all->of[rank][i] % MOST_RANKS == world_rank)
      assert_int_equal(key(world_rank, roots[found++]), all->of[rank][i]);
  assert_int_equal(count, found);
  assert_int_equal(again, found);
  return found;
}

TEST(a_forest_reads_back_its_graph_degrees_and_peers) {
  for (int which = 0; which < SAMPLES; which++) {
    trying("forest %d", which);
    pattern p = sample(which);
    everyone all = all_roots(&p);
    FOR_EACH_SETTING(s, EVERY_ROUTE) {
      seam_sf *sf = make_plan(s->ctx, &p, s->options);
      assert_graph(sf, &p);
      assert_degrees(sf, &p, &all);
      bool is_peer[MOST_RANKS];
      for (int r = 0; r < world_size; r++) is_peer[r] = assert_roots_of(sf, r, &all) > 0;
      for (int64_t i = 0; i < p.n; i++) is_peer[p.roots[i].rank] = true;
      seam_plan_info info = plan_info(&p, sf);
      assert_peers(&info, is_peer);
      assert_int_equal(info.entries, p.n);
      assert_string_equal(seam_sf_transport(sf), s->transport);
      assert_ok(seam_sf_status(sf));
      destroy_plan(&p, sf);
    }
    free_pattern(&p);
  }
}

TEST(roots_may_be_numbered_globally) {
  /* Every third rank has no roots, so that some ranges of the layout are empty. */
  int64_t first[MOST_RANKS + 1] = {0}, global[80];
  for (int r = 0; r < world_size; r++) first[r + 1] = first[r] + (r % 3 == 1 ? 0 : 4 + r);
  pattern p = blank_forest(first[world_rank + 1] - first[world_rank], COUNT(global));
  p.leaves = NEW(int64_t, p.n);
  uint64_t state = rank_seed(1);
  for (int64_t i = 0; i < p.n; i++) {
    global[i] = oracle_below(&state, first[world_size]);
    while (global[i] >= first[p.roots[i].rank + 1]) p.roots[i].rank++;
    p.roots[i].index = global[i] - first[p.roots[i].rank];
    p.leaves[i] = oracle_below(&state, 200);
  }
  FOR_EACH_SETTING(s, EVERY_ROUTE) {
    seam_sf *sf;
    assert_ok(seam_sf_create_global(s->ctx, p.nroots, p.n, p.leaves, global, s->options, &sf));
    assert_graph(sf, &p);
    assert_plan_works(&p, sf);
    destroy_plan(&p, sf);
  }
  free_pattern(&p);
}

/* One leaf for each value of each listed leaf's root. */
static pattern expand_by_hand(const pattern *p, const everyone *offsets, int64_t *leaf_offsets) {
  pattern expanded = blank_forest(offsets->of[world_rank][p->nroots], 4 * p->n);
  expanded.n = leaf_offsets[0] = 0;
  for (int64_t i = 0; i < p->n; i++) {
    const int64_t *range = &offsets->of[p->roots[i].rank][p->roots[i].index];
    for (int64_t value = range[0]; value < range[1]; value++)
      expanded.roots[expanded.n++] = (seam_remote){p->roots[i].rank, value};
    leaf_offsets[i + 1] = expanded.n;
  }
  return expanded;
}

TEST(a_forest_expands_to_entries_of_varying_size) {
  for (int which = 0; which < SAMPLES; which++) {
    trying("forest %d", which);
    pattern p = sample(which);
    uint64_t state = rank_seed(which);
    int64_t offsets[MOST_ITEMS] = {which % 2 ? 3 : 0}, expected[MOST_ITEMS], got[MOST_ITEMS];
    for (int64_t r = 0; r < p.nroots; r++) offsets[r + 1] = offsets[r] + oracle_below(&state, 5);
    everyone all = collect(offsets, p.nroots + 1);
    pattern expanded = expand_by_hand(&p, &all, expected);
    FOR_EACH_SETTING(s, EVERY_ROUTE) {
      seam_sf *sf = make_plan(s->ctx, &p, s->options), *wide;
      assert_ok(seam_sf_expand(sf, offsets, got, s->options, &wide));
      destroy_plan(&p, sf);
      assert_memory_equal(got, expected, (p.n + 1) * sizeof *got);
      assert_graph(wide, &expanded);
      assert_plan_works(&expanded, wide);
      destroy_plan(&expanded, wide);
    }
    free_pattern(&expanded);
    free_pattern(&p);
  }
}
