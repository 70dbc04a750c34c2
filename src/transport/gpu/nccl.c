/* The nccl transport: one group of sends and receives for each call, on a stream.
 *
 * A context has one communicator. NCCL's kernels wait for ever, so a tick before and after each
 * group shows a watchdog thread where the stream is, and it aborts a group that lasts too long. */
#include "device/library.h"
#include "device/program.h"
#include "transport/gpu/channel.h"
#include "transport/gpu/nccl_api.h"

#include <stdio.h>
#include <time.h>

/* With more groups queued, a hung device could block the host inside NCCL, and so the watchdog. */
enum { MOST_AHEAD = 32, WATCH_PERIOD = 50 * MILLISECOND };

typedef struct {
  struct {
    NCCL_CALLS(LIBRARY_MEMBER)
  } calls;
  char reason[REASON_SIZE];
} nccl_library;

/* As device/tick.inc writes it. */
typedef struct {
  _Atomic uint64_t ticks;
  _Atomic uint64_t timeout;  /* of the group that is running, or 0 */
  _Atomic uint64_t finished; /* groups, without those in graphs */
} position;

typedef struct nccl_context {
  const nccl_library *library;
  device_pool pool;
  void *tick;
  device_memory ticks, shown;
  uint64_t queued;
  pthread_t watchdog;
  pthread_mutex_t lock; /* guards the rest */
  pthread_cond_t wake;
  bool watched, ending;
  void *comm;
  seam_status status; /* once it is a failure, the communicator is the watchdog's to abort */
  char cause[200];
} nccl_context;

static nccl_library nccl, rccl;

static void load_nccl(void) {
  library_load(NAMES("libnccl.so.2", ), NAMES(NCCL_CALLS(LIBRARY_SYMBOL)), &nccl.calls,
               nccl.reason);
}

static void load_rccl(void) {
  library_load(NAMES("librccl.so.1", ), NAMES(NCCL_CALLS(LIBRARY_SYMBOL)), &rccl.calls,
               rccl.reason);
}

static const nccl_library *library_for(const device *d) {
  static pthread_once_t once[] = {PTHREAD_ONCE_INIT, PTHREAD_ONCE_INIT};
  const bool amd = d->kind == &hip_device;
  pthread_once(&once[amd], amd ? load_rccl : load_nccl);
  return amd ? &rccl : &nccl;
}

static const char *unavailable_reason(const team *t, const options *o) {
  if (gpu_unavailable_reason(t, o)) return gpu_unavailable_reason(t, o);
  return *library_for(team_device(t))->reason ? library_for(team_device(t))->reason : NULL;
}

static seam_status check(const nccl_context *w, int error, const char *action) {
  return error
             ? FAIL(SEAM_ERR_DEVICE, "NCCL failed to %s: %s (error %d); NCCL_DEBUG=WARN says more",
                    action, w->library->calls.ncclGetErrorString(error), error)
             : SEAM_OK;
}

/* ---- The watchdog ---- */

/* With the lock. */
static void give_up(nccl_context *w, seam_status status) {
  w->status = status;
  snprintf(w->cause, sizeof w->cause, "%.199s", error_text());
  pthread_cond_signal(&w->wake);
}

static seam_status look(const nccl_context *w, uint64_t *seen, int64_t *since) {
  const position *p = (const void *)w->shown.host;
  const uint64_t ticks = p->ticks, timeout = p->timeout;
  if (ticks != *seen || timeout == 0) *since = clock_now();
  *seen = ticks;
  char time[OPTION_TEXT_SIZE];
  if (timeout && (uint64_t)(clock_now() - *since) > timeout)
    return FAIL(SEAM_ERR_TIMEOUT, "device_timeout: NCCL waited %s for a peer's device",
                option_spell(OPTION_DEVICE_TIMEOUT, (int64_t)timeout, time));
  int error = 0;
  w->library->calls.ncclCommGetAsyncError(w->comm, &error);
  return check(w, error == NCCL_IN_PROGRESS ? 0 : error, "move a message");
}

static void *watch(void *context) {
  nccl_context *w = context;
  uint64_t seen = 0;
  int64_t since = clock_now();
  pthread_mutex_lock(&w->lock);
  while (!w->ending && w->status == SEAM_OK) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WATCH_PERIOD) / SECOND;
    until.tv_nsec = (until.tv_nsec + WATCH_PERIOD) % SECOND;
    pthread_cond_timedwait(&w->wake, &w->lock, &until);
    const seam_status status = w->status == SEAM_OK ? look(w, &seen, &since) : SEAM_OK;
    if (status != SEAM_OK) give_up(w, status);
  }
  const bool failed = w->status != SEAM_OK;
  pthread_mutex_unlock(&w->lock);
  /* Ends the kernels at once, but returns only when their graphs have been destroyed. */
  if (failed) w->library->calls.ncclCommAbort(w->comm);
  return NULL;
}

static seam_status health(gpu_channel *c) {
  nccl_context *w = device_team_of(c->team)->nccl;
  pthread_mutex_lock(&w->lock);
  const seam_status status = w->status == SEAM_OK ? SEAM_OK : FAIL(w->status, "%s", w->cause);
  pthread_mutex_unlock(&w->lock);
  return status;
}

