/* A device transport that cannot run says why, and no fault leaves a host or a device waiting. */
#include "transports.h"

typedef struct {
  seam_ctx *ctx; /* of its own, since a fault ends a context's use of NCCL */
  seam_gs *gs;
  seam_field u;
} scene;

static seam_status try_scene(scene *s, const char *options) {
  pattern p = common_ids(N);
  *s = (scene){device_context(MPI_COMM_WORLD), NULL, {.type = SEAM_I64, .space = SEAM_DEVICE}};
  assert_ok(seam_device_allocate(s->ctx, 2 * N * 8, &s->u.data));
  const seam_status status = seam_gs_create(s->ctx, p.n, p.ids, transport_with(options), &s->gs);
  free_pattern(&p);
  return status;
}

static void end_scene(scene *s) {
  assert_ok(seam_gs_destroy(&s->gs));
  assert_ok(seam_device_synchronize(s->ctx, NULL));
  assert_ok(seam_device_free(s->ctx, &s->u.data));
  assert_ok(seam_ctx_destroy(&s->ctx));
}

static void assert_refused(const char *options, const char *words) {
  scene s;
  assert_status(try_scene(&s, options), SEAM_ERR_UNAVAILABLE);
  assert_error_mentions(words);
  end_scene(&s);
}

TEST_ON(2, 8, a_transport_that_cannot_run_says_why) {
  seam_ctx *ctx = NULL;
  assert_status(seam_ctx_create(MPI_COMM_WORLD, transport_with(""), &ctx), SEAM_ERR_UNAVAILABLE);
  assert_error_mentions("needs a context with device=cuda");
  stand_in_controls *controls = the_stand_in();
  if (uses_mpi()) assert_refused("gpu_aware_mpi=off", "gpu_aware_mpi is off");
  if (uses_mpi() || !controls) return;
  controls->refuses_ipc = !transport_is("ipc") || world_rank == 1;
  assert_refused("", transport_is("ipc")    ? "rank 1: "
                     : transport_is("nccl") ? "a GPU of its own"
                                            : "NVSHMEM_SYMMETRIC_SIZE");
  controls->refuses_ipc = false;
  /* These tests run with an MPI that would crash on a device pointer. */
  assert_refused("transport=device-mpi", "gpu_aware_mpi=on");
  assert_refused("transport=device-crystal", "gpu_aware_mpi=on");
  if (!transport_is("nvshmem") && testing("cuda"))
    assert_refused("transport=nvshmem", "has not started NVSHMEM");
}

