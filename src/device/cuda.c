/* CUDA, through the driver interface, which shares the runtime's contexts and streams. */
#include "device/gpu_vendor.h"

#include <stdio.h>

static struct { CUDA_CALLS(LIBRARY_MEMBER) } driver;

static struct {
  rtc_calls common;
  NVRTC_CALLS(LIBRARY_MEMBER)
} nvrtc;

static int driver_version, nvrtc_major, nvrtc_minor;

/* The driver loads no code from a later major version than its own. NVRTC opens its built-ins by
 * their bare name when it first compiles, which off the loader's path finds only a loaded file. */
bool cuda_load_compiler(char reason[REASON_SIZE]) {
  enum { OLDEST = 11, WITHOUT_DRIVER = 13, MOST = 8, NAME_SIZE = 64 };
  const int newest = driver_version ? GREATER(driver_version / 1000, OLDEST) : WITHOUT_DRIVER;
  char names[MOST][NAME_SIZE], builtins[NAME_SIZE];
  const char *files[MOST + 1] = {0};
  for (int n = 0; n < MOST && newest - n >= OLDEST; n++) {
    snprintf(names[n], NAME_SIZE, "libnvrtc.so.%d%s", newest - n, newest - n == OLDEST ? ".2" : "");
    files[n] = names[n];
  }
  if (!library_load(files, NAMES(RTC_CALLS(CUDA_SYMBOL) NVRTC_CALLS(LIBRARY_SYMBOL)), &nvrtc,
                    reason))
    return false;
  nvrtc.nvrtcVersion(&nvrtc_major, &nvrtc_minor);
  snprintf(builtins, NAME_SIZE, "libnvrtc-builtins.so.%d.%d", nvrtc_major, nvrtc_minor);
  return library_load_beside(nvrtc.nvrtcVersion, builtins, reason);
}

seam_status cuda_compiler(int architecture, rtc_compiler *c) {
  static const char *const flags[] = {"--std=c++17", "--fmad=false", "--ftz=false",
                                      "--prec-div=true", NULL};
  int count = 0, *known = NULL, nearest = 0;
  nvrtc.nvrtcGetNumSupportedArchs(&count);
  TRY(ALLOCATE_ZEROED(known, count));
  nvrtc.nvrtcGetSupportedArchs(known);
  for (int i = 0; i < count; i++)
    if (known[i] <= architecture) nearest = GREATER(nearest, known[i]);
  free(known);
  if (!nearest)
    return FAIL(SEAM_ERR_UNAVAILABLE, "NVRTC %d.%d is too new to compile for sm_%d", nvrtc_major,
                nvrtc_minor, architecture);
  *c = (rtc_compiler){nvrtc.common, 100 * nvrtc_major + nvrtc_minor, flags, ""};
  snprintf(c->target, sizeof c->target, "--gpu-architecture=%s_%d",
           nearest == architecture ? "sm" : "compute", nearest);
  if (nearest != architecture) { /* the driver finishes the job */
    c->calls.code_size = nvrtc.nvrtcGetPTXSize;
    c->calls.code = nvrtc.nvrtcGetPTX;
  }
  return SEAM_OK;
}

static const char *explain(int error) {
  const char *text = NULL;
  return driver.cuGetErrorString(error, &text) == 0 && text ? text : "unknown error";
}

/* A CUdevice is its ordinal. As the runtime does, this keeps the primary context to the end:
 * libraries that were started in it, such as NVSHMEM, need it after Seam is done. */
static int choose(gpu *g, int position, int count) {
  const int error = driver.cuCtxGetCurrent(&g->context);
  if (error || g->context) return error ? error : driver.cuCtxGetDevice(&g->ordinal);
  g->picked = true;
  g->ordinal = position % count;
  return driver.cuDevicePrimaryCtxRetain(&g->context, g->ordinal);
}

static seam_status find_compiler(gpu *g) {
  int major = 0, minor = 0, error = driver.cuDeviceGetAttribute(&major, CUDA_MAJOR, g->ordinal);
  if (!error) error = driver.cuDeviceGetAttribute(&minor, CUDA_MINOR, g->ordinal);
  if (error) return FAIL(SEAM_ERR_DEVICE, "cuda failed to describe the device: %s", explain(error));
  return cuda_compiler(10 * major + minor, &g->compiler);
}

static int enter(const gpu *g, int *previous) {
  void *current = NULL;
  const int error = driver.cuCtxGetCurrent(&current);
  if (error || current == g->context) return error;
  if (current || !g->picked) *previous = 0;
  return driver.cuCtxPushCurrent_v2(g->context);
}

static void leave(int previous) {
  (void)previous;
  void *popped = NULL;
  driver.cuCtxPopCurrent_v2(&popped);
}

static pointer_facts examine(const void *pointer) {
  int asked[] = {CUDA_MEMORY_TYPE, CUDA_IS_MANAGED, CUDA_ORDINAL};
  int type = 0, managed = 0, ordinal = 0;
  void *answers[] = {&type, &managed, &ordinal};
  if (driver.cuPointerGetAttributes(COUNT_OF(asked), asked, answers, pointer))
    return (pointer_facts){0};
  return (pointer_facts){type == CUDA_DEVICE_MEMORY, managed != 0, ordinal};
}

static gpu_vendor vendor = {{0},   explain, choose, find_compiler,        enter,
                            leave, examine, NULL,   CUDA_LAZY_PEER_ACCESS};

static bool load(char reason[REASON_SIZE]) {
  const char *const *files = NAMES("libcuda.so.1", );
  if (!library_load(files, NAMES(GPU_CALLS(CUDA_SYMBOL)), &vendor.calls, reason) ||
      !library_load(files, NAMES(CUDA_CALLS(LIBRARY_SYMBOL)), &driver, reason))
    return false;
  vendor.allocate_coherent = vendor.calls.allocate;
  driver.cuDriverGetVersion(&driver_version);
  return gpu_has_devices(&vendor, driver.cuInit(0), reason) && cuda_load_compiler(reason);
}

const device_kind cuda_device = {"NVIDIA GPUs", load, &gpu_ops, &vendor};
