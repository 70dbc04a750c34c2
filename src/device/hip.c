/* HIP on AMD GPUs. */
#include "device/gpu.h"

#include <stdio.h>

/* Libraries by their major versions, on the search path and where ROCm installs them. */
#define VERSIONS(name) name ".7", name ".6", name ".5", name, "/opt/rocm/lib/" name,

static struct { HIP_CALLS(LIBRARY_MEMBER) } runtime;

static rtc_calls hiprtc;
static int runtime_version;
static char runtime_obstacle[OBSTACLE_SIZE], hiprtc_obstacle[OBSTACLE_SIZE];

/* HIP 5 has the compiler in the runtime's library. */
static void load_hiprtc(void) {
  const char *const *symbols = NAMES(RTC_CALLS(HIP_SYMBOL));
  if (!library_load(NAMES(VERSIONS("libhiprtc.so")), symbols, &hiprtc, hiprtc_obstacle))
    library_load(NAMES(VERSIONS("libamdhip64.so")), symbols, &hiprtc, hiprtc_obstacle);
}

static const char *compiler_obstacle(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_hiprtc);
  return *hiprtc_obstacle ? hiprtc_obstacle : NULL;
}

seam_status hip_compile(const char *source, const char *architecture, char **code) {
  if (compiler_obstacle()) return FAIL(SEAM_ERR_UNAVAILABLE, "%s", compiler_obstacle());
  char target[64];
  snprintf(target, sizeof target, "--gpu-architecture=%s", architecture ? architecture : "");
  return rtc_compile(&hiprtc, source,
                     NAMES("-O3", "-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero",
                           "-fhip-fp32-correctly-rounded-divide-sqrt",
                           architecture ? target : NULL, ),
                     code);
}

static const char *explain(int error) { return runtime.hipGetErrorString(error); }

static int choose(gpu *g, int place) {
  (void)place; /* some device is always current */
  return runtime.hipGetDevice(&g->ordinal);
}

static int enter(const gpu *g, int *previous) {
  const int error = runtime.hipGetDevice(previous);
  return error || *previous == g->ordinal ? error : runtime.hipSetDevice(g->ordinal);
}

static void leave(const gpu *g, int previous) {
  if (previous != g->ordinal) runtime.hipSetDevice(previous);
}

static int allocate_coherent(void **memory, size_t bytes) {
  return runtime.hipExtMallocWithFlags(memory, bytes, HIP_FINE_GRAINED);
}

static pointer_facts examine(const void *pointer) {
  hip_pointer p = {0};
  if (runtime.hipPointerGetAttributes(&p, pointer)) {
    runtime.hipGetLastError(); /* HIP 5 calls a host pointer an error, which is not the user's */
    return (pointer_facts){0};
  }
  return (pointer_facts){p.type == HIP_DEVICE_MEMORY(runtime_version), p.managed != 0, p.device};
}

static seam_status build(const gpu *g, const char *source, char **code) {
  (void)g;
  return hip_compile(source, NULL, code);
}

static gpu_vendor vendor = {{0},   explain,           choose, NULL, NULL, enter, leave, examine,
                            build, allocate_coherent, 0};

static void load_runtime(void) {
  const char *const *files = NAMES(VERSIONS("libamdhip64.so"));
  if (library_load(files, NAMES(GPU_CALLS(HIP_SYMBOL)), &vendor.calls, runtime_obstacle) &&
      library_load(files, NAMES(HIP_CALLS(LIBRARY_SYMBOL)), &runtime, runtime_obstacle))
    gpu_count_devices(&vendor, runtime.hipRuntimeGetVersion(&runtime_version), runtime_obstacle);
  vendor.lazy_peer_access = HIP_LAZY_PEER_ACCESS(runtime_version);
}

static const char *obstacle(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_runtime);
  return *runtime_obstacle ? runtime_obstacle : compiler_obstacle();
}

static seam_status attach(device *d, void *stream) {
  (void)stream;
  return gpu_attach(d, &vendor);
}

static bool hides(const void *pointer) { return is_hidden(examine(pointer)); }

const device_ops hip_device =
    GPU_DEVICE("AMD GPUs; never run on real hardware", obstacle, attach, hides);
