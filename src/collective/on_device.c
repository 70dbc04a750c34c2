/* A call with works on a device. If all are on GPUs of one node, the hosts compare it on the node
 * buffer, without waiting for any stream, and each launches the kernel only if all can. Otherwise
 * they start it again through the host. The first such call also sets the kernel up. */
#include "collective/phases.h"

#include <stdio.h>

/* Over all ranks. Flagged words halve the bandwidth, and every rank folds everything. */
enum { MOST_FLAGGED_BYTES = 64 << 10 };

typedef enum { UNTRIED, EXPORTED, MAPPED, TESTED, READY, REFUSED } kernel_state;

typedef struct gpu_path {
  _Atomic kernel_state state;   /* changes at one point of the queue on all ranks */
  char reason[ERROR_TEXT_SIZE]; /* why it is refused */
  bool forced;
  collective_kernel kernel;
  device_window *mailbox;
  buffer table;
  void *awaited; /* an event */
} gpu_path;

static call_phase start_in_kernel, set_up;
static const call_path path_through_host, path_in_stream, path_beside_stream;

static void refuse_kernel(gpu_path *g, const char *reason) {
  snprintf(g->reason, sizeof g->reason, "%.*s", ERROR_TEXT_SIZE - 1, reason);
  g->state = REFUSED;
}

static const char *evident_reason(const collectives *c, const options *o) {
  if (!device_is_gpu(c->device)) return "only CUDA and HIP have collective kernels";
  if (o->value[OPTION_DEVICE_COLLECTIVES] == CHOICE_OFF) return "device_collectives is off";
  if (!on_one_node(c)) return "the ranks are on several nodes";
  if (!c->node.shared) return "the context uses no shared memory";
  return c->node.size > MOST_GPU_RANKS ? "the node has more than 64 ranks" : NULL;
}

seam_status gpu_path_open(collectives *c, const options *o) {
  TRY(ALLOCATE_ZEROED(c->gpu, 1));
  const char *reason = evident_reason(c, o);
  if (reason) refuse_kernel(c->gpu, reason);
  c->windows.shareable = !reason;
  c->gpu->forced = o->value[OPTION_DEVICE_COLLECTIVES] == CHOICE_ON;
  c->gpu->kernel = (collective_kernel){.pool.device = c->device,
                                       .rank = c->team->rank,
                                       .ranks = c->team->size,
                                       .timeout = o->value[OPTION_DEVICE_TIMEOUT]};
  return SEAM_OK;
}

seam_status gpu_path_status(const gpu_path *g) {
  return g->state == READY ? collective_kernel_status(&g->kernel) : SEAM_OK;
}

void gpu_path_close(gpu_path *g) {
  collective_kernel_close(&g->kernel);
  free(g->table.data);
  free(g);
}

/* The next phase meets any failure of the device again, and can tell the peers. */
static seam_status test_event(collectives *c, collective_call *k, bool *arrived) {
  (void)k;
  if (c->device->ops->query(c->device, c->gpu->awaited, arrived) != SEAM_OK) *arrived = true;
  return SEAM_OK;
}

static seam_status after_event(collectives *c, collective_call *k, void *event, call_phase *next) {
  static const other_step step = {test_event, "its own device"};
  c->gpu->awaited = event;
  c->awaited = &step;
  k->next = next;
  return SEAM_OK;
}

/* ---- Through the host: down before the first step, and up as the call ends ---- */

/* `reason` holds unless the kernel is refused for all calls. */
static seam_status check_host_path(const gpu_path *g, const collective_call *k,
                                   const char *reason) {
  const bool refused = g->state == REFUSED;
  if (refused && g->forced)
    return FAIL(SEAM_ERR_UNAVAILABLE, "device_collectives is on, but %s", g->reason);
  if (!k->where.stream.capturing) return SEAM_OK;
  return FAIL(SEAM_ERR_UNAVAILABLE,
              "this collective passes through the host, so it cannot be recorded in a graph: %s",
              refused ? g->reason : reason);
}

/* A work's copy is in place. */
static size_t copy_bytes(const bound_work *w) {
  return w->given.space == SEAM_DEVICE ? round_up(GREATER(w->in_bytes, w->out_bytes), CUT_ALIGNMENT)
                                       : 0;
}

