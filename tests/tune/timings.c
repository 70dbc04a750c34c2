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
  timings_drop_losers(&s);
  return s;
}

static int winner(double a, double b, double c) {
  const timings s = timed(3, (double[]){a, b, c}, 5);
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
