/* What is particular to the transports beyond mpi and shm. */
#include "subject.h"
#include "watch.h"

enum { MOST_PLANS = 256 };

static bool is(const setting *s, const char *name) { return strcmp(s->transport, name) == 0; }

static bool is_global(const setting *s) { return is(s, "openshmem") || is(s, "caf"); }

static bool is_one_sided(const setting *s) {
  return is_global(s) || is(s, "rma") || is(s, "utofu");
}

static void assert_sums(seam_gs *gs, int64_t value) {
  int64_t sum = value;
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, I64(&sum), NULL));
  assert_int_equal(sum, value * world_size);
}

static seam_status plan_of_one_id(const setting *s, seam_gs **gs) {
  return seam_gs_create(s->ctx, 1, (int64_t[]){1}, s->options, gs);
}

TEST_ON(2, 2, a_transport_whose_runtime_is_not_running_is_refused_with_the_reason) {
  static const char *const cases[][2] = {{"transport=openshmem", "shmem_init"},
                                         {"transport=caf", "OpenCoarrays"},
                                         {"transport=utofu", "libtofucom.so"}};
  for (int i = 0; i < COUNT(cases); i++) {
    seam_ctx *ctx;
    assert_status(seam_ctx_create(MPI_COMM_WORLD, cases[i][0], &ctx), SEAM_ERR_UNAVAILABLE);
    assert_all_ranks_say(cases[i][1]);
  }
}

TEST_ON(2, 3, plans_past_the_stated_number_are_refused_and_the_rest_live_on) {
  static seam_gs *plans[MOST_PLANS + 1];
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    if ((!is_one_sided(s) && !is(s, "neighbor")) || s->ranks_per_node) continue;
    for (int i = 0; i < MOST_PLANS; i++) assert_ok(plan_of_one_id(s, &plans[i]));
    assert_status(plan_of_one_id(s, &plans[MOST_PLANS]), SEAM_ERR_UNAVAILABLE);
    assert_all_ranks_say("at most 256 plans");
    assert_ok(seam_gs_destroy(&plans[7]));
    assert_ok(plan_of_one_id(s, &plans[7]));
    for (int i = 0; i < MOST_PLANS; i++) assert_sums(plans[i], i);
    for (int i = 0; i < MOST_PLANS; i++) assert_ok(seam_gs_destroy(&plans[i * 7 % MOST_PLANS]));
  }
}

TEST_ON(3, 8, parts_of_the_job_work_side_by_side_or_are_refused) {
  MPI_Comm part;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, -world_rank, &part);
  pattern p = random_ids(3, 50, 5, false);
  oracle_graph *graph = oracle_ids(part, p.n, p.ids, false);
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(part, s->context_options, &ctx));
    for (int round = 0; round < 5; round++) {
      void *plan = NULL;
      const seam_status status = try_plan(ctx, &p, s->options, &plan);
      if (is_global(s)) {
        assert_status(status, SEAM_ERR_UNAVAILABLE);
        assert_error_mentions("whole job");
        continue;
      }
      assert_ok(status);
      oracle_case c = random_case(&p, round, 2);
      assert_oracle(oracle_check(graph, &c, plan));
      destroy_plan(&p, plan);
    }
    assert_ok(seam_ctx_destroy(&ctx));
  }
  oracle_graph_free(graph);
  free_pattern(&p);
  MPI_Comm_free(&part);
}

TEST_ON(2, 8, the_whole_job_may_be_in_any_rank_order) {
  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed);
  pattern p = random_ids(4, 50, 5, false);
  oracle_graph *graph = oracle_ids(reversed, p.n, p.ids, false);
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(reversed, s->context_options, &ctx));
    void *plan = make_plan(ctx, &p, s->options);
    oracle_case c = simple_case(ORACLE_GS, SEAM_SUM, 1, 1);
    assert_oracle(oracle_check(graph, &c, plan));
    destroy_plan(&p, plan);
    assert_ok(seam_ctx_destroy(&ctx));
  }
  oracle_graph_free(graph);
  free_pattern(&p);
  MPI_Comm_free(&reversed);
}

/* Otherwise a transport could pass every other test on its overflow path alone. */
TEST_ON(2, 8, usual_calls_take_the_transports_own_path) {
  enum { N = 500, WIDTH = 3 };
  static double first[N * WIDTH], second[N * WIDTH];
  const seam_field narrow = {.data = first, .type = SEAM_F64},
                   wide = {.data = second, .type = SEAM_F64, .components = WIDTH};
  pattern p = common_ids(N);
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    if (!is_one_sided(s) && !is(s, "neighbor")) continue;
    seam_gs *gs = make_plan(s->ctx, &p, s->options);
    for (int round = 0; round < 12; round++) {
      if (round == 1) seam_traffic();
      seam_request *requests[2] = {0};
      assert_ok(round % 4 < 2 ? seam_gs_apply(gs, SEAM_SUM, 1, &narrow, NULL)
                              : seam_gs_begin(gs, SEAM_SUM, 1, &narrow, NULL, &requests[0]));
      assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, &wide, NULL, &requests[1]));
      for (int i = 0; i < 2; i++) assert_ok(seam_wait(&requests[(i + world_rank) % 2]));
    }
    assert_int_equal(seam_traffic().sends, 0);
    destroy_plan(&p, gs);
  }
  free_pattern(&p);
}