/* Under the lock. */
static seam_status claim_copies(collectives *c, collective_call *k) {
  size_t bytes = 0;
  for (const bound_work *w = k->works.at; w < k->works.end; w++) bytes += copy_bytes(w);
  return workspace_claim(&c->pool, &k->copies, k->where.stream, bytes, IN_PINNED);
}

/* Points the works at their copies, and waits for the stream. */
static seam_status copy_works(device *d, collective_call *k, void *stream, bool to_device) {
  size_t at = 0;
  for (bound_work *w = k->works.at; w < k->works.end; at += copy_bytes(w++)) {
    const seam_work *g = &w->given;
    if (g->space != SEAM_DEVICE) continue;
    const device_copy down = {
        (void *)g->in, (size_t)g->in_offset, k->copies.mirror, at, w->in_bytes, false};
    const device_copy up = {g->out, (size_t)g->out_offset, k->copies.mirror,
                            at,     w->out_bytes,          true};
    TRY(d->ops->copy(d, stream, to_device ? &up : &down));
    w->in = w->out = k->copies.mirror.host + at;
  }
  return d->ops->finish(d, stream);
}

static seam_status download(collectives *c, collective_call *k, void *stream) {
  TRY(copy_works(c->device, k, stream, false));
  return works_check_arrays(&k->works, c->team->rank);
}

static seam_status upload(collectives *c, collective_call *k) {
  return copy_works(c->device, k, k->where.stream.handle, true);
}

static seam_status mark_inputs(const collectives *c, collective_call *k) {
  return c->device->ops->record(c->device, k->where.stream.handle, &k->event);
}

static seam_status take_marked_inputs(collectives *c, collective_call *k) {
  fail_here(c, k, download(c, k, c->device->own_stream));
  return start_within_node(c, k);
}

/* The caller's stream may by now hold later work, which is not to be waited for. */
static seam_status fall_back(collectives *c, collective_call *k) {
  seam_status mine = check_host_path(c->gpu, k, "another rank's works do");
  if (mine == SEAM_OK) mine = claim_copies(c, k);
  if (mine == SEAM_OK && k->path != &path_beside_stream) mine = mark_inputs(c, k);
  k->path = &path_through_host;
  fail_here(c, k, mine);
  return mine == SEAM_OK ? after_event(c, k, k->event, take_marked_inputs)
                         : start_within_node(c, k);
}

/* Only CUDA and HIP give addresses that can be compared. */
seam_status prepare_on_device(collectives *c, collective_call *k, bool split) {
  if (device_is_gpu(c->device)) TRY(works_check_arrays(&k->works, c->team->rank));
  if (c->gpu->state != REFUSED && !k->where.on_host) {
    k->path = split && !k->where.stream.capturing ? &path_beside_stream : &path_in_stream;
    return k->path == &path_beside_stream ? mark_inputs(c, k) : SEAM_OK;
  }
  k->path = &path_through_host;
  TRY(check_host_path(c->gpu, k, "some of its works are there"));
  hook_lock(&c->queue.hook);
  const seam_status status = claim_copies(c, k);
  hook_unlock(&c->queue.hook);
  return status == SEAM_OK ? download(c, k, k->where.stream.handle) : status;
}

/* ---- Setting up. A failure here only sends this call and all later ones through the host. ---- */

typedef struct {
  ipc_handle handle;
  char reason[ERROR_TEXT_SIZE]; /* empty if the rank's last stage succeeded */
} set_up_payload;

static seam_status post_stage(collectives *c, collective_call *k, kernel_state reached,
                              seam_status mine) {
  set_up_payload *p = (void *)next_slot(&c->node)->payload;
  *p = (set_up_payload){0};
  if (mine == SEAM_OK)
    p->handle = c->gpu->mailbox->ipc.handle;
  else
    snprintf(p->reason, sizeof p->reason, "on rank %d, %.480s", c->team->rank, error_text());
  c->gpu->state = reached;
  return post(c, k, sizeof *p, set_up);
}

