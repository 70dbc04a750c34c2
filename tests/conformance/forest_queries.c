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
    FOR_EACH_SETTING(s, EVERY_VARIANT) {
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
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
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
    FOR_EACH_SETTING(s, EVERY_VARIANT) {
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

static int64_t position(const pattern *p, int64_t i) { return p->leaves ? p->leaves[i] : i; }

static everyone all_positions(const pattern *p) {
  int64_t positions[MOST_ITEMS] = {0};
  for (int64_t i = 0; i < p->n; i++) positions[i] = position(p, i);
  return collect(positions, p->n);
}

static pattern empty_forest(int64_t nroots) {
  pattern p = blank_forest(nroots, MOST_ITEMS);
  p.leaves = NEW(int64_t, MOST_ITEMS);
  p.n = 0;
  return p;
}

static void add_leaf(pattern *p, int64_t at, int64_t root_key) {
  p->leaves[p->n] = at;
  p->roots[p->n++] = (seam_remote){(int32_t)(root_key % MOST_RANKS), root_key / MOST_RANKS};
}

/* Destroys the forest and frees the pattern. */
static void assert_derived(seam_sf *sf, pattern expected) {
  assert_graph(sf, &expected);
  assert_plan_works(&expected, sf);
  destroy_plan(&expected, sf);
  free_pattern(&expected);
}

TEST(composing_hangs_the_lower_leaves_from_the_upper_roots) {
  for (int seed = 0; seed < 12; seed++) {
    trying("seed %d", seed);
    /* The lower forest has fewer roots than the upper has positions, about as many, or more. */
    pattern a = random_forest(seed, 25, 40, seed % 3);
    pattern b = random_forest(seed + 50, 15 + 40 * (seed / 4), 60, seed % 4);
    const everyone roots = all_roots(&a), positions = all_positions(&a);
    pattern expected = empty_forest(a.nroots);
    for (int64_t i = 0; i < b.n; i++)
      for (int64_t k = 0; k < positions.n[b.roots[i].rank]; k++)
        if (positions.of[b.roots[i].rank][k] == b.roots[i].index)
          add_leaf(&expected, position(&b, i), roots.of[b.roots[i].rank][k]);
    seam_sf *upper = make_plan(default_context(), &a, NULL), *ba;
    seam_sf *lower = make_plan(default_context(), &b, NULL);
    assert_ok(seam_sf_compose(upper, lower, NULL, &ba));
    destroy_plan(&a, upper);
    destroy_plan(&b, lower);
    assert_derived(ba, expected);
    free_pattern(&a);
    free_pattern(&b);
  }
}

TEST(inverting_turns_every_edge_round) {
  for (int seed = 0; seed < 8; seed++) {
    trying("seed %d", seed);
    pattern p = one_to_one_forest(seed, 30, seed % 4);
    const everyone roots = all_roots(&p), positions = all_positions(&p);
    pattern expected = empty_forest(leaf_span(&p));
    for (int64_t root = 0; root < p.nroots; root++)
      for (int r = 0; r < world_size; r++)
        for (int64_t k = 0; k < roots.n[r]; k++)
          if (roots.of[r][k] == key(world_rank, root))
            add_leaf(&expected, root, key(r, positions.of[r][k]));
    seam_sf *sf = make_plan(default_context(), &p, NULL), *inverse;
    assert_ok(seam_sf_invert(sf, "transport=mpi", &inverse));
    destroy_plan(&p, sf);
    assert_string_equal(seam_sf_transport(inverse), "mpi");
    assert_derived(inverse, expected);
    free_pattern(&p);
  }
}

TEST(restricting_keeps_the_edges_that_are_marked_at_both_ends) {
  for (int seed = 0; seed < 4 * SAMPLES; seed++) {
    trying("seed %d", seed);
    pattern p = sample(seed / 4);
    /* Ranks differ in which lists they pass. */
    const bool all_of_roots = (seed + world_rank) & 1, all_of_leaves = (seed + world_rank) & 2;
    uint64_t state = rank_seed(seed);
    bool *roots = NEW(bool, p.nroots), *leaves = NEW(bool, leaf_span(&p));
    int64_t marks[MOST_ITEMS];
    for (int64_t r = 0; r < p.nroots; r++)
      marks[r] = roots[r] = all_of_roots || oracle_below(&state, 3);
    for (int64_t i = 0; i < leaf_span(&p); i++)
      leaves[i] = all_of_leaves || oracle_below(&state, 3);
    const everyone marked = collect(marks, p.nroots);
    pattern expected = empty_forest(p.nroots);
    for (int64_t i = 0; i < p.n; i++)
      if (leaves[position(&p, i)] && marked.of[p.roots[i].rank][p.roots[i].index])
        add_leaf(&expected, position(&p, i), key(p.roots[i].rank, p.roots[i].index));
    seam_sf *sf = make_plan(default_context(), &p, NULL), *part;
    assert_ok(seam_sf_restrict(sf, all_of_roots ? NULL : roots, all_of_leaves ? NULL : leaves, NULL,
                               &part));
    destroy_plan(&p, sf);
    assert_derived(part, expected);
    free_pattern(&p);
    free(roots);
    free(leaves);
  }
}

TEST(global_numbers_may_be_spread_very_unevenly) {
  for (int heavy = 0; heavy < world_size; heavy++) {
    int64_t first[MOST_RANKS + 1] = {0}, global[2 * MOST_RANKS], found = 0;
    seam_remote expected[2 * MOST_RANKS], got[2 * MOST_RANKS];
    for (int r = 0; r < world_size; r++) {
      const int64_t count =
          r == heavy || r == heavy + 2 || r == heavy + 3 ? SEAM_MAX_ENTRIES : r % 3;
      first[r + 1] = first[r] + count;
      for (int last = 0; last < 2 && count > 0; last++, found++) {
        expected[found] = (seam_remote){r, last * (count - 1)};
        global[found] = first[r] + expected[found].index;
      }
    }
    seam_sf *sf;
    assert_ok(seam_sf_create_global(default_context(), first[world_rank + 1] - first[world_rank],
                                    found, NULL, global, NULL, &sf));
    assert_ok(seam_sf_graph(sf, NULL, NULL, NULL, got));
    for (int64_t i = 0; i < found; i++)
      assert_int_equal(key(got[i].rank, got[i].index), key(expected[i].rank, expected[i].index));
    assert_ok(seam_sf_destroy(&sf));
  }
}
