/* What is particular to the collective kernel. The tests of ../collectives run beside these. */
#include "layout.h"
#include "native.h"
#include "watch.h"

enum { SHORT = 300, LONG = 9000 }; /* values of f64 that go flagged, and that never do */

static layout opened(const char *options) {
  layout l = {.options = options};
  open_layout(&l);
  return l;
}

static void close_layout(layout *l) { assert_ok(seam_ctx_destroy(&l->ctx)); }

/* A real driver counts nothing, and ignores what is set here. */
static stand_in_controls *controls(void) {
  static stand_in_controls unread;
  return the_stand_in() ? the_stand_in() : &unread;
}

static void call(const batch *b, const layout *l, bool split) {
  seam_request *request = NULL;
  assert_ok(batch_call(b, l->ctx, split ? &request : NULL));
  assert_ok(seam_wait(&request));
}

/* Unlike `verify`, leaves the batch to be used again. */
static void assert_outputs(batch *b, const layout *l) {
  const char *failure = batch_judge(b, l->nodes);
  if (failure) fail_msg("%s", failure);
}

static void spoil_outputs(const batch *b) {
  const int64_t at = b->works[0].out_offset;
  const double wrong = 0.125;
  assert_ok(seam_device_write(b->device, b->on_device, at, &wrong, sizeof wrong, &b->call));
}

static void assert_launches(const layout *l, int64_t launches) {
  batch b = f64_batch(ALLREDUCE, 1, 0);
  check(&b, l, true); /* sets the kernel up, and proves it */
  const int64_t before = controls()->launches;
  b = f64_batch(ALLREDUCE, SHORT, 1);
  check(&b, l, true);
  b = f64_batch(REDUCE_SCATTER, LONG, 2);
  check(&b, l, false);
  assert_int_equal(controls()->launches - before, 2 * launches);
}

TEST(a_warm_call_in_a_kernel_is_one_launch_and_nothing_else) {
  if (!the_stand_in()) return;
  layout l = opened(IN_A_KERNEL);
  void *window = NULL;
  assert_ok(seam_device_window_allocate(l.ctx, 4 << 20, &window));
  assert_launches(&l, 1);
  for (int way = 0; way < 3 * KINDS; way++) {
    const kind k = (kind)(way % KINDS);
    const bool in_windows = way / KINDS == 2;
    batch b = table_batch(k, k == ALLGATHER ? SEAM_REPLACE : SEAM_SUM,
                          way < KINDS ? 1 + way : 900 + way, false);
    b.window = in_windows ? window : NULL;
    prepare(&b, &l);
    stand_in_controls before = *controls();
    call(&b, &l, way % 2);
    /* All that is ever copied is the list of works, which names the peers' arrays in windows. */
    assert_int_equal(controls()->copied_bytes - before.copied_bytes,
                     b.nworks * (40 + 16 * world_size * (in_windows && testing("cuda"))));
    assert_int_equal(controls()->host_waits, before.host_waits);
    before = *controls();
    const int64_t allocations = seam_memory().calls;
    for (int i = 0; i < 2; i++) call(&b, &l, i);
    assert_int_equal(controls()->launches, before.launches + 2);
    assert_int_equal(controls()->copied_bytes, before.copied_bytes);
    assert_int_equal(controls()->host_waits, before.host_waits);
    assert_int_equal(controls()->allocations, before.allocations);
    assert_int_equal(seam_memory().calls, allocations);
    verify(&b, &l);
  }
  close_layout(&l);
}

/* Nothing runs until the last call is read, on the other stream than the one before it. */
TEST_ON(1, 3, the_host_may_be_far_ahead_of_calls_in_a_kernel) {
  enum { CALLS = 40 };
  layout l = opened(IN_A_KERNEL);
  const seam_call streams[] = {new_stream(false), new_stream(false)};
  batch *all = NEW(batch, CALLS);
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < CALLS; i++) {
      all[i] = random_batch(oracle_mix((uint64_t)round, (uint64_t)i), i % 8 ? 50 : LONG);
      all[i].call = streams[(i + world_rank) % 2];
      prepare(&all[i], &l);
    }
    controls()->paused = true;
    const int64_t allocations = controls()->allocations;
    for (int i = 0; i < CALLS; i++) call(&all[i], &l, i % 3 == world_rank);
    assert_true(round == 0 || controls()->allocations == allocations);
    controls()->paused = false;
    for (int i = CALLS; i-- > 0;) verify(&all[i], &l);
  }
  free(all);
  free_stream(streams[0]), free_stream(streams[1]);
  close_layout(&l);
}