TEST_ON(2, 8, a_call_left_in_flight_does_not_make_later_ones_pile_up) {
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_gs *gs;
    seam_request *request;
    int64_t slow = 1, warm = 0;
    assert_ok(plan_of_one_id(s, &gs));
    assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, I64(&slow), NULL, &request));
    for (int i = 0; i < 200; i++) {
      if (i == 20) warm = seam_memory().blocks;
      assert_sums(gs, i);
    }
    assert_in_range(seam_memory().blocks, 1, warm + 10 * world_size);
    assert_ok(seam_wait(&request));
    assert_int_equal(slow, world_size);
    assert_ok(seam_gs_destroy(&gs));
  }
}

TEST_ON(2, 8, payloads_past_the_message_limit_go_in_pieces) {
  enum { LIMIT = 4099, HEADER_BYTES = 64 };
  pattern p = common_ids(1500);
  oracle_graph *graph = graph_of(&p);
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    char options[192];
    (void)snprintf(options, sizeof options, "%s message_limit=%d", s->options, LIMIT);
    void *plan = make_plan(s->ctx, &p, options);
    seam_traffic();
    for (int i = 0; i < 4; i++) {
      oracle_case c = simple_case(ORACLE_GS, SEAM_SUM, i % 2 ? 1 : 5, i);
      assert_oracle(oracle_check(graph, &c, plan));
    }
    assert_in_range(seam_traffic().largest_send, 0, LIMIT + HEADER_BYTES);
    destroy_plan(&p, plan);
  }
  oracle_graph_free(graph);
  free_pattern(&p);
}

TEST_ON(4, 8, the_crystal_router_sends_a_message_a_stage_whatever_the_peers) {
  seam_gs *gs;
  assert_ok(seam_gs_create(default_context(), 1, (int64_t[]){1}, "transport=crystal", &gs));
  seam_traffic();
  assert_sums(gs, 3);
  /* Up to three stages; where a range is odd, its last rank also answers the odd one out. */
  int64_t sends = seam_traffic().sends;
  MPI_Allreduce(MPI_IN_PLACE, &sends, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  assert_in_range(sends, world_size, 3 * world_size);
  assert_ok(seam_gs_destroy(&gs));
}

/* The first and last ranks are peers by way of others, which make another call among themselves. */
TEST_ON(4, 8, ranks_that_only_forward_need_not_agree_with_those_they_serve) {
  const bool outer = world_rank == 0 || world_rank == world_size - 1;
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_gs *gs;
    int64_t values[] = {1, 2, 3};
    assert_ok(seam_gs_create(s->ctx, 1, (int64_t[]){outer}, s->options, &gs));
    const seam_field field = {.data = values, .type = SEAM_I64, .components = outer ? 1 : 3};
    assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &field, NULL));
    assert_int_equal(values[0], outer ? 2 : world_size - 2);
    assert_int_equal(values[2], outer ? 3 : 3 * (world_size - 2));
    assert_ok(seam_gs_destroy(&gs));
  }
}

TEST_ON(2, 8, destroying_the_plan_frees_those_who_wait_for_a_rank_with_a_bad_argument) {
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_gs *gs;
    assert_ok(plan_of_one_id(s, &gs));
    assert_sums(gs, 1);
    assert_status(seam_gs_apply(gs, world_rank ? SEAM_SUM : 0, 1, F64(&(double){1}), NULL),
                  world_rank ? SEAM_ERR_PEER : SEAM_ERR_ARGUMENT);
    assert_ok(seam_gs_destroy(&gs));
    assert_ok(plan_of_one_id(s, &gs));
    for (int i = 0; i < 6; i++) assert_sums(gs, i);
    assert_ok(seam_gs_destroy(&gs));
  }
}

/* A ring's reader polls memory that earlier payloads have passed through, for a small number. */
TEST_ON(2, 2, old_values_in_shared_memory_are_never_taken_for_a_message) {
  enum { CALLS = 20000, MOST_WORDS = 100 };
  seam_sf *sf;
  assert_ok(seam_sf_create(default_context(), 1, 1, NULL, &(seam_remote){!world_rank, 0},
                           "transport=shm", &sf));
  uint32_t random = 1, root[MOST_WORDS], leaf[MOST_WORDS];
  for (uint32_t call = 0; call < CALLS; call++) {
    random = random * 1664525 + 1013904223;
    seam_field from = {
        .data = root, .type = SEAM_U32, .components = 1 + (int)(random >> 16) % MOST_WORDS};
    seam_field to = from;
    to.data = leaf;
    for (uint32_t i = 0; i < MOST_WORDS; i++) root[i] = 4 * (call + (random >> 8) % 2000 + i);
    assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, &from, &to, NULL));
    assert_memory_equal(root, leaf, (size_t)from.components * sizeof *root);
  }
  assert_ok(seam_sf_destroy(&sf));
}
