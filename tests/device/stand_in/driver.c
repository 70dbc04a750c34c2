/* The driver's calls. For one thread at a time. */
#include "../graph_api.h"
#include "device/gpu_api.h"
#include "stand_in.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEVICES = 2, HIP_VERSION = 70000000 };
enum { INVALID_VALUE = 1, NO_CONTEXT = 201, INVALID_HANDLE = 400, NOT_WHILE_CAPTURING = 900 };

#define NEED(condition, error)                                                                     \
  if (!(condition)) return error
#define NEED_CONTEXT() NEED(current >= 0, NO_CONTEXT)
#define NEED_SAFETY()                                                                              \
  NEED(current >= 0 && (captures == 0 || mode == GPU_RELAXED),                                     \
       current < 0 ? NO_CONTEXT : NOT_WHILE_CAPTURING)

typedef struct block {
  struct block *next;
  char *address, *contents; /* equal for pinned memory */
  size_t bytes;
  int device;
} block;

typedef struct {
  struct stream *stream;
  uint64_t position; /* commands before it */
  bool asked;
} event;

typedef struct command {
  struct command *next;
  event awaited;
  void *module;
  unsigned blocks, threads;
  char *memory[4]; /* a kernel's, or a copy's destination and source */
  size_t bytes;
  uint64_t numbers[16];
} command;

typedef struct stream {
  struct stream *next;
  command *first, *last;
  uint64_t queued, done;
  int device;
  struct stream *graph; /* being recorded */
} stream;

stand_in_controls stand_in;
static block *blocks;
static stream default_streams[DEVICES] = {{.next = &default_streams[1]}, {.device = 1}};
static stream *streams = default_streams;
static int contexts[DEVICES] = {0, 1}, current, stack[8], depth, mode, captures, alive;
static char *next_address = (char *)((uintptr_t)1 << 56);

__attribute__((destructor)) static void check_leaks(void) {
  if (alive == 0) return;
  fprintf(stderr, "the stand-in driver has %d objects left\n", alive);
  _exit(EXIT_FAILURE);
}

static block *block_at(const void *address) {
  block *b = blocks;
  while (b && (uintptr_t)address - (uintptr_t)b->address >= b->bytes) b = b->next;
  return b;
}

/* NULL unless all the bytes are in one block of the kind. */
static char *reach(const char *address, size_t bytes, bool pinned) {
  const block *b = block_at(address);
  if (!b || (b->address == b->contents) != pinned || b->device != current) return NULL;
  return address + bytes <= b->address + b->bytes ? b->contents + (address - b->address) : NULL;
}

static void drain(stream *s, uint64_t position) {
  for (; s->done < position; s->done++) {
    command *c = s->first;
    if (c->awaited.stream) drain(c->awaited.stream, c->awaited.position);
    if (c->bytes) memcpy(c->memory[0], c->memory[1], c->bytes);
    if (c->module && !stand_in.skips_kernels)
      run_grid(c->module, c->blocks, c->threads, c->memory, c->numbers);
    s->first = c->next;
    free(c);
  }
}

static stream *stream_of(void *handle) { return handle ? handle : &default_streams[current]; }

static int check_stream(void *handle) {
  NEED_CONTEXT();
  NEED(stream_of(handle)->device == current, INVALID_HANDLE);
  return stand_in.fault;
}

static int enqueue(void *handle, command c) {
  NEED(!check_stream(handle), check_stream(handle));
  stream *s = stream_of(handle)->graph ? stream_of(handle)->graph : stream_of(handle);
  c.next = NULL;
  command *copy = memcpy(malloc(sizeof c), &c, sizeof c);
  *(s->first ? &s->last->next : &s->first) = copy;
  s->last = copy;
  s->queued++;
  return 0;
}

static int do_count_devices(int *count) { return *count = DEVICES, 0; }
static int do_get_device(int *device, int ordinal) { return *device = ordinal, ordinal >= DEVICES; }
static int do_get_priorities(int *lowest, int *highest) { return *lowest = 0, *highest = -1, 0; }

static int do_get_name(char *name, int size, int device) {
  snprintf(name, (size_t)size, "stand-in %d", device);
  return 0;
}

static int do_synchronize(void) {
  NEED_CONTEXT();
  NEED(captures == 0, NOT_WHILE_CAPTURING);
  stand_in.host_waits++;
  for (stream *s = streams; s; s = s->next)
    if (s->device == current) drain(s, s->queued);
  return stand_in.fault;
}

static int do_swap_capture_mode(int *other) {
  const int previous = mode;
  mode = *other;
  *other = previous;
  return 0;
}

