/* What a collective sends and holds, as the ranks grow in number. */
#include "layout.h"
#include "watch.h"

#include <sys/resource.h>
#include <unistd.h>

static int64_t over_ranks(int64_t value, MPI_Op op) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, op, MPI_COMM_WORLD);
  return value;
}

static int log2_up(int n) {
  int steps = 0;
  while (1 << steps < n) steps++;
  return steps;
}

/* What this rank sends in the second of two like calls. */
static traffic traffic_of(const layout *l, kind k, seam_op op, int64_t count) {
  batch b = f64_batch(k, count, 1);
  b.op = k == ALLGATHER ? SEAM_REPLACE : op;
  prepare(&b, l);
  assert_ok(batch_call(&b, l->ctx, NULL));
  seam_traffic();
  assert_ok(batch_call(&b, l->ctx, NULL));
  const traffic used = seam_traffic();
  assert_int_equal(used.collectives, 0); /* whose messages could not be counted */
  verify(&b, l);
  return used;
}

TEST_ON(2, 64, short_calls_take_log_steps) {
  layout all[] = {{.run = 1}, {.options = "transport=mpi"}};
  const int steps = log2_up(world_size);
  for (layout *l = all; l < all + COUNT(all); l++) {
    open_layout(l);
    const traffic one = traffic_of(l, ALLREDUCE, SEAM_SUM, 1);
    assert_in_range(one.sends, 1, steps);
    if (l->run) assert_in_range(one.bytes, 1, 40 * steps);
    assert_in_range(traffic_of(l, ALLGATHER, SEAM_SUM, 1).sends, 1, 2 * steps);
    assert_in_range(traffic_of(l, REDUCE_SCATTER, SEAM_SUM, 1).sends, 1, 2 * steps);
    assert_in_range(traffic_of(l, ALLREDUCE, SEAM_SUM_INVARIANT, 1).sends, 1, 2 * steps);
    assert_ok(seam_ctx_destroy(&l->ctx));
  }
}

/* No algorithm sends less than (P - 1) / P of the longer array from each rank, and an all-reduce
 * twice that. Beyond a power of two, some ranks send it once more. */
TEST_ON(2, 64, long_calls_send_about_the_least_possible) {
  layout l = {.run = 1};
  open_layout(&l);
  const int64_t block = 40000 / world_size, count = block * world_size, bytes = 8 * count;
  const int64_t extra = (world_size & (world_size - 1) ? bytes : 0) + bytes / 20;
  assert_in_range(traffic_of(&l, ALLREDUCE, SEAM_SUM, count).bytes, 1, 2 * bytes + extra);
  assert_in_range(traffic_of(&l, ALLGATHER, SEAM_SUM, block).bytes, 1, bytes + extra);
  assert_in_range(traffic_of(&l, REDUCE_SCATTER, SEAM_SUM, block).bytes, 1, bytes + extra);
  /* An invariant sum reduces 20 bytes for each value, or on up to 8 ranks sends each term to one
   * rank. */
  assert_in_range(traffic_of(&l, ALLREDUCE, SEAM_SUM_INVARIANT, count).bytes, 1,
                  world_size > 8 ? 5 * bytes + 3 * extra : 2 * bytes + extra);
  assert_in_range(traffic_of(&l, REDUCE_SCATTER, SEAM_SUM_INVARIANT, block).bytes, 1,
                  world_size > 8 ? 3 * bytes + 3 * extra : bytes + extra);
  assert_ok(seam_ctx_destroy(&l.ctx));
}

TEST_ON(2, 64, a_leaders_memory_does_not_grow_with_the_nodes) {
  const int64_t before = seam_memory().bytes;
  layout l = {.run = 1};
  open_layout(&l);
  traffic_of(&l, ALLREDUCE, SEAM_SUM_INVARIANT, 100);
  assert_in_range(over_ranks(seam_memory().bytes - before, MPI_MAX), 1, 400 << 10);
  assert_ok(seam_ctx_destroy(&l.ctx));
}

static void short_calls(const layout *l, int count) {
  for (int64_t i = 0, one = 1; i < count; i++, one = 1)
    assert_ok(seam_allreduce(l->ctx, SEAM_SUM, 1,
                             &(seam_work){.in = &one, .out = &one, .count = 1, .type = SEAM_I64},
                             NULL));
}

static void burst(const layout *l) {
  enum { IN_FLIGHT = 100 };
  short_calls(l, 1);
  const int64_t before = seam_memory().bytes;
  seam_request *requests[IN_FLIGHT];
  for (int i = 0; i < IN_FLIGHT; i++)
    assert_ok(seam_allreduce_begin(l->ctx, SEAM_SUM, 0, NULL, NULL, &requests[i]));
  for (int i = 0; i < IN_FLIGHT; i++) assert_ok(seam_wait(&requests[i]));
  batch b = f64_batch(ALLREDUCE, 100000, 1);
  b.op = SEAM_SUM_INVARIANT;
  check(&b, l, false);
  assert_true(seam_memory().bytes > before + 50000);
  short_calls(l, 200);
  assert_in_range(seam_memory().bytes, 1, before + 12000);
}

TEST_ON(1, 3, memory_returns_after_a_burst) { for_each_layout(burst); }

enum { MIB = 1 << 20 };

static int64_t address_space(void) {
  char pages[32] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  assert_non_null(fgets(pages, sizeof pages, file));
  (void)fclose(file);
  return strtol(pages, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void reduce_thrice(const layout *l, int64_t *x, int64_t count) {
  for (int round = 0; round < 3; round++) {
    for (int64_t i = 0; i < count; i += 511) x[i] = i + round;
    assert_ok(seam_allreduce(l->ctx, SEAM_SUM, 1,
                             &(seam_work){.in = x, .out = x, .count = count, .type = SEAM_I64},
                             NULL));
    for (int64_t i = 0; i < count; i += 511) assert_int_equal(x[i], (i + round) * world_size);
  }
}

TEST_ON(2, 16, a_rank_maps_only_what_it_uses_of_the_others_windows) {
  layout l = {0};
  open_layout(&l);
  const int64_t before = address_space(), own = (int64_t)(world_rank == 0 ? 600 : 1) * MIB;
  int64_t *x = NULL;
  assert_ok(seam_window_allocate(l.ctx, own, (void **)&x));
  reduce_thrice(&l, x, MIB / 8);
  assert_in_range(address_space() - before - own, MIB / 4, own / 8 + 8 * MIB);
  assert_ok(seam_window_free(l.ctx, (void **)&x));
  assert_ok(seam_ctx_destroy(&l.ctx));
}

TEST_ON(2, 2, mappings_end_when_calls_stop_using_them_or_address_space_is_short) {
  enum { BYTES = 64 * MIB };
  layout l = {0};
  open_layout(&l);
  int64_t *x = NULL;
  assert_ok(seam_window_allocate(l.ctx, BYTES, (void **)&x));
  const int64_t before = address_space();
  reduce_thrice(&l, x, BYTES / 8);
  assert_in_range(address_space() - before, BYTES / 2, BYTES / 2 + 4 * MIB);
  short_calls(&l, 200);
  assert_true(address_space() < before + 4 * MIB);

  struct rlimit usual;
  getrlimit(RLIMIT_AS, &usual);
  if (world_rank == 1)
    setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)(before + 16 * MIB), usual.rlim_max});
  reduce_thrice(&l, x, BYTES / 8);
  setrlimit(RLIMIT_AS, &usual);
  assert_true(address_space() < before + 4 * MIB);
  assert_ok(seam_window_free(l.ctx, (void **)&x));
  assert_ok(seam_ctx_destroy(&l.ctx));
}
