/* Streams, events and graphs. Whoever needs a command runs it, and those before it. */
#include "driver.h"

#include <pthread.h>

typedef struct {
  struct stream *stream;
  uint64_t position; /* commands before it */
  bool asked;
} event;

typedef struct command {
  struct command *next;
  event awaited;
  void (*run)(const void *);
  bool outward;
  size_t bytes;
  _Alignas(16) char argument[];
} command;

typedef struct stream {
  struct stream *next;
  command *first, *last;
  uint64_t queued, wanted, done;
  bool busy, has_worker;
  int device;
  struct stream *graph; /* being recorded */
} stream;

static stream default_streams[DEVICES] = {{.next = &default_streams[1]}, {.device = 1}};
static stream *streams = default_streams;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t moved = PTHREAD_COND_INITIALIZER;
static int outward_commands; /* that have not ended */

/* With the lock. */
static void drain(stream *s, uint64_t position) {
  while (s->done < position) {
    if (s->busy) {
      pthread_cond_wait(&moved, &lock);
      continue;
    }
    command *c = s->first;
    s->busy = true;
    if (c->awaited.stream) drain(c->awaited.stream, c->awaited.position);
    pthread_mutex_unlock(&lock);
    if (c->run) c->run(c->argument);
    pthread_mutex_lock(&lock);
    s->first = c->next;
    s->done++;
    s->busy = false;
    outward_commands -= c->outward;
    free(c);
    pthread_cond_broadcast(&moved);
  }
}

UNCOUNTED static void *work(void *a_stream) {
  stand_in_depth++;
  stream *s = a_stream;
  pthread_mutex_lock(&lock);
  while (s->done < s->wanted) drain(s, s->wanted);
  s->has_worker = false;
  pthread_mutex_unlock(&lock);
  return NULL;
}

/* With the lock. Drains in the background. */
static void hurry(stream *s, uint64_t position) {
  if (position > s->wanted) s->wanted = position;
  if (s->has_worker || s->done >= s->wanted) return;
  pthread_t worker;
  RULE(pthread_create(&worker, NULL, work, s) == 0, "a thread can start");
  pthread_detach(worker);
  s->has_worker = true;
}

static void finish(stream *s) {
  pthread_mutex_lock(&lock);
  drain(s, s->queued);
  pthread_mutex_unlock(&lock);
}

static stream *stream_of(void *handle) {
  return handle ? handle : &default_streams[stand_in_state.current];
}

#define NEED_STREAM(handle)                                                                        \
  NEED_CONTEXT();                                                                                  \
  NEED(stream_of(handle)->device == stand_in_state.current, INVALID_HANDLE);                       \
  NEED(!stand_in.fault, stand_in.fault)

/* Events may not cross a graph's border, and Seam uses none inside one. */
#define NEED_RUNNING_STREAM(handle)                                                                \
  NEED_STREAM(handle);                                                                             \
  NEED(!stream_of(handle)->graph, GPU_CAPTURING)

static int enqueue(void *handle, const command *head, const void *argument) {
  NEED_STREAM(handle);
  stream *graph = stream_of(handle)->graph, *s = graph ? graph : stream_of(handle);
  command *c = memcpy(malloc(sizeof *c + head->bytes), head, sizeof *c);
  if (argument) memcpy(c->argument, argument, c->bytes);
  c->next = NULL;
  pthread_mutex_lock(&lock);
  *(s->first ? &s->last->next : &s->first) = c;
  s->last = c;
  s->queued++;
  outward_commands += c->outward && !graph;
  if (c->outward && !graph && !stand_in.paused) hurry(s, s->queued);
  pthread_mutex_unlock(&lock);
  return 0;
}

int stand_in_enqueue(void *handle, void (*run)(const void *), const void *argument, size_t bytes,
                     bool outward) {
  return enqueue(handle, &(command){.run = run, .outward = outward, .bytes = bytes}, argument);
}

bool stand_in_has_outward_work(void) {
  pthread_mutex_lock(&lock);
  const bool any = outward_commands > 0;
  pthread_mutex_unlock(&lock);
  return any;
}

