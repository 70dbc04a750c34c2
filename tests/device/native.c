#include "native.h"

#include "device/gpu_vendor.h"
#include "device/opencl_api.h"
#include "graph_api.h"

#include <dlfcn.h>

static struct {
  GPU_CALLS(GPU_MEMBER)
  GRAPH_CALLS(GPU_MEMBER)
} gpu_calls;

static struct { CUDA_CALLS(LIBRARY_MEMBER) } cuda;

static struct { HIP_CALLS(LIBRARY_MEMBER) } hip;

static struct {
  OPENCL_CALLS(LIBRARY_MEMBER)
  void *(*clCreateSubBuffer)(void *, uint64_t, uint32_t, const void *, int *);
} cl;

bool testing(const char *device_name) { return strcmp(tested_device(), device_name) == 0; }

/* Seam has loaded the libraries by the time that it has a device. */
static seam_device_info load(void) {
  seam_device_info info;
  assert_ok(seam_ctx_device(default_context(), &info));
  char why[REASON_SIZE] = "";
  const char *const *nvidia = NAMES("libcuda.so.1", );
  const char *const *amd = NAMES("libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", );
  if (testing("opencl"))
    library_load(NAMES("libOpenCL.so.1", ),
                 NAMES(OPENCL_CALLS(LIBRARY_SYMBOL) "clCreateSubBuffer", ), &cl, why);
  if (testing("cuda") && library_load(nvidia, NAMES(CUDA_CALLS(LIBRARY_SYMBOL)), &cuda, why))
    library_load(nvidia, NAMES(GPU_CALLS(CUDA_SYMBOL) GRAPH_CALLS(CUDA_SYMBOL)), &gpu_calls, why);
  if (testing("hip") && library_load(amd, NAMES(HIP_CALLS(LIBRARY_SYMBOL)), &hip, why))
    library_load(amd, NAMES(GPU_CALLS(HIP_SYMBOL) GRAPH_CALLS(HIP_SYMBOL)), &gpu_calls, why);
  assert_string_equal(why, "");
  return info;
}

stand_in_controls *the_stand_in(void) {
  if (strncmp(load().name, "stand-in", strlen("stand-in")) != 0) return NULL;
  return dlsym(dlopen("libcuda.so.1", RTLD_NOW), "stand_in");
}

static int previous;

void enter_device(int ordinal) {
  load();
  void *context = NULL;
  if (testing("hip"))
    assert_false(hip.hipGetDevice(&previous) || hip.hipSetDevice(ordinal));
  else
    assert_false(cuda.cuDevicePrimaryCtxRetain(&context, ordinal) ||
                 cuda.cuCtxPushCurrent_v2(context));
}

void leave_device(void) {
  void *context = NULL;
  if (testing("hip"))
    assert_false(hip.hipSetDevice(previous));
  else
    assert_false(cuda.cuCtxPopCurrent_v2(&context));
}

/* The device that Seam picks when none is current. */
static void enter_tested_device(void) {
  load();
  int count = 0;
  assert_false(gpu_calls.count_devices(&count));
  enter_device(world_rank % count);
}

#define NATIVELY(call) (enter_tested_device(), assert_int_equal(gpu_calls.call, 0), leave_device())

seam_call new_stream(bool unordered) {
  void *queue = load().stream, *context = NULL, *id = NULL;
  int error = 0;
  if (!testing("opencl")) {
    NATIVELY(create_stream(&queue, GPU_NON_BLOCKING, 0));
    return (seam_call){.stream = queue};
  }
  cl.clGetCommandQueueInfo(queue, OPENCL_QUEUE_CONTEXT, sizeof context, &context, NULL);
  cl.clGetCommandQueueInfo(queue, OPENCL_QUEUE_DEVICE, sizeof id, &id, NULL);
  queue = cl.clCreateCommandQueue(context, id, unordered, &error);
  assert_int_equal(error, 0);
  return (seam_call){.stream = queue};
}

void free_stream(seam_call call) {
  if (testing("opencl"))
    cl.clReleaseCommandQueue(call.stream);
  else
    NATIVELY(destroy_stream(call.stream));
}

void begin_capture(seam_call call) { NATIVELY(begin_capture(call.stream, 0)); }

void *end_capture(seam_call call) {
  void *graph = NULL, *runnable = NULL;
  NATIVELY(end_capture(call.stream, &graph));
  NATIVELY(instantiate(&runnable, graph, 0));
  NATIVELY(destroy_graph(graph));
  return runnable;
}

void free_graph(void *graph) { NATIVELY(destroy_runnable(graph)); }

void replay(void *graph, seam_call call) { NATIVELY(replay(graph, call.stream)); }

void *native_allocate(size_t bytes) {
  void *memory = NULL;
  load();
  assert_false(gpu_calls.allocate(&memory, bytes));
  return memory;
}

unsigned hip_allocation_flags(const void *memory) {
  hip_pointer facts;
  load();
  assert_false(hip.hipPointerGetAttributes(&facts, memory));
  return facts.flags;
}

void *sub_buffer(void *memory, size_t offset, size_t bytes) {
  enum { REGION = 0x1220 };
  int error = 0;
  load();
  void *part = cl.clCreateSubBuffer(memory, 0, REGION, (size_t[]){offset, bytes}, &error);
  assert_int_equal(error, 0);
  return part;
}
