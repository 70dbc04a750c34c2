/* What exchanges and set-up cost, counted in messages and allocations rather than seconds. */
#include "subject.h"
#include "watch.h"

static void run(oracle_trial *trial, void *plan) {
  oracle_start(trial, plan);
  assert_oracle(oracle_finish(trial));
}

/* The messages of one warmed-up call. */
static traffic traffic_of(const pattern *p, const char *options, oracle_case c) {
  oracle_graph *graph = graph_of(p);
  oracle_trial *trial = oracle_prepare(graph, &c);
  void *plan = make_plan(default_context(), p, options);
  for (int i = 0; i < 3; i++) run(trial, plan);
  seam_traffic();
  run(trial, plan);
  traffic seen = seam_traffic();
  destroy_plan(p, plan);
  oracle_trial_free(trial);
  oracle_graph_free(graph);
  return seen;
}

TEST_ON(2, 8, any_number_of_fields_send_one_message_per_peer) {
  pattern p = common_ids(100);
  oracle_case c = {.op = SEAM_MAX};
  static const seam_type types[] = {SEAM_F64, SEAM_I8, SEAM_F32, SEAM_F16, SEAM_I64};
  while (c.nfields < 10) {
    c.fields[c.nfields] = (seam_field){.type = types[c.nfields % 5], .components = c.nfields % 4};
    c.nfields++;
    c.split = c.nfields % 2;
    assert_int_equal(traffic_of(&p, "transport=mpi", c).sends, world_size - 1);
  }
  free_pattern(&p);
}

TEST_ON(2, 8, shared_memory_needs_no_messages_within_a_node) {
  pattern p = common_ids(100);
  assert_int_equal(traffic_of(&p, "transport=shm", simple_case(ORACLE_GS, SEAM_SUM, 1, 1)).sends,
                   0);
  free_pattern(&p);
}

TEST_ON(3, 8, ranks_with_nothing_in_common_exchange_no_message) {
  pattern patterns[] = {common_ids(world_rank < 2 ? 10 : 0), line_forest(10, world_rank ? -1 : 1)};
  for (pattern *p = patterns; p < patterns + COUNT(patterns); p++) {
    oracle_case c = simple_case(p->is_forest ? ORACLE_BCAST : ORACLE_GS, SEAM_SUM, 1, 1);
    traffic seen = traffic_of(p, "transport=mpi", c);
    if (world_rank == 1) assert_int_equal(seen.destinations, 1 << 0);
    if (world_rank == 0) assert_int_equal(seen.destinations & ~(1U << 1), 0);
    if (world_rank > 1) assert_int_equal(seen.sends, 0);
    free_pattern(p);
  }
}

TEST_ON(2, 8, messages_past_the_limit_are_split) {
  enum { HEADER_BYTES = 64 }; /* the limit is on the payload */
  static const int limits[] = {1000, 4096, 4099};
  pattern patterns[] = {common_ids(2048), line_forest(2048, (world_rank + 1) % world_size)};
  for (int i = 0; i < COUNT(limits) * COUNT(patterns); i++) {
    char options[64];
    (void)snprintf(options, sizeof options, "transport=mpi message_limit=%d", limits[i / 2]);
    for (int seed = 0; seed < 6; seed++) {
      trying("%s, pattern %d, case %d", options, i % 2, seed);
      traffic seen = traffic_of(&patterns[i % 2], options, random_case(&patterns[i % 2], seed, 2));
      assert_in_range(seen.largest_send, 1, limits[i / 2] + HEADER_BYTES);
    }
  }
  for (int i = 0; i < COUNT(patterns); i++) free_pattern(&patterns[i]);
}

/* The ranks warm up in step, and then one lags, so that no buffer depends on lucky timing. */
static void assert_steady(oracle_trial **trials, int count, void *plan) {
  enum { WARM_UP = 4 };
  seam_traffic();
  for (int i = 0; i < WARM_UP * count; i++) {
    run(trials[i % count], plan);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  int64_t calls = seam_memory().calls;
  for (int i = 0; i < 3 * count; i++) {
    oracle_start(trials[i % count], plan);
    if (world_rank == 0 && i < count / 2) pause_ms(1);
    assert_oracle(oracle_finish(trials[i % count]));
  }
  assert_int_equal(seam_memory().calls, calls);
  assert_int_equal(seam_traffic().collectives, 0);
}

TEST(a_warmed_up_exchange_allocates_nothing_and_calls_no_collective) {
  const pattern patterns[] = {mesh_ids("box:3x2x2", 3), random_forest(1, 50, 90, REPEATED_LEAVES)};
  for (int k = 0; k < COUNT(patterns); k++) {
    subject s = open_subject(patterns[k], EVERY_VARIANT);
    oracle_trial *trials[12];
    for (int i = 0; i < COUNT(trials); i++) {
      oracle_case c = random_case(&s.pattern, i, 3);
      trials[i] = oracle_prepare(s.graph, &c);
    }
    for (int n = 0; n < s.nplans; n++) assert_steady(trials, COUNT(trials), nth_plan(&s, n));
    for (int i = 0; i < COUNT(trials); i++) oracle_trial_free(trials[i]);
    close_subject(&s);
  }
}

typedef struct {
  int64_t sends, bytes, kept;
} cost;

/* The most that any rank spends on creating a ring over `nranks` ranks. */
static cost cost_of_a_ring(bool forest, int nranks) {
  MPI_Comm comm;
  int rank = world_rank % nranks;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank / nranks, rank, &comm);
  seam_ctx *ctx;
  assert_ok(seam_ctx_create(comm, "transport=mpi", &ctx));
  pattern p = forest ? line_forest(1000, (rank + 1) % nranks) : ring_ids(1000, rank, nranks);
  seam_traffic();
  int64_t before = seam_memory().bytes;
  void *plan = make_plan(ctx, &p, NULL);
  traffic seen = seam_traffic();
  assert_int_equal(seen.collective_bytes, 0);
  cost mine = {seen.sends + seen.collectives, seen.bytes, seam_memory().bytes - before}, most;
  MPI_Allreduce(&mine, &most, 3, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  destroy_plan(&p, plan);
  free_pattern(&p);
  assert_ok(seam_ctx_destroy(&ctx));
  MPI_Comm_free(&comm);
  return most;
}

TEST_ON(32, 32, set_up_grows_with_the_logarithm_of_the_rank_count_and_plans_not_at_all) {
  for (int forest = 0; forest < 2; forest++) {
    cost on_8 = cost_of_a_ring(forest, 8), on_16 = cost_of_a_ring(forest, 16);
    cost on_32 = cost_of_a_ring(forest, 32);
    assert_true(on_8.sends > 0);
    assert_in_range(on_32.sends, 1, on_16.sends + (on_16.sends - on_8.sends));
    assert_in_range(on_32.bytes, 1, 2 * on_8.bytes);
    assert_in_range(on_32.kept, 1, on_8.kept);
  }
}
