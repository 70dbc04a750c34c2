/* OpenCL 1.2. A stream is a command queue, which gives the context and the device. */
#include "device/opencl_api.h"
#include "device/program.h"

#include <stdio.h>

static struct { OPENCL_CALLS(LIBRARY_MEMBER) } cl;

typedef struct {
  void *context, *id, *queue;
  pthread_mutex_t lock; /* a kernel holds its arguments, and `latest` is shared */
  void *latest;         /* the event of the last launch */
} opencl;

static seam_status check(int error, const char *action) {
  if (!error) return SEAM_OK;
  const bool memory = error == OPENCL_MEM_OBJECT_ALLOCATION_FAILURE ||
                      error == OPENCL_OUT_OF_HOST_MEMORY || error == OPENCL_INVALID_BUFFER_SIZE;
  return FAIL(memory ? SEAM_ERR_MEMORY : SEAM_ERR_DEVICE, "opencl failed to %s (error %d)", action,
              error);
}

#define ASK(function, object, what, answer)                                                        \
  cl.function(object, OPENCL_##what, sizeof(answer), &(answer), NULL)

/* One of the first platform that has a GPU; else an accelerator, else a CPU. */
static void *default_device(int position) {
  enum { MOST = 64 };
  const uint64_t kinds[] = {OPENCL_DEVICE_TYPE_GPU, OPENCL_DEVICE_TYPE_ACCELERATOR,
                            OPENCL_DEVICE_TYPE_CPU};
  void *platforms[MOST], *ids[MOST];
  uint32_t nplatforms = 0, count = 0;
  if (cl.clGetPlatformIDs(MOST, platforms, &nplatforms)) return NULL;
  for (size_t k = 0; k < COUNT_OF(kinds); k++)
    for (uint32_t p = 0; p < LESSER(nplatforms, MOST); p++)
      if (cl.clGetDeviceIDs(platforms[p], kinds[k], MOST, ids, &count) == 0 && count > 0)
        return ids[(uint32_t)position % LESSER(count, MOST)];
  return NULL;
}

static bool load(char reason[REASON_SIZE]) {
  if (!library_load(NAMES("libOpenCL.so.1", "/System/Library/Frameworks/OpenCL.framework/OpenCL", ),
                    NAMES(OPENCL_CALLS(LIBRARY_SYMBOL)), &cl, reason))
    return false;
  snprintf(reason, REASON_SIZE, "no OpenCL platform has a device");
  return default_device(0);
}

static seam_status create_stream(device *d, void **stream) {
  const opencl *o = d->state;
  int error = 0;
  *stream = cl.clCreateCommandQueue(o->context, o->id, 0, &error);
  return check(error, "create a queue");
}

static void destroy_stream(device *d, void *stream) {
  (void)d;
  cl.clFinish(stream);
  cl.clReleaseCommandQueue(stream);
}

static seam_status adopt_queue(opencl *o, void *queue) {
  void *context = NULL;
  TRY(check(ASK(clGetCommandQueueInfo, queue, QUEUE_CONTEXT, context), "use the queue"));
  TRY(check(ASK(clGetCommandQueueInfo, queue, QUEUE_DEVICE, o->id), "use the queue"));
  cl.clRetainContext(o->context = context);
  cl.clRetainCommandQueue(o->queue = queue);
  return SEAM_OK;
}

static seam_status make_queue(device *d, opencl *o) {
  int error = 0;
  o->id = default_device(d->position);
  o->context = cl.clCreateContext(NULL, 1, &o->id, NULL, NULL, &error);
  TRY(check(error, "create a context"));
  return create_stream(d, &o->queue);
}

static const char *build_flags(const device *d) {
  return d->divides_roughly ? "-w" : "-w -cl-fp32-correctly-rounded-divide-sqrt";
}

static seam_status attach(device *d, void *stream) {
  opencl *o = NULL;
  TRY(ALLOCATE_ZEROED(o, 1));
  pthread_mutex_init(&o->lock, NULL);
  d->state = o;
  TRY(stream ? adopt_queue(o, stream) : make_queue(d, o));
  d->stream = o->queue;
  uint64_t f32 = 0, f64 = 0;
  ASK(clGetDeviceInfo, o->id, DEVICE_NAME, d->name);
  ASK(clGetDeviceInfo, o->id, DEVICE_SINGLE_FP_CONFIG, f32);
  ASK(clGetDeviceInfo, o->id, DEVICE_DOUBLE_FP_CONFIG, f64);
  d->lacks_f64 = f64 == 0;
  d->divides_roughly = !(f32 & OPENCL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
  char version[DEVICE_NAME_SIZE / 2] = "";
  ASK(clGetDeviceInfo, o->id, DRIVER_VERSION, version);
  snprintf(d->compiler, sizeof d->compiler, "%s %s", version, build_flags(d));
  return SEAM_OK;
}

static void detach(device *d) {
  opencl *o = d->state;
  if (o->latest) cl.clReleaseEvent(o->latest);
  if (o->queue) cl.clReleaseCommandQueue(o->queue);
  if (o->context) cl.clReleaseContext(o->context);
  pthread_mutex_destroy(&o->lock);
  free(o);
}

static seam_status query(device *d, void *event, bool *done) {
  (void)d;
  int state = 0;
  TRY(check(ASK(clGetEventInfo, event, EVENT_COMMAND_EXECUTION_STATUS, state), "query an event"));
  *done = state <= OPENCL_COMPLETE;
  return check(LESSER(state, 0), "run queued work");
}

static seam_status health(device *d) {
  opencl *o = d->state;
  bool done = false;
  pthread_mutex_lock(&o->lock);
  const seam_status status = o->latest ? query(d, o->latest, &done) : SEAM_OK;
  pthread_mutex_unlock(&o->lock);
  return status;
}

/* The loader calls through an object's first word, so a host pointer would crash it. */
static bool is_like(const void *handle, const void *known) {
  return memcmp(handle, known, sizeof(void *)) == 0;
}

static seam_status locate(device *d, const seam_field *f, size_t bytes, uintptr_t *address) {
  void *context = NULL, *parent = NULL;
  size_t size = 0, start = 0;
  REQUIRE(is_like(f->data, d->bounce.handle) &&
              !ASK(clGetMemObjectInfo, f->data, MEM_CONTEXT, context) &&
              !ASK(clGetMemObjectInfo, f->data, MEM_SIZE, size) &&
              !ASK(clGetMemObjectInfo, f->data, MEM_ASSOCIATED_MEMOBJECT, parent) &&
              !ASK(clGetMemObjectInfo, f->data, MEM_OFFSET, start),
          "it is a host pointer, not a cl_mem of the queue's platform");
  REQUIRE(context == ((const opencl *)d->state)->context,
          "it belongs to another OpenCL context; give Seam a queue of that one first");
  return locate_in_buffer(f, bytes, size, parent ? parent : f->data, start, address);
}

/* A driver may find the memory only at a buffer's first use. This makes it do so now. */
static int reserve(device *d, void *buffer) {
  const int error = cl.clEnqueueMigrateMemObjects(
      d->own_stream, 1, &buffer, OPENCL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
  return error ? error : cl.clFinish(d->own_stream);
}

/* Pinned memory is a buffer that stays mapped, as the vendors' guides have it. */
static seam_status allocate_buffer(device *d, size_t bytes, bool pinned, device_memory *m) {
  const opencl *o = d->state;
  const uint64_t flags = OPENCL_MEM_READ_WRITE | (pinned ? OPENCL_MEM_ALLOC_HOST_PTR : 0);
  int error = 0;
  device_memory made = {cl.clCreateBuffer(o->context, flags, bytes, NULL, &error), NULL};
  TRY(check(error, "allocate a buffer"));
  if (pinned)
    made.host =
        cl.clEnqueueMapBuffer(d->own_stream, made.handle, true, OPENCL_MAP_READ | OPENCL_MAP_WRITE,
                              0, bytes, 0, NULL, NULL, &error);
  else
    error = reserve(d, made.handle);
  if (error)
    cl.clReleaseMemObject(made.handle);
  else
    *m = made;
  return check(error, pinned ? "pin memory" : "allocate a buffer");
}

/* Commands keep their buffers alive. */
static void release(device *d, device_memory m) {
  if (m.host) {
    cl.clEnqueueUnmapMemObject(d->own_stream, m.handle, m.host, 0, NULL, NULL);
    cl.clFinish(d->own_stream);
  }
  cl.clReleaseMemObject(m.handle);
}

/* Makes a queue that runs out of order behave as a stream, on one side of a command. */
static seam_status fence(void *queue) {
  uint64_t properties = 0;
  TRY(check(ASK(clGetCommandQueueInfo, queue, QUEUE_PROPERTIES, properties), "use the queue"));
  if (!(properties & OPENCL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) return SEAM_OK;
  return check(cl.clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL), "order the queue");
}

static seam_status copy(device *d, void *stream, const device_copy *c) {
  (void)d;
  TRY(fence(stream));
  TRY(check((c->to_device ? cl.clEnqueueWriteBuffer : cl.clEnqueueReadBuffer)(
                stream, c->handle, false, c->offset, c->bytes, c->pinned.host + c->pinned_offset, 0,
                NULL, NULL),
            "copy"));
  return fence(stream);
}

static seam_status report_log(const opencl *o, void *program, int error) {
  size_t size = 0;
  char *log = NULL;
  cl.clGetProgramBuildInfo(program, o->id, OPENCL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  TRY(ALLOCATE_ZEROED(log, size + 1));
  cl.clGetProgramBuildInfo(program, o->id, OPENCL_PROGRAM_BUILD_LOG, size, log, NULL);
  const seam_status status = device_compile_failure(error, log);
  free(log);
  return status;
}

/* A program has an entry for each device of the context, and code only where it was built. */
static binary code_of(void *program) {
  enum { MOST = 64 };
  size_t sizes[MOST] = {0};
  char *codes[MOST] = {0};
  int built = 0;
  ASK(clGetProgramInfo, program, PROGRAM_BINARY_SIZES, sizes);
  while (built < MOST && sizes[built] == 0) built++;
  if (built == MOST || !(codes[built] = malloc(sizes[built]))) return (binary){0};
  return (binary){codes[built],
                  ASK(clGetProgramInfo, program, PROGRAM_BINARIES, codes) ? 0 : sizes[built]};
}

/* Releases the program. */
static seam_status build(device *d, void *program, void **made, binary *code) {
  opencl *o = d->state;
  int error = cl.clBuildProgram(program, 1, &o->id, build_flags(d), NULL, NULL);
  if (!error && code) *code = code_of(program);
  if (!error) *made = cl.clCreateKernel(program, "run", &error);
  const seam_status status = error ? report_log(o, program, error) : SEAM_OK;
  cl.clReleaseProgram(program);
  return status;
}

static seam_status compile(device *d, const char *source, void **made, binary *code) {
  const opencl *o = d->state;
  int error = 0;
  void *program = cl.clCreateProgramWithSource(o->context, 1, &source, NULL, &error);
  TRY(check(error, "create a program"));
  return build(d, program, made, code);
}

static seam_status load_code(device *d, binary code, void **made) {
  opencl *o = d->state;
  int error = 0;
  void *program =
      cl.clCreateProgramWithBinary(o->context, 1, &o->id, &code.size, &code.bytes, NULL, &error);
  TRY(check(error, "load a program"));
  return build(d, program, made, NULL);
}

static void discard(device *d, void *program) {
  (void)d;
  cl.clReleaseKernel(program);
}

static int enqueue(opencl *o, void *stream, void *program, const kernel_launch *k) {
  int error = cl.clSetKernelArg(program, (uint32_t)k->nmemory, k->constant_bytes, k->constants);
  for (uint32_t i = 0; i < (uint32_t)k->nmemory && !error; i++)
    error = cl.clSetKernelArg(program, i, sizeof *k->memory, &k->memory[i]);
  if (error) return error;
  const size_t block = SEAM_BLOCK_THREADS, all = (size_t)k->blocks * block;
  void *event = NULL;
  error = cl.clEnqueueNDRangeKernel(stream, program, 1, NULL, &all, &block, 0, NULL, &event);
  if (error) return error;
  if (o->latest) cl.clReleaseEvent(o->latest);
  o->latest = event;
  return cl.clFlush(stream);
}

static seam_status launch(device *d, void *stream, void *program, const kernel_launch *k) {
  opencl *o = d->state;
  TRY(fence(stream));
  pthread_mutex_lock(&o->lock);
  const int error = enqueue(o, stream, program, k);
  pthread_mutex_unlock(&o->lock);
  TRY(check(error, "launch a kernel"));
  return fence(stream);
}

static seam_status inspect_stream(device *d, void *stream, bool *capturing) {
  const opencl *o = d->state;
  void *context = NULL, *id = NULL;
  *capturing = false;
  REQUIRE(is_like(stream, o->queue) &&
              !ASK(clGetCommandQueueInfo, stream, QUEUE_CONTEXT, context) &&
              !ASK(clGetCommandQueueInfo, stream, QUEUE_DEVICE, id) && context == o->context &&
              id == o->id,
          "the stream is no queue of the OpenCL context and device that Seam first used");
  return SEAM_OK;
}

static seam_status finish(device *d, void *stream) {
  (void)d;
  return check(cl.clFinish(stream), "run queued work");
}

static void destroy_event(device *d, void *event) {
  (void)d;
  cl.clReleaseEvent(event);
}

/* Another queue may wait for an event only once its own has been flushed. */
static seam_status record(device *d, void *stream, void **event) {
  void *marker = NULL;
  TRY(check(cl.clEnqueueMarkerWithWaitList(stream, 0, NULL, &marker), "record an event"));
  if (*event) destroy_event(d, *event);
  *event = marker;
  return check(cl.clFlush(stream), "flush the queue");
}

static seam_status await(device *d, void *stream, void *event) {
  (void)d;
  return check(cl.clEnqueueBarrierWithWaitList(stream, 1, &event, NULL), "order two queues");
}

static const device_ops ops = {.attach = attach,
                               .detach = detach,
                               .health = health,
                               .locate = locate,
                               .allocate = allocate_buffer,
                               .release = release,
                               .copy = copy,
                               .compile = compile,
                               .load_code = load_code,
                               .discard = discard,
                               .launch = launch,
                               .create_stream = create_stream,
                               .destroy_stream = destroy_stream,
                               .inspect_stream = inspect_stream,
                               .finish = finish,
                               .record = record,
                               .await = await,
                               .query = query,
                               .destroy_event = destroy_event};

const device_kind opencl_device = {"any OpenCL 1.2 device; run only on CPUs", load, &ops, NULL};
