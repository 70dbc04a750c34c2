/* Calls in flight, and ranks that run at different speeds. */
#include "subject.h"

/* Begins all calls on the subjects' plans, then waits in an order of this rank's own. With
 * `mix_variants`, one round spreads its calls over the plans of all settings. */
static void run_in_flight(const subject *subjects, int nsubjects, int count, bool mix_variants) {
  oracle_trial **trials = NEW(oracle_trial *, count);
  for (int i = 0; i < count; i++) {
    const subject *s = &subjects[i % nsubjects];
    oracle_case c = random_case(&s->pattern, 1000 + i, 2);
    c.split = true;
    trials[i] = oracle_prepare(s->graph, &c);
  }
  int nplans = subjects->nplans;
  for (int round = 0; round < nplans; round++) {
    for (int i = 0; i < count; i++) {
      int n = mix_variants ? (round + i / nsubjects) % nplans : round;
      oracle_start(trials[i], nth_plan(&subjects[i % nsubjects], n));
    }
    int *order = shuffled(count, rank_seed(round));
    for (int i = 0; i < count; i++) {
      int next = world_rank == 0 ? count - 1 - i : world_rank == 1 ? i : order[i];
      assert_oracle(oracle_finish(trials[next]));
    }
    free(order);
  }
  for (int i = 0; i < count; i++) oracle_trial_free(trials[i]);
  free(trials);
}

static void run_on_one_plan(pattern p, int count) {
  subject s = open_subject(p, EVERY_VARIANT);
  run_in_flight(&s, 1, count, false);
  close_subject(&s);
}

TEST(hundreds_of_gather_scatters_end_in_any_order) {
  run_on_one_plan(random_ids(1, 30, 4, false), 300);
}

TEST(hundreds_of_forest_calls_end_in_any_order) {
  run_on_one_plan(random_forest(2, 10, 25, REPEATED_LEAVES), 300);
}

TEST_ON(2, 3, large_calls_in_flight_end_in_any_order) {
  run_on_one_plan(common_ids(9000), 6);
  run_on_one_plan(line_forest(9000, (world_rank + 1) % world_size), 8);
}

TEST(calls_on_different_plans_and_contexts_end_in_any_order) {
  subject subjects[] = {open_subject(random_ids(3, 40, 3, true), EVERY_VARIANT),
                        open_subject(random_forest(4, 20, 40, SHUFFLED_LEAVES), EVERY_VARIANT),
                        open_subject(line_forest(600, world_rank - 1), EVERY_VARIANT)};
  run_in_flight(subjects, COUNT(subjects), 60, false);
  trying("several transports and contexts at once");
  run_in_flight(subjects, COUNT(subjects), 60, true);
  for (int i = 0; i < COUNT(subjects); i++) close_subject(&subjects[i]);
}

TEST(blocking_calls_may_overtake_split_ones) {
  const pattern patterns[] = {random_ids(5, 50, 4, false), random_forest(5, 20, 50, 0)};
  for (int k = 0; k < COUNT(patterns); k++) {
    subject s = open_subject(patterns[k], EVERY_VARIANT);
    for (int i = 0; i < 4 * s.nplans; i++) {
      oracle_case c = random_case(&s.pattern, i / s.nplans, 2);
      c.split = true;
      oracle_trial *slow = oracle_prepare(s.graph, &c);
      oracle_start(slow, nth_plan(&s, i % s.nplans));
      for (int j = 0; j < 5; j++) {
        c = random_case(&s.pattern, 100 + i + j, 2);
        assert_oracle(oracle_check(s.graph, &c, s.plans[i % s.nplans]));
      }
      assert_oracle(oracle_finish(slow));
      oracle_trial_free(slow);
    }
    close_subject(&s);
  }
}

TEST_ON(2, 8, calls_in_flight_may_share_sources_and_null_arrays) {
  enum { CALLS = 6 };
  pattern p = line_forest(1, world_rank == 1 ? 0 : -1);
  p.nroots = world_rank == 0;
  subject s = open_subject(p, EVERY_VARIANT);
  for (int n = 0; n < s.nplans; n++) {
    int64_t root = 7, leaves[CALLS];
    seam_request *requests[CALLS];
    for (int i = 0; i < CALLS; i++) {
      leaves[i] = 10 + i;
      assert_ok(seam_sf_bcast_begin(nth_plan(&s, n), i % 2 ? SEAM_SUM : SEAM_PROD, 1,
                                    I64(p.nroots ? &root : NULL), I64(p.n ? &leaves[i] : NULL),
                                    NULL, &requests[i]));
    }
    for (int i = 0; i < CALLS; i++) assert_ok(seam_wait(&requests[(i + world_rank) % CALLS]));
    for (int i = 0; p.n && i < CALLS; i++)
      assert_int_equal(leaves[i], i % 2 ? 17 + i : 7 * (10 + i));
  }
  close_subject(&s);
}

