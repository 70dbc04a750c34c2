/* What a gather-scatter plan tells about its ids. */
#include "everyone.h"
#include "watch.h"

static pattern sample(int percent_flagged) {
  pattern p = random_ids(11, 60, 3, true);
  if (world_size > 2 && world_rank == 1) p.n = 0;
  if (percent_flagged) flag_ids(&p, 11, percent_flagged);
  return p;
}

/* Without flags, and with SEAM_NO_ID for no id. */
static everyone plain_ids(const pattern *p) {
  everyone all = collect(p->ids, p->n);
  for (int r = 0; p->gslib && r < world_size; r++)
    for (int64_t i = 0; i < all.n[r]; i++)
      all.of[r][i] = all.of[r][i] ? llabs(all.of[r][i]) : SEAM_NO_ID;
  return all;
}

TEST(shared_entries_and_multiplicities_are_reported) {
  for (int percent = 0; percent <= 60; percent += 30) {
    subject s = open_subject(sample(percent), EVERY_VARIANT);
    everyone all = plain_ids(&s.pattern);
    for (int n = 0; n < s.nplans; n++) {
      bool shared[MOST_ITEMS];
      int64_t counts[MOST_ITEMS];
      memset(shared, 1, sizeof shared);
      assert_ok(seam_gs_shared(nth_plan(&s, n), s.pattern.n ? shared : NULL));
      assert_ok(seam_gs_multiplicity(s.plans[n], s.pattern.n ? counts : NULL));
      for (int64_t i = 0; i < s.pattern.n; i++) {
        int64_t id = all.of[world_rank][i], copies = 0;
        for (int r = 0; r < world_size; r++) copies += occurrences(&all, r, id);
        assert_int_equal(counts[i], id == SEAM_NO_ID ? 1 : copies);
        assert_int_equal(shared[i], id != SEAM_NO_ID && copies > occurrences(&all, world_rank, id));
      }
    }
    close_subject(&s);
  }
}

TEST(a_sum_of_ones_equals_the_multiplicity) {
  subject s = open_subject(mesh_ids("box:4x3x2", 7), EVERYTHING);
  int64_t entries = s.pattern.n, *counts = NEW(int64_t, entries);
  double *ones = NEW(double, entries);
  for (int n = 0; n < s.nplans; n++) {
    for (int64_t i = 0; i < entries; i++) ones[i] = 1;
    assert_ok(seam_gs_multiplicity(nth_plan(&s, n), counts));
    assert_ok(seam_gs_apply(s.plans[n], SEAM_SUM, 1, F64(ones), NULL));
    for (int64_t i = 0; i < entries; i++) assert_true(ones[i] == (double)counts[i]);
  }
  free(counts);
  free(ones);
  close_subject(&s);
}

TEST(a_plan_describes_its_peers_transport_and_kernels) {
  pattern p = sample(0);
  everyone all = plain_ids(&p);
  bool is_peer[MOST_RANKS] = {0};
  for (int r = 0; r < world_size; r++)
    for (int64_t i = 0; i < p.n; i++)
      is_peer[r] |= p.ids[i] != SEAM_NO_ID && occurrences(&all, r, p.ids[i]) > 0;
  FOR_EACH_SETTING(s, EVERYTHING) {
    seam_gs *gs = make_plan(s->ctx, &p, s->options);
    seam_plan_info info = plan_info(&p, gs);
    assert_int_equal(info.entries, p.n);
    assert_true(info.plan_bytes > 0);
    if (strcmp(s->isa, "auto") != 0) assert_string_equal(info.isa, s->isa);
    assert_string_equal(seam_gs_transport(gs), s->transport);
    if (!strstr(s->options, "crowded_above")) assert_peers(&info, is_peer); /* else see crowded.c */
    assert_ok(seam_gs_status(gs));
    destroy_plan(&p, gs);
  }
  free_pattern(&p);
}