/* The rank's stream runs only once it reads the result. */
static void check_with_a_late_stream(batch b, const layout *l, int late) {
  prepare(&b, l);
  controls()->paused = world_rank == late;
  call(&b, l, false);
  if (world_rank == late) pause_ms(20);
  controls()->paused = false;
  verify(&b, l);
}

/* Epochs come round after 256 steps. Only the longer calls use their slots' later words. */
TEST_ON(2, 3, a_stream_may_be_late_as_the_epochs_wrap_in_a_kernel) {
  layout l = opened(IN_A_KERNEL);
  batch least = f64_batch(ALLREDUCE, 1, 0);
  prepare(&least, &l);
  for (int step = 1; step <= 256 + 2; step++)
    if (step % 256 == 1 || step % 256 == 2)
      check_with_a_late_stream(f64_batch(ALLREDUCE, SHORT, (uint64_t)step), &l, step % world_size);
    else
      call(&least, &l, false);
  verify(&least, &l);
  close_layout(&l);
}

TEST_ON(2, 5, a_stream_may_be_late_for_long_calls_in_a_kernel) {
  layout l = opened(IN_A_KERNEL);
  void *window = NULL;
  assert_ok(seam_device_window_allocate(l.ctx, 1 << 20, &window));
  for (int way = 0; way < 2 * KINDS; way++) {
    batch b = f64_batch((kind)(way % KINDS), LONG, (uint64_t)way);
    b.placings[0] = IN_OWN_BLOCK;
    b.window = way < KINDS ? window : NULL;
    check_with_a_late_stream(b, &l, way % world_size);
  }
  close_layout(&l);
}

/* More than the slots of all blocks hold, so that each block takes several steps. */
TEST_ON(2, 3, the_longest_calls_in_a_kernel_go_piece_by_piece) {
  layout l = opened(IN_A_KERNEL);
  for (kind k = 0; k < KINDS; k++) {
    batch b = f64_batch(k, k == ALLREDUCE ? 600001 : 300001, k);
    b.works[b.nworks++] = (seam_work){.count = 70001, .type = SEAM_BF16};
    b.placings[0] = AT_ONE_ADDRESS;
    check(&b, &l, false);
  }
  close_layout(&l);
}

TEST_ON(9, 9, an_invariant_sum_of_many_terms_has_the_hosts_bits) {
  layout l = opened(IN_A_KERNEL);
  batch b = table_batch(ALLREDUCE, SEAM_SUM_INVARIANT, 40, false);
  check(&b, &l, false);
  close_layout(&l);
}

/* The first call finds the kernel untried, and the later ones find it ready. */
TEST_ON(2, 3, one_rank_on_the_host_keeps_all_from_running_in_a_kernel) {
  layout l = opened(IN_A_KERNEL);
  void *window = NULL;
  assert_ok(seam_window_allocate(l.ctx, 4 << 20, &window));
  for (uint64_t seed = 0; seed < 12; seed++) {
    batch b = random_batch(seed, seed % 2 ? 30000 : 20);
    const bool on_host = world_rank == (int)seed % world_size;
    b.device = on_host ? NULL : l.ctx;
    b.window = on_host && seed % 4 == 1 ? window : NULL;
    assert_null(batch_prepare(&b));
    const int64_t launches = controls()->launches;
    call(&b, &l, seed / 3 % 2);
    assert_int_equal(controls()->launches, launches);
    verify(&b, &l);
    if (seed == 0 && the_stand_in()) assert_launches(&l, 1);
  }
  close_layout(&l);
}

static void assert_refused(layout *l, const char *reason) {
  for (int i = 0; i < 2; i++) {
    batch b = f64_batch(ALLREDUCE, 3, 1);
    prepare(&b, l);
    assert_status(batch_call(&b, l->ctx, NULL), SEAM_ERR_UNAVAILABLE);
    assert_error_mentions(reason);
    verify_untouched(&b);
  }
  close_layout(l);
}

/* The ranks take the stand-in's two devices in turn. */
TEST_ON(1, 3, calls_run_in_a_kernel_only_where_that_is_possible_and_wise) {
  if (!the_stand_in()) return;
  const char *const options[] = {"", "device_collectives=off", "transport=mpi"};
  for (int i = 0; i < COUNT(options); i++) {
    layout l = opened(options[i]);
    assert_launches(&l, i == 0 && world_size <= 2);
    close_layout(&l);
  }
  if (world_size == 1) return;
  layout l = {.options = IN_A_KERNEL, .run = 1};
  open_layout(&l);
  assert_refused(&l, "several nodes");

  controls()->refuses_ipc = world_rank == 1;
  l = opened(IN_A_KERNEL);
  assert_refused(&l, "on rank 1");
  l = opened("");
  assert_launches(&l, 0);
  batch b = f64_batch(ALLREDUCE, LONG, 1);
  assert_ok(seam_device_window_allocate(l.ctx, 1 << 20, &b.window));
  check(&b, &l, false);
  close_layout(&l);
  controls()->refuses_ipc = false;
}