static void test_until_ready(seam_request **request) {
  for (bool ready = false; !ready;) assert_ok(seam_test(*request, &ready));
  bool still = false;
  assert_ok(seam_test(*request, &still));
  assert_true(still);
  assert_ok(seam_wait(request));
  assert_null(*request);
}

TEST(testing_alone_makes_a_call_ready) {
  enum { N = 20000 };
  subject ids = open_subject(common_ids(N), EVERY_VARIANT);
  subject forest = open_subject(line_forest(1, 0), EVERY_VARIANT);
  int64_t *values = NEW(int64_t, N);
  for (int n = 0; n < ids.nplans; n++) {
    seam_request *request;
    for (int i = 0; i < N; i++) values[i] = i;
    assert_ok(seam_gs_begin(nth_plan(&ids, n), SEAM_SUM, 1, I64(values), NULL, &request));
    test_until_ready(&request);
    for (int64_t i = 0; i < N; i++) assert_int_equal(values[i], i * world_size);
    int64_t one = 1, counter = 0, ticket = -1;
    assert_ok(seam_sf_fetch_and_op_begin(nth_plan(&forest, n), SEAM_SUM, 1, I64(&one),
                                         I64(&counter), I64(&ticket), NULL, &request));
    test_until_ready(&request);
    assert_int_equal(ticket, world_rank);
  }
  free(values);
  close_subject(&ids);
  close_subject(&forest);
}

/* Back-to-back rounds, with values that change in each, while one rank at a time lags. */
static void run_with_a_laggard(pattern p, oracle_exchange exchange) {
  enum { ROUNDS = 48 };
  subject s = open_subject(p, EVERY_VARIANT);
  oracle_trial *trials[ROUNDS];
  for (int i = 0; i < ROUNDS; i++) {
    oracle_case c = simple_case(exchange, SEAM_SUM, i % 16 == 9 ? 40 : 1, i);
    c.split = i % 5 == 0;
    trials[i] = oracle_prepare(s.graph, &c);
  }
  for (int n = 0; n < s.nplans; n++) {
    for (int i = 0; i < ROUNDS; i++) {
      bool lags = world_rank == i / 16 % world_size;
      if (lags && i % 16 == 1) pause_ms(2);
      oracle_start(trials[i], nth_plan(&s, n));
      if (lags && i % 15 == 5) pause_ms(2);
      assert_oracle(oracle_finish(trials[i]));
    }
  }
  for (int i = 0; i < ROUNDS; i++) oracle_trial_free(trials[i]);
  close_subject(&s);
}

TEST_ON(2, 8, a_slow_rank_never_sees_another_rounds_values) {
  run_with_a_laggard(random_ids(6, 40, 4, false), ORACLE_GS);
}

TEST_ON(2, 8, a_rank_that_only_sends_may_run_far_ahead) {
  run_with_a_laggard(line_forest(40, world_rank - 1), ORACLE_BCAST);
  run_with_a_laggard(line_forest(40, world_rank - 1), ORACLE_REDUCE);
}

/* A plan may remember its last call's descriptors, but nothing else of that call. */
TEST(calls_with_equal_descriptors_may_differ_in_all_else) {
  pattern flagged = random_ids(8, 30, 3, false);
  flag_ids(&flagged, 8, 30);
  const pattern patterns[] = {flagged, line_forest(30, (world_rank + 1) % world_size),
                              random_forest(8, 30, 30, REPEATED_LEAVES)};
  for (int k = 0; k < COUNT(patterns); k++) {
    subject s = open_subject(patterns[k], EVERY_VARIANT);
    for (int i = 0; i < 300 / world_size; i++) {
      oracle_case drawn = random_case(&s.pattern, i, 1);
      oracle_case c =
          simple_case(drawn.exchange, drawn.op == SEAM_SUM ? SEAM_SUM : SEAM_REPLACE, 2, i / 20);
      c.fields[0].type = i / 20 % 2 ? SEAM_F16 : SEAM_F64;
      c.in_place = drawn.in_place;
      c.split = drawn.split;
      check_case(&s, c);
    }
    close_subject(&s);
  }
}

TEST(a_hundred_runs_give_equal_bits) {
  subject s = open_subject(random_ids(7, 200, 50, false), EVERY_VARIANT);
  oracle_case c = simple_case(ORACLE_GS, SEAM_SUM, 1, 7);
  oracle_trial *trial = oracle_prepare(s.graph, &c);
  for (int i = 0; i < 100 * s.nplans; i++) {
    oracle_start(trial, nth_plan(&s, i / 100));
    assert_oracle(oracle_finish(trial));
  }
  oracle_trial_free(trial);
  close_subject(&s);
}
