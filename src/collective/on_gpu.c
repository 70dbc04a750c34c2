/* A call whose works are all on a GPU, among the ranks of one node. The hosts compare it on the
 * node buffer, without waiting for any stream, and each launches the kernel only if all can.
 * Otherwise they open it again on the host. The first such call also sets up the kernel's window.
 */
#include "collective/on_gpu.h"

#include "collective/phases.h"

#include <stdio.h>

/* Over all ranks. Flagged words halve the bandwidth, and every rank folds everything. */
enum { MOST_FLAGGED_BYTES = 64 << 10 };

static call_phase open_on_gpu;
static const call_path path_through_host, path_in_stream, path_beside_stream;

static void refuse_kernel(gpu_path *g, const char *reason) {
  snprintf(g->reason, sizeof g->reason, "%.*s", ERROR_TEXT_SIZE - 1, reason);
  g->state = KERNEL_REFUSED;
}

static const char *evident_reason(const collectives *c, const device *d, const options *o) {
  if (!device_is_gpu(d)) return "only CUDA and HIP have collective kernels";
  if (o->value[OPTION_DEVICE_COLLECTIVES] == CHOICE_OFF) return "device_collectives is off";
  if (!on_one_node(c)) return "the ranks are on several nodes";
  if (!c->node.shared) return "the context uses no shared memory";
  return c->node.size > MOST_GPU_RANKS ? "the node has more than 64 ranks" : NULL;
}

seam_status gpu_path_open(collectives *c, const options *o) {
  TRY(ALLOCATE_ZEROED(c->gpu, 1));
  device *d = c->device;
  gpu_path *g = c->gpu;
  const char *reason = evident_reason(c, d, o);
  g->possible = !reason;
  g->forced = o->value[OPTION_DEVICE_COLLECTIVES] == CHOICE_ON;
  g->launcher = (launcher){.device = d,
                           .rank = c->team->rank,
                           .ranks = c->team->size,
                           .timeout = o->value[OPTION_DEVICE_TIMEOUT]};
  g->windows = (device_windows){.team = c->team, .device = d, .hook = &c->queue.hook};
  if (reason) refuse_kernel(g, reason);
  return SEAM_OK;
}

seam_status gpu_path_status(const collectives *c) {
  return c->gpu->state == KERNEL_READY ? launcher_status(&c->gpu->launcher) : SEAM_OK;
}

/* Calls in flight may yet map or use windows, so they run first. */
void gpu_path_unmap(collectives *c) {
  if (!c->gpu->possible || mpi_has_ended) return;
  collectives_drain(c);
  device_windows *all = &c->gpu->windows;
  if (c->team->abandoned || !all->exported) return;
  device_windows_unmap(all, &c->gpu->window);
  all->exported = collectives_open_call(c, c->team->limits, &(int64_t){0}, 1) != SEAM_OK;
}

