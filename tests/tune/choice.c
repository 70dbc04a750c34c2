/* The tuner, from outside: its options, its table, and what holds whichever candidate wins. */
#include "mock.h"
#include "watch.h"

#include <math.h>

#define AMPLE " tune_budget=10min"

static void assert_works(seam_gs *gs) {
  pattern p = common_ids(PAYLOAD_BYTES / sizeof(double));
  assert_plan_works(&p, gs);
  free_pattern(&p);
}

static void assert_refused(const char *options, seam_status expected, const char *mention) {
  trying("\"%s\"", options);
  seam_gs *gs;
  assert_status(seam_gs_create(default_context(), 1, (int64_t[]){1}, options, &gs), expected);
  assert_all_ranks_say(mention);
}

static void assert_candidates(const char *options, const char *expected) {
  seam_gs *gs = common_plan(default_context(), options);
  const seam_tuning t = tuning_of(gs);
  char names[256] = "";
  for (int i = 0, used = 0; i < t.ncandidates; i++)
    if (i == 0 || strcmp(t.candidates[i].transport, t.candidates[i - 1].transport) != 0)
      used += sprintf(names + used, "%s%s", i ? " " : "", t.candidates[i].transport);
  assert_string_equal(names, expected);
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(1, 1, a_list_names_or_edits_the_candidates_in_the_spellings_users_know) {
  assert_candidates("tune=on", "shm mpi neighbor rma crystal");
  assert_candidates("tune = MPIRMA,  Neighbour;tune_budget=1s", "neighbor rma");
  assert_candidates("tune=+CAF,-rma,-shm", "mpi caf neighbor crystal");
  assert_candidates("tune=mpi,shmem,rccl,MpiGpu,crystalgpu",
                    "mpi openshmem device-mpi device-crystal nccl");
  assert_candidates("tune=off", "");
  seam_gs *gs = common_plan(default_context(), "transport=NEIGHBOUR tune=mpi");
  assert_string_equal(seam_gs_transport(gs), "neighbor");
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(1, 2, bad_lists_and_times_are_refused) {
  static const char *const cases[][2] = {{"tune=mpi,+rma", "do not mix"},
                                         {"tune=-rma,mpi", "do not mix"},
                                         {"tune=+rma,-mpirma", "both adds and removes"},
                                         {"tune=mpi,pigeon", "'pigeon' is no transport"},
                                         {"tune=mpi,", "mpi,"},
                                         {"tune=mpi,auto", "'auto' is no transport"},
                                         {"tune=", "crystal"},
                                         {"tune=-mpi,-shm,-rma,-neighbor,-crystal", "every"},
                                         {"tune_budget=50", "with its unit"},
                                         {"tune_budget=0ms", "0ms"},
                                         {"timeout=-1", "-1"},
                                         {"timeout=1.2.3", "1.2.3"},
                                         {"timeout=s", "timeout"},
                                         {"timeout=5days", "5days"},
                                         {"stall=99999999999999h", "9999"}};
  for (int i = 0; i < COUNT(cases); i++)
    assert_refused(cases[i][0], SEAM_ERR_ARGUMENT, cases[i][1]);
  if (world_size == 1) return;
  assert_refused(world_rank ? "tune=mpi,rma" : "tune=-rma", SEAM_ERR_ARGUMENT, "-rma");
  assert_refused(world_rank ? "timeout=90" : "timeout=2min", SEAM_ERR_ARGUMENT,
                 "90s and some 2min");
  seam_gs *gs = common_plan(default_context(), world_rank ? "timeout=1.5MIN" : "timeout=90");
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(2, 3, an_unusable_candidate_is_reported_once_with_its_reason_and_skipped) {
  start_listening();
  seam_gs *gs = common_plan(default_context(), "tune=nvshmem,mpi" AMPLE);
  seam_gs *other = common_plan(default_context(), "tune=nvshmem,shm" AMPLE);
  const char *said = stop_listening();
  const seam_tuning t = tuning_of(gs);
  const seam_candidate row = row_of(&t, "nvshmem");
  assert_true(!row.usable && isnan(row.seconds) && strlen(row.reason) > 10);
  assert_int_equal(count_occurrences(said, row.reason), world_rank == 0);
  assert_string_equal(seam_gs_transport(gs), "mpi");
  assert_works(gs);
  assert_refused("tune=nvshmem", SEAM_ERR_UNAVAILABLE, row.reason);
  assert_ok(seam_gs_destroy(&gs));
  assert_ok(seam_gs_destroy(&other));
}

TEST_ON(2, 3, a_candidate_that_delivers_wrong_data_is_never_chosen) {
  mock = (struct mock){.on = true, .garbles_sends = world_rank == 1, .per_collective = SECONDS};
  start_listening();
  seam_gs *gs = common_plan(default_context(), "tune=mpi,shm,neighbor" AMPLE);
  stop_listening();
  mock = (struct mock){0};
  const seam_tuning t = tuning_of(gs);
  assert_false(row_of(&t, "mpi").usable);
  assert_non_null(strstr(row_of(&t, "mpi").reason, "wrong data from rank 1"));
  assert_string_equal(seam_gs_transport(gs), "shm");
  assert_works(gs);
  assert_ok(seam_gs_destroy(&gs));
}

/* Only the last rank is slow. The times are in units of 120 us, for mpi, neighbor and rma. */
static void inject(int64_t mpi, int64_t neighbor, int64_t rma) {
  const int64_t unit = world_rank == world_size - 1 ? 120 * MICROSECONDS : 0;
  mock = (struct mock){.on = true,
                       .per_send = mpi * unit / (world_size - 1),
                       .per_collective = neighbor * unit,
                       .per_put = rma * unit / (world_size - 1)};
}

#define THREE "tune=mpi,neighbor,rma"

TEST_ON(2, 3, the_fastest_on_the_slowest_rank_wins_and_its_options_pin_it) {
  static const char *const names[] = {"mpi", "neighbor", "rma"};
  static const int times[][3] = {{1, 3, 2}, {3, 1, 2}, {3, 2, 1}};
  seam_gs *gs = common_plan(default_context(), THREE AMPLE);
  for (int best = 0; best < COUNT(names); best++) {
    inject(times[best][0], times[best][1], times[best][2]);
    assert_ok(seam_gs_tune(gs, 1, F64(NULL)));
    mock = (struct mock){0};
    const seam_tuning t = tuning_of(gs);
    for (int i = 0; i < COUNT(names); i++)
      assert_true(fabs(row_of(&t, names[i]).seconds - times[best][i] * 120e-6) < 1e-9);
    assert_string_equal(seam_gs_transport(gs), names[best]);
    assert_string_equal(t.split_transport, "mpi");
    assert_true(best == 0 || row_of(&t, names[3 - best]).rounds < row_of(&t, names[best]).rounds);
    assert_works(gs);
    seam_gs *pinned = common_plan(default_context(), t.options);
    assert_string_equal(seam_gs_transport(pinned), names[best]);
    assert_ok(seam_gs_destroy(&pinned));
  }
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(2, 3, a_slow_first_message_is_not_timed) {
  inject(1, 2, 2);
  mock.first_send = SECONDS;
  seam_gs *gs = common_plan(default_context(), THREE AMPLE);
  assert_int_equal(mock.first_send, 0);
  mock = (struct mock){0};
  const seam_tuning t = tuning_of(gs);
  assert_true(fabs(row_of(&t, "mpi").seconds - 120e-6) < 1e-9);
  assert_string_equal(seam_gs_transport(gs), "mpi");
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(2, 3, timing_and_getting_ready_both_count_against_the_budget) {
  for (int slow_start = 0; slow_start < 2; slow_start++) {
    inject(10, 10, 10);
    mock.per_communicator = slow_start * 20000 * MICROSECONDS;
    seam_gs *gs = common_plan(default_context(), slow_start ? THREE ",crystal" : THREE);
    assert_true(mock.now <= 50000 * MICROSECONDS);
    mock = (struct mock){0};
    const seam_tuning t = tuning_of(gs);
    if (slow_start)
      assert_string_equal(row_of(&t, "rma").reason, "tune_budget ran out");
    else
      assert_in_range(row_of(&t, "rma").rounds, 2, 6);
    assert_ok(seam_gs_destroy(&gs));
  }
  seam_gs *gs = common_plan(default_context(), "tune=on tune_budget=1us");
  assert_non_null(strstr(tuning_of(gs).skipped, "too large"));
  assert_works(gs);
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(2, 3, a_candidate_that_is_slow_to_open_or_to_run_does_not_starve_the_others) {
  inject(1, 1, 1);
  mock.per_communicator = SECONDS;
  seam_gs *gs = common_plan(default_context(), "tune=neighbor,mpi,crystal");
  mock = (struct mock){0};
  seam_tuning t = tuning_of(gs);
  assert_true(row_of(&t, "mpi").rounds >= 2 && row_of(&t, "crystal").rounds >= 2);
  assert_ok(seam_gs_destroy(&gs));

  inject(3, 25, 1);
  gs = common_plan(default_context(), THREE);
  mock = (struct mock){0};
  t = tuning_of(gs);
  assert_int_equal(row_of(&t, "neighbor").rounds, 1);
  assert_string_equal(seam_gs_transport(gs), "rma");
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(2, 3, a_result_without_times_says_so_and_is_not_reused) {
  for (int i = 0; i < 3; i++) {
    inject(3, 1, 2);
    if (i == 0) mock.first_send = SECONDS;
    seam_gs *gs = common_plan(default_context(), THREE);
    mock = (struct mock){0};
    const seam_tuning t = tuning_of(gs);
    assert_string_equal(t.skipped ? t.skipped : "", i == 0 ? "tune_budget ran out" : "");
    assert_int_equal(t.reused, i == 2);
    assert_string_equal(seam_gs_transport(gs), i == 0 ? "mpi" : "neighbor");
    assert_ok(seam_gs_destroy(&gs));
  }
}

TEST_ON(2, 2, like_plans_reuse_the_result_and_leave_communicators_to_spare) {
  static seam_gs *plans[300];
  inject(2, 1, 3);
  start_listening();
  for (int i = 0; i < COUNT(plans); i++) {
    const int64_t before = mock.now;
    plans[i] = common_plan(default_context(), THREE AMPLE);
    assert_int_equal(tuning_of(plans[i]).reused, i > 0);
    if (i > 0) assert_int_equal(mock.now, before);
  }
  stop_listening();
  mock = (struct mock){0};
  assert_string_equal(seam_gs_transport(plans[1]), "neighbor");
  assert_string_equal(seam_gs_transport(plans[COUNT(plans) - 1]), "mpi");
  assert_works(plans[COUNT(plans) - 1]);
  for (int i = 0; i < COUNT(plans); i++) assert_ok(seam_gs_destroy(&plans[i]));

  pattern larger = common_ids(1000);
  seam_gs *gs = make_plan(default_context(), &larger, THREE AMPLE);
  assert_false(tuning_of(gs).reused);
  destroy_plan(&larger, gs);
  free_pattern(&larger);
}

TEST_ON(2, 3, on_one_node_the_default_opens_no_window_or_communicator_to_time_it) {
  seam_gs *gs = common_plan(default_context(), AMPLE);
  const seam_tuning t = tuning_of(gs);
  if (t.skipped) {
    assert_non_null(strstr(t.skipped, "outnumber"));
  } else {
    assert_true(row_of(&t, "mpi").rounds > 0 && row_of(&t, "crystal").rounds > 0);
    assert_non_null(strstr(row_of(&t, "rma").reason, "tune=on"));
    assert_non_null(strstr(row_of(&t, "neighbor").reason, "tune=on"));
  }
  assert_ok(seam_gs_destroy(&gs));
}

TEST(nothing_is_timed_when_nobody_has_a_peer) {
  seam_gs *gs;
  assert_ok(seam_gs_create(default_context(), 1, (int64_t[]){world_rank}, "tune=on", &gs));
  const seam_tuning t = tuning_of(gs);
  assert_string_equal(t.skipped, "no rank has a peer");
  assert_int_equal(row_of(&t, "mpi").rounds, 0);
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(3, 5, tuning_works_with_empty_ranks_and_on_split_communicators) {
  MPI_Comm part;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank > 2, 0, &part);
  seam_ctx *ctx;
  seam_gs *gs;
  assert_ok(seam_ctx_create(part, "tune=on" AMPLE, &ctx));
  const bool empty = world_rank == 1;
  assert_ok(seam_gs_create(ctx, !empty, empty ? NULL : (int64_t[]){7}, NULL, &gs));
  const seam_tuning t = tuning_of(gs);
  for (int i = 0; i < t.ncandidates; i++) assert_true(t.candidates[i].rounds > 0);
  double u = 1;
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, F64(&u), NULL));
  assert_true(u == (empty ? 1 : 2));
  assert_ok(seam_gs_destroy(&gs));
  assert_ok(seam_ctx_destroy(&ctx));
  MPI_Comm_free(&part);
}

TEST_ON(2, 3, a_forest_is_tuned_on_request) {
  pattern p = line_forest(300, world_rank ? 0 : -1);
  seam_tuning t;
  for (int asked = 0; asked < 2; asked++) {
    seam_sf *sf = make_plan(default_context(), &p, asked ? "tune=on" AMPLE : AMPLE);
    assert_ok(seam_sf_tuning(sf, &t));
    assert_int_equal(t.skipped == NULL, asked);
    assert_plan_works(&p, sf);
    assert_ok(seam_sf_tune(sf, 1, &(seam_field){.type = SEAM_I8, .components = 3}));
    assert_ok(seam_sf_tuning(sf, &t));
    assert_true(t.entry_bytes == 3 && t.ncandidates > 1);
    for (int i = 0; i < t.ncandidates; i++) assert_true(t.candidates[i].rounds > 0);
    assert_plan_works(&p, sf);
    destroy_plan(&p, sf);
  }
  free_pattern(&p);
}

TEST_ON(2, 3, tuning_again_is_refused_on_all_ranks_and_spares_the_plan) {
  seam_gs *gs = common_plan(default_context(), "tune=off" AMPLE);
  double u[100] = {0};
  seam_request *request;
  assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, F64(u), NULL, &request));
  if (world_rank == 0) assert_ok(seam_wait(&request));
  assert_status(seam_gs_tune(gs, 1, F64(NULL)), SEAM_ERR_STATE);
  assert_all_ranks_say("rank 1: the plan has a call in flight");
  assert_ok(seam_wait(&request));
  assert_status(seam_gs_tune(gs, 1, world_rank ? F64(NULL) : &(seam_field){0}), SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("has no type");
  const seam_field wide = {.type = SEAM_F32, .components = 5, .space = SEAM_DEVICE};
  assert_status(seam_gs_tune(gs, 1, world_rank ? F64(NULL) : &wide), SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("from 8 to 20 bytes");
  assert_works(gs);
  assert_ok(seam_gs_tune(gs, 1, &wide));
  assert_int_equal(tuning_of(gs).entry_bytes, 20);
  assert_works(gs);
  assert_ok(seam_gs_destroy(&gs));
}

static const char *const winners[] = {"tune=mpi", "tune=shm", "tune=neighbor", "tune=rma",
                                      "tune=crystal"};

TEST_ON(3, 3, every_winner_gives_the_bits_of_the_documented_order) {
  for (int w = 0; w < COUNT(winners); w++) {
    seam_gs *gs;
    assert_ok(seam_gs_create(default_context(), 1, (int64_t[]){0}, winners[w], &gs));
    assert_string_equal(seam_gs_transport(gs), winners[w] + strlen("tune="));
    double u = (double[]){1e16, 1, -1e16}[world_rank], v = (double[]){1e16, -1e16, 1}[world_rank];
    seam_request *request;
    assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, F64(&v), NULL, &request));
    assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, F64(&u), NULL));
    assert_ok(seam_wait(&request));
    assert_memory_equal(((double[]){u, v}), ((double[]){0, 1}), 2 * sizeof u);
    assert_ok(seam_gs_destroy(&gs));
  }
}

TEST_ON(2, 5, no_winner_returns_an_earlier_round) {
  pattern p = mesh_ids("box:3x2x2", 2);
  int64_t *copies = NEW(int64_t, p.n), *u = NEW(int64_t, p.n);
  for (int w = 0; w < COUNT(winners); w++) {
    seam_gs *gs = make_plan(default_context(), &p, winners[w]);
    assert_ok(seam_gs_multiplicity(gs, copies));
    for (int64_t round = 1; round < 8; round++) {
      for (int64_t i = 0; i < p.n; i++) u[i] = round;
      assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, I64(u), NULL));
      for (int64_t i = 0; i < p.n; i++) assert_int_equal(u[i], round * copies[i]);
    }
    destroy_plan(&p, gs);
  }
  free(copies);
  free(u);
  free_pattern(&p);
}

