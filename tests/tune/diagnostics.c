/* report, stall, timeout and check. */
#include "mock.h"

enum { LATE = 1 };

/* The clock stops, so that the call's later waits are short. */
static void wake_late_rank(void) {
  mock.per_reading = 0;
  MPI_Send(NULL, 0, MPI_BYTE, LATE, 0, MPI_COMM_WORLD);
}

/* One rank stays away until rank 0 has waited five minutes, on the mock's clock. */
static void keep_rank_0_waiting(void) {
  if (world_rank == 0)
    mock = (struct mock){
        .on = true, .per_reading = SECONDS, .alarm_time = 300 * SECONDS, .alarm = wake_late_rank};
  if (world_rank == LATE) MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  start_listening();
}

static void assert_rank_0_said(const char *line, int times) {
  const char *said = stop_listening();
  mock = (struct mock){0};
  trying("it said: %s", said);
  if (world_rank == 0) assert_int_equal(count_occurrences(said, line), times);
}

TEST_ON(2, 2, a_wait_of_a_minute_says_once_what_it_is_missing) {
  static const char collective[] = "seam: rank 0 has waited 1min for rank 1 to take part";
  double u[100] = {0};
  for (int quiet = 0; quiet < 2; quiet++) {
    seam_gs *gs = common_plan(default_context(), quiet ? "tune=off stall=off" : "tune=off");
    keep_rank_0_waiting();
    assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, F64(u), NULL));
    assert_rank_0_said(
        quiet ? "seam" : "seam: rank 0 has waited 1min for rank 1 in a call on plan ", !quiet);
    assert_ok(seam_gs_destroy(&gs));
  }
  keep_rank_0_waiting();
  seam_gs *gs = common_plan(default_context(), "tune=off");
  assert_rank_0_said(collective, 1);
  keep_rank_0_waiting();
  assert_ok(seam_gs_destroy(&gs));
  assert_rank_0_said(collective, 1);
}

TEST_ON(2, 5, a_timeout_ends_the_plan_and_spares_the_context) {
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    /* These wait inside their library. */
    if (strcmp(s->transport, "caf") == 0 || (s->ranks_per_node && strcmp(s->transport, "rma") == 0))
      continue;
    char options[192];
    (void)snprintf(options, sizeof options, "%s timeout=1h stall=off", s->options);
    seam_gs *gs = common_plan(s->ctx, options);
    double u[100] = {1};
    if (world_rank == 0) {
      mock = (struct mock){.on = true, .per_reading = 600 * SECONDS};
      assert_status(seam_gs_apply(gs, SEAM_SUM, 1, F64(u), NULL), SEAM_ERR_TIMEOUT);
      mock = (struct mock){0};
      /* Along a tree, it waits for one neighbour at a time. */
      const bool for_one = world_size == 2 || strstr(options, "crowded_above");
      assert_error_mentions(for_one ? "waited 1h for rank 1 in" : "waited 1h for ranks 1, 2");
      assert_status(seam_gs_status(gs), SEAM_ERR_TIMEOUT);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank > 0) {
      seam_gs_apply(gs, SEAM_SUM, 1, F64(u), NULL); /* rank 0's message may have left */
      assert_status(seam_gs_apply(gs, SEAM_SUM, 1, F64(u), NULL), SEAM_ERR_PEER);
      assert_error_mentions("rank 0 failed: timeout");
    }
    assert_ok(seam_gs_destroy(&gs));
  }
}

TEST_ON(3, 3, a_timeout_names_only_the_missing_peers) {
  seam_gs *gs = common_plan(default_context(), "transport=shm timeout=1h stall=off");
  double u[100] = {0};
  seam_request *request = NULL;
  if (world_rank != LATE) assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, F64(u), NULL, &request));
  MPI_Barrier(MPI_COMM_WORLD);
  mock = (struct mock){.on = true, .per_reading = 600 * SECONDS};
  assert_status(seam_wait(&request), world_rank == LATE ? SEAM_OK : SEAM_ERR_TIMEOUT);
  mock = (struct mock){0};
  if (world_rank != LATE) assert_error_mentions("for rank 1 in");
  MPI_Barrier(MPI_COMM_WORLD);
  assert_ok(seam_gs_destroy(&gs));
}

static void assert_row(const char *report, const char *name, double least, double mean,
                       double most) {
  const char *row = strstr(report, name);
  assert_non_null(row);
  char *end = (char *)row + strlen(name);
  const double expected[] = {least, mean, most};
  for (int i = 0; i < COUNT(expected); i++) assert_true(strtod(end, &end) == expected[i]);
}

TEST_ON(2, 2, a_report_comes_once_at_destruction_with_the_spread_over_ranks) {
  pattern p = line_forest(100, world_rank ? 0 : -1);
  double roots[100] = {0}, leaves[100];
  start_listening();
  seam_sf *sf = make_plan(default_context(), &p, "report=on transport=mpi");
  mock = (struct mock){.on = true, .per_send = 2000 * MICROSECONDS};
  for (int i = 0; i < 3; i++)
    assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, F64(roots), F64(leaves), NULL));
  mock = (struct mock){0};
  assert_string_equal(stop_listening(), "");
  start_listening();
  destroy_plan(&p, sf);
  const char *said = stop_listening();
  free_pattern(&p);
  assert_int_equal(count_occurrences(said, " (star forest) on 2 ranks, transport mpi\n"),
                   world_rank == 0);
  if (world_rank > 0) return;
  assert_row(said, "peers", 1, 1, 1);
  assert_row(said, "calls", 3, 3, 3);
  assert_row(said, "bytes sent", 0, 1200, 2400);
  assert_row(said, "packing, ms", 0, 3, 6);
  assert_row(said, "waiting, ms", 0, 0, 0);
  assert_row(said, "folding, ms", 0, 0, 0);
}

