/* The nccl transport: one group of sends and receives for each call, on a stream.
 *
 * A context has one communicator. NCCL's kernels wait for ever, so a tick before and after each
 * group shows a watchdog thread where the stream is, and it aborts a group that lasts too long. */
#include "device/library.h"
#include "device/source.h"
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
  char obstacle[OBSTACLE_SIZE];
} nccl_library;

/* As device/tick.inc writes it. */
typedef struct {
  _Atomic uint64_t ticks;
  _Atomic uint64_t patience; /* of the group that is running, or 0 */
  _Atomic uint64_t finished; /* groups, without those in graphs */
} position;

typedef struct nccl_world {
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
} nccl_world;

static nccl_library nccl, rccl;

static void load_nccl(void) {
  library_load(NAMES("libnccl.so.2", ), NAMES(NCCL_CALLS(LIBRARY_SYMBOL)), &nccl.calls,
               nccl.obstacle);
}

static void load_rccl(void) {
  library_load(NAMES("librccl.so.1", ), NAMES(NCCL_CALLS(LIBRARY_SYMBOL)), &rccl.calls,
               rccl.obstacle);
}

static const nccl_library *library_for(const device *d) {
  static pthread_once_t once[] = {PTHREAD_ONCE_INIT, PTHREAD_ONCE_INIT};
  const bool amd = d->kind == &hip_device;
  pthread_once(&once[amd], amd ? load_rccl : load_nccl);
  return amd ? &rccl : &nccl;
}

static const char *obstacle(const team *t, const options *o) {
  if (gpu_obstacle(t, o)) return gpu_obstacle(t, o);
  return *library_for(team_device(t))->obstacle ? library_for(team_device(t))->obstacle : NULL;
}

static seam_status judge(const nccl_world *w, int error, const char *action) {
  return error
             ? FAIL(SEAM_ERR_DEVICE, "NCCL failed to %s: %s (error %d); NCCL_DEBUG=WARN says more",
                    action, w->library->calls.ncclGetErrorString(error), error)
             : SEAM_OK;
}

/* ---- The watchdog ---- */

/* With the lock. */
static void give_up(nccl_world *w, seam_status status) {
  w->status = status;
  snprintf(w->cause, sizeof w->cause, "%.199s", error_text());
  pthread_cond_signal(&w->wake);
}

static seam_status look(const nccl_world *w, uint64_t *seen, int64_t *since) {
  const position *p = (const void *)w->shown.host;
  const uint64_t ticks = p->ticks, patience = p->patience;
  if (ticks != *seen || patience == 0) *since = clock_now();
  *seen = ticks;
  char time[OPTION_TEXT_SIZE];
  if (patience && (uint64_t)(clock_now() - *since) > patience)
    return FAIL(SEAM_ERR_TIMEOUT, "device_timeout: NCCL waited %s for a peer's device",
                option_spell(OPTION_DEVICE_TIMEOUT, (int64_t)patience, time));
  int error = 0;
  w->library->calls.ncclCommGetAsyncError(w->comm, &error);
  return judge(w, error == NCCL_IN_PROGRESS ? 0 : error, "move a message");
}

static void *watch(void *world) {
  nccl_world *w = world;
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
  nccl_world *w = device_team_of(c->team)->commons->nccl;
  pthread_mutex_lock(&w->lock);
  const seam_status status = w->status == SEAM_OK ? SEAM_OK : FAIL(w->status, "%s", w->cause);
  pthread_mutex_unlock(&w->lock);
  return status;
}

/* ---- Calls ---- */

static seam_status tick(nccl_world *w, const flight *f, uint64_t patience, uint64_t finished) {
  const seam_kernel k = {
      .blocks = 1, .memory = {w->ticks.handle, w->shown.handle}, .numbers = {patience, finished}};
  return device_launch(w->pool.device, f->stream.handle, w->tick, &k);
}

/* Both ends skip an empty message. */
static seam_status queue_group(const gpu_channel *c, nccl_world *w, const flight *f) {
  if (w->status != SEAM_OK) return FAIL(w->status, "%s", w->cause);
  const __typeof__(nccl.calls) *calls = &w->library->calls;
  TRY(judge(w, calls->ncclGroupStart(), "start a group"));
  int error = 0;
  for (int i = 0; i < c->npeers && !error; i++) {
    const haul *h = &f->hauls[i];
    if (h->matched && h->in.bytes)
      error = calls->ncclRecv((char *)f->in.handle + h->in.at, h->in.bytes, NCCL_BYTES, c->ranks[i],
                              w->comm, f->stream.handle);
    if (h->matched && h->out.bytes && !error)
      error = calls->ncclSend((char *)f->out.handle + h->out.at, h->out.bytes, NCCL_BYTES,
                              c->ranks[i], w->comm, f->stream.handle);
  }
  const int at_end = calls->ncclGroupEnd();
  return judge(w, error ? error : at_end, "queue a call's messages");
}