void gpu_path_close(collectives *c) {
  launcher_close(&c->gpu->launcher);
  device_windows_close(&c->gpu->windows, &c->gpu->window);
  free(c->gpu->table.data);
  free(c->gpu);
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

/* ---- Through the host after all ---- */

/* `reason` holds unless the kernel is refused for all calls. */
static seam_status check_host_path(const gpu_path *g, const collective_call *k,
                                   const char *reason) {
  const bool refused = g->state == KERNEL_REFUSED;
  if (refused && g->forced)
    return FAIL(SEAM_ERR_UNAVAILABLE, "device_collectives is on, but %s", g->reason);
  if (!k->staging.stream.capturing) return SEAM_OK;
  return FAIL(SEAM_ERR_UNAVAILABLE,
              "this collective passes through the host, so it cannot be recorded in a graph: %s",
              refused ? g->reason : reason);
}

static seam_status download(const collectives *c, collective_call *k, void *stream) {
  TRY(staging_download(&k->staging, &k->works, c->team, stream));
  return works_check_arrays(&k->works, c->team);
}

static seam_status mark_inputs(collective_call *k) {
  device *d = k->staging.device;
  return d->ops->record(d, k->staging.stream.handle, &k->staging.event);
}

static seam_status take_marked_inputs(collectives *c, collective_call *k) {
  fail_here(c, k, download(c, k, k->staging.device->service));
  return open_within_node(c, k);
}

/* The caller's stream may by now hold later work, which is not to be waited for. */
static seam_status fall_back(collectives *c, collective_call *k) {
  const bool marked = k->path == &path_beside_stream;
  k->path = &path_through_host;
  seam_status mine = check_host_path(c->gpu, k, "another rank's works do");
  if (mine == SEAM_OK && !marked) mine = mark_inputs(k);
  fail_here(c, k, mine);
  if (mine != SEAM_OK) return open_within_node(c, k);
  return after_event(c, k, k->staging.event, take_marked_inputs);
}

/* Only CUDA and HIP give addresses that can be compared. */
seam_status gpu_path_prepare(collectives *c, collective_call *k, bool split) {
  const device_staging *s = &k->staging;
  if (device_is_gpu(s->device)) TRY(works_check_arrays(&k->works, c->team));
  k->path = c->gpu->state == KERNEL_REFUSED || s->mixed ? &path_through_host
            : split && !s->stream.capturing             ? &path_beside_stream
                                                        : &path_in_stream;
  if (k->path == &path_beside_stream) return mark_inputs(k);
  if (k->path == &path_in_stream) return SEAM_OK;
  TRY(check_host_path(c->gpu, k, "some of its works are there"));
  return download(c, k, s->stream.handle);
}

/* ---- Setting up. A failure here only sends this call and all later ones through the host. ---- */

typedef struct {
  ipc_handle handle;
  char reason[ERROR_TEXT_SIZE];
} readiness;

static const void *payload_of(const collectives *c, int rank) {
  return posted_slot(&c->node, rank)->payload;
}

static seam_status post_readiness(collectives *c, collective_call *k, seam_status mine,
                                  call_phase *next) {
  readiness r = {.handle = c->gpu->window.shared.handle};
  if (mine != SEAM_OK)
    snprintf(r.reason, sizeof r.reason, "on rank %d, %.480s", c->team->rank, error_text());
  memcpy(next_slot(&c->node)->payload, &r, sizeof r);
  return post(c, k, sizeof r, OFFER_NOTHING, next);
}

static bool all_are_ready(collectives *c) {
  for (int i = 0; i < c->node.size; i++) {
    const readiness *r = payload_of(c, i);
    if (*r->reason) return refuse_kernel(c->gpu, r->reason), false;
  }
  return true;
}

static seam_status take_outcomes(collectives *c, collective_call *k) {
  if (all_are_ready(c)) c->gpu->state = KERNEL_READY;
  return open_on_gpu(c, k);
}

static seam_status post_outcome(collectives *c, collective_call *k) {
  return post_readiness(c, k, launcher_test_result(&c->gpu->launcher), take_outcomes);
}

/* Some machines map a peer's memory and then lose the stores to it. The host's path is at hand, so
 * that is not worth a long wait. */
static seam_status take_mappings(collectives *c, collective_call *k) {
  const int64_t brief = 30 * SECOND;
  launcher *l = &c->gpu->launcher;
  if (!all_are_ready(c)) return fall_back(c, k);
  const seam_status mine =
      launcher_self_test(l, c->gpu->forced ? GREATER(l->timeout, brief) : brief);
  if (mine != SEAM_OK) return post_readiness(c, k, mine, take_outcomes);
  return after_event(c, k, l->launched.event, post_outcome);
}

static seam_status map_windows(collectives *c) {
  gpu_path *g = c->gpu;
  for (int i = 0; i < c->node.size; i++) {
    const readiness *r = payload_of(c, i);
    TRY(device_window_import(&g->windows, &g->window, i, &r->handle));
  }
  return launcher_connect(&g->launcher, g->window.ranks);
}

static seam_status take_handles(collectives *c, collective_call *k) {
  if (!all_are_ready(c)) return fall_back(c, k);
  c->gpu->windows.exported = true;
  return post_readiness(c, k, map_windows(c), take_mappings);
}

/* Processes on one GPU run in turns, so a kernel would spin away its whole time slice. */
static bool ranks_share_a_gpu(collectives *c) {
  for (int i = 0; i < c->node.size; i++)
    for (int j = i + 1; j < c->node.size; j++) {
      if (strncmp(payload_of(c, i), payload_of(c, j), GPU_ID_SIZE) != 0) continue;
      char reason[ERROR_TEXT_SIZE];
      snprintf(reason, sizeof reason,
               "ranks %d and %d share a GPU; device_collectives=on uses the kernel all the same", i,
               j);
      return refuse_kernel(c->gpu, reason), true;
    }
  return false;
}

static seam_status set_up(collectives *c, collective_call *k) {
  gpu_path *g = c->gpu;
  if (!g->forced && ranks_share_a_gpu(c)) return fall_back(c, k);
  seam_status mine =
      device_window_export(&g->windows, &g->window, launcher_window_bytes(c->node.size));
  if (mine == SEAM_OK) mine = launcher_open(&g->launcher);
  return post_readiness(c, k, mine, take_handles);
}

/* ---- The call itself ---- */

/* An opening's payload, once the kernel is ready. */
typedef struct {
  bool beside, in_windows;
  window_place places[][2]; /* if in windows: of each work's input and output */
} kernel_offer;

static size_t count_works(const collective_call *k) { return (size_t)(k->works.end - k->works.at); }

static bool is_short(const collectives *c, const collective_call *k) {
  return k->works.bytes <= MOST_FLAGGED_BYTES / (size_t)c->node.size;
}

static size_t table_bytes(const collectives *c, const collective_call *k, bool in_windows) {
  const size_t ranks = in_windows ? (size_t)c->node.size : 0;
  return count_works(k) * (sizeof(gpu_work) + ranks * sizeof(gpu_arrays));
}

static bool locate_works(const collectives *c, const collective_call *k, kernel_offer *r) {
  const work_list *list = &k->works;
  if (is_short(c, k) || list->crossed ||
      sizeof *r + count_works(k) * sizeof *r->places > PAYLOAD_BYTES)
    return false;
  for (const bound_work *w = list->at; w < list->end; w++) {
    window_place *both = r->places[w - list->at];
    both[0] = device_windows_locate(&c->gpu->windows, w->in, work_in_bytes(list, w, c->team));
    both[1] = device_windows_locate(&c->gpu->windows, w->out, work_out_bytes(list, w, c->team));
    if (!both[0].window || !both[1].window) return false;
  }
  return true;
}

static gpu_arrays arrays_at(const collectives *c, const void *in, const void *out) {
  const void *window = c->gpu->window.memory;
  return (gpu_arrays){distance_between(window, in), distance_between(window, out)};
}

/* Returns the count of cells. Narrow floats travel as they are stored. */
static size_t list_works(const collectives *c, const collective_call *k, gpu_work *to) {
  size_t cells = 0;
  for (const bound_work *w = k->works.at; w < k->works.end; w++) {
    const size_t real = w->kernel.lane == LANE_F64 ? sizeof(double) : sizeof(float);
    *to++ = (gpu_work){.arrays = arrays_at(c, w->in, w->out),
                       .first_cell = cells,
                       .bytes = w->block,
                       .lane = w->kernel.lane,
                       .op = w->kernel.op,
                       .storage = w->shrink ? (uint16_t)w->type : 0,
                       .size = (uint16_t)(real >> w->shrink)};
    cells += (w->block + CELL_BYTES - 1) / CELL_BYTES;
  }
  return cells;
}

static void list_arrays(const collectives *c, size_t nworks, gpu_arrays *to) {
  for (size_t j = 0; j < nworks; j++)
    for (int i = 0; i < c->node.size; i++) {
      const window_place *both = ((const kernel_offer *)payload_of(c, i))->places[j];
      *to++ = arrays_at(c, device_windows_find(&c->gpu->windows, i, both[0]),
                        device_windows_find(&c->gpu->windows, i, both[1]));
    }
}

static seam_status launch(collectives *c, collective_call *k) {
  bool in_windows = true;
  for (int i = 0; i < c->node.size; i++)
    in_windows = in_windows && ((const kernel_offer *)payload_of(c, i))->in_windows;
  gpu_work *table = c->gpu->table.data;
  const gpu_call call = {.kind = k->works.kind,
                         .protocol = in_windows       ? PROTOCOL_RESIDENT
                                     : is_short(c, k) ? PROTOCOL_FLAGGED
                                                      : PROTOCOL_SLICED,
                         .nworks = count_works(k),
                         .cells = list_works(c, k, table),
                         .table = table,
                         .table_bytes = table_bytes(c, k, in_windows)};
  if (in_windows) list_arrays(c, call.nworks, (gpu_arrays *)(table + call.nworks));
  return launcher_run(&c->gpu->launcher, k->staging.stream,
                      k->path == &path_beside_stream ? &k->staging.event : NULL, &call);
}

static seam_status take_launches(collectives *c, collective_call *k) {
  node_agrees(c, k);
  return SEAM_OK;
}

/* A rank that splits the call may leave Seam before it has launched. Its peers stay until it has,
 * since what they go on to wait for on their streams would hang on that rank's host. */
static seam_status launch_everywhere(collectives *c, collective_call *k) {
  bool is_split = false;
  for (int i = 0; i < c->node.size; i++)
    is_split |= ((const kernel_offer *)payload_of(c, i))->beside;
  fail_here(c, k, launch(c, k));
  return is_split ? post(c, k, 0, OFFER_NOTHING, take_launches) : SEAM_OK;
}

static seam_status take_offers(collectives *c, collective_call *k) {
  if (!node_agrees(c, k)) return SEAM_OK;
  if (count_offers(c, OFFER_KERNEL) < c->node.size) return fall_back(c, k);
  return c->gpu->state == KERNEL_UNTRIED ? set_up(c, k) : launch_everywhere(c, k);
}

/* Does all that may fail on this rank alone, while the peers can still be told. */
static seam_status write_offer(collectives *c, const collective_call *k) {
  gpu_path *g = c->gpu;
  void *payload = next_slot(&c->node)->payload;
  if (g->state == KERNEL_UNTRIED) return gpu_identify(g->launcher.device, payload);
  kernel_offer *r = payload;
  r->beside = k->path == &path_beside_stream;
  r->in_windows = locate_works(c, k, r);
  const size_t bytes = table_bytes(c, k, r->in_windows);
  TRY(buffer_reserve(&g->table, bytes));
  return launcher_reserve(&g->launcher, bytes);
}

/* The node buffer is in shared memory, where a payload needs no length. */
static seam_status open_on_gpu(collectives *c, collective_call *k) {
  if (k->status != SEAM_OK) return open_within_node(c, k);
  if (c->gpu->state == KERNEL_REFUSED) return fall_back(c, k);
  fail_here(c, k, write_offer(c, k));
  return post(c, k, 0, OFFER_KERNEL, take_offers);
}

/* ---- The paths ---- */

static seam_status upload(const collectives *c, const collective_call *k) {
  return staging_upload(&k->staging, &k->works, c->team);
}

static seam_status join_stream(const collectives *c, const collective_call *k) {
  return c->device->ops->await(c->device, k->staging.stream.handle, k->staging.event);
}

static const call_path path_through_host = {open_within_node, .finish = upload};

/* A graph is one chain, so all ranks must record their kernels in one order. */
static const call_path path_in_stream = {open_on_gpu, OFFER_KERNEL, BEGIN_COMPLETES, NULL};

/* A kernel waits for its peers' kernels, and each rank launches its own only from within Seam. So
 * a rank offers a call to the kernel once it tests or waits, not as it leaves for other work. */
static const call_path path_beside_stream = {open_on_gpu, OFFER_KERNEL, BEGIN_DEFERS, join_stream};
