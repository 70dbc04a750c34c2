/* Device and pinned memory return to what the present calls need. */
#include "arrays.h"

#include <unistd.h>

/* A wide call takes more than malloc ever keeps, so on PoCL its buffers show in the address space.
 */
enum { N = 2000, WIDTH = 2200, CALLS_TO_SETTLE = 50 };

static int64_t held_bytes(void) {
  if (the_stand_in()) return the_stand_in()->held_bytes;
  char pages[32] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  assert_non_null(fgets(pages, sizeof pages, file));
  (void)fclose(file);
  return strtol(pages, NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* Nothing tells what a real GPU's driver holds. */
static bool can_measure(void) {
  seam_device_info info;
  assert_ok(seam_ctx_device(default_context(), &info));
  return the_stand_in() || strstr(info.name, "pthread") || strstr(info.name, "cpu");
}

static seam_gs *common_plan(void) {
  pattern p = common_ids(N);
  seam_gs *gs = make_plan(default_context(), &p, nth_setting(EVERY_VARIANT, 0)->options);
  free_pattern(&p);
  return gs;
}

static void narrow_calls(seam_gs *gs, const seam_field *u, int count) {
  produce(u, NULL, world_rank, 1, NULL);
  for (int i = 0; i < count; i++) {
    assert_ok(seam_gs_apply(gs, SEAM_MAX, 1, u, NULL));
    assert_line(u, world_size - 1, 1, NULL);
  }
}

static void wide_call(seam_gs *gs, seam_field wide) {
  wide.components = (int32_t)(wide.length / N);
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &wide, NULL));
}

/* The calls that follow are on the device, and then on the host. */
TEST_ON(2, 2, memory_returns_after_a_wide_call) {
  if (!can_measure()) return;
  const int64_t width = the_stand_in() ? 64 : WIDTH, bytes = N * width * 8;
  seam_gs *gs = common_plan();
  const seam_field u = device_i64(N), wide = device_i64(N * width);
  int64_t *on_host = NEW(int64_t, N);
  narrow_calls(gs, &u, 2);
  produce(&wide, NULL, 0, 1, NULL);
  for (int way = 0; way < 2; way++) {
    assert_ok(seam_device_synchronize(default_context(), NULL));
    const int64_t before = held_bytes();
    wide_call(gs, wide);
    assert_line(&wide, 0, 2 << way, NULL);
    assert_true(held_bytes() >= before + bytes);
    if (way == 0) narrow_calls(gs, &u, CALLS_TO_SETTLE);
    for (int i = 0; way == 1 && i < 2 * CALLS_TO_SETTLE; i++)
      assert_ok(seam_gs_apply(gs, SEAM_MAX, 1, I64(on_host), NULL));
    assert_in_range(held_bytes(), 1, before + bytes / 4);
  }
  narrow_calls(gs, &u, 1);
  free(on_host);
  free_i64(u), free_i64(wide);
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(2, 2, memory_returns_after_a_burst_and_stays_for_calls_that_recur) {
  enum { BURST = 60 };
  stand_in_controls *driver = the_stand_in();
  if (!driver) return;
  seam_gs *gs = common_plan();
  const seam_field u = device_i64(N), all = device_i64(BURST * N);
  narrow_calls(gs, &u, 2);
  const int64_t before = held_bytes();
  seam_request *requests[BURST];
  for (int i = 0; i < BURST; i++) {
    const seam_field part = {all.data, SEAM_I64, .space = SEAM_DEVICE, .offset = i * N * 8};
    assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, &part, NULL, &requests[i]));
  }
  for (int i = 0; i < BURST; i++) assert_ok(seam_wait(&requests[i]));
  const int64_t growth = held_bytes() - before;
  assert_true(growth >= BURST * N * 8);
  narrow_calls(gs, &u, CALLS_TO_SETTLE);
  assert_in_range(held_bytes(), 1, before + growth / 8);

  wide_call(gs, all);
  const int64_t allocations = driver->allocations;
  for (int i = 0; i < 5; i++) narrow_calls(gs, &u, 9), wide_call(gs, all);
  assert_int_equal(driver->allocations, allocations);
  free_i64(u), free_i64(all);
  assert_ok(seam_gs_destroy(&gs));
}

static void narrow_broadcasts(seam_sf *sf, const seam_field *u) {
  for (int i = 0; i < CALLS_TO_SETTLE; i++) {
    assert_ok(seam_sf_bcast(sf, SEAM_SUM, 1, u, u, NULL));
    assert_ok(seam_device_synchronize(default_context(), NULL));
  }
}

