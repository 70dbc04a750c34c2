/* The transport that a plan takes when nothing is timed, on nodes that ranks_per_node marks off. */
#include "subject.h"

static void assert_favourite(pattern p, int ranks_per_node, const char *expected) {
  char options[32];
  (void)snprintf(options, sizeof options, "ranks_per_node=%d", ranks_per_node);
  trying("%s, expecting %s", options, expected);
  seam_ctx *ctx;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, options, &ctx));
  void *plan = make_plan(ctx, &p, p.is_forest ? NULL : "tune=off");
  assert_string_equal(p.is_forest ? seam_sf_transport(plan) : seam_gs_transport(plan), expected);
  if (p.n < 1000) assert_plan_works(&p, plan); /* the oracle is slow on so many ranks */
  destroy_plan(&p, plan);
  assert_ok(seam_ctx_destroy(&ctx));
  free_pattern(&p);
}

/* Each pair of ranks shares n ids of its own. */
static pattern pair_ids(int n) {
  pattern p = blank_ids((int64_t)n * world_size);
  for (int i = 0; i < p.n; i++) {
    const int other = i / n, lower = other < world_rank ? other : world_rank;
    p.ids[i] = (lower * world_size + other + world_rank - lower) * n + i % n;
  }
  return p;
}

static pattern owner_with_copies(void) {
  pattern p = common_ids(10);
  p.gslib = true;
  for (int i = 0; i < p.n; i++) p.ids[i] = world_rank ? -1 - i : 1 + i;
  return p;
}

TEST_ON(16, 16, many_small_messages_between_single_rank_nodes_take_the_crystal_router) {
  assert_favourite(pair_ids(3), 1, "crystal");
  assert_favourite(random_forest(1, 50, 100, SHUFFLED_LEAVES), 1, "crystal");
}

TEST_ON(16, 16, many_small_messages_between_nodes_of_several_ranks_travel_as_one) {
  static const int sizes[] = {4, 8, 15};
  for (int i = 0; i < COUNT(sizes); i++) assert_favourite(pair_ids(3), sizes[i], "node");
  assert_favourite(random_forest(1, 50, 100, SHUFFLED_LEAVES), 8, "node");
  assert_favourite(owner_with_copies(), 4, "node");
}

TEST_ON(16, 16, large_messages_few_peers_and_one_way_traffic_go_directly) {
  assert_favourite(pair_ids(4000), 1, "shm");
  assert_favourite(pair_ids(4000), 4, "shm");
  assert_favourite(ring_ids(3, world_rank, world_size), 1, "shm");
  assert_favourite(ring_ids(3, world_rank, world_size), 4, "shm");
  assert_favourite(owner_with_copies(), 1, "shm");
  assert_favourite(owner_with_copies(), 12, "shm");
  assert_favourite(line_forest(10, world_rank ? 0 : -1), 1, "shm");
  assert_favourite(pair_ids(3), world_size, "shm");
}
