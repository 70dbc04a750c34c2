/* The local sum, at the limits of its tiles. */
#include "arrays.h"
#include "device/tile.h"

/* Takes the pattern over. */
static void check_sums(pattern p, seam_type type, int most_components) {
  oracle_graph *graph = graph_of(&p);
  seam_gs *gs = make_plan(default_context(), &p, NULL);
  for (int components = 1; components <= most_components; components++) {
    oracle_case c = simple_case(ORACLE_GS, SEAM_SUM, components, components);
    c.fields[0].type = type;
    assert_oracle(oracle_check(graph, &c, gs));
  }
  destroy_plan(&p, gs);
  oracle_graph_free(graph);
  free_pattern(&p);
}

TEST_ON(1, 2, a_local_sum_takes_groups_that_fill_a_tile_or_exceed_it) {
  for (int copies = TILE_ENTRIES - 1; copies <= TILE_ENTRIES + 1; copies++) {
    trying("%d copies", copies);
    pattern p = blank_ids(3 * (int64_t)copies);
    for (int64_t i = 0; i < p.n; i++) p.ids[i] = world_rank * p.n + (i % 3 ? 2 + i / 5 : 1);
    check_sums(p, copies % 2 ? SEAM_F64 : SEAM_F32, MOST_TILE_WIDTH + 1);
  }
}

TEST_ON(1, 1, a_local_sum_takes_copies_that_lie_far_apart) {
  enum { SHARED = 1500 };
  pattern p = blank_ids((1 << NEAR_BITS) + SHARED);
  for (int64_t i = 0; i < p.n; i++) p.ids[i] = SEAM_NO_ID;
  for (int i = 0; i < SHARED; i++) p.ids[i] = p.ids[p.n - 1 - i] = i % 7 ? i : i / 2;
  check_sums(p, SEAM_F32, 1);
}
