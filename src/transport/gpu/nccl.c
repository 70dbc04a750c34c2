/* The nccl transport: one group of sends and receives for each call, on a stream.
 *
 * A context has one communicator. NCCL's kernels wait for ever, so a heartbeat before and after
 * each group shows a watchdog thread where the stream is, and it aborts a group that lasts too
 * long. */
#include "device/program.h"
#include "transport/gpu/channel.h"
#include "transport/gpu/nccl_api.h"
#include "transport/module.h"

#include <time.h>

/* With more groups queued, a hung device could block the host inside NCCL, and so the watchdog. */
enum { MOST_AHEAD = 32, WATCH_PERIOD = 20 * MILLISECOND };

typedef struct {
  NCCL_CALLS(LIBRARY_MEMBER)
} nccl_calls;

static nccl_calls nccl, rccl;

static module libraries[] = {{.file = "libnccl.so.2",
                              .absence = "NCCL does not load",
                              NAMES(NCCL_CALLS(LIBRARY_SYMBOL)),
                              &nccl},
                             {.file = "librccl.so.1",
                              .absence = "RCCL does not load",
                              NAMES(NCCL_CALLS(LIBRARY_SYMBOL)),
                              &rccl}};

static module *library_for(const team *t) {
  return &libraries[team_device(t)->kind == &hip_device];
}

/* As device/heartbeat.inc writes it. */
typedef struct {
  _Atomic uint64_t beats;
  _Atomic uint64_t timeout;  /* of the group that is running, or 0 */
  _Atomic uint64_t finished; /* groups, without those in graphs */
} position;

typedef struct nccl_context {
  const nccl_calls *calls;
  device_pool pool;
  void *heartbeat, *beats; /* the kernel, and its count */
  device_memory shown;
  uint64_t queued;
  pthread_t watchdog;
  pthread_mutex_t lock; /* guards the rest */
  bool watched, ending;
  void *comm;
  kept_error error; /* once there is one, the communicator is the watchdog's to abort */
} nccl_context;

static const char *unavailable_reason(const team *t, const options *o) {
  const char *reason = gpu_unavailable_reason(t, o);
  return reason ? reason : module_load(library_for(t));
}

static seam_status check(const nccl_context *n, int error, const char *action) {
  return error
             ? FAIL(SEAM_ERR_DEVICE, "NCCL failed to %s: %s (error %d); NCCL_DEBUG=WARN says more",
                    action, n->calls->ncclGetErrorString(error), error)
             : SEAM_OK;
}

/* ---- The watchdog ---- */

static seam_status look(const nccl_context *n, uint64_t *seen, int64_t *since) {
  const position *p = (const void *)n->shown.host;
  const uint64_t beats = p->beats, timeout = p->timeout;
  if (beats != *seen || timeout == 0) *since = clock_now();
  *seen = beats;
  char time[OPTION_TEXT_SIZE];
  if (timeout && (uint64_t)(clock_now() - *since) > timeout)
    return FAIL(SEAM_ERR_TIMEOUT, "device_timeout: NCCL waited %s for a peer's device",
                option_spell(OPTION_DEVICE_TIMEOUT, (int64_t)timeout, time));
  int error = 0;
  n->calls->ncclCommGetAsyncError(n->comm, &error);
  return check(n, error == NCCL_IN_PROGRESS ? 0 : error, "move a message");
}

static void *watch(void *context) {
  nccl_context *n = context;
  uint64_t seen = 0;
  int64_t since = clock_now();
  bool failed = false;
  for (bool ending = false; !ending && !failed;) {
    nanosleep(&(struct timespec){.tv_nsec = WATCH_PERIOD}, NULL);
    pthread_mutex_lock(&n->lock);
    ending = n->ending;
    failed = n->error.status != SEAM_OK || !error_keep(&n->error, look(n, &seen, &since));
    pthread_mutex_unlock(&n->lock);
  }
  /* Ends the kernels at once, but returns only when their graphs have been destroyed. */
  if (failed) n->calls->ncclCommAbort(n->comm);
  return NULL;
}

static seam_status health(gpu_channel *c) {
  nccl_context *n = device_team_of(c->team)->nccl;
  pthread_mutex_lock(&n->lock);
  const seam_status status = error_raise(&n->error);
  pthread_mutex_unlock(&n->lock);
  return status;
}

/* ---- Calls ---- */

static seam_status heartbeat(nccl_context *n, const gpu_transfer *g, uint64_t timeout,
                             uint64_t finished) {
  const seam_kernel k = {
      .blocks = 1, .memory = {n->beats, n->shown.handle}, .numbers = {timeout, finished}};
  return device_launch(n->pool.device, g->stream.handle, n->heartbeat, &k);
}