/* ---- Calls ---- */

static seam_status tick(nccl_context *w, const gpu_transfer *g, uint64_t timeout,
                        uint64_t finished) {
  const seam_kernel k = {
      .blocks = 1, .memory = {w->ticks.handle, w->shown.handle}, .numbers = {timeout, finished}};
  return device_launch(w->pool.device, g->stream.handle, w->tick, &k);
}

/* Both ends skip an empty message. */
static seam_status queue_group(const gpu_channel *c, nccl_context *w, const gpu_transfer *g) {
  if (w->status != SEAM_OK) return FAIL(w->status, "%s", w->cause);
  const __typeof__(nccl.calls) *calls = &w->library->calls;
  TRY(check(w, calls->ncclGroupStart(), "start a group"));
  int error = 0;
  for (int i = 0; i < c->npeers && !error; i++) {
    const gpu_pair *h = &g->pairs[i];
    if (h->matched && h->in.bytes)
      error = calls->ncclRecv(received_from(g, g->space.handle, i), h->in.bytes, NCCL_BYTES,
                              c->ranks[i], w->comm, g->stream.handle);
    if (h->matched && h->out.bytes && !error)
      error = calls->ncclSend(sent_to(g, g->space.handle, i), h->out.bytes, NCCL_BYTES, c->ranks[i],
                              w->comm, g->stream.handle);
  }
  const int at_end = calls->ncclGroupEnd();
  return check(w, error ? error : at_end, "queue a call's messages");
}

/* A communicator that has missed a group is out of step, so it goes. */
static bool move(gpu_channel *c, gpu_transfer *g) {
  nccl_context *w = device_team_of(c->team)->nccl;
  const position *p = (const void *)w->shown.host;
  if (w->queued - p->finished >= MOST_AHEAD && transfer_note(g, health(c)) &&
      transfer_note(g, c->device->ops->health(c->device)))
    return false;
  transfer_note(g, tick(w, g, c->timeout, 0));
  pthread_mutex_lock(&w->lock);
  const seam_status status = queue_group(c, w, g);
  if (!transfer_note(g, status) && w->status == SEAM_OK) give_up(w, status);
  pthread_mutex_unlock(&w->lock);
  transfer_note(g, tick(w, g, 0, g->stream.capturing ? 0 : ++w->queued));
  return true;
}

/* ---- The communicator ---- */

static seam_status end_communicator(void *context) {
  const nccl_context *w = context;
  return check(w, w->library->calls.ncclCommDestroy(w->comm), "end");
}

void nccl_context_free(nccl_context *w) {
  if (!w) return;
  pthread_mutex_lock(&w->lock);
  w->ending = true;
  pthread_cond_signal(&w->wake);
  pthread_mutex_unlock(&w->lock);
  if (w->watched) pthread_join(w->watchdog, NULL);
  if (w->comm && w->status == SEAM_OK) gpu_call_library(w->pool.device, end_communicator, w);
  device_pool_free(&w->pool);
  pthread_cond_destroy(&w->wake);
  pthread_mutex_destroy(&w->lock);
  free(w);
}

typedef struct {
  const team *team;
  nccl_context *context;
  nccl_id id;
} nccl_setup;

static seam_status create_context(void *argument) {
  nccl_setup *s = argument;
  TRY(ALLOCATE_ZEROED(s->context, 1));
  nccl_context *w = s->context;
  device *d = w->pool.device = team_device(s->team);
  w->library = library_for(d);
  pthread_mutex_init(&w->lock, NULL);
  pthread_cond_init(&w->wake, NULL);
  TRY(device_program(d, tick_text, &w->tick));
  TRY(device_pool_take(&w->pool, sizeof(uint64_t), &(uint64_t){0}, &w->ticks.handle));
  TRY(device_pool_pin(&w->pool, sizeof(position), &w->shown));
  return check(w, s->team->rank ? 0 : w->library->calls.ncclGetUniqueId(&s->id), "start");
}

static seam_status join_communicator(void *argument) {
  const nccl_setup *s = argument;
  nccl_context *w = s->context;
  void *comm = NULL;
  TRY(check(w, w->library->calls.ncclCommInitRank(&comm, s->team->size, s->id, s->team->rank),
            "make a communicator, for which each rank needs a GPU of its own"));
  w->comm = comm;
  w->watched = pthread_create(&w->watchdog, NULL, watch, w) == 0;
  return w->watched ? SEAM_OK : FAIL(SEAM_ERR_UNAVAILABLE, "no thread can be started");
}

static seam_status set_up(team *t, nccl_setup *s) {
  TRY(team_agree(t, gpu_call_library(team_device(t), create_context, s)));
  TRY(team_reduce(t, (int64_t *)(void *)&s->id, sizeof s->id / sizeof(int64_t), MPI_BOR));
  return team_agree(t, gpu_call_library(team_device(t), join_communicator, s));
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  (void)setup;
  if (device_team_of(c->team)->nccl) return team_agree(c->team, health(c));
  nccl_setup s = {.team = c->team};
  const seam_status status = set_up(c->team, &s);
  if (status == SEAM_OK)
    device_team_of(c->team)->nccl = s.context;
  else
    nccl_context_free(s.context);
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
