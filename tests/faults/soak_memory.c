/* Bursts, widths, creations and releases in a seeded random order, on all transports at once. */
#include "footprint.h"
#include "ghosts.h"
#include "soak.h"

enum { SLOTS = 6, MOST_BURST_BYTES = 40 << 20 };

typedef struct {
  seam_sf *sf;
  int64_t n;
  burst live;
} slot;

static int64_t draw_size(uint64_t *random, int bits) {
  return 1 + oracle_below(random, INT64_C(1) << (1 + oracle_below(random, bits)));
}

/* Each rank releases at a moment of its own. */
static void end_plan(slot *s, bool release, uint64_t *own_random) {
  end_burst(&s->live);
  dawdle(own_random);
  assert_ok(release ? seam_sf_release(&s->sf) : seam_sf_destroy(&s->sf));
}

static void take_step(slot *s, uint64_t *random, uint64_t *own_random) {
  const int64_t lot = oracle_below(random, 8);
  if (!s->sf) {
    const setting *chosen =
        nth_setting(EVERY_VARIANT, (int)oracle_below(random, count_of_settings(EVERY_VARIANT)));
    s->n = draw_size(random, 14);
    s->sf = ghost_forest(chosen, s->n);
  } else if (lot < 2) {
    end_plan(s, lot, own_random);
  } else {
    const int64_t components = draw_size(random, 6),
                  most = MOST_BURST_BYTES / (8 * s->n * components);
    const int64_t calls = lot < 5 ? draw_size(random, 10) : 1000;
    end_burst(&s->live);
    dawdle(own_random);
    s->live = begin_burst(s->sf, s->n, (int)(calls < most ? calls : most), (int)components);
    if (lot % 4) end_burst(&s->live);
  }
}

/* Creating a plan is a collective call, in which a context frees the plans that were released. */
static void visit_every_setting(void) {
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_sf *sf = ghost_forest(s, 1);
    settle(sf, 1, 1);
    assert_ok(seam_sf_destroy(&sf));
  }
}

/* The contexts keep 16 MiB each, and malloc up to 64 that were freed. A plan has its pattern and
 * its window; a live call has its arrays, and a message at each end in buffers that are up to four
 * times too large. */
static void assert_bounded(const slot *slots, footprint before) {
  footprint most = {96 * MIB, 128 * MIB, 100, MIB};
  visit_every_setting();
  for (const slot *s = slots; s < slots + SLOTS; s++) {
    if (!s->sf) continue;
    settle(s->sf, s->n, 1);
    const int64_t calls = 5 * s->live.bytes + s->live.calls * INT64_C(4096);
    most.heap += 2 * MIB + calls;
    most.resident += 2 * MIB + calls;
    most.address_space += 16 * MIB + calls;
    most.mappings += 20 + 3 * s->live.calls;
  }
  assert_growth_within(before, most);
}

static void soak(uint64_t seed, int steps) {
  slot slots[SLOTS] = {0};
  uint64_t random = seed, own_random = rank_seed(seed);
  visit_every_setting();
  const footprint before = footprint_now();
  for (int step = 1; step <= steps; step++) {
    trying("seed %d, step %d", (int)seed, step);
    take_step(&slots[oracle_below(&random, SLOTS)], &random, &own_random);
    if (step % 25 != 0) continue;
    assert_bounded(slots, before);
    if (step % 50 != 0) continue;
    for (int i = 0; i < SLOTS; i++) end_burst(&slots[i].live);
    assert_bounded(slots, before);
  }
  for (int i = 0; i < SLOTS; i++) end_plan(&slots[i], true, &own_random);
  assert_bounded(slots, before);
}

TEST_ON(2, 8, thousands_of_calls_in_random_bursts_take_memory_only_while_they_are_live) {
  soak(1, 100);
}
TEST_ON(2, 8, random_bursts_of_a_million_values_take_memory_only_while_they_are_live) {
  soak(2, 1500);
}