TEST_ON(2, 5, under_every_winner_a_split_call_completes_while_the_peers_are_in_mpi) {
  for (int w = 0; w < COUNT(winners); w++) {
    seam_gs *gs = common_plan(default_context(), winners[w]);
    double u[2][100] = {{1}, {2}};
    seam_request *requests[2];
    for (int i = 0; i < 2; i++)
      assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, F64(u[i]), NULL, &requests[i]));
    for (int turn = 0; turn < world_size; turn++) {
      for (int i = 0; i < 2 && turn == world_rank; i++) assert_ok(seam_wait(&requests[1 - i]));
      MPI_Barrier(MPI_COMM_WORLD);
    }
    assert_true(u[0][0] == world_size && u[1][0] == 2 * world_size);
    assert_ok(seam_gs_destroy(&gs));
  }
}

TEST_ON(2, 2, under_every_winner_a_blocking_call_that_meets_a_split_one_is_an_error) {
  for (int w = 0; w < COUNT(winners); w++) {
    for (int crossed = 0; crossed < 2; crossed++) {
      seam_gs *gs = common_plan(default_context(), winners[w]);
      double u[100] = {0}, v[100] = {0};
      seam_request *request = NULL;
      assert_works(gs);
      if (world_rank == 1) assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, F64(v), NULL, &request));
      const bool blocks = world_rank == 0 || crossed;
      assert_status(blocks ? seam_gs_apply(gs, SEAM_SUM, 1, F64(u), NULL) : seam_wait(&request),
                    SEAM_ERR_PEER);
      assert_error_mentions("split gather-scatter");
      seam_wait(&request);
      assert_ok(seam_gs_destroy(&gs));
    }
  }
}

TEST_ON(2, 2, out_of_memory_while_tuning_fails_on_all_ranks) {
  pattern p = common_ids(3);
  seam_ctx *ctx = default_context();
  mock = (struct mock){.on = true};
  static const char *const choices[] = {"tune=on", "tune=crystal check=on"};
  for (int i = 0; i < COUNT(choices); i++)
    for (int failed = 1, count = 0; failed; count++) {
      char options[64]; /* each unlike the last, so that no result is reused */
      (void)snprintf(options, sizeof options, "%s tune_budget=%ds", choices[i], count + 1);
      trying("%s, failing allocation %d", options, count);
      seam_gs *gs;
      if (world_rank == 1) fail_allocation_after(count);
      const seam_status status = seam_gs_create(ctx, p.n, p.ids, options, &gs);
      failed = allocation_failed();
      MPI_Bcast(&failed, 1, MPI_INT, 1, MPI_COMM_WORLD);
      assert_same_on_all_ranks(&status, sizeof status);
      if (status == SEAM_OK)
        assert_plan_works(&p, gs);
      else
        assert_true(failed && status == SEAM_ERR_MEMORY);
      assert_ok(seam_gs_destroy(&gs));
    }
  mock = (struct mock){0};
  free_pattern(&p);
}