static seam_status export_mailbox(collectives *c, gpu_path *g) {
  TRY(ALLOCATE_ZEROED(g->mailbox, 1));
  g->mailbox->base.next = c->windows.on_device;
  c->windows.on_device = &g->mailbox->base;
  TRY(ipc_export(c->device, &g->mailbox->ipc, collective_mailbox_bytes(c->node.size)));
  return collective_kernel_open(&g->kernel);
}

static seam_status map_mailboxes(collectives *c, gpu_path *g) {
  c->windows.exported = true;
  for (int i = 0; i < c->node.size; i++) {
    const set_up_payload *p = posted_payload(c, i);
    if (i != c->node.index) TRY(ipc_import(c->device, &g->mailbox->ipc, i, &p->handle));
  }
  return collective_kernel_connect(&g->kernel, &g->mailbox->ipc);
}

static seam_status post_test_result(collectives *c, collective_call *k) {
  return post_stage(c, k, TESTED, collective_kernel_test_result(&c->gpu->kernel));
}

/* Some machines map a peer's memory and then lose the stores to it. The host's path is at hand, so
 * that is not worth a long wait. */
static seam_status start_test(collectives *c, collective_call *k, collective_kernel *kernel) {
  const int64_t brief = 30 * SECOND;
  const seam_status mine =
      collective_kernel_test(kernel, c->gpu->forced ? GREATER(kernel->timeout, brief) : brief);
  if (mine != SEAM_OK) return post_stage(c, k, TESTED, mine);
  return after_event(c, k, kernel->launched.event, post_test_result);
}

static seam_status set_up(collectives *c, collective_call *k) {
  gpu_path *g = c->gpu;
  for (int i = 0; i < c->node.size && g->state != REFUSED; i++) {
    const set_up_payload *p = posted_payload(c, i);
    if (*p->reason) refuse_kernel(g, p->reason);
  }
  if (g->state == EXPORTED) return post_stage(c, k, MAPPED, map_mailboxes(c, g));
  if (g->state == MAPPED) return start_test(c, k, &g->kernel);
  if (g->state == TESTED) g->state = READY;
  return start_in_kernel(c, k);
}

/* The payloads name the GPUs. Processes on one run in turns, so a kernel would spin away its whole
 * time slice. */
static seam_status start_set_up(collectives *c, collective_call *k) {
  for (int i = 0; i < c->node.size && !c->gpu->forced; i++)
    for (int j = i + 1; j < c->node.size; j++) {
      if (strncmp(posted_payload(c, i), posted_payload(c, j), GPU_ID_SIZE) != 0) continue;
      char reason[ERROR_TEXT_SIZE];
      snprintf(reason, sizeof reason,
               "ranks %d and %d share a GPU; device_collectives=on uses the kernel all the same", i,
               j);
      refuse_kernel(c->gpu, reason);
      return fall_back(c, k);
    }
  return post_stage(c, k, EXPORTED, export_mailbox(c, c->gpu));
}

/* ---- In the kernel ---- */

/* A first step's payload, once the kernel is ready. */
typedef struct {
  bool is_split, in_windows;
  work_addresses works[]; /* if in windows */
} call_payload;

static bool is_short(const collectives *c, const collective_call *k) {
  return k->works.bytes <= MOST_FLAGGED_BYTES / (size_t)c->node.size;
}

static size_t table_bytes(const collectives *c, const collective_call *k, bool in_windows) {
  const size_t ranks = in_windows ? (size_t)c->node.size : 0;
  return count_works(&k->works) * (sizeof(gpu_work) + ranks * sizeof(gpu_arrays));
}

static gpu_arrays arrays_at(const collectives *c, const void *in, const void *out) {
  const void *mailbox = c->gpu->mailbox->ipc.memory;
  return (gpu_arrays){distance_between(mailbox, in), distance_between(mailbox, out)};
}