/* Both ends skip an empty message. */
static seam_status queue_group(const gpu_channel *c, nccl_context *n, const gpu_transfer *g) {
  TRY(error_raise(&n->error));
  const nccl_calls *calls = n->calls;
  TRY(check(n, calls->ncclGroupStart(), "start a group"));
  int error = 0;
  for (int i = 0; i < c->npeers && !error; i++) {
    const gpu_pair *p = &g->pairs[i];
    if (p->matched && p->in.bytes)
      error = calls->ncclRecv((char *)g->space.handle + p->in.at, p->in.bytes, NCCL_BYTES,
                              c->ranks[i], n->comm, g->stream.handle);
    if (p->matched && p->out.bytes && !error)
      error = calls->ncclSend((char *)g->space.handle + p->out.at, p->out.bytes, NCCL_BYTES,
                              c->ranks[i], n->comm, g->stream.handle);
  }
  const int at_end = calls->ncclGroupEnd();
  return check(n, error ? error : at_end, "queue a call's messages");
}

/* A communicator that has missed a group is out of step, so it goes. */
static bool move(gpu_channel *c, gpu_transfer *g) {
  nccl_context *n = device_team_of(c->team)->nccl;
  const position *p = (const void *)n->shown.host;
  if (n->queued - p->finished >= MOST_AHEAD && transfer_note(g, health(c)) &&
      transfer_note(g, c->device->ops->health(c->device)))
    return false;
  transfer_note(g, heartbeat(n, g, c->timeout, 0));
  pthread_mutex_lock(&n->lock);
  const seam_status status = queue_group(c, n, g);
  transfer_note(g, status);
  error_keep(&n->error, status);
  pthread_mutex_unlock(&n->lock);
  transfer_note(g, heartbeat(n, g, 0, g->stream.capturing ? 0 : ++n->queued));
  return true;
}

/* ---- The communicator ---- */

void device_team_free(device_team *t) {
  nccl_context *n = t->nccl;
  if (!n) return;
  t->nccl = NULL;
  pthread_mutex_lock(&n->lock);
  n->ending = true;
  pthread_mutex_unlock(&n->lock);
  if (n->watched) pthread_join(n->watchdog, NULL);
  const gpu_scope scope = gpu_enter(t->device, true);
  if (n->comm && n->error.status == SEAM_OK) n->calls->ncclCommDestroy(n->comm);
  gpu_leave(scope);
  device_pool_free(&n->pool);
  pthread_mutex_destroy(&n->lock);
  free(n);
}

static seam_status create_context(const gpu_channel *c, nccl_context **made, nccl_id *id) {
  TRY(ALLOCATE_ZEROED(*made, 1));
  nccl_context *n = *made;
  n->pool.device = c->device;
  n->calls = library_for(c->team)->table;
  pthread_mutex_init(&n->lock, NULL);
  TRY(device_program(c->device, heartbeat_text, &n->heartbeat));
  TRY(device_pool_take(&n->pool, sizeof(uint64_t), &(uint64_t){0}, &n->beats));
  TRY(device_pool_pin(&n->pool, sizeof(position), &n->shown));
  return check(n, c->team->rank ? 0 : n->calls->ncclGetUniqueId(id), "start");
}

static seam_status join_communicator(nccl_context *n, const team *t, nccl_id id) {
  void *comm = NULL;
  TRY(check(n, n->calls->ncclCommInitRank(&comm, t->size, id, t->rank),
            "make a communicator, for which each rank needs a GPU of its own"));
  n->comm = comm;
  n->watched = pthread_create(&n->watchdog, NULL, watch, n) == 0;
  return n->watched ? SEAM_OK : FAIL(SEAM_ERR_UNAVAILABLE, "no thread can be started");
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  (void)setup;
  device_team *t = device_team_of(c->team);
  if (t->nccl) return team_agree(c->team, health(c));
  nccl_id id = {{0}};
  seam_status status = team_agree(c->team, create_context(c, &t->nccl, &id));
  if (status == SEAM_OK) status = team_broadcast(c->team, &id, sizeof id, 0);
  if (status == SEAM_OK) status = team_agree(c->team, join_communicator(t->nccl, c->team, id));
  if (status != SEAM_OK) device_team_free(t);
  return status;
}

static seam_status open_nccl(const channel_setup *setup, channel **c) {
  static const gpu_transport ops = {
      TRANSPORT_NCCL,     sizeof(gpu_channel), .shares_queue = true, .records_graphs = true,
      .connect = connect, .move = move,        .health = health};
  return gpu_channel_open(&ops, setup, c);
}

const transport nccl_transport = {.help = "NCCL or RCCL, ordered on streams",
                                  .unavailable_reason = unavailable_reason,
                                  .open_channel = open_nccl,
                                  .space = SEAM_DEVICE};
