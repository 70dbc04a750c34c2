/* Calls are ordered on their streams. No test here waits between queueing and reading. */
#include "arrays.h"

enum { N = 700, ROUNDS = 8 };

static void sum(seam_gs *gs, const seam_field *u, bool split, const seam_call *call) {
  seam_request *request = NULL;
  assert_ok(split ? seam_gs_begin(gs, SEAM_SUM, 1, u, call, &request)
                  : seam_gs_apply(gs, SEAM_SUM, 1, u, call));
  assert_ok(seam_wait(&request));
}

/* The tested transport in one of its variants, which the rank count picks. */
static const char *tested_options(void) {
  return nth_setting(EVERY_VARIANT, world_size % count_of_settings(EVERY_VARIANT))->options;
}

/* Entries i and N + i share an id with all ranks. */
static pattern doubled_ids(void) {
  pattern p = blank_ids(2 * N);
  for (int64_t i = 0; i < p.n; i++) p.ids[i] = i % N;
  return p;
}

/* Two streams take turns on one plan, and the later one is read first. */
TEST(a_call_follows_a_slow_producer_and_precedes_its_consumer) {
  pattern p = doubled_ids();
  seam_gs *gs = make_plan(default_context(), &p, tested_options());
  const seam_call calls[] = {new_stream(false), new_stream(true)};
  const seam_field u[] = {device_i64(2 * N), device_i64(2 * N)};
  const seam_field seen[] = {device_i64(2 * N), device_i64(2 * N)};
  for (int round = 0; round < ROUNDS; round++) {
    if (world_rank == round % world_size) pause_ms(2);
    for (int k = 0; k < 2; k++) {
      produce(&u[k], NULL, 10 * round + k, 0, &calls[k]);
      sum(gs, &u[k], round & 1 << k, &calls[k]);
      produce(&seen[k], &u[k], 0, 0, &calls[k]);
    }
    for (int k = 2; k-- > 0;)
      assert_line(&seen[k], 2 * world_size * (10 * round + k), 0, &calls[k]);
  }
  for (int k = 0; k < 2; k++) free_stream(calls[k]), free_i64(u[k]), free_i64(seen[k]);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

TEST(the_contexts_stream_serves_calls_that_name_none) {
  pattern p = doubled_ids();
  seam_gs *gs = make_plan(default_context(), &p, tested_options());
  const seam_call call = new_stream(false);
  const seam_field u = device_i64(2 * N);
  assert_ok(seam_ctx_set_stream(default_context(), call.stream));
  produce(&u, NULL, 3, 0, &call);
  sum(gs, &u, false, NULL);
  assert_line(&u, 6 * world_size, 0, &call);
  assert_ok(seam_ctx_set_stream(default_context(), NULL));
  free_stream(call);
  free_i64(u);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* Only the last rank has leaves, so each direction has a rank that only receives. It never waits
 * for its stream between the rounds. */
TEST(one_way_graphs_wait_for_the_stream_at_both_ends) {
  const bool first = world_rank == 0, last = world_rank == world_size - 1;
  pattern p = line_forest(N, last ? 0 : -1);
  seam_sf *sf = make_plan(default_context(), &p, tested_options());
  const seam_call call = new_stream(false);
  const seam_field roots = device_i64(N), leaves = device_i64(N);
  for (int reducing = 0; reducing < 2; reducing++) {
    const seam_field *from = reducing ? &leaves : &roots, *to = reducing ? &roots : &leaves;
    produce(to, NULL, 1000, 0, &call);
    for (int round = 1; round <= ROUNDS; round++) {
      if (reducing ? last : first) produce(from, NULL, round, 1, &call);
      assert_ok((reducing ? seam_sf_reduce : seam_sf_bcast)(sf, SEAM_SUM, 1, from, to, &call));
    }
    if (reducing ? first : last) assert_line(to, 1000 + ROUNDS * (ROUNDS + 1) / 2, ROUNDS, &call);
  }
  assert_ok(seam_device_synchronize(default_context(), &call));
  free_stream(call);
  free_i64(roots);
  free_i64(leaves);
  destroy_plan(&p, sf);
  free_pattern(&p);
}

TEST(sources_are_read_first_however_the_memory_is_named) {
  enum { SHIFT = 128 };
  pattern p = line_forest(N, world_rank);
  seam_sf *sf = make_plan(default_context(), &p, tested_options());
  const seam_field all = device_i64(N + SHIFT);
  for (int way = 0; way < 2 + testing("opencl"); way++) {
    seam_field early = all, late = all;
    early.length = late.length = N;
    late.offset = way < 2 ? SHIFT * 8 : 0;
    if (way == 2) late.data = sub_buffer(all.data, SHIFT * 8, N * 8);
    produce(&all, NULL, 0, 1, NULL);
    assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, way == 1 ? &late : &early,
                            way == 1 ? &early : &late, NULL));
    assert_line(way == 1 ? &early : &late, way == 1 ? SHIFT : 0, 1, NULL);
    if (way == 2) free_i64(late);
  }
  free_i64(all);
  destroy_plan(&p, sf);
  free_pattern(&p);
}

/* The plan's first calls are the captured ones, so they compile and upload meanwhile. */
TEST_ON(1, 1, calls_on_one_rank_can_be_captured_in_a_graph) {
  if (testing("opencl")) return;
  pattern ids = doubled_ids(), forest = line_forest(2 * N, 0);
  seam_gs *gs = make_plan(default_context(), &ids, NULL);
  seam_sf *sf = make_plan(default_context(), &forest, NULL);
  const seam_call call = new_stream(false), other = new_stream(false);
  const seam_field u = device_i64(2 * N), total = device_i64(2 * N), before = device_i64(2 * N);
  produce(&u, NULL, 1, 0, &call);
  produce(&total, NULL, 0, 0, &call);
  begin_capture(call);
  sum(gs, &u, true, &call);
  assert_ok(seam_sf_fetch_and_op(sf, SEAM_SUM, 1, &u, &total, &before, &call));
  assert_ok(seam_gs_status(gs));
  void *graph = end_capture(call);
  assert_line(&u, 1, 0, &call);
  for (int i = 0; i < 3; i++) replay(graph, other);
  assert_line(&u, 8, 0, &other);
  assert_line(&before, 2 + 4, 0, &other);
  assert_ok(seam_sf_fetch_and_op(sf, SEAM_SUM, 1, &u, &total, &before, &call));
  assert_line(&total, 2 + 4 + 8 + 8, 0, &call);
  free_stream(call), free_stream(other);
  free_i64(u), free_i64(total), free_i64(before);
  destroy_plan(&ids, gs), destroy_plan(&forest, sf);
  free_pattern(&ids), free_pattern(&forest);
}

TEST_ON(2, 8, a_call_with_peers_refuses_to_be_captured) {
  if (testing("opencl")) return;
  assert_capture_is_refused(doubled_ids(), NULL);
}
