/* The collectives give the oracle's bits. */
#include "layout.h"
#include "watch.h"

#include <math.h>
#include <sys/resource.h>

static void whole_table(const layout *l) {
  for (seam_op op = SEAM_SUM; op <= ORACLE_LAST_OP; op++)
    for (kind k = 0; k < KINDS; k++) {
      if (k == ALLGATHER && op != SEAM_REPLACE) continue;
      for (int extremes = 0; extremes < 2; extremes++) {
        batch b = table_batch(k, op, 19, extremes);
        check(&b, l, extremes);
      }
    }
}

TEST_ON(1, 11, every_type_and_operation_gives_the_oracles_bits) { for_each_layout(whole_table); }

static void random_batches(const layout *l) {
  for (uint64_t seed = 0; seed < 60; seed++) {
    batch b = random_batch(seed + 100 * (uint64_t)l->run, seed % 5 == 0 ? 40000
                                                          : seed % 2    ? 900
                                                                        : 9);
    check(&b, l, seed % 4 == 0);
  }
}

TEST_ON(1, 11, works_may_end_anywhere) { for_each_layout(random_batches); }

/* The first work ends at each byte around where the packed works are cut, and a wider one follows.
 */
static void ends_at_a_cut(const layout *l) {
  for (int64_t count = (126 << 10) - 64 - 18; count < (126 << 10) - 64 + 3; count++) {
    batch b = {ALLREDUCE, SEAM_SUM, (uint64_t)count, .nworks = 3,
               .works = {{.count = count, .type = SEAM_U8},
                         {.count = 3, .type = count % 2 ? SEAM_COMPLEX_F64 : SEAM_F16},
                         {.count = 1, .type = SEAM_F64}}};
    check(&b, l, false);
  }
}

TEST_ON(2, 3, a_work_may_end_beside_a_cut) { for_each_layout(ends_at_a_cut); }

static void nothing(const layout *l) {
  assert_ok(seam_allreduce(l->ctx, SEAM_SUM, 0, NULL, NULL));
  assert_ok(seam_allgather(l->ctx, 1, &(seam_work){.type = SEAM_F64}, NULL));
  assert_ok(seam_reduce_scatter(l->ctx, SEAM_MAX, 1, &(seam_work){.type = SEAM_I8}, NULL));
}

TEST_ON(1, 11, a_call_may_have_nothing_to_do) { for_each_layout(nothing); }

/* A context's epoch wraps at its 41st step. Each rank in turn is late around there. */
static void late_across_the_wrap(const layout *l) {
  for (int i = 0; i < 50; i++) {
    if (i % world_size == world_rank) pause_ms(2);
    batch b = f64_batch((kind)(i % KINDS), 1 + i % 7, (uint64_t)i);
    check(&b, l, i % 2);
  }
}

TEST_ON(1, 11, a_rank_may_be_late_as_the_epoch_wraps) { for_each_layout(late_across_the_wrap); }

enum { INVARIANT_VALUES = 9001 };
static double by_gather_scatter[INVARIANT_VALUES];

/* The first values are zeros, tiny, huge or infinite, with a different one on the last rank. */
static void fill_invariant(double *values) {
  for (int i = 0; i < INVARIANT_VALUES; i++)
    oracle_generate(F64(NULL), SEAM_SUM, false, oracle_mix((uint64_t)i, (uint64_t)world_rank),
                    &values[i]);
  const double pairs[][2] = {{-0.0, -0.0},   {-0.0, 0},      {5e-324, -0.0},  {1e308, 1e308},
                             {-1, INFINITY}, {1, -INFINITY}, {1e-310, 1e-300}};
  for (int i = 0; i < COUNT(pairs); i++) values[i] = pairs[i][world_rank == world_size - 1];
}

static void invariant(const layout *l) {
  double values[INVARIANT_VALUES];
  seam_work work = {.in = values, .out = values, .type = SEAM_F64};
  for (work.count = 500; work.count <= INVARIANT_VALUES; work.count += INVARIANT_VALUES - 500) {
    fill_invariant(values);
    assert_ok(seam_allreduce(l->ctx, SEAM_SUM_INVARIANT, 1, &work, NULL));
    assert_memory_equal(values, by_gather_scatter, (size_t)work.count * sizeof *values);
    fill_invariant(values);
    seam_work blocks = work;
    blocks.count /= world_size;
    assert_ok(seam_reduce_scatter(l->ctx, SEAM_SUM_INVARIANT, 1, &blocks, NULL));
    assert_memory_equal(values, by_gather_scatter + world_rank * blocks.count,
                        (size_t)blocks.count * sizeof *values);
  }
  double odd[] = {world_rank == 0 ? NAN : 1, world_rank == world_size - 1 ? -INFINITY : INFINITY};
  assert_ok(seam_allreduce(l->ctx, SEAM_SUM_INVARIANT, 1,
                           &(seam_work){.in = odd, .out = odd, .count = 2, .type = SEAM_F64},
                           NULL));
  assert_true(isnan(odd[0]) && (isnan(odd[1]) || world_size == 1));
}

