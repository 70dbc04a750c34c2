/* Metal, through the Objective-C runtime, so that it is plain C and compiles everywhere. A
 * stream is an MTLCommandQueue, and each command is a command buffer of its own.
 * Their order rests on Metal's hazard tracking, so fields must be tracked resources. */
#include "device/program.h"

#include <stdio.h>

typedef void *object;
typedef unsigned long natural; /* NSUInteger */

typedef struct {
  natural width, height, depth;
} extent; /* MTLSize */

enum { STORAGE_SHARED = 0, STORAGE_PRIVATE = 2 << 4 }; /* MTLResourceOptions */
enum { UNTRACKED = 1 };                                /* MTLHazardTrackingMode */
enum { COMPLETED = 4, FAILED = 5 };                    /* MTLCommandBufferStatus */

/* A queue blocks the host while it has this many unfinished command buffers; by default, 64. */
enum { QUEUE_DEPTH = 2048 };

#define RUNTIME_CALLS(X)                                                                           \
  X(object, objc_getClass, (const char *))                                                         \
  X(object, sel_registerName, (const char *))                                                      \
  X(void, objc_msgSend, (void))                                                                    \
  X(void *, objc_autoreleasePoolPush, (void))                                                      \
  X(void, objc_autoreleasePoolPop, (void *))

static struct { RUNTIME_CALLS(LIBRARY_MEMBER) } objc;

/* Unlike the system's default device, this list needs no window server. */
static object (*copy_all_devices)(void);

/* objc_msgSend must be called as the method's own type. */
#define SPREAD(...) __VA_ARGS__
#define GET(result, receiver, name)                                                                \
  ((result(*)(object, object))objc.objc_msgSend)(receiver, objc.sel_registerName(name))
#define SEND(result, receiver, name, types, ...)                                                   \
  ((result(*)(object, object, SPREAD types))objc.objc_msgSend)(                                    \
      receiver, objc.sel_registerName(name), __VA_ARGS__)

/* Frees the temporary objects at the end of the scope. */
static void drain(void **pool) { objc.objc_autoreleasePoolPop(*pool); }
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define POOL __attribute__((cleanup(drain), unused)) void *pool = objc.objc_autoreleasePoolPush()

typedef struct {
  object id, queue;
  pthread_mutex_t lock;
  object latest; /* the command buffer of the last launch */
  object unused; /* a buffer for arguments that are NULL, since validation aborts on nil */
} metal;

typedef struct {
  object event, commands; /* the command buffer signals the event */
  uint64_t value;
} marker;

static void drop(device *d, object o) {
  (void)d;
  GET(void, o, "release"); /* as any message, this does nothing to nil */
}

static void replace(object *held, object with) {
  GET(object, with, "retain");
  drop(NULL, *held);
  *held = with;
}

static object string_of(const char *text) {
  return SEND(object, objc.objc_getClass("NSString"), "stringWithUTF8String:", (const char *),
              text);
}

static const char *text_of(object string) {
  const char *text = GET(const char *, string, "UTF8String");
  return text ? text : "no reason was given";
}

static seam_status failure(const char *action, object error) {
  return FAIL(SEAM_ERR_DEVICE, "metal failed to %s: %s", action,
              text_of(GET(object, error, "localizedDescription")));
}

/* Retained, or nil. */
static object default_device(int position) {
  POOL;
  object all = copy_all_devices(), id = NULL;
  const natural count = GET(natural, all, "count");
  if (count)
    replace(&id, SEND(object, all, "objectAtIndex:", (natural), (natural)position % count));
  drop(NULL, all);
  return id;
}

static bool load(char reason[REASON_SIZE]) {
  if (!library_load(NAMES("/System/Library/Frameworks/Metal.framework/Metal", ),
                    NAMES("MTLCopyAllDevices", ), &copy_all_devices, reason) ||
      !library_load(NAMES("/usr/lib/libobjc.A.dylib", ), NAMES(RUNTIME_CALLS(LIBRARY_SYMBOL)),
                    &objc, reason))
    return false;
  snprintf(reason, REASON_SIZE, "Metal finds no device");
  object id = default_device(0);
  drop(NULL, id);
  return id;
}

static seam_status create_stream(device *d, void **stream) {
  *stream = SEND(object, ((metal *)d->state)->id,
                 "newCommandQueueWithMaxCommandBufferCount:", (natural), QUEUE_DEPTH);
  return *stream ? SEAM_OK : failure("create a queue", NULL);
}

static object new_buffer(const metal *m, natural bytes, natural storage) {
  return SEND(object, m->id, "newBufferWithLength:options:", (natural, natural), bytes, storage);
}

