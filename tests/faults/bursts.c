/* Memory, address space and the time of a call return to what the present calls need. */
#include "footprint.h"
#include "ghosts.h"

#include <time.h>

/* What a context may keep for later plans, and a little for MPI and malloc. */
static const footprint KEPT = {
    .resident = 20 * MIB, .address_space = 24 * MIB, .mappings = 40, .heap = MIB};

TEST_ON(2, 3, a_burst_of_narrow_calls_does_not_multiply_the_memory_of_wide_ones) {
  enum { GHOSTS = 20000, WIDE = 8 };
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_sf *sf = ghost_forest(s, GHOSTS);
    settle(sf, GHOSTS, WIDE);
    const footprint before = footprint_now();
    burst b = begin_burst(sf, GHOSTS, 48, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    end_burst(&b);
    settle(sf, GHOSTS, WIDE);
    footprint most = KEPT;
    most.heap = 4 * MIB;
    assert_growth_within(before, most);
    assert_ok(seam_sf_destroy(&sf));
  }
}

TEST_ON(2, 3, the_memory_of_a_burst_returns_with_later_calls_or_with_the_plan) {
  enum { GHOSTS = 12000, CALLS = 500 };
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    for (int destroyed = 0; destroyed < 2; destroyed++) {
      trying(destroyed ? "destroying the plan" : "going on");
      footprint before = footprint_now();
      seam_sf *sf = ghost_forest(s, GHOSTS);
      settle(sf, GHOSTS, 1);
      if (!destroyed) before = footprint_now();
      burst b = begin_burst(sf, GHOSTS, CALLS, 1);
      MPI_Barrier(MPI_COMM_WORLD);
      end_burst(&b);
      if (destroyed) assert_ok(seam_sf_destroy(&sf));
      if (!destroyed) settle(sf, GHOSTS, 1);
      assert_growth_within(before, KEPT);
      assert_ok(seam_sf_destroy(&sf));
    }
  }
}

/* ---- Time, which is compared only with itself: the least of many calls, on this thread's clock.
 * ---- */

enum { DEEP = 8000, SAMPLES = 200, MOST_SLOWDOWN = 5 };

static int64_t thread_time(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

static int64_t values[DEEP];
static seam_request *requests[DEEP];

static int64_t least_time_to_begin(seam_gs *gs, int first, int end) {
  int64_t least = INT64_MAX;
  for (int i = first; i < end; i++) {
    values[i] = i;
    const int64_t start = thread_time();
    assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, I64(&values[i]), NULL, &requests[i]));
    const int64_t time = thread_time() - start;
    if (time < least) least = time;
  }
  return least;
}

static void end_calls(int count) {
  for (int i = 0; i < count; i++) {
    assert_ok(seam_wait(&requests[i]));
    assert_int_equal(values[i], i * world_size);
  }
}

/* Begins and ends one call at a time. The wait comes when all messages are on their way. */
static int64_t least_time_of_a_call(seam_gs *gs) {
  int64_t least = INT64_MAX;
  for (int i = 0; i < SAMPLES; i++) {
    const int64_t beginning = least_time_to_begin(gs, 0, 1), start = thread_time();
    end_calls(1);
    const int64_t time = beginning + thread_time() - start;
    if (time < least) least = time;
  }
  return least;
}

static void assert_no_slower(const char *what, int64_t before, int64_t after) {
  MPI_Allreduce(MPI_IN_PLACE, &before, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &after, 1, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD);
  if (after > MOST_SLOWDOWN * before)
    fail_msg("%s took %ld ns, and %ld before", what, (long)after, (long)before);
}

TEST_ON(2, 2, a_call_takes_no_longer_among_thousands_in_flight_or_after_them) {
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_gs *gs;
    assert_ok(seam_gs_create(s->ctx, 1, (int64_t[]){1}, s->options, &gs));
    const int64_t alone = least_time_of_a_call(gs);
    const int64_t shallow = least_time_to_begin(gs, 0, SAMPLES);
    least_time_to_begin(gs, SAMPLES, DEEP - SAMPLES);
    const int64_t deep = least_time_to_begin(gs, DEEP - SAMPLES, DEEP);
    end_calls(DEEP);
    assert_no_slower("beginning a call", shallow, deep);
    assert_no_slower("a call after the burst", alone, least_time_of_a_call(gs));
    assert_ok(seam_gs_destroy(&gs));
  }
}

/* ---- Address space on a node of many ranks ---- */

TEST_ON(8, 8, a_rank_maps_what_it_reads_and_not_all_that_its_peers_send) {
  enum { EACH = 1 << 17 }; /* a MiB for each peer */
  pattern p = blank_forest(EACH, (int64_t)EACH * world_size);
  for (int64_t i = 0; i < p.n; i++)
    p.roots[i] = (seam_remote){(int)(i / EACH), EACH - 1 - i % EACH};
  int64_t *roots = NEW(int64_t, EACH), *leaves = NEW(int64_t, p.n);
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    const footprint before = footprint_now();
    seam_sf *sf = make_plan(s->ctx, &p, s->options);
    const footprint made = footprint_now();
    for (int call = 1; call <= 3; call++) {
      roots[0] = call * world_rank;
      assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, I64(roots), I64(leaves), NULL));
      for (int r = 0; r < world_size; r++) assert_int_equal(leaves[(r + 1) * EACH - 1], call * r);
    }
    const int64_t buffers = 14 * world_size * MIB; /* a few of each message, sent and received */
    assert_growth_within(made, (footprint){buffers, buffers, 100, buffers});
    destroy_plan(&p, sf);
    footprint most = KEPT;
    most.resident = most.address_space = 64 * MIB; /* malloc keeps what the set-up has freed */
    assert_growth_within(before, most);
  }
  free(roots);
  free(leaves);
  free_pattern(&p);
}

TEST_ON(8, 8, one_ranks_large_window_is_mapped_at_most_once_and_only_while_it_lives) {
  const int64_t bytes = 600 * MIB;
  seam_ctx *ctx = default_context();
  const footprint before = footprint_now();
  for (int round = 0; round < 2; round++) {
    void *window = NULL;
    assert_ok(seam_window_allocate(ctx, world_rank ? 4096 : bytes, &window));
    footprint most = KEPT;
    most.address_space += bytes + bytes / 4;
    assert_growth_within(before, most);
    assert_ok(seam_window_free(ctx, &window));
    assert_growth_within(before, KEPT);
  }
}