/* Freeing would wait for another context's kernel, which waits for that of the paused rank 1. */
TEST_ON(2, 2, memory_stays_but_does_not_grow_while_a_kernel_waits_for_a_peer) {
  stand_in_controls *driver = the_stand_in();
  if (!driver || strcmp(nth_setting(EVERY_VARIANT, 0)->transport, "mpi") != 0) return;
  char options[64];
  (void)snprintf(options, sizeof options, "device=%s device_collectives=on", tested_device());
  seam_ctx *ctx = NULL;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, options, &ctx));
  pattern p = line_forest(N, world_rank);
  seam_sf *sf = make_plan(default_context(), &p, NULL);
  const seam_call other = new_stream(false);
  const seam_field sum = device_i64(1), u = device_i64(N);
  seam_field wide = device_i64(64 * N);
  wide.components = 64;
  const seam_work work = {sum.data, sum.data, 1, SEAM_I64, .space = SEAM_DEVICE};
  assert_ok(seam_allreduce(ctx, SEAM_SUM, 1, &work, &other));
  assert_ok(seam_sf_bcast(sf, SEAM_SUM, 1, &wide, &wide, NULL));
  assert_ok(seam_device_synchronize(default_context(), NULL));
  assert_ok(seam_device_synchronize(default_context(), &other));
  const int64_t most = held_bytes(), risky_frees = driver->risky_frees;
  driver->paused = true;
  assert_ok(seam_allreduce(ctx, SEAM_SUM, 1, &work, &other));
  for (int i = 0; world_rank == 0 && i < 8; i++) {
    assert_ok(seam_sf_bcast(sf, SEAM_SUM, 1, &wide, &wide, NULL));
    narrow_broadcasts(sf, &u);
    assert_in_range(held_bytes(), most, most + 3 * 64 * N * 8);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  driver->paused = false;
  assert_ok(seam_device_synchronize(default_context(), &other));
  narrow_broadcasts(sf, &u);
  assert_in_range(held_bytes(), 1, most - 32 * N * 8);
  assert_int_equal(driver->risky_frees, risky_frees);
  assert_ok(seam_ctx_destroy(&ctx));
  free_stream(other);
  free_i64(sum), free_i64(u), free_i64(wide);
  destroy_plan(&p, sf);
  free_pattern(&p);
}

TEST_ON(1, 1, memory_returns_around_a_capture_and_a_graph_keeps_its_own) {
  if (!the_stand_in()) return;
  pattern p = line_forest(N, 0);
  seam_sf *sf = make_plan(default_context(), &p, NULL);
  const seam_call call = new_stream(false);
  const seam_field u = device_i64(N), v = device_i64(N);
  seam_field wide = device_i64(64 * N);
  wide.components = 64;
  assert_ok(seam_sf_bcast(sf, SEAM_SUM, 1, &wide, &wide, &call));
  const int64_t most = held_bytes();
  for (int i = 0; i < 20; i++) assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, &v, &v, &call));
  begin_capture(call);
  for (int i = 0; i < 14; i++) assert_ok(seam_sf_bcast(sf, SEAM_SUM, 1, &u, &u, &call));
  void *graph = end_capture(call);
  assert_true(held_bytes() >= most);
  for (int i = 0; i < CALLS_TO_SETTLE; i++)
    assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, &v, &v, &call));
  assert_in_range(held_bytes(), 1, most - 32 * N * 8);
  produce(&u, NULL, 0, 1, &call);
  replay(graph, call);
  assert_line(&u, 0, 1 << 14, &call);
  free_graph(graph);
  free_stream(call);
  free_i64(u), free_i64(v), free_i64(wide);
  destroy_plan(&p, sf);
  free_pattern(&p);
}

/* A replay may be waiting for a peer at any time. */
TEST_ON(2, 2, memory_stays_once_a_graph_has_peers) {
  if (!the_stand_in() || strcmp(nth_setting(EVERY_VARIANT, 0)->transport, "ipc") != 0) return;
  seam_gs *gs = common_plan();
  const seam_call call = new_stream(false);
  const seam_field u = device_i64(N), wide = device_i64(64 * N);
  begin_capture(call);
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &u, &call));
  void *graph = end_capture(call);
  wide_call(gs, wide);
  const int64_t most = held_bytes();
  narrow_calls(gs, &u, CALLS_TO_SETTLE);
  assert_true(held_bytes() >= most);
  free_graph(graph);
  free_stream(call);
  free_i64(u), free_i64(wide);
  assert_ok(seam_gs_destroy(&gs));
}

/* A work on the host sends the whole call through pinned memory. */
TEST_ON(1, 1, memory_returns_after_a_wide_collective) {
  if (!the_stand_in()) return;
  const seam_field wide = device_i64(64 * N);
  int64_t one = 1;
  const seam_work works[] = {{&one, &one, 1, .type = SEAM_I64},
                             {wide.data, wide.data, wide.length, SEAM_I64, .space = SEAM_DEVICE}};
  assert_ok(seam_allreduce(default_context(), SEAM_SUM, 2, works, NULL));
  const int64_t most = held_bytes();
  for (int i = 0; i < 200; i++)
    assert_ok(seam_allreduce(default_context(), SEAM_SUM, 1, works, NULL));
  assert_in_range(held_bytes(), 1, most - wide.length * 8);
  free_i64(wide);
}
