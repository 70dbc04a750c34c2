/* Devices wait for each other, so no order of the hosts' waits may leave them in a circle. */
#include "transports.h"

typedef struct {
  seam_ctx *ctx;
  seam_gs *gs[2];
  seam_field u[2], w;
  seam_call call;
} solver;

static seam_work work_of(const solver *s) {
  return (seam_work){s->w.data, s->w.data, N, SEAM_I64, .space = SEAM_DEVICE};
}

static void fill(solver *s) {
  for (int k = 0; k < 2; k++) produce(&s->u[k], NULL, k, 1, &s->call);
  produce(&s->w, NULL, 2, 1, &s->call);
}

/* Its collective kernel is set up, so that a rank that comes last launches it at once. */
static solver open_solver(void) {
  char options[64];
  (void)snprintf(options, sizeof options, "device=%s device_collectives=on", tested_device());
  solver s = {.u = {device_i64(N), device_i64(N)}, .w = device_i64(N), .call = new_stream(false)};
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, options, &s.ctx));
  pattern p = common_ids(N);
  for (int k = 0; k < 2; k++) s.gs[k] = make_plan(s.ctx, &p, transport_with(""));
  free_pattern(&p);
  fill(&s);
  const seam_work work = work_of(&s);
  assert_ok(seam_allreduce(s.ctx, SEAM_SUM, 1, &work, &s.call));
  fill(&s);
  return s;
}

static void close_solver(solver *s) {
  for (int k = 0; k < 2; k++) assert_ok(seam_gs_destroy(&s->gs[k]));
  assert_ok(seam_ctx_destroy(&s->ctx));
  free_stream(s->call);
  free_i64(s->u[0]), free_i64(s->u[1]), free_i64(s->w);
}

static seam_request *begin_exchange(const solver *s, int k) {
  seam_request *request = NULL;
  assert_ok(seam_gs_begin(s->gs[k], SEAM_SUM, 1, &s->u[k], &s->call, &request));
  return request;
}

/* Rank 1 begins first, and makes its later calls last. It waits only at the end, and the others at
 * once. */
static void exchange_around_a_collective(const solver *s) {
  const bool lazy = world_rank == 1;
  const seam_work work = work_of(s);
  if (!lazy) pause_ms(10);
  seam_request *first = begin_exchange(s, 0);
  if (lazy)
    pause_ms(30);
  else
    assert_ok(seam_wait(&first));
  assert_ok(seam_allreduce(s->ctx, SEAM_SUM, 1, &work, &s->call));
  seam_request *second = begin_exchange(s, 1);
  assert_ok(seam_wait(&second));
  assert_ok(seam_wait(&first));
}

static void collective_around_exchanges(const solver *s) {
  const bool lazy = world_rank == 1;
  const seam_work work = work_of(s);
  seam_request *request = NULL;
  if (!lazy) pause_ms(10);
  assert_ok(seam_allreduce_begin(s->ctx, SEAM_SUM, 1, &work, &s->call, &request));
  assert_ok(lazy ? seam_test(request, &(bool){false}) : seam_wait(&request));
  if (lazy) pause_ms(30);
  for (int k = 0; k < 2; k++) assert_ok(seam_gs_apply(s->gs[k], SEAM_SUM, 1, &s->u[k], &s->call));
  assert_ok(seam_wait(&request));
}

TEST_ON(2, 3, exchanges_and_collectives_may_be_waited_for_in_any_order) {
  const bool has_graphs = transport_is("nccl") || transport_is("ipc");
  solver s = open_solver();
  for (int way = 0; way < (has_graphs ? 4 : 2); way++) {
    trying("way %d", way);
    MPI_Barrier(MPI_COMM_WORLD);
    if (way >= 2) begin_capture(s.call);
    (way % 2 ? collective_around_exchanges : exchange_around_a_collective)(&s);
    void *graph = way >= 2 ? end_capture(s.call) : NULL;
    if (graph) replay(graph, s.call);
    for (int k = 0; k < 2; k++) assert_line(&s.u[k], k * (int64_t)world_size, world_size, &s.call);
    assert_line(&s.w, 2 * (int64_t)world_size, world_size, &s.call);
    if (graph) free_graph(graph);
    fill(&s);
  }
  close_solver(&s);
}

/* Rank 0 finds its peers' headers as it begins, and they are away from Seam. */
TEST_ON(2, 3, beginning_a_call_leaves_no_device_waiting) {
  solver s = open_solver();
  seam_field spare = device_i64(1);
  if (world_rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  seam_request *requests[] = {begin_exchange(&s, 0), begin_exchange(&s, 1)};
  if (world_rank > 0) MPI_Barrier(MPI_COMM_WORLD);
  free_i64(spare); /* waits for the whole device */
  MPI_Barrier(MPI_COMM_WORLD);
  for (int k = 0; k < 2; k++) {
    assert_ok(seam_wait(&requests[k]));
    assert_line(&s.u[k], k * (int64_t)world_size, world_size, &s.call);
  }
  close_solver(&s);
}

/* NVSHMEM's allocation holds a barrier, which must not meet that of an exchange. */
TEST_ON(2, 3, a_plan_may_be_made_while_a_stream_is_late) {
  stand_in_controls *controls = the_stand_in();
  if (!controls || uses_mpi()) return;
  pattern p = common_ids(N);
  const char *options = transport_with("nvshmem_sync=barrier");
  seam_gs *gs = make_plan(default_context(), &p, options);
  const seam_field u = device_i64(N);
  produce(&u, NULL, 3, 1, NULL);
  controls->paused = world_rank == 1;
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &u, NULL));
  seam_gs *other = make_plan(default_context(), &p, options);
  controls->paused = false;
  assert_line(&u, 3 * (int64_t)world_size, world_size, NULL);
  free_i64(u);
  destroy_plan(&p, other);
  destroy_plan(&p, gs);
  free_pattern(&p);
}
