/* Inputs large enough for set-up's batches and for the list of far lines. */
#include "harness.h"
#include "settings.h"

enum { COPIES = 3, POINTS = 750000, ENTRIES = COPIES * POINTS, SKIP_EVERY = 101, MERGED = 50000 };

/* The first MERGED points have one id. */
static int64_t id_of(int64_t point, int spacing) {
  if (point % SKIP_EVERY == 0) return SEAM_NO_ID;
  if (point < MERGED) point = 1;
  return spacing ? point / 8 * 8 * spacing + point % 8 : (int64_t)(oracle_mix(1, point) >> 1);
}

static int64_t sum_at(int64_t point) {
  if (point % SKIP_EVERY == 0) return point;
  int64_t sum = point;
  if (point < MERGED) {
    const int64_t skipped = (MERGED - 1) / SKIP_EVERY;
    sum = (int64_t)MERGED * (MERGED - 1) / 2 - SKIP_EVERY * skipped * (skipped + 1) / 2;
  }
  return sum * COPIES * world_size;
}

/* With a spacing, ids come in runs of eight; with none, they are random. */
static void assert_sums(int spacing) {
  int64_t *values = NEW(int64_t, ENTRIES);
  for (int64_t i = 0; i < ENTRIES; i++) values[i] = id_of(i % POINTS, spacing);
  seam_gs *gs;
  assert_ok(seam_gs_create(default_context(), ENTRIES, values, "tune=off", &gs));
  for (int64_t i = 0; i < ENTRIES; i++) values[i] = i % POINTS;
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, I64(values), NULL));
  for (int64_t i = 0; i < ENTRIES; i++)
    if (values[i] != sum_at(i % POINTS)) fail_msg("entry %ld is wrong", (long)i);
  assert_ok(seam_gs_destroy(&gs));
  free(values);
}

TEST(millions_of_dense_ids_are_summed) { assert_sums(1); }
TEST(millions_of_ids_with_gaps_are_summed) { assert_sums(1000); }
TEST(millions_of_random_ids_are_summed) { assert_sums(0); }