static int add_block(void **address, size_t bytes, bool pinned) {
  NEED_SAFETY();
  NEED(bytes > 0, INVALID_VALUE);
  NEED(bytes < (size_t)1 << 36, GPU_OUT_OF_MEMORY);
  block *b = malloc(sizeof *b);
  char *contents = memset(malloc(bytes), 0xcd, bytes);
  *b = (block){blocks, *address = pinned ? contents : next_address, contents, bytes, current};
  next_address += bytes / 256 * 256 + 512;
  blocks = b;
  stand_in.allocations++;
  return alive++, 0;
}

/* Queued work that still uses the block finds it spoiled. */
static int drop_block(void *address, bool pinned) {
  NEED_SAFETY();
  block *b = block_at(address), **link = &blocks;
  NEED(reach(address, 0, pinned) && b->address == address, INVALID_VALUE);
  while (*link != b) link = &(*link)->next;
  *link = b->next;
  explicit_bzero(b->contents, b->bytes);
  free(b->contents);
  free(b);
  return alive--, 0;
}

static int do_allocate(void **address, size_t bytes) { return add_block(address, bytes, false); }
static int do_release(void *address) { return drop_block(address, false); }
static int do_release_pinned(void *address) { return drop_block(address, true); }

static int do_allocate_pinned(void **address, size_t bytes, unsigned flags) {
  return flags ? INVALID_VALUE : add_block(address, bytes, true);
}

/* The real thing takes pageable memory too, but then blocks. */
static int copy(void *to, void *from, size_t bytes, void *handle, bool to_host) {
  const command c = {.memory = {reach(to, bytes, to_host), reach(from, bytes, !to_host)},
                     .bytes = bytes};
  NEED(c.memory[0] && c.memory[1], INVALID_VALUE);
  stand_in.copied_bytes += (int64_t)bytes;
  return enqueue(handle, c);
}

static int do_upload(void *to, void *from, size_t n, void *s) {
  return copy(to, from, n, s, false);
}
static int do_download(void *to, void *from, size_t n, void *s) {
  return copy(to, from, n, s, true);
}

static int do_load_module(void **module, const void *code) {
  NEED_SAFETY();
  NEED(*module = dlopen(code, RTLD_NOW), INVALID_VALUE);
  return alive++, 0;
}

static int do_unload_module(void *module) {
  NEED_SAFETY();
  return alive--, dlclose(module);
}

static int do_get_function(void **function, void *module, const char *name) {
  return *function = module, dlsym(module, name) ? 0 : INVALID_VALUE;
}

static int do_launch(void *function, unsigned x, unsigned y, unsigned z, unsigned tx, unsigned ty,
                     unsigned tz, unsigned shared, void *handle, void **arguments, void **extra) {
  NEED(x > 0 && y * z * ty * tz == 1 && tx <= 256 && !shared && !extra, INVALID_VALUE);
  command c = {.module = function, .blocks = x, .threads = tx};
  for (int i = 0; i < 4; i++) {
    const char *address = *(char **)arguments[i];
    NEED((c.memory[i] = reach(address, 0, false)) || !address, INVALID_VALUE);
  }
  memcpy(c.numbers, arguments[4], sizeof c.numbers);
  stand_in.launches++;
  return enqueue(handle, c);
}

/* Streams here never wait for the default one, so no other kind is made. */
static int do_create_stream(void **handle, unsigned flags, int priority) {
  NEED_CONTEXT();
  NEED(flags == GPU_NON_BLOCKING && priority <= 0, INVALID_VALUE);
  stream *s = malloc(sizeof *s);
  *s = (stream){.next = streams, .device = current};
  *handle = streams = s;
  return alive++, 0;
}

/* Its work and its events stay valid. */
static int do_destroy_stream(void *handle) { return (void)handle, alive--, 0; }

static int do_is_capturing(void *handle, int *state) {
  NEED_CONTEXT();
  return *state = stream_of(handle)->graph != NULL, 0;
}

static int do_query_stream(void *handle) {
  NEED_SAFETY();
  NEED(!check_stream(handle), check_stream(handle));
  NEED(!stream_of(handle)->graph, NOT_WHILE_CAPTURING);
  return stream_of(handle)->first ? GPU_NOT_READY : 0;
}

static int do_finish(void *handle) {
  const int error = do_query_stream(handle);
  NEED(error == 0 || error == GPU_NOT_READY, error);
  stand_in.host_waits++;
  drain(stream_of(handle), stream_of(handle)->queued);
  return 0;
}

/* Events may not cross a graph's border, and Seam uses none inside one. */
static int do_await(void *handle, void *e, unsigned flags) {
  NEED(!check_stream(handle) && !flags, check_stream(handle) + (int)flags);
  NEED(!stream_of(handle)->graph, NOT_WHILE_CAPTURING);
  return enqueue(handle, (command){.awaited = *(event *)e});
}

