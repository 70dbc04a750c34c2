/* A stand-in for Metal and the Objective-C runtime, on the stand-in driver's streams and memory.
 * It keeps the rules of Metal's validation layer, and its kernels flush subnormals as Apple's GPUs
 * do. It says nothing about Apple's compiler. */
#include "driver.h"

#include <dlfcn.h>
#include <stdarg.h>

typedef unsigned long natural;
typedef struct {
  natural width, height, depth;
} extent;

/* One struct serves every class. A command buffer is its own encoder. */
typedef struct object {
  int references;
  struct object *next_in_pool, *queue, *signalled;
  void *stream, *event, *memory, *module;
  natural length, unfinished; /* of a queue: the most command buffers, and its present ones */
  memory_kind kind;
  const char *text;
  launch launch;
} object;

enum { COMMITTED = 2, COMPLETED = 4, TRACKED = 2 };

static object gpu = {.references = 1}, *pool;

static object *create(object made) {
  object *o = malloc(sizeof *o);
  *o = made;
  o->references = 1;
  stand_in_state.alive++;
  return o;
}

static object *autorelease(object *o) { return o->next_in_pool = pool, pool = o; }

static void release(object *o) {
  RULE(o->references > 0, "an object is released once for each reference");
  if (--o->references > 0) return;
  if (o->memory) stand_in_synchronize(); /* command buffers retain what they use */
  if (o->memory) (o->kind == DEVICE_MEMORY ? stand_in_release : stand_in_release_pinned)(o->memory);
  if (o->stream) stand_in_destroy_stream(o->stream);
  if (o->event) stand_in_destroy_event(o->event);
  stand_in_state.alive--;
  free(o);
}

object *MTLCopyAllDevices(void) { return stand_in_state.current = 0, create((object){0}); }
object *objc_getClass(const char *name) { return (void)name, &gpu; }
const char *sel_registerName(const char *name) { return name; }
void *objc_autoreleasePoolPush(void) { return pool; }

void objc_autoreleasePoolPop(void *mark) {
  for (object *o = pool; o != mark; o = pool) {
    pool = o->next_in_pool;
    release(o);
  }
}

static object *new_queue(natural depth) {
  object *q = create((object){.length = depth});
  stand_in_create_stream(&q->stream, GPU_NON_BLOCKING, 0);
  return q;
}

static object *new_buffer(natural length, natural options) {
  object b = {.length = length, .kind = options ? DEVICE_MEMORY : PINNED_MEMORY};
  return (options ? stand_in_allocate(&b.memory, length)
                  : stand_in_allocate_pinned(&b.memory, length, 0))
             ? NULL
             : create(b);
}

static object *new_library(const char *source) {
  char path[PATH_SIZE];
  if (!stand_in_build(source, "-D__METAL_VERSION__=240 -I'" METAL_HEADERS "'", path)) return NULL;
  return create((object){.module = dlopen(path, RTLD_NOW)});
}

/* A full queue makes the host wait. */
static object *new_commands(object *q) {
  if (q->unfinished++ == q->length) stand_in.host_waits++, q->unfinished--;
  return autorelease(create((object){.queue = q}));
}

static void mark(object *o, const object *queue) {
  if (!o->event) stand_in_create_event(&o->event, GPU_NO_TIMING);
  stand_in_record(o->event, queue->stream);
}

static void blit(const object *commands, va_list more) {
  const object *from = va_arg(more, object *);
  const natural from_at = va_arg(more, natural);
  const object *to = va_arg(more, object *);
  const natural to_at = va_arg(more, natural), bytes = va_arg(more, natural);
  RULE((from_at | to_at | bytes) % 4 == 0, "a blit moves whole words");
  RULE(!(to->kind == DEVICE_MEMORY ? stand_in_upload : stand_in_download)(
           (char *)to->memory + to_at, (char *)from->memory + from_at, bytes,
           commands->queue->stream),
       "a blit stays within its buffers");
}

