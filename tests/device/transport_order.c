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

TEST_ON(2, 2, exchanges_and_collectives_may_be_waited_for_in_any_order) {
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
TEST_ON(2, 2, beginning_a_call_leaves_no_device_waiting) {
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
TEST_ON(2, 2, a_plan_may_be_made_while_a_stream_is_late) {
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

/* Rank 0 has posted its collective, but not launched it, when it waits for the exchange alone. */
TEST_ON(2, 2, a_result_may_be_read_while_another_call_is_in_flight) {
  if (uses_mpi()) return; /* the exchange would not end until rank 1 waits */
  solver s = open_solver();
  const seam_work work = work_of(&s);
  seam_request *requests[2] = {NULL};
  if (world_rank == 1) MPI_Barrier(MPI_COMM_WORLD);
  requests[0] = begin_exchange(&s, 0);
  assert_ok(seam_allreduce_begin(s.ctx, SEAM_SUM, 1, &work, &s.call, &requests[1]));
  if (world_rank == 0) assert_ok(seam_test(requests[1], &(bool){false}));
  if (world_rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int turn = 0; turn < 2; turn++) {
    const int k = turn ^ world_rank;
    assert_ok(seam_wait(&requests[k]));
    assert_line(k ? &s.w : &s.u[0], 4 * (int64_t)k, 2, &s.call);
  }
  close_solver(&s);
}

/* ---- Random programs: the calls are the same on all ranks, and the rest is each rank's own ----
 */

typedef struct {
  seam_field on_device, field;
  int64_t on_host[N];
  seam_request *request;
  int64_t first, copies; /* each copy holds first + i */
} job;

static void finish_job(job *j, const seam_call *call) {
  assert_ok(seam_wait(&j->request));
  if (j->copies && j->field.space == SEAM_DEVICE)
    assert_line(&j->field, j->copies * j->first, j->copies, call);
  for (int64_t i = 0; j->copies && j->field.space == SEAM_HOST && i < N; i++)
    assert_int_equal(j->on_host[i], j->copies * (j->first + i));
  j->copies = 0;
}

static void fill_job(job *j, int64_t first, bool on_host, const seam_call *call) {
  j->first = first;
  j->field = on_host ? (seam_field){.data = j->on_host, .type = SEAM_I64} : j->on_device;
  for (int64_t i = 0; i < N; i++) j->on_host[i] = first + i;
  if (!on_host) produce(&j->field, NULL, first, 1, call);
}

/* Without a plan, an all-reduce. */
static seam_status start_job(job *j, seam_ctx *ctx, seam_gs *gs, bool split,
                             const seam_call *call) {
  const seam_work w = {j->field.data, j->field.data, N, SEAM_I64, .space = j->field.space};
  if (gs)
    return split ? seam_gs_begin(gs, SEAM_SUM, 1, &j->field, call, &j->request)
                 : seam_gs_apply(gs, SEAM_SUM, 1, &j->field, call);
  return split ? seam_allreduce_begin(ctx, SEAM_SUM, 1, &w, call, &j->request)
               : seam_allreduce(ctx, SEAM_SUM, 1, &w, call);
}

TEST_ON(3, 3, random_programs_over_several_plans_and_collectives_come_out_right) {
  enum { JOBS = 5, STEPS = 80 };
  solver s = open_solver();
  const seam_call calls[] = {s.call, new_stream(false)};
  pattern p = common_ids(N);
  seam_gs *plans[] = {s.gs[0], s.gs[0], s.gs[1], make_plan(s.ctx, &p, "transport=shm"), NULL, NULL};
  for (int64_t i = 0; i < N && world_rank == 2; i++) p.ids[i] = SEAM_NO_ID;
  seam_gs *pair = plans[4] = make_plan(s.ctx, &p, transport_with("check=on"));
  job *jobs = NEW(job, JOBS);
  for (int k = 0; k < JOBS; k++) jobs[k] = (job){.on_device = device_i64(N)};
  for (uint64_t step = 0; step < STEPS; step++) {
    const uint64_t all = oracle_mix(1, step), own = oracle_mix(2 + (uint64_t)world_rank, step);
    job *j = &jobs[step % JOBS];
    const seam_call *call = &calls[step % JOBS % 2];
    seam_gs *gs = all % 4 == 0 ? NULL : plans[(all >> 8) % COUNT(plans)];
    trying("step %d", (int)step);
    finish_job(j, call);
    fill_job(j, (int64_t)step, own % 8 == 0, call);
    assert_ok(start_job(j, s.ctx, gs, ((gs ? all : own) >> 16) % 4 > 0, call));
    j->copies = gs != pair ? world_size : world_rank == 2 ? 1 : 2;
    const uint64_t k = (own >> 24) % JOBS, deed = (own >> 32) % 8;
    if (deed == 0) pause_ms(1);
    if (deed == 1 && jobs[k].request) assert_ok(seam_test(jobs[k].request, &(bool){false}));
    if (deed == 2) assert_ok(seam_wait(&jobs[k].request));
    if (deed == 3) finish_job(&jobs[k], &calls[k % 2]);
  }
  for (int k = 0; k < JOBS; k++) finish_job(&jobs[k], &calls[k % 2]);
  for (int k = 0; k < JOBS; k++) free_i64(jobs[k].on_device);
  free(jobs);
  destroy_plan(&p, plans[3]), destroy_plan(&p, pair);
  free_pattern(&p);
  free_stream(calls[1]);
  close_solver(&s);
}