TEST_ON(1, 3, wrong_sums_in_a_kernel_send_the_calls_through_the_host) {
  if (!the_stand_in()) return;
  for (int forced = 0; forced < 2; forced++) {
    layout l = opened(forced ? IN_A_KERNEL : "");
    assert_ok(seam_device_synchronize(l.ctx, NULL)); /* the device's own check is to pass */
    controls()->skips_kernels = true;
    if (forced) {
      assert_refused(&l, "failed its first check");
    } else {
      assert_launches(&l, 0);
      close_layout(&l);
    }
    controls()->skips_kernels = false;
  }
}

TEST_ON(2, 2, stale_slots_are_found_before_a_call_runs_in_a_kernel) {
  if (!the_stand_in()) return;
  layout l = opened(IN_A_KERNEL);
  controls()->keeps_stale_lines = world_rank == 1;
  assert_refused(&l, "failed its first check");
  controls()->keeps_stale_lines = false;
}

/* On other memory, the user's atomicAdd on doubles would be undefined. */
TEST_ON(1, 2, a_window_for_calls_in_a_kernel_is_coarse_grained) {
  if (!testing("hip")) return;
  layout l = opened(IN_A_KERNEL);
  void *window = NULL;
  assert_ok(seam_device_window_allocate(l.ctx, 1 << 20, &window));
  assert_int_equal(hip_allocation_flags(window), 0);
  close_layout(&l);
}

/* Every rank has begun, and one is away from Seam until the others have waited for their devices.
 */
TEST_ON(2, 3, a_split_call_in_a_kernel_holds_up_no_other_work) {
  layout l = opened(IN_A_KERNEL);
  for (int round = 0; round < 3; round++) {
    batch b = f64_batch(ALLREDUCE, SHORT, (uint64_t)round);
    prepare(&b, &l);
    void *memory = NULL;
    assert_ok(seam_device_allocate(l.ctx, 8, &memory));
    seam_request *request = NULL;
    bool ready = false;
    if (world_rank > 0) MPI_Barrier(MPI_COMM_WORLD);
    assert_ok(batch_call(&b, l.ctx, &request));
    if (world_rank == 0 && round == 2) assert_ok(seam_test(request, &ready));
    if (world_rank == 0) MPI_Barrier(MPI_COMM_WORLD);
    if (round < 2) assert_ok(seam_device_free(l.ctx, &memory)); /* waits for the whole device */
    if (world_rank > 0 && round == 2) assert_ok(seam_test(request, &ready));
    assert_ok(seam_device_synchronize(l.ctx, NULL));
    MPI_Barrier(MPI_COMM_WORLD);
    assert_ok(seam_wait(&request));
    verify(&b, &l);
    assert_ok(seam_device_free(l.ctx, &memory));
  }
  close_layout(&l);
}

static void *capture(const batch *b, const layout *l, bool split) {
  begin_capture(b->call);
  call(b, l, split);
  return end_capture(b->call);
}

/* The context's first call is a captured one, so it sets the kernel up meanwhile. */
TEST_ON(1, 3, calls_in_a_kernel_can_be_replayed_from_a_graph) {
  layout l = opened(IN_A_KERNEL);
  batch all[] = {f64_batch(ALLREDUCE, SHORT, 1), f64_batch(ALLREDUCE, LONG, 2),
                 f64_batch(ALLGATHER, LONG, 3)};
  assert_ok(seam_device_window_allocate(l.ctx, 1 << 20, &all[2].window));
  const seam_call stream = new_stream(false);
  void *graphs[COUNT(all)];
  for (int i = 0; i < COUNT(all); i++) {
    all[i].call = stream;
    prepare(&all[i], &l);
    graphs[i] = capture(&all[i], &l, i % 2);
    assert_null(batch_judge(&all[i], NULL));
  }
  for (int i = 0; i < 7 * COUNT(all); i++) {
    batch *b = &all[i % COUNT(all)], between = random_batch((uint64_t)i, 30);
    spoil_outputs(b);
    replay(graphs[i % COUNT(all)], stream);
    assert_outputs(b, &l);
    check(&between, &l, i % 2);
  }
  for (int i = 0; i < COUNT(all); i++) batch_free(&all[i]);
  free_stream(stream);
  close_layout(&l);
}