static void dispatch(object *commands, extent grid, extent block) {
  launch *l = &commands->launch;
  for (unsigned i = 0; i < *(unsigned *)dlsym(l->module, "nmemory"); i++)
    RULE(l->memory[i], "every buffer of a kernel is bound");
  l->blocks = (unsigned)grid.width;
  l->threads = (unsigned)block.width;
  l->flushes_subnormals = true;
  stand_in.launches++;
  stand_in_enqueue(commands->queue->stream, stand_in_run_grid, l, sizeof *l, false);
}

#define IS(name) (strcmp(selector, name) == 0)
#define NEXT(type) va_arg(more, type)

/* Messages to command buffers and encoders that return nothing. */
static void encode(object *o, const char *selector, va_list more) {
  if (IS("setComputePipelineState:")) {
    o->launch.module = NEXT(object *)->module;
  } else if (IS("setBuffer:offset:atIndex:")) {
    const object *b = NEXT(object *);
    const natural offset = NEXT(natural), index = NEXT(natural);
    o->launch.memory[index] = b ? stand_in_reach(b->memory, 0, b->kind) + offset : NULL;
  } else if (IS("setBytes:length:atIndex:")) {
    const void *bytes = NEXT(void *);
    memcpy(o->launch.constants, bytes, NEXT(natural));
  } else if (IS("dispatchThreadgroups:threadsPerThreadgroup:")) {
    const extent grid = NEXT(extent);
    dispatch(o, grid, NEXT(extent));
  } else if (IS("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:")) {
    blit(o, more);
  } else if (IS("encodeWaitForEvent:value:")) {
    stand_in_await(o->queue->stream, NEXT(object *)->event, 0);
  } else if (IS("encodeSignalEvent:value:")) {
    mark(NEXT(object *), o->queue);
  } else if (IS("commit")) {
    mark(o, o->queue);
  } else if (IS("waitUntilCompleted")) {
    while (stand_in_query_event(o->event) == GPU_NOT_READY) continue;
    o->queue->unfinished = 0;
  } else {
    RULE(IS("endEncoding") || IS("setFastMathEnabled:"), selector);
  }
}

static uintptr_t answer(object *o, const char *selector, va_list more) {
  if (IS("count")) return 1;
  if (IS("length")) return o->length;
  if (IS("hazardTrackingMode")) return TRACKED;
  if (IS("status")) return stand_in_query_event(o->event) ? COMMITTED : COMPLETED;
  if (IS("release")) return release(o), 0;
  const void *result = NULL;
  if (IS("retain"))
    result = o, o->references++;
  else if (IS("objectAtIndex:") || IS("device"))
    result = &gpu;
  else if (IS("name"))
    result = autorelease(create((object){.text = "stand-in for Metal"}));
  else if (IS("stringWithUTF8String:"))
    result = autorelease(create((object){.text = NEXT(char *)}));
  else if (IS("UTF8String"))
    result = o->text;
  else if (IS("contents"))
    result = o->memory;
  else if (IS("new") || IS("newEvent"))
    result = create((object){0});
  else if (IS("newCommandQueue"))
    result = new_queue(64);
  else if (IS("newCommandQueueWithMaxCommandBufferCount:"))
    result = new_queue(NEXT(natural));
  else if (IS("newLibraryWithSource:options:error:"))
    result = new_library(NEXT(object *)->text);
  else if (IS("newFunctionWithName:"))
    result = create(*o);
  else if (IS("newComputePipelineStateWithFunction:error:"))
    result = create(*NEXT(object *));
  else if (IS("commandBuffer"))
    result = new_commands(o);
  else if (IS("blitCommandEncoder") || IS("computeCommandEncoder"))
    result = o;
  else if (IS("newBufferWithLength:options:")) {
    const natural length = NEXT(natural);
    result = new_buffer(length, NEXT(natural));
  } else {
    encode(o, selector, more);
  }
  return (uintptr_t)result;
}

/* On Linux, a variadic function finds these arguments where a method would. */
uintptr_t objc_msgSend(object *receiver, const char *selector, ...) {
  va_list more;
  va_start(more, selector);
  const uintptr_t result = receiver ? answer(receiver, selector, more) : 0;
  va_end(more);
  return result;
}