TEST(ranks_with_only_flagged_copies_of_an_id_are_not_peers_through_it) {
  pattern p = common_ids(4);
  const int owner = world_size / 2;
  flag_ids(&p, 1, world_rank == owner ? 0 : 100);
  p.ids[3] = -4; /* on all ranks */
  bool is_peer[MOST_RANKS];
  for (int r = 0; r < world_size; r++) is_peer[r] = r == owner || world_rank == owner;
  seam_gs *gs = make_plan(default_context(), &p, NULL);
  seam_plan_info info = plan_info(&p, gs);
  assert_peers(&info, is_peer);
  assert_plan_works(&p, gs);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* The documented numbering: the ids in order of first appearance, rank by rank. */
typedef struct {
  int64_t first[MOST_RANKS + 1];
  int64_t ids[MOST_RANKS * MOST_ITEMS];
} numbering;

static int64_t number_of(const numbering *n, int64_t count, int64_t id) {
  for (int64_t k = 0; k < count; k++)
    if (n->ids[k] == id) return k;
  return SEAM_NO_ID;
}

static numbering number_by_hand(const everyone *all) {
  numbering n = {0};
  int64_t count = 0;
  for (int r = 0; r < world_size; r++) {
    for (const int64_t *id = all->of[r]; id < all->of[r] + all->n[r]; id++)
      if (*id != SEAM_NO_ID && number_of(&n, count, *id) == SEAM_NO_ID) n.ids[count++] = *id;
    n.first[r + 1] = count;
  }
  return n;
}

static void check_forest(seam_gs *gs, const char *options, const numbering *expected,
                         const int64_t *numbers, int64_t n) {
  pattern p = blank_forest(expected->first[world_rank + 1] - expected->first[world_rank], n);
  p.leaves = NEW(int64_t, n);
  p.n = 0;
  for (int64_t i = 0; i < n; i++) {
    if (numbers[i] == SEAM_NO_ID) continue;
    int owner = 0;
    while (numbers[i] >= expected->first[owner + 1]) owner++;
    p.leaves[p.n] = i;
    p.roots[p.n++] = (seam_remote){owner, numbers[i] - expected->first[owner]};
  }
  seam_sf *sf;
  assert_ok(seam_gs_forest(gs, options, &sf));
  assert_ok(seam_gs_destroy(&gs));
  oracle_graph *graph = graph_of(&p);
  for (oracle_exchange exchange = ORACLE_BCAST; exchange <= ORACLE_REDUCE; exchange++) {
    oracle_case c = simple_case(exchange, SEAM_SUM, 2, 1);
    assert_oracle(oracle_check(graph, &c, sf));
  }
  oracle_graph_free(graph);
  destroy_plan(&p, sf);
  free_pattern(&p);
}

TEST(ids_are_numbered_compactly_and_give_the_assembly_forest) {
  pattern patterns[] = {sample(0), sample(30), sample(70), mesh_ids("box:3x2x1", 3)};
  for (pattern *p = patterns; p < patterns + COUNT(patterns); p++) {
    trying("pattern %d", (int)(p - patterns));
    everyone all = plain_ids(p);
    numbering expected = number_by_hand(&all);
    FOR_EACH_SETTING(s, EVERY_VARIANT) {
      seam_gs *gs = make_plan(s->ctx, p, s->options);
      int64_t numbers[MOST_ITEMS];
      seam_numbering got;
      assert_ok(seam_gs_number(gs, p->n ? numbers : NULL, &got));
      assert_int_equal(got.first, expected.first[world_rank]);
      assert_int_equal(got.first + got.owned, expected.first[world_rank + 1]);
      assert_int_equal(got.total, expected.first[world_size]);
      for (int64_t i = 0; i < p->n; i++)
        assert_int_equal(numbers[i], number_of(&expected, got.total, all.of[world_rank][i]));
      assert_plan_works(p, gs);
      check_forest(gs, s->options, &expected, numbers, p->n);
    }
    free_pattern(p);
  }
}

TEST_ON(1, 2, an_order_7_plan_is_small_and_cheap_to_make) {
  pattern p = mesh_ids("box:8x8x8", 7);
  seam_ctx *ctx = default_context();
  int64_t before = seam_memory().bytes;
  seam_gs *gs = make_plan(ctx, &p, NULL);
  memory_use use = seam_memory();
  assert_in_range(plan_info(&p, gs).plan_bytes, 1, use.bytes - before);
  assert_in_range(plan_info(&p, gs).plan_bytes, 1, 4 * p.n);
  assert_in_range(use.peak_bytes - before, 1, 48 * p.n);
  destroy_plan(&p, gs);
  free_pattern(&p);
}