static seam_status attach(device *d, void *stream) {
  POOL;
  metal *m = NULL;
  TRY(ALLOCATE_ZEROED(m, 1));
  pthread_mutex_init(&m->lock, NULL);
  d->state = m;
  if (stream) {
    replace(&m->id, GET(object, stream, "device"));
    replace(&m->queue, stream);
  } else {
    m->id = default_device(d->position);
    TRY(create_stream(d, &m->queue));
  }
  d->stream = m->queue;
  d->lacks_f64 = true;
  snprintf(d->name, sizeof d->name, "%s", text_of(GET(object, m->id, "name")));
  m->unused = new_buffer(m, 256, STORAGE_PRIVATE);
  return m->unused ? SEAM_OK : failure("allocate a buffer", NULL);
}

static void detach(device *d) {
  metal *m = d->state;
  drop(d, m->latest);
  drop(d, m->unused);
  drop(d, m->queue);
  drop(d, m->id);
  pthread_mutex_destroy(&m->lock);
  free(m);
}

static seam_status examine(object commands, bool *done) {
  POOL;
  const natural state = GET(natural, commands, "status");
  *done = state >= COMPLETED;
  return state == FAILED ? failure("run queued work", GET(object, commands, "error")) : SEAM_OK;
}

static seam_status health(device *d) {
  metal *m = d->state;
  bool done = false;
  pthread_mutex_lock(&m->lock);
  const seam_status status = examine(m->latest, &done);
  pthread_mutex_unlock(&m->lock);
  return status;
}

static seam_status locate(device *d, const seam_field *f, size_t bytes, uintptr_t *address) {
  POOL;
  REQUIRE(GET(object, f->data, "device") == ((metal *)d->state)->id,
          "it belongs to another Metal device; give Seam a queue of that one first");
  REQUIRE(GET(natural, f->data, "hazardTrackingMode") != UNTRACKED,
          "its buffer is untracked, so Metal would not order the commands that use it");
  return locate_in_buffer(f, bytes, GET(natural, f->data, "length"), f->data, 0, address);
}

static seam_status allocate_buffer(device *d, size_t bytes, bool pinned, device_memory *m) {
  POOL;
  object made = new_buffer(d->state, bytes, pinned ? STORAGE_SHARED : STORAGE_PRIVATE);
  if (!made) return FAIL(SEAM_ERR_MEMORY, "metal failed to allocate %zu bytes", bytes);
  *m = (device_memory){made, pinned ? GET(char *, made, "contents") : NULL};
  return SEAM_OK;
}

/* Command buffers retain what they use. */
static void release(device *d, device_memory m) { drop(d, m.handle); }

static seam_status open_commands(void *stream, object *commands) {
  *commands = GET(object, stream, "commandBuffer");
  return *commands ? SEAM_OK : failure("create a command buffer", NULL);
}

static seam_status commit(object commands, object encoder) {
  if (!encoder) return failure("encode a command", NULL);
  GET(void, encoder, "endEncoding");
  GET(void, commands, "commit");
  return SEAM_OK;
}

/* Blits on macOS move only whole words, at such offsets. A kernel does the other copies. */
static seam_status copy_bytes(device *d, void *stream, const device_copy *c) {
  enum { MOST_BLOCKS = 1024 };
  static const char source[] =
      "KERNEL {\n"
      "  for (uint64_t i = BLOCK * BLOCK_THREADS + THREAD; i < NUMBER(2); i += NUMBER(3))\n"
      "    if (NUMBER(4)) m0[NUMBER(0) + i] = m1[NUMBER(1) + i];\n"
      "    else m1[NUMBER(1) + i] = m0[NUMBER(0) + i];\n"
      "}";
  const size_t blocks = LESSER(c->bytes / SEAM_BLOCK_THREADS + 1, (size_t)MOST_BLOCKS);
  const seam_kernel k = {.blocks = (int64_t)blocks,
                         .memory = {c->handle, c->pinned.handle},
                         .numbers = {c->offset, c->pinned_offset, c->bytes,
                                     blocks * SEAM_BLOCK_THREADS, c->to_device}};
  void *program = NULL;
  TRY(device_program(d, source, &program));
  return device_launch(d, stream, program, &k);
}

static seam_status copy(device *d, void *stream, const device_copy *c) {
  if ((c->offset | c->pinned_offset | c->bytes) % 4 != 0) return copy_bytes(d, stream, c);
  POOL;
  const object buffers[] = {c->handle, c->pinned.handle};
  const natural offsets[] = {c->offset, c->pinned_offset};
  const int from = c->to_device, to = !from;
  object commands = NULL;
  TRY(open_commands(stream, &commands));
  object blit = GET(object, commands, "blitCommandEncoder");
  SEND(void, blit, "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:",
       (object, natural, object, natural, natural), buffers[from], offsets[from], buffers[to],
       offsets[to], c->bytes);
  return commit(commands, blit);
}

