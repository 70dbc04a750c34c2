/* Many rounds between real processes, with changing values and widths, random delays, and calls
 * that each rank ends in an order of its own. */
#include "soak.h"

#include "subject.h"
#include "watch.h"

#include <sched.h>
#include <unistd.h>

enum { IN_FLIGHT = 8, ENTRIES = 4, WIDEST = 600 };

typedef struct {
  seam_request *request;
  int64_t round, values[ENTRIES * WIDEST];
  int count; /* 0 once verified */
} call;

void dawdle(uint64_t *random) {
  const int64_t lot = oracle_below(random, 4096);
  if (lot == 0) pause_ms(1);
  if (lot == 1) alarm(400);
  if (lot < 64) sched_yield();
  for (volatile int64_t spins = lot < 1024 ? lot : 0; spins > 0; spins--) continue;
}

static void finish(call *c) {
  assert_ok(seam_wait(&c->request));
  const int64_t weights = world_size * (world_size + 1) / 2;
  for (int i = 0; i < c->count; i++)
    if (c->values[i] != (c->round + i) * weights) fail_msg("round %ld is wrong", (long)c->round);
  c->count = 0;
}

static void start(seam_gs *gs, call *c, int64_t round) {
  const uint64_t lot = oracle_mix(1, (uint64_t)round);
  const int components = 1 + (int)((lot >> 16) % (lot % 64 ? 12 : WIDEST));
  const seam_field field = {.data = c->values, .type = SEAM_I64, .components = components};
  c->round = round;
  c->count = ENTRIES * components;
  for (int i = 0; i < c->count; i++) c->values[i] = (round + i) * (world_rank + 1);
  const bool blocking = round / 1000 % 2 ? lot >> 8 & 1 : (lot >> 8) % 16 == 0;
  assert_ok(blocking ? seam_gs_apply(gs, SEAM_SUM, 1, &field, NULL)
                     : seam_gs_begin(gs, SEAM_SUM, 1, &field, NULL, &c->request));
}

static void soak(int64_t rounds) {
  static call calls[IN_FLIGHT];
  pattern p = common_ids(ENTRIES);
  uint64_t random = rank_seed(1);
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    const int64_t before = seam_memory().bytes;
    seam_gs *gs = make_plan(s->ctx, &p, s->options);
    for (int64_t round = 0; round < rounds; round++) {
      finish(&calls[round % IN_FLIGHT]);
      dawdle(&random);
      start(gs, &calls[round % IN_FLIGHT], round);
      dawdle(&random);
      finish(&calls[oracle_below(&random, IN_FLIGHT)]);
    }
    for (int i = 0; i < IN_FLIGHT; i++) finish(&calls[i]);
    assert_in_range(seam_memory().bytes - before, 1, world_size << 21); /* nothing piles up */
    destroy_plan(&p, gs);
    if (rounds > 100000) print_message("%s: done\n", current_setting());
  }
  free_pattern(&p);
}

TEST_ON(2, 8, thousands_of_rounds_with_random_delays_are_right) { soak(4000); }
TEST_ON(2, 8, a_million_rounds_with_random_delays_are_right) { soak(1000000); }
