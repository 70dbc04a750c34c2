/* HIP on AMD GPUs. */
#include "device/gpu_vendor.h"

#include <stdio.h>

#define VERSIONS(name) name ".7", name ".6", name ".5", name,
#define RUNTIME_FILES NAMES(VERSIONS("libamdhip64.so"))

static struct { HIP_CALLS(LIBRARY_MEMBER) } runtime;

static rtc_calls hiprtc;
static int runtime_version;
static bool program_has_hip; /* it had loaded the runtime before Seam did */

/* HIP 5 has the compiler in the runtime's library. */
bool hip_load_compiler(char reason[REASON_SIZE]) {
  const char *const *symbols = NAMES(RTC_CALLS(HIP_SYMBOL));
  return library_load(NAMES(VERSIONS("libhiprtc.so")), symbols, &hiprtc, reason) ||
         library_load(RUNTIME_FILES, symbols, &hiprtc, reason);
}

void hip_compiler(const char *architecture, rtc_compiler *c) {
  static const char *const flags[] = {"-O3", "-ffp-contract=off",
                                      "-fno-gpu-flush-denormals-to-zero",
                                      "-fhip-fp32-correctly-rounded-divide-sqrt", NULL};
  *c = (rtc_compiler){hiprtc, runtime_version, flags, ""};
  if (architecture) snprintf(c->target, sizeof c->target, "--gpu-architecture=%s", architecture);
}

static const char *explain(int error) { return runtime.hipGetErrorString(error); }

/* Device 0 is current unless another is made so, and HIP does not say whether the program asked for
 * it. A program that has neither loaded HIP itself nor used that device has not. */
static int choose(gpu *g, int position, int count) {
  unsigned flags = 0;
  int in_use = 0, error = runtime.hipGetDevice(&g->ordinal);
  if (!error) error = runtime.hipDevicePrimaryCtxGetState(g->ordinal, &flags, &in_use);
  g->picked = !error && !program_has_hip && g->ordinal == 0 && !in_use;
  return g->picked ? runtime.hipSetDevice(g->ordinal = position % count) : error;
}

static seam_status find_compiler(gpu *g) {
  hip_compiler(NULL, &g->compiler);
  return SEAM_OK;
}

static int enter(const gpu *g, int *previous) {
  int current = 0;
  const int error = runtime.hipGetDevice(&current);
  if (error || current == g->ordinal) return error;
  *previous = current;
  return runtime.hipSetDevice(g->ordinal);
}

static void leave(int previous) { runtime.hipSetDevice(previous); }

static pointer_facts examine(const void *pointer) {
  hip_pointer p = {0};
  if (runtime.hipPointerGetAttributes(&p, pointer)) {
    runtime.hipGetLastError(); /* HIP 5 calls a host pointer an error, which is not the user's */
    return (pointer_facts){0};
  }
  return (pointer_facts){p.type == HIP_DEVICE_MEMORY(runtime_version), p.managed != 0, p.device};
}

/* As RCCL does for its own buffers. */
static int allocate_coherent(void **memory, size_t bytes) {
  return runtime.hipExtMallocWithFlags(
      memory, bytes, runtime_version >= HIP_HAS_UNCACHED ? HIP_UNCACHED : HIP_FINE_GRAINED);
}

static gpu_vendor vendor = {{0},     explain,           choose, find_compiler, enter, leave,
                            examine, allocate_coherent, 0};

static bool load(char reason[REASON_SIZE]) {
  program_has_hip = library_is_loaded(RUNTIME_FILES);
  if (!library_load(RUNTIME_FILES, NAMES(GPU_CALLS(HIP_SYMBOL)), &vendor.calls, reason) ||
      !library_load(RUNTIME_FILES, NAMES(HIP_CALLS(LIBRARY_SYMBOL)), &runtime, reason))
    return false;
  const int error = runtime.hipRuntimeGetVersion(&runtime_version);
  vendor.lazy_peer_access = HIP_LAZY_PEER_ACCESS(runtime_version);
  return gpu_has_devices(&vendor, error, reason) && hip_load_compiler(reason);
}

const device_kind hip_device = {"AMD GPUs; never run on real hardware", load, &gpu_ops, &vendor};
