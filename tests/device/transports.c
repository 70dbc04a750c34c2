/* The device transport that SEAM_TEST_TRANSPORTS names: its costs, graphs, variants and tuning. */
#include "transports.h"
#include "watch.h"

static void assert_sum_is_right(seam_gs *gs, const seam_field *u, int64_t first,
                                const seam_call *call) {
  produce(u, NULL, first, 1, call);
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, u, call));
  assert_line(u, first * world_size, world_size, call);
}

TEST_ON(2, 8, a_warm_call_leaves_its_messages_on_the_device) {
  pattern p = common_ids(N);
  seam_gs *gs = make_plan(default_context(), &p, transport_with(""));
  const seam_field u = device_i64(N);
  for (int i = 0; i < 4; i++) assert_sum_is_right(gs, &u, i, NULL);
  stand_in_controls *counts = the_stand_in();
  const stand_in_controls before = counts ? *counts : (stand_in_controls){0};
  const int64_t allocations = seam_memory().calls;
  seam_traffic();
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &u, NULL));
  assert_int_equal(seam_memory().calls, allocations);
  assert_int_equal(seam_traffic().sends > 0, uses_mpi());
  if (counts) {
    assert_int_equal(counts->allocations, before.allocations);
    assert_int_equal(counts->copied_bytes, before.copied_bytes);
    assert_int_equal(counts->mpi_bytes > before.mpi_bytes, uses_mpi());
    assert_int_equal(counts->host_waits > before.host_waits, uses_mpi());
  }
  /* One kernel packs, signals and waits, and one unpacks. */
  if (counts && transport_is("ipc")) assert_int_equal(counts->launches - before.launches, 2);
  free_i64(u);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* The mesh has faces between two ranks and, on more, edges between several. The local sum takes a
 * further launch wherever the fields' width changes. */
TEST_ON(2, 8, a_blocking_ipc_exchange_takes_three_launches) {
  stand_in_controls *counts = the_stand_in();
  if (!counts || !transport_is("ipc")) return;
  pattern p = mesh_ids("box:3x2x2", 3);
  seam_gs *gs = make_plan(default_context(), &p, transport_with(""));
  seam_field u[] = {device_i64(p.n), device_i64(3 * p.n), device_i64(p.n)};
  for (int i = 0; i < COUNT(u); i++) u[i].type = SEAM_F64;
  u[1].components = 3;
  for (int nfields = 1; nfields <= COUNT(u); nfields++) {
    assert_ok(seam_gs_apply(gs, SEAM_SUM, nfields, u, NULL));
    const stand_in_controls before = *counts;
    assert_ok(seam_gs_apply(gs, SEAM_SUM, nfields, u, NULL));
    assert_int_equal(counts->launches - before.launches, 2 + nfields);
    assert_in_range(counts->driver_calls - before.driver_calls, 3,
                    22 + 2 * nfields + 4 * world_size);
  }
  for (int i = 0; i < COUNT(u); i++) free_i64(u[i]);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* An odd number of calls, so that each replay finds the other slots. */
TEST_ON(2, 8, calls_with_peers_can_be_replayed_from_a_graph) {
  if (!transport_is("nccl") && !transport_is("ipc")) return;
  pattern p = common_ids(N);
  /* These transports use no tree, however many ranks hold an id. */
  seam_gs *gs = make_plan(default_context(), &p, transport_with("crowded_above=1"));
  const seam_call call = new_stream(false);
  const seam_field u = device_i64(N), v = device_i64(N);
  seam_request *request = NULL;
  begin_capture(call);
  assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, &u, &call, &request));
  assert_ok(seam_wait(&request));
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &v, &call));
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &u, &call));
  void *graph = end_capture(call);
  const int64_t ranks = world_size;
  for (int round = 1; round <= 5; round++) {
    if (round % world_size == world_rank) pause_ms(5);
    produce(&u, NULL, round, 1, &call);
    produce(&v, NULL, world_rank, round, &call);
    replay(graph, call);
    assert_line(&u, round * ranks * ranks, ranks * ranks, &call);
    assert_line(&v, ranks * (ranks - 1) / 2, round * ranks, &call);
    if (round == 2) assert_sum_is_right(gs, &u, 7, &call);
  }
  assert_ok(seam_gs_status(gs));
  free_graph(graph);
  free_stream(call);
  free_i64(u), free_i64(v);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

TEST_ON(2, 8, a_graph_refuses_what_the_host_would_have_to_send) {
  assert_capture_is_refused(common_ids(N), "crowded_above=1 tune=off");
  if (transport_is("nccl")) return;
  assert_capture_is_refused(common_ids(N), transport_with("ranks_per_node=1"));
}

/* The first call has arrived, and is still in its slot as the next two come. */
TEST_ON(2, 8, a_call_that_is_ready_keeps_its_values_until_the_wait) {
  pattern p = common_ids(N);
  seam_gs *gs = make_plan(default_context(), &p, transport_with(""));
  const seam_field u = device_i64(N), v = device_i64(N);
  seam_request *request = NULL;
  produce(&u, NULL, 5, 2, NULL);
  assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, &u, NULL, &request));
  for (bool ready = false; !ready;) assert_ok(seam_test(request, &ready));
  for (int i = 0; i < 3; i++) assert_sum_is_right(gs, &v, i, NULL);
  assert_ok(seam_wait(&request));
  assert_line(&u, 5 * (int64_t)world_size, 2 * (int64_t)world_size, NULL);
  free_i64(u), free_i64(v);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