static int do_create_event(void **e, unsigned flags) {
  NEED_CONTEXT();
  NEED(flags == GPU_NO_TIMING, INVALID_VALUE);
  *e = calloc(1, sizeof(event));
  return alive++, 0;
}

static int do_destroy_event(void *e) { return free(e), alive--, 0; }

static int do_record(void *e, void *handle) {
  NEED(!check_stream(handle), check_stream(handle));
  NEED(!stream_of(handle)->graph, NOT_WHILE_CAPTURING);
  *(event *)e = (event){stream_of(handle), stream_of(handle)->queued, false};
  return 0;
}

static int do_query_event(void *handle) {
  NEED_SAFETY();
  NEED(!stand_in.fault, stand_in.fault);
  event *e = handle;
  stand_in.host_waits++;
  if (!e->asked) return e->asked = true, GPU_NOT_READY;
  drain(e->stream, e->position);
  return 0;
}

static int do_begin_capture(void *handle, int capture_mode) {
  NEED(handle && !stream_of(handle)->graph && capture_mode == 0, INVALID_VALUE);
  stream_of(handle)->graph = calloc(1, sizeof(stream));
  return captures++, 0;
}

static int do_end_capture(void *handle, void **graph) {
  *graph = stream_of(handle)->graph;
  stream_of(handle)->graph = NULL;
  return captures--, 0;
}

static int do_instantiate(void **runnable, void *graph, unsigned long long flags) {
  return *runnable = graph, flags != 0;
}

static int do_replay(void *graph, void *handle) {
  for (const command *c = ((stream *)graph)->first; c; c = c->next)
    NEED(!enqueue(handle, *c), INVALID_VALUE);
  return 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EXPORT(member, cuda, hip, parameters)                                                      \
  int cuda parameters __attribute__((alias("do_" #member)));                                       \
  int hip parameters __attribute__((alias("do_" #member)));
GPU_CALLS(EXPORT)
GRAPH_CALLS(EXPORT)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- CUDA alone, where no context is current at first ---- */

#define DECLARE(result, symbol, parameters) result symbol parameters;
CUDA_CALLS(DECLARE)
HIP_CALLS(DECLARE)

static bool hip_came_first;

int cuInit(unsigned flags) { return current = hip_came_first ? current : -1, flags != 0; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuGetErrorString(int error, const char **text) { return *text = hipGetErrorString(error), 0; }
int cuDevicePrimaryCtxRetain(void **c, int device) { return *c = &contexts[device], alive++, 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return alive--, device >= DEVICES; }
int cuCtxGetCurrent(void **context) {
  return *context = current < 0 ? NULL : &contexts[current], 0;
}
int cuCtxGetDevice(int *device) { return *device = current, current < 0 ? NO_CONTEXT : 0; }

/* The second device is newer than the compiler. */
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == CUDA_MAJOR ? 9 + device : 0;
  return attribute != CUDA_MAJOR && attribute != CUDA_MINOR;
}

int cuCtxPushCurrent_v2(void *context) {
  NEED(context && depth < 8, NO_CONTEXT);
  stack[depth++] = current;
  return current = *(int *)context, 0;
}

int cuCtxPopCurrent_v2(void **context) {
  NEED(depth > 0, NO_CONTEXT);
  cuCtxGetCurrent(context);
  return current = stack[--depth], 0;
}

int cuPointerGetAttributes(unsigned count, int *asked, void **answers, const void *pointer) {
  const block *b = block_at(pointer);
  for (unsigned i = 0; i < count; i++) {
    int *answer = answers[i];
    *answer = 0;
    if (b && asked[i] == CUDA_MEMORY_TYPE) *answer = b->address == b->contents ? 1 : 2;
    if (b && asked[i] == CUDA_ORDINAL) *answer = b->device;
  }
  return 0;
}

/* ---- HIP alone ---- */

int hipRuntimeGetVersion(int *version) { return hip_came_first = true, *version = HIP_VERSION, 0; }
int hipGetLastError(void) { return 0; }
int hipGetDevice(int *device) { return *device = current, 0; }
int hipSetDevice(int device) { return current = device, device >= DEVICES; }

const char *hipGetErrorString(int error) {
  return error == NOT_WHILE_CAPTURING ? "not while capturing" : "an error of the stand-in";
}

int hipPointerGetAttributes(hip_pointer *facts, const void *pointer) {
  const block *b = block_at(pointer);
  *facts = (hip_pointer){.type = !b                          ? 0
                                 : b->address == b->contents ? 1
                                                             : 2,
                         .device = b ? b->device : -2};
  return 0;
}
