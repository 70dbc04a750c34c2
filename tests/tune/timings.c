/* The rules of the choice, on injected times. */
#include "tune/timings.h"

#include "harness.h"

/* Transports from mpi on, of which the first two serve split calls. */
static timings timed(int count, const double *times, int rounds) {
  timings s = {.count = count};
  for (int i = 0; i < count; i++) {
    s.at[i] = (candidate){.id = TRANSPORT_MPI + i, .serves_split = i < 2};
    for (int round = 0; round < rounds; round++) candidate_record(&s.at[i], times[i]);
  }
  timings_drop_losers(&s, 100);
  return s;
}

static int winner(double a, double b, double c) {
  timings s = timed(4, (double[]){a, b, c, 9}, 5);
  for (int i = 0; i < 3; i++) s.at[i].estimate = 1; /* the favourite is the fourth, and slow */
  return timings_choose(&s, false, 0);
}

TEST_ON(1, 1, the_best_time_wins_wherever_it_stands) {
  assert_int_equal(winner(1, 3, 2), 0);
  assert_int_equal(winner(3, 1, 2), 1);
  assert_int_equal(winner(2, 3, 1), 2);
}

TEST_ON(1, 1, a_near_tie_goes_to_the_simpler_transport) {
  assert_int_equal(winner(1.02, 1.01, 1), 0);
  assert_int_equal(winner(1.04, 1.02, 1), 1);
  assert_int_equal(winner(1.1, 1.1, 1), 2);
}

TEST_ON(1, 1, a_few_disturbed_rounds_change_nothing) {
  timings s = timed(2, (double[]){2, 1}, 5);
  for (int round = 0; round < 5; round++) candidate_record(&s.at[1], 1000);
  assert_int_equal(timings_choose(&s, false, 0), 1);
}

TEST_ON(1, 1, clear_losers_drop_out_except_the_best_for_split_calls) {
  const double times[] = {9, 5, 1, 1.2, 2};
  timings s = timed(COUNT(times), times, 3);
  for (int i = 0; i < s.count; i++) assert_int_equal(s.at[i].dropped, i == 0 || i == 4);
  assert_int_equal(timings_choose(&s, true, 0), 1);
  assert_int_equal(timings_choose(&s, false, 1 << 2), 3);
  s = timed(COUNT(times), times, 1);
  for (int i = 0; i < s.count; i++) assert_false(s.at[i].dropped);
}

TEST_ON(1, 1, the_favourite_yields_only_to_a_clear_and_repeated_win) {
  static const struct {
    double time;
    int rounds, winner;
  } cases[] = {{1, 0, 1},   {0.95, 21, 1}, {0.85, 3, 0}, {0.85, 2, 1},
               {0.7, 2, 0}, {0.3, 1, 1},   {0.2, 1, 0}};
  for (int i = 0; i < COUNT(cases); i++) {
    trying("%g in %d rounds", cases[i].time, cases[i].rounds);
    timings s = timed(2, (double[]){cases[i].time, 1}, cases[i].rounds);
    s.at[0].estimate = 1;
    assert_int_equal(timings_choose(&s, false, 0), cases[i].winner);
  }
  timings s = timed(2, (double[]){1, 1}, 2);
  candidate_record(&s.at[1], 0.1);
  assert_int_equal(timings_choose(&s, false, 0), 0);
}

TEST_ON(1, 1, a_dear_candidate_far_behind_drops_out_after_one_round) {
  const timings s = timed(4, (double[]){30, 99, 110, 130}, 1);
  for (int i = 0; i < s.count; i++) assert_int_equal(s.at[i].dropped, i == 3);
}