static void check_with(const char *options) {
  pattern patterns[] = {random_ids(1, 300, 3, false), random_forest(2, 80, 300, REPEATED_LEAVES)};
  for (pattern *p = patterns; p < patterns + COUNT(patterns); p++) {
    void *plan = make_plan(default_context(), p, transport_with(options));
    assert_plan_works(p, plan);
    destroy_plan(p, plan);
    free_pattern(p);
  }
}

TEST_ON(2, 8, options_do_not_change_the_bits) {
  check_with("message_limit=40 ranks_per_node=1");
  check_with("check=on");
  if (transport_is("ipc") && the_stand_in()) check_with("ranks_per_node=1 gpu_aware_mpi=off");
}

TEST_ON(3, 3, device_mpi_runs_each_peers_kernels_apart_on_request) {
  static const char *const variants[] = {"per_peer=none", "per_peer=pack", "per_peer=unpack",
                                         "per_peer=both"};
  if (!transport_is("device-mpi")) return;
  pattern p = blank_ids(N); /* each id is on two ranks, so each message unpacks on its own */
  for (int i = 0; i < N; i++) p.ids[i] = 1 + i / 2 * 3 + (world_rank + i % 2) % 3;
  const seam_field u = device_i64(N);
  stand_in_controls *counts = the_stand_in();
  int64_t fused = 0;
  for (int k = 0; k < COUNT(variants); k++) {
    check_with(variants[k]);
    seam_gs *gs = make_plan(default_context(), &p, transport_with(variants[k]));
    const int64_t before = counts ? counts->launches : 0;
    produce(&u, NULL, k + 1, 0, NULL);
    assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &u, NULL));
    assert_line(&u, 2 * (k + 1), 0, NULL);
    if (counts && k == 0) fused = counts->launches - before;
    if (counts) assert_int_equal(counts->launches - before, fused + (k & 1) + (k >> 1));
    destroy_plan(&p, gs);
  }
  free_i64(u);
  free_pattern(&p);
}

TEST_ON(3, 8, only_nvshmem_needs_the_whole_job) {
  MPI_Comm part;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank == 1, -world_rank, &part);
  seam_ctx *ctx = device_context(part);
  const int64_t id = 3;
  seam_gs *gs = NULL;
  const seam_status status = seam_gs_create(ctx, 1, &id, transport_with(""), &gs);
  if (transport_is("nvshmem")) {
    assert_status(status, SEAM_ERR_UNAVAILABLE);
    assert_error_mentions("not the whole job");
  } else {
    assert_ok(status);
    int64_t value = 1 << world_rank;
    assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, I64(&value), NULL));
    assert_int_equal(value, world_rank == 1 ? 2 : (1 << world_size) - 3);
  }
  assert_ok(seam_gs_destroy(&gs));
  assert_ok(seam_ctx_destroy(&ctx));
  MPI_Comm_free(&part);
}

/* The transport may pass memory that one use has outgrown on to another. */
TEST_ON(2, 2, memory_that_was_taken_for_an_odd_count_serves_later_calls) {
  enum { ENTRIES = 101, CALLS = 4, WIDEST = 9 };
  pattern p = line_forest(ENTRIES, world_rank - 1);
  seam_sf *sf = make_plan(default_context(), &p, transport_with(""));
  seam_field roots = device_i64((int64_t)WIDEST * ENTRIES), leaves[CALLS];
  seam_request *requests[CALLS];
  for (int i = 0; i < CALLS; i++) leaves[i] = device_i64(roots.length);
  produce(&roots, NULL, world_rank + 5, 1, NULL);
  for (int width = 3; width <= WIDEST; width *= 3) {
    roots.components = leaves[0].components = width;
    assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, &roots, leaves, NULL));
  }
  roots.components = leaves[0].components = 1;
  for (int i = 0; i < CALLS; i++)
    assert_ok(seam_sf_bcast_begin(sf, SEAM_REPLACE, 1, &roots, &leaves[i], NULL, &requests[i]));
  for (int i = 0; i < CALLS; i++) assert_ok(seam_wait(&requests[i]));
  for (int i = 0; i < CALLS; i++) {
    leaves[i].length = p.n;
    assert_line(&leaves[i], 5, 1, NULL);
    free_i64(leaves[i]);
  }
  free_i64(roots);
  destroy_plan(&p, sf);
  free_pattern(&p);
}

TEST_ON(2, 3, the_tuner_times_every_variant_on_device_memory) {
  const int variants = transport_is("device-mpi") ? 4 : transport_is("nvshmem") ? 2 : 1;
  pattern patterns[] = {mesh_ids("box:3x2x2", 3), random_forest(2, 80, 300, REPEATED_LEAVES)};
  for (int k = 0; k < 2; k++) {
    char options[96];
    (void)snprintf(options, sizeof options, "tune=%s%s tune_budget=400ms", k ? "" : "mpi,",
                   tested_transport());
    const int64_t launches = the_stand_in() ? the_stand_in()->launches : 0;
    void *plan = make_plan(default_context(), &patterns[k], options);
    seam_tuning t;
    assert_ok(k ? seam_sf_tuning(plan, &t) : seam_gs_tuning(plan, &t));
    assert_int_equal(t.ncandidates, variants + !k);
    for (int i = 0; i < t.ncandidates; i++) {
      trying("%s: %s", t.candidates[i].options, t.candidates[i].reason);
      if (!t.candidates[i].usable && strstr(t.candidates[i].reason, "share a GPU")) continue;
      assert_true(t.candidates[i].usable && t.candidates[i].rounds > 0);
    }
    if (the_stand_in()) assert_true(the_stand_in()->launches > launches + 8 * t.ncandidates);
    if (k) assert_string_equal(seam_sf_transport(plan), tested_transport());
    assert_plan_works(&patterns[k], plan);
    destroy_plan(&patterns[k], plan);
    free_pattern(&patterns[k]);
  }
}