/* macOS keeps a cache of its own. */
static seam_status compile(device *d, const char *source, void **program, binary *code) {
  (void)code;
  POOL;
  object id = ((metal *)d->state)->id, error = NULL;
  object settings = GET(object, objc.objc_getClass("MTLCompileOptions"), "new");
  SEND(void, settings, "setFastMathEnabled:", (bool), false);
  object library =
      SEND(object, id, "newLibraryWithSource:options:error:", (object, object, object *),
           string_of(source), settings, &error);
  object function = SEND(object, library, "newFunctionWithName:", (object), string_of("run"));
  *program =
      function ? SEND(object, id, "newComputePipelineStateWithFunction:error:", (object, object *),
                      function, &error)
               : NULL;
  drop(d, function);
  drop(d, library);
  drop(d, settings);
  return *program ? SEAM_OK : failure("compile a kernel", error);
}

static seam_status launch(device *d, void *stream, void *program, const kernel_launch *k) {
  POOL;
  metal *m = d->state;
  object commands = NULL;
  TRY(open_commands(stream, &commands));
  object encoder = GET(object, commands, "computeCommandEncoder");
  SEND(void, encoder, "setComputePipelineState:", (object), program);
  for (natural i = 0; i < (natural)k->nmemory; i++)
    SEND(void, encoder, "setBuffer:offset:atIndex:", (object, natural, natural),
         k->memory[i] ? k->memory[i] : m->unused, 0, i);
  SEND(void, encoder, "setBytes:length:atIndex:", (const void *, natural, natural), k->constants,
       k->constant_bytes, (natural)k->nmemory);
  const extent grid = {(natural)k->blocks, 1, 1}, block = {SEAM_BLOCK_THREADS, 1, 1};
  SEND(void, encoder, "dispatchThreadgroups:threadsPerThreadgroup:", (extent, extent), grid, block);
  TRY(commit(commands, encoder));
  pthread_mutex_lock(&m->lock);
  replace(&m->latest, commands);
  pthread_mutex_unlock(&m->lock);
  return SEAM_OK;
}

static seam_status inspect_stream(device *d, void *stream, bool *capturing) {
  POOL;
  *capturing = false;
  REQUIRE(GET(object, stream, "device") == ((metal *)d->state)->id,
          "the stream is no queue of the Metal device that Seam first used");
  return SEAM_OK;
}

static seam_status record(device *d, void *stream, void **event) {
  POOL;
  marker *k = *event;
  if (!k) TRY(ALLOCATE_ZEROED(k, 1));
  *event = k;
  if (!k->event) k->event = GET(object, ((metal *)d->state)->id, "newEvent");
  if (!k->event) return failure("create an event", NULL);
  object commands = NULL;
  TRY(open_commands(stream, &commands));
  /* An event only counts up, so signals from two queues must not overtake each other. */
  if (k->value)
    SEND(void, commands, "encodeWaitForEvent:value:", (object, uint64_t), k->event, k->value);
  SEND(void, commands, "encodeSignalEvent:value:", (object, uint64_t), k->event, ++k->value);
  GET(void, commands, "commit");
  replace(&k->commands, commands);
  return SEAM_OK;
}

static seam_status await(device *d, void *stream, void *event) {
  (void)d;
  POOL;
  const marker *k = event;
  object commands = NULL;
  TRY(open_commands(stream, &commands));
  SEND(void, commands, "encodeWaitForEvent:value:", (object, uint64_t), k->event, k->value);
  GET(void, commands, "commit");
  return SEAM_OK;
}

static seam_status query(device *d, void *event, bool *done) {
  TRY(examine(((marker *)event)->commands, done));
  return *done ? health(d) : SEAM_OK;
}

static void destroy_event(device *d, void *event) {
  marker *k = event;
  drop(d, k->commands);
  drop(d, k->event);
  free(k);
}

static seam_status finish(device *d, void *stream) {
  void *event = NULL;
  bool done = false;
  seam_status status = record(d, stream, &event);
  if (status == SEAM_OK) {
    GET(void, ((marker *)event)->commands, "waitUntilCompleted");
    status = query(d, event, &done);
  }
  if (event) destroy_event(d, event);
  return status;
}

static const device_ops ops = {.attach = attach,
                               .detach = detach,
                               .health = health,
                               .locate = locate,
                               .allocate = allocate_buffer,
                               .release = release,
                               .copy = copy,
                               .compile = compile,
                               .discard = drop,
                               .launch = launch,
                               .create_stream = create_stream,
                               .destroy_stream = drop,
                               .inspect_stream = inspect_stream,
                               .finish = finish,
                               .record = record,
                               .await = await,
                               .query = query,
                               .destroy_event = destroy_event};

const device_kind metal_device = {"Apple GPUs, without f64; never run on real hardware", load, &ops,
                                  NULL};