TEST_ON(2, 8, on_a_shared_gpu_nvshmem_takes_the_barrier) {
  if (!getenv("STAND_IN_SHARES_GPUS")) return;
  assert_refused("nvshmem_sync=signal", "nvshmem_sync=barrier");
  pattern p = common_ids(N);
  seam_gs *gs = make_plan(default_context(), &p, transport_with(""));
  assert_plan_works(&p, gs);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* The devices would wait for ten minutes, if anything were queued for a rank that makes no call. */
TEST_ON(2, 8, a_mistake_on_the_device_reaches_the_peers_at_once) {
  for (int mistake = 0; mistake < 4; mistake++) {
    trying("mistake %d", mistake);
    scene s;
    assert_ok(try_scene(&s, ""));
    for (int i = 0; i < mistake % 2; i++) assert_ok(seam_gs_apply(s.gs, SEAM_SUM, 1, &s.u, NULL));
    seam_field u = s.u;
    if (world_rank == 0) u.components = mistake < 2 ? -1 : 2;
    assert_status(seam_gs_apply(s.gs, SEAM_SUM, 1, &u, NULL),
                  world_rank == 0 && mistake < 2 ? SEAM_ERR_ARGUMENT : SEAM_ERR_PEER);
    assert_ok(seam_device_synchronize(s.ctx, NULL));
    end_scene(&s);
  }
}

TEST_ON(2, 8, calls_that_are_dropped_leave_no_device_waiting) {
  for (int uneven = 0; uneven < 2; uneven++) {
    scene s;
    assert_ok(try_scene(&s, ""));
    seam_request *requests[4] = {NULL};
    for (int i = 0; i < (uneven ? world_rank % 3 * 2 : 3); i++)
      assert_ok(seam_gs_begin(s.gs, SEAM_SUM, 1, &s.u, NULL, &requests[i]));
    end_scene(&s);
    for (int i = 0; i < COUNT(requests) && requests[i]; i++)
      assert_status(seam_wait(&requests[i]), SEAM_ERR_STATE);
  }
}

/* Rank 1's host makes the call, but its device stands still until the others have given up. */
TEST_ON(2, 8, a_device_gives_up_on_a_peer_and_the_status_says_so) {
  stand_in_controls *controls = the_stand_in();
  if (!controls || uses_mpi()) return;
  scene s;
  assert_ok(try_scene(&s, "device_timeout=2s"));
  controls->paused = world_rank == 1;
  assert_ok(seam_gs_apply(s.gs, SEAM_SUM, 1, &s.u, NULL));
  for (int turn = 0; turn < 2; turn++) {
    if ((world_rank == 1) == turn) {
      controls->paused = false;
      assert_ok(seam_device_synchronize(s.ctx, NULL));
      /* With NVSHMEM, the late rank's messages of this call are all there, and right. */
      const seam_status status = seam_gs_status(s.gs);
      if (world_rank != 1 || !transport_is("nvshmem")) {
        assert_true(status == SEAM_ERR_TIMEOUT ||
                    (status == SEAM_ERR_PEER && world_size + turn > 2));
        assert_error_mentions(status == SEAM_ERR_PEER ? "gave up" : "device_timeout");
      }
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  assert_true(seam_gs_apply(s.gs, SEAM_SUM, 1, &s.u, NULL) != SEAM_OK);
  end_scene(&s);
}

/* The ranks form a chain, so rank 0 is no peer of the late one. */
TEST_ON(3, 3, a_late_host_times_out_no_device_of_ipc) {
  if (!the_stand_in() || !transport_is("ipc")) return;
  pattern p = blank_ids(2);
  for (int i = 0; i < 2; i++) p.ids[i] = world_rank + i + 1;
  seam_gs *gs = make_plan(default_context(), &p, transport_with("device_timeout=1s"));
  const seam_field u = device_i64(2);
  for (int late = 0; late < 2; late++) {
    produce(&u, NULL, 1, 0, NULL);
    if (late && world_rank == 2) pause_ms(1300);
    assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &u, NULL));
    assert_line(&u, world_rank ? 2 : 1, 1 - world_rank, NULL);
    assert_ok(seam_gs_status(gs));
  }
  free_i64(u);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* Aborting NCCL takes as long as one of its graphs lives. */
TEST_ON(2, 8, a_fault_of_the_network_ends_nccl) {
  stand_in_controls *controls = the_stand_in();
  if (!controls || !transport_is("nccl")) return;
  scene s;
  assert_ok(try_scene(&s, ""));
  const seam_call call = new_stream(false);
  begin_capture(call);
  assert_ok(seam_gs_apply(s.gs, SEAM_SUM, 1, &s.u, &call));
  void *graph = end_capture(call);
  MPI_Barrier(MPI_COMM_WORLD);
  controls->network_fault = world_rank == 0 ? 6 : 0;
  while (world_rank == 0 && seam_gs_status(s.gs) == SEAM_OK) pause_ms(5);
  controls->network_fault = 0;
  assert_status(seam_gs_apply(s.gs, SEAM_SUM, 1, &s.u, NULL),
                world_rank == 0 ? SEAM_ERR_DEVICE : SEAM_ERR_PEER);
  assert_error_mentions("error 6");
  free_graph(graph);
  free_stream(call);
  end_scene(&s);
}

/* Its header has left, so its peers expect a message. */
TEST_ON(2, 8, a_device_that_fails_in_a_call_sends_no_wrong_values) {
  stand_in_controls *controls = the_stand_in();
  if (!controls || !uses_mpi()) return;
  scene s;
  assert_ok(try_scene(&s, ""));
  seam_request *request = NULL;
  if (world_rank == 0) assert_ok(seam_gs_begin(s.gs, SEAM_SUM, 1, &s.u, NULL, &request));
  controls->fault = world_rank == 0 ? 700 : 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank > 0) assert_ok(seam_gs_begin(s.gs, SEAM_SUM, 1, &s.u, NULL, &request));
  assert_status(seam_wait(&request), world_rank == 0 ? SEAM_ERR_DEVICE : SEAM_ERR_PEER);
  controls->fault = 0;
  end_scene(&s);
}

TEST_ON(2, 8, a_transport_that_moves_wrong_data_is_never_used) {
  stand_in_controls *controls = the_stand_in();
  if (!controls || !transport_is("device-crystal")) return;
  pattern p = common_ids(N);
  seam_gs *gs = NULL;
  controls->skips_kernels = world_rank == 1;
  assert_status(try_plan(default_context(), &p, transport_with(""), (void **)&gs), SEAM_ERR_DEVICE);
  assert_all_ranks_say("wrong data");
  controls->skips_kernels = false;
  free_pattern(&p);
}

TEST_ON(2, 2, a_transport_whose_slots_go_stale_is_never_used) {
  stand_in_controls *controls = the_stand_in();
  if (!controls || !transport_is("ipc")) return;
  scene s;
  controls->keeps_stale_lines = world_rank == 1;
  assert_status(try_scene(&s, ""), SEAM_ERR_DEVICE);
  assert_all_ranks_say("wrong data");
  controls->keeps_stale_lines = false;
  end_scene(&s);
}