/* A communicator that has missed a group is out of step, so it goes. */
static bool carry(gpu_channel *c, flight *f) {
  nccl_world *w = device_team_of(c->team)->commons->nccl;
  const position *p = (const void *)w->shown.host;
  if (w->queued - p->finished >= MOST_AHEAD && flight_note(f, health(c)) &&
      flight_note(f, c->device->ops->health(c->device)))
    return false;
  flight_note(f, tick(w, f, c->patience, 0));
  pthread_mutex_lock(&w->lock);
  const seam_status status = queue_group(c, w, f);
  if (!flight_note(f, status) && w->status == SEAM_OK) give_up(w, status);
  pthread_mutex_unlock(&w->lock);
  flight_note(f, tick(w, f, 0, f->stream.capturing ? 0 : ++w->queued));
  return true;
}

/* ---- The communicator ---- */

static seam_status end_communicator(void *world) {
  const nccl_world *w = world;
  return judge(w, w->library->calls.ncclCommDestroy(w->comm), "end");
}

void nccl_world_free(nccl_world *w) {
  if (!w) return;
  pthread_mutex_lock(&w->lock);
  w->ending = true;
  pthread_cond_signal(&w->wake);
  pthread_mutex_unlock(&w->lock);
  if (w->watched) pthread_join(w->watchdog, NULL);
  if (w->comm && w->status == SEAM_OK) gpu_visit(w->pool.device, end_communicator, w);
  device_pool_free(&w->pool);
  pthread_cond_destroy(&w->wake);
  pthread_mutex_destroy(&w->lock);
  free(w);
}

typedef struct {
  const team *team;
  nccl_world *world;
  nccl_id id;
} founding;

static seam_status create_world(void *argument) {
  founding *f = argument;
  TRY(ALLOCATE_ZEROED(f->world, 1));
  nccl_world *w = f->world;
  device *d = w->pool.device = team_device(f->team);
  w->library = library_for(d);
  pthread_mutex_init(&w->lock, NULL);
  pthread_cond_init(&w->wake, NULL);
  TRY(device_program(d, tick_text, &w->tick));
  TRY(device_pool_take(&w->pool, sizeof(uint64_t), false, &w->ticks));
  TRY(gpu_clear(d, w->ticks.handle, sizeof(uint64_t)));
  TRY(device_pool_take(&w->pool, sizeof(position), true, &w->shown));
  memset(w->shown.host, 0, sizeof(position));
  return judge(w, f->team->rank ? 0 : w->library->calls.ncclGetUniqueId(&f->id), "start");
}

static seam_status join_world(void *argument) {
  const founding *f = argument;
  nccl_world *w = f->world;
  void *comm = NULL;
  TRY(judge(w, w->library->calls.ncclCommInitRank(&comm, f->team->size, f->id, f->team->rank),
            "make a communicator, for which each rank needs a GPU of its own"));
  w->comm = comm;
  w->watched = pthread_create(&w->watchdog, NULL, watch, w) == 0;
  return w->watched ? SEAM_OK : FAIL(SEAM_ERR_UNAVAILABLE, "no thread can be started");
}

static seam_status found_world(team *t, founding *f) {
  TRY(team_agree(t, gpu_visit(team_device(t), create_world, f)));
  TRY(team_reduce(t, (int64_t *)(void *)&f->id, sizeof f->id / sizeof(int64_t), MPI_BOR));
  return team_agree(t, gpu_visit(team_device(t), join_world, f));
}

static seam_status connect(gpu_channel *c, const options *o, const peer_layout *peers) {
  (void)o, (void)peers;
  if (device_team_of(c->team)->commons->nccl) return team_agree(c->team, health(c));
  founding f = {.team = c->team};
  const seam_status status = found_world(c->team, &f);
  if (status == SEAM_OK)
    device_team_of(c->team)->commons->nccl = f.world;
  else
    nccl_world_free(f.world);
  return status;
}

static seam_status open_nccl(const channel_setup *setup, channel **c) {
  static const gpu_carrier carrier = {
      TRANSPORT_NCCL,     sizeof(gpu_channel), .shares_queue = true, .records_graphs = true,
      .connect = connect, .carry = carry,      .health = health};
  return gpu_channel_open(&carrier, setup, c);
}

const transport nccl_transport = {.help = "NCCL or RCCL, ordered on streams",
                                  .unavailable_reason = obstacle,
                                  .open_channel = open_nccl,
                                  .space = SEAM_DEVICE};