/* Narrow floats travel as they are stored. */
static seam_status launch(collectives *c, collective_call *k, bool in_windows) {
  gpu_work *table = c->gpu->table.data;
  gpu_call call = {k->works.kind,
                   is_short(c, k) ? PROTOCOL_FLAGGED : PROTOCOL_SLICED,
                   count_works(&k->works),
                   0,
                   table,
                   table_bytes(c, k, in_windows)};
  if (in_windows) call.protocol = PROTOCOL_IN_WINDOWS;
  gpu_arrays *on_ranks = (gpu_arrays *)(table + call.nworks);
  for (size_t j = 0; j < call.nworks; j++) {
    const bound_work *w = &k->works.at[j];
    const size_t real = w->kernel.lane == LANE_F64 ? sizeof(double) : sizeof(float);
    table[j] = (gpu_work){.arrays = arrays_at(c, w->in, w->out),
                          .first_cell = call.cells,
                          .bytes = w->block,
                          .lane = w->kernel.lane,
                          .op = w->kernel.op,
                          .storage = w->shrink ? (uint16_t)w->given.type : 0,
                          .size = (uint16_t)(real >> w->shrink)};
    call.cells += (w->block + CELL_BYTES - 1) / CELL_BYTES;
    for (int i = 0; in_windows && i < c->node.size; i++) {
      const uint64_t *both = ((const call_payload *)posted_payload(c, i))->works[j];
      *on_ranks++ =
          arrays_at(c, device_windows_find(c, i, both[0]), device_windows_find(c, i, both[1]));
    }
  }
  return collective_kernel_run(&c->gpu->kernel, k->where.stream,
                               k->path == &path_beside_stream ? &k->event : NULL, &call);
}

static seam_status take_launches(collectives *c, collective_call *k) {
  node_agrees(c, k);
  return SEAM_OK;
}

/* A rank that splits the call may leave Seam before it has launched. Its peers stay until it has,
 * since what they go on to wait for on their streams would hang on that rank's host. */
static seam_status take_first_step(collectives *c, collective_call *k) {
  if (!node_agrees(c, k)) return SEAM_OK;
  if (count_payloads(c, PAYLOAD_GPU) < c->node.size) return fall_back(c, k);
  if (c->gpu->state == UNTRIED) return start_set_up(c, k);
  bool any_split = false, all_in_windows = true;
  for (int i = 0; i < c->node.size; i++) {
    const call_payload *p = posted_payload(c, i);
    any_split |= p->is_split;
    all_in_windows &= p->in_windows;
  }
  fail_here(c, k, launch(c, k, all_in_windows));
  return any_split ? post(c, k, 0, take_launches) : SEAM_OK;
}

/* Does all that may fail on this rank alone, while the peers can still be told. */
static seam_status write_payload(collectives *c, const collective_call *k, void *payload) {
  if (c->gpu->state == UNTRIED) return gpu_identify(c->device, payload);
  call_payload *p = payload;
  p->is_split = k->path == &path_beside_stream;
  p->in_windows = !is_short(c, k) &&
                  sizeof *p + count_works(&k->works) * sizeof *p->works <= PAYLOAD_BYTES &&
                  windows_locate(c->windows.on_device, &k->works, p->works);
  const size_t bytes = table_bytes(c, k, p->in_windows);
  TRY(buffer_reserve(&c->gpu->table, bytes));
  return collective_kernel_reserve(&c->gpu->kernel, bytes);
}

/* The node buffer is in shared memory, where a payload needs no length. */
static seam_status start_in_kernel(collectives *c, collective_call *k) {
  if (has_failed(k)) return start_within_node(c, k);
  if (c->gpu->state == REFUSED) return fall_back(c, k);
  fail_here(c, k, write_payload(c, k, next_slot(&c->node)->payload));
  return post_as(c, k, TO_ALL, PAYLOAD_GPU, 0, take_first_step);
}

/* ---- The paths ---- */

static seam_status join_stream(collectives *c, collective_call *k) {
  return c->device->ops->await(c->device, k->where.stream.handle, k->event);
}

static const call_path path_through_host = {start_within_node, .finish = upload};

/* A graph is one chain, so all ranks must record their kernels in one order. */
static const call_path path_in_stream = {start_in_kernel, PAYLOAD_GPU, BEGIN_COMPLETES, NULL};

/* A kernel waits for its peers' kernels, and each rank launches its own only from within Seam. So
 * a rank takes its first step once it tests or waits, not as it leaves for other work. */
static const call_path path_beside_stream = {start_in_kernel, PAYLOAD_GPU, BEGIN_DEFERS,
                                             join_stream};