TEST_ON(2, 3, only_a_call_in_a_kernel_can_be_captured) {
  layout l = opened(IN_A_KERNEL);
  batch b = f64_batch(ALLREDUCE, 3, 1);
  b.call = new_stream(false);
  b.device = world_rank == 0 ? l.ctx : NULL;
  assert_null(batch_prepare(&b));
  begin_capture(b.call);
  assert_status(batch_call(&b, l.ctx, NULL), b.device ? SEAM_ERR_UNAVAILABLE : SEAM_ERR_PEER);
  assert_error_mentions("cannot be recorded in a graph: another rank's works");
  end_capture(b.call);
  verify_untouched(&b);
  free_stream(b.call);
  close_layout(&l);
}

static void assert_ended(layout *l, batch *b, const char *cause) {
  assert_ok(seam_device_synchronize(l->ctx, &b->call));
  const seam_status status = seam_ctx_status(l->ctx);
  assert_true(status == SEAM_ERR_PEER || status == SEAM_ERR_TIMEOUT);
  assert_error_mentions(cause);
  assert_status(batch_call(b, l->ctx, NULL), status);
  assert_error_mentions(cause);
  batch_free(b);
}

TEST_ON(2, 3, graphs_replayed_out_of_order_fail_in_a_kernel) {
  layout l = opened(IN_A_KERNEL);
  batch b = f64_batch(ALLREDUCE, SHORT, 1);
  b.call = new_stream(false);
  prepare(&b, &l);
  void *first = capture(&b, &l, false), *second = capture(&b, &l, false);
  replay(world_rank == 0 ? first : second, b.call);
  assert_ended(&l, &b, "ran different calls");
  free_stream(b.call);
  close_layout(&l);
}

/* The last rank's stream stands still until the others have given up on it. */
TEST_ON(2, 3, a_wait_in_a_kernel_is_bounded_and_fails_all_ranks) {
  if (!the_stand_in()) return;
  for (int way = 0; way < 3; way++) {
    layout l = opened(IN_A_KERNEL " device_timeout=100ms");
    batch b = f64_batch(ALLREDUCE, way ? LONG : SHORT, 1);
    if (way == 2) assert_ok(seam_device_window_allocate(l.ctx, 1 << 20, &b.window));
    prepare(&b, &l);
    const bool late = controls()->paused = world_rank == world_size - 1;
    call(&b, &l, false);
    if (!late) assert_ok(seam_device_synchronize(l.ctx, NULL));
    if (late || world_size == 2)
      assert_status(seam_ctx_status(l.ctx), late ? SEAM_OK : SEAM_ERR_TIMEOUT);
    MPI_Barrier(MPI_COMM_WORLD);
    controls()->paused = false;
    if (late) assert_null(batch_judge(&b, NULL));
    assert_ended(&l, &b, "kernel waited 100ms for rank");
    close_layout(&l);
  }
}

TEST_ON(2, 2, a_call_in_a_kernel_survives_running_out_of_memory) {
  for (int allowed = 0, failed = 1; failed; allowed++) {
    layout l = opened("");
    batch b = f64_batch(ALLREDUCE, SHORT, 1);
    prepare(&b, &l);
    if (world_rank == 0) fail_allocation_after(allowed);
    seam_status status = batch_call(&b, l.ctx, NULL);
    failed = allocation_failed();
    MPI_Bcast(&failed, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (status != SEAM_OK) {
      assert_true(failed);
      assert_int_equal(status, world_rank == 0 ? SEAM_ERR_MEMORY : SEAM_ERR_PEER);
      assert_null(batch_judge(&b, NULL));
      call(&b, &l, false);
    }
    verify(&b, &l);
    close_layout(&l);
  }
}

TEST_ON(2, 3, device_windows_refuse_misuse) {
  layout l = opened("");
  void *first = NULL, *second = NULL, *none = NULL;
  assert_ok(seam_device_window_allocate(l.ctx, 8, &first));
  assert_ok(seam_device_window_allocate(l.ctx, world_rank ? 8 : 0, &second));
  assert_status(seam_device_window_free(l.ctx, world_rank ? &second : &first), SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("different device windows");
  assert_status(seam_device_window_free(l.ctx, world_rank ? &first : &none), SEAM_ERR_ARGUMENT);
  assert_status(seam_window_free(l.ctx, &first), SEAM_ERR_ARGUMENT);
  assert_ok(seam_device_window_free(l.ctx, &second));
  assert_ok(seam_device_window_free(l.ctx, &none));
  close_layout(&l);
  l = opened("device=none");
  assert_status(seam_device_window_allocate(l.ctx, 8, &first), SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("no device");
  close_layout(&l);
}