int stand_in_synchronize(void) {
  NEED_CONTEXT();
  NEED(stand_in_state.captures == 0, GPU_CAPTURING);
  stand_in.host_waits++;
  for (stream *s = streams; s; s = s->next)
    if (s->device == stand_in_state.current) finish(s);
  return stand_in.fault;
}

int stand_in_get_priorities(int *lowest, int *highest) { return *lowest = 0, *highest = -1, 0; }

/* Streams here never wait for the default one, so no other kind is made. */
int stand_in_create_stream(void **handle, unsigned flags, int priority) {
  NEED_CONTEXT();
  NEED(flags == GPU_NON_BLOCKING && priority <= 0, INVALID_VALUE);
  stream *s = malloc(sizeof *s);
  *s = (stream){.next = streams, .device = stand_in_state.current};
  *handle = streams = s;
  return stand_in_state.alive++, 0;
}

/* Its work and its events stay valid. */
int stand_in_destroy_stream(void *handle) { return (void)handle, stand_in_state.alive--, 0; }

int stand_in_is_capturing(void *handle, int *state) {
  NEED_CONTEXT();
  return *state = stream_of(handle)->graph != NULL, 0;
}

/* ROCm before 6.1 refuses this during any capture, whatever the mode. */
int stand_in_query_stream(void *handle) {
  NEED(stand_in_state.captures == 0, GPU_CAPTURING);
  NEED_RUNNING_STREAM(handle);
  pthread_mutex_lock(&lock);
  const bool idle = !stream_of(handle)->first;
  pthread_mutex_unlock(&lock);
  return idle ? 0 : GPU_NOT_READY;
}

int stand_in_await(void *handle, void *e, unsigned flags) {
  NEED_RUNNING_STREAM(handle);
  return flags ? INVALID_VALUE : enqueue(handle, &(command){.awaited = *(event *)e}, NULL);
}

int stand_in_create_event(void **e, unsigned flags) {
  NEED_CONTEXT();
  NEED(flags == GPU_NO_TIMING, INVALID_VALUE);
  *e = calloc(1, sizeof(event));
  return stand_in_state.alive++, 0;
}

int stand_in_destroy_event(void *e) { return free(e), stand_in_state.alive--, 0; }

int stand_in_record(void *e, void *handle) {
  NEED_RUNNING_STREAM(handle);
  *(event *)e = (event){stream_of(handle), stream_of(handle)->queued, false};
  return 0;
}

/* Never ready when first asked, and never blocks. */
int stand_in_query_event(void *handle) {
  NEED_SAFETY();
  NEED(!stand_in.fault, stand_in.fault);
  event *e = handle;
  stand_in.host_waits++;
  if (!e->asked) return e->asked = true, GPU_NOT_READY;
  pthread_mutex_lock(&lock);
  (outward_commands > 0 ? hurry : drain)(e->stream, e->position);
  const bool done = e->stream->done >= e->position;
  pthread_mutex_unlock(&lock);
  if (!done) usleep(20); /* leaves the core to the workers */
  return done ? 0 : GPU_NOT_READY;
}

int stand_in_begin_capture(void *handle, int capture_mode) {
  NEED(handle && !stream_of(handle)->graph && capture_mode == 0, INVALID_VALUE);
  stream_of(handle)->graph = calloc(1, sizeof(stream));
  return stand_in_state.captures++, 0;
}

int stand_in_end_capture(void *handle, void **graph) {
  *graph = stream_of(handle)->graph;
  stream_of(handle)->graph = NULL;
  return stand_in_state.captures--, 0;
}

int stand_in_instantiate(void **runnable, void *graph, unsigned long long flags) {
  stand_in_state.graphs++;
  return *runnable = graph, flags != 0;
}

/* One object serves as the graph and as its instance, and it is never freed. */
int stand_in_destroy_graph(void *graph) { return !graph; }
int stand_in_destroy_runnable(void *graph) {
  stand_in_state.graphs--;
  return !graph;
}

int stand_in_replay(void *graph, void *handle) {
  for (const command *c = ((stream *)graph)->first; c; c = c->next)
    NEED(!enqueue(handle, c, c->argument), INVALID_VALUE);
  return 0;
}