TEST_ON(2, 2, reports_tell_plans_apart_by_number_name_and_entries_across_contexts) {
  static const char *const options[] = {"report=on", "report=on name='the pressure'"};
  long numbers[2] = {0};
  for (int i = 0; i < 2; i++) {
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
    pattern p = common_ids(10 + i + 4 * world_rank);
    start_listening();
    destroy_plan(&p, make_plan(ctx, &p, options[i]));
    const char *said = stop_listening();
    free_pattern(&p);
    assert_ok(seam_ctx_destroy(&ctx));
    if (world_rank > 0) continue;
    trying("it said: %s", said);
    char *rest = NULL;
    numbers[i] = strtol(said + strlen("seam: plan "), &rest, 10);
    assert_ptr_equal(strstr(said, i ? " \"the pressure\" (gather" : " (gather"), rest);
    assert_row(said, "entries", 10 + i, 12 + i, 14 + i);
  }
  assert_true(world_rank > 0 || (numbers[0] > 0 && numbers[1] > numbers[0]));
}

TEST_ON(2, 2, a_name_labels_stall_lines_and_errors) {
  seam_gs *gs = common_plan(default_context(), "tune=off name=velocity");
  double u[100] = {0};
  keep_rank_0_waiting();
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, F64(u), NULL));
  assert_rank_0_said(" \"velocity\"\n", 1);
  assert_status(seam_gs_apply(gs, world_rank ? SEAM_SUM : SEAM_MAX, 1, F64(u), NULL),
                SEAM_ERR_PEER);
  assert_error_mentions("\"velocity\"");
  assert_status(seam_gs_status(gs), SEAM_ERR_PEER);
  assert_error_mentions("\"velocity\"");
  assert_ok(seam_gs_destroy(&gs));
}

/* The last rank has no peer, so only a collective check can hear from it. */
TEST_ON(2, 5, a_check_fails_a_call_on_all_ranks_whichever_is_at_fault) {
  static const char *const causes[] = {"max", "has no type", "blocking", "destroyed the plan"};
  const bool odd_one = world_rank == world_size - 1;
  FOR_EACH_SETTING(s, PLAIN_VARIANTS) {
    char options[192];
    (void)snprintf(options, sizeof options, "%s check=on", s->options);
    for (int fault = 0; fault < COUNT(causes); fault++) {
      trying("%s", causes[fault]);
      seam_gs *gs;
      assert_ok(seam_gs_create(s->ctx, 1, (int64_t[]){odd_one}, options, &gs));
      double u = 1, v[3] = {5, 5, 5};
      assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, F64(&u), NULL));
      assert_true(u == (odd_one ? 1 : world_size - 1));
      seam_request *requests[3] = {NULL};
      for (int i = 0; i < 3 && !odd_one; i++)
        assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, F64(&v[i]), NULL, &requests[i]));
      MPI_Barrier(MPI_COMM_WORLD); /* so `begin` has waited for nobody */
      for (int i = 2; i >= 0 && !odd_one; i--) {
        assert_status(seam_wait(&requests[i]), SEAM_ERR_PEER);
        assert_error_mentions(causes[fault]);
        assert_true(v[i] == 5);
      }
      if (odd_one && fault == 0) {
        assert_ok(seam_gs_begin(gs, SEAM_MAX, 1, F64(v), NULL, requests));
        assert_status(seam_wait(requests), SEAM_ERR_PEER);
      }
      if (odd_one && fault == 1)
        assert_status(seam_gs_apply(gs, SEAM_SUM, 1, &(seam_field){0}, NULL), SEAM_ERR_ARGUMENT);
      if (odd_one && fault == 2)
        assert_status(seam_gs_apply(gs, SEAM_SUM, 1, F64(v), NULL), SEAM_ERR_PEER);
      assert_ok(seam_gs_destroy(&gs));
    }
  }
}

TEST_ON(1, 3, watching_a_plan_changes_no_result) {
  static const char *const choices[] = {"check=on timeout=1h", "check=on tune=crystal"};
  pattern patterns[] = {mesh_ids("box:3x2x2", 3), random_forest(1, 50, 90, REPEATED_LEAVES)};
  for (pattern *p = patterns; p < patterns + COUNT(patterns); p++) {
    oracle_graph *graph = graph_of(p);
    for (int i = 0; i < COUNT(choices); i++) {
      void *plan = make_plan(default_context(), p, choices[i]);
      for (int seed = 0; seed < 20; seed++) {
        const oracle_case c = random_case(p, seed, 3);
        oracle_trial *trial = oracle_prepare(graph, &c);
        oracle_start(trial, plan);
        assert_oracle(oracle_finish(trial));
        oracle_trial_free(trial);
      }
      destroy_plan(p, plan);
    }
    oracle_graph_free(graph);
    free_pattern(p);
  }
}