TEST_ON(1, 11, an_invariant_sum_has_a_gather_scatters_bits_on_any_nodes) {
  int64_t ids[INVARIANT_VALUES];
  for (int i = 0; i < INVARIANT_VALUES; i++) ids[i] = i;
  layout l = {.options = "tune=off"};
  open_layout(&l);
  seam_gs *gs = NULL;
  assert_ok(seam_gs_create(l.ctx, INVARIANT_VALUES, ids, NULL, &gs));
  fill_invariant(by_gather_scatter);
  assert_ok(seam_gs_apply(gs, SEAM_SUM_INVARIANT, 1, F64(by_gather_scatter), NULL));
  assert_ok(seam_gs_destroy(&gs));
  assert_ok(seam_ctx_destroy(&l.ctx));
  for_each_layout(invariant);
}

/* An all-gather on this many ranks is handed round each node in several steps. */
static void long_gather(const layout *l) {
  batch b = f64_batch(ALLGATHER, 20000, 5);
  check(&b, l, false);
}

TEST_ON(5, 11, a_long_all_gather_arrives_whole) { for_each_layout(long_gather); }

/* Each needs several segments between the leaders. */
static void many_segments(const layout *l) {
  for (kind k = 0; k < KINDS && (l->run || l->interleaved); k++) {
    batch b = f64_batch(k, k == ALLREDUCE ? 600001 : 33001, 7);
    check(&b, l, false);
  }
}

TEST_ON(3, 5, a_call_may_be_longer_than_a_leaders_buffer) { for_each_layout(many_segments); }

static void in_windows(const layout *l) {
  void *small = NULL, *window = NULL;
  assert_ok(window_allocate(l->ctx, world_rank % 2 ? 0 : 300000, &small));
  assert_true((small == NULL) == (world_rank % 2));
  assert_ok(window_allocate(l->ctx, (8 << 20) + world_rank, &window));
  if (!tested_device()) assert_int_equal((uintptr_t)window % 64, 0);
  const bool shared = !l->run && !l->interleaved && (!l->options || tested_device());
  const uint64_t seeds = !shared ? 3 : tested_device() ? 30 : 60;
  for (uint64_t seed = 0; seed < seeds; seed++) {
    batch b = random_batch(seed, tested_device() ? 20000 : 6000);
    /* Some batches lie in windows on only some ranks. */
    if (seed % 7 != 6 || world_rank != 0) b.window = window;
    for (int i = 0; seed % 5 && i < b.nworks; i++) b.placings[i] %= AT_ONE_ADDRESS;
    /* A call is copied at first, then mapped, and then finds its mappings. */
    for (int i = 0; i < (seed % 2 || tested_device() ? 1 : 3); i++) {
      batch again = b;
      again.seed += 1000 * (uint64_t)i;
      check(&again, l, seed % 4 < 2);
    }
  }
  assert_ok(window_free(l->ctx, &window));
  assert_null(window);
}

TEST(works_in_windows_give_the_same_bits) { for_each_layout(in_windows); }

/* Rank 0's node has no shared memory, and the other node keeps its own. */
TEST_ON(5, 8, a_node_without_shared_memory_costs_only_itself) {
  struct rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  if (world_rank == 2) setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max});
  layout l = {.interleaved = 2};
  open_layout(&l);
  setrlimit(RLIMIT_FSIZE, &usual);
  seam_traffic();
  for (kind k = 0; k < KINDS; k++) {
    batch b = f64_batch(k, k ? 30 : 30000, 1);
    check(&b, &l, false);
  }
  assert_int_equal(seam_traffic().sends > 0, world_rank % 2 == 0 || world_rank == 1);
  assert_ok(seam_ctx_destroy(&l.ctx));
}

TEST_ON(2, 3, one_rank_without_shared_memory_sends_all_to_mpi) {
  struct rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  if (world_rank == 1) setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max});
  layout l = {0};
  open_layout(&l);
  setrlimit(RLIMIT_FSIZE, &usual);
  seam_traffic();
  batch b = f64_batch(ALLREDUCE, 3000, 1);
  check(&b, &l, false);
  assert_true(seam_traffic().sends > 0);
  assert_ok(seam_ctx_destroy(&l.ctx));
}
