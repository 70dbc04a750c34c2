/* CUDA, through the driver interface, which shares the runtime's contexts and streams. */
#include "device/gpu.h"

#include <stdio.h>

static struct { CUDA_CALLS(LIBRARY_MEMBER) } driver;

static struct {
  rtc_calls common;
  NVRTC_CALLS(LIBRARY_MEMBER)
} nvrtc;

static int driver_version;
static char driver_obstacle[OBSTACLE_SIZE], nvrtc_obstacle[OBSTACLE_SIZE];

/* The driver loads no code from a later major version than its own. */
static void load_nvrtc(void) {
  enum { OLDEST = 11, WITHOUT_DRIVER = 13, MOST = 8, PLACES = 3 };
  const int newest = driver_version ? GREATER(driver_version / 1000, OLDEST) : WITHOUT_DRIVER;
  const char *home = getenv("CUDA_HOME"), *files[MOST * PLACES + 1] = {0};
  const char *const homes[PLACES] = {NULL, home ? home : "/opt/cuda", "/usr/local/cuda"};
  static char names[MOST * PLACES][1024];
  for (int n = 0, major = newest; major >= OLDEST && major > newest - MOST; major--)
    for (int place = 0; place < PLACES; place++, n++) {
      snprintf(names[n], sizeof names[n], "%s%slibnvrtc.so.%d%s", place ? homes[place] : "",
               place ? "/lib64/" : "", major, major == OLDEST ? ".2" : "");
      files[n] = names[n];
    }
  library_load(files, NAMES(RTC_CALLS(CUDA_SYMBOL) NVRTC_CALLS(LIBRARY_SYMBOL)), &nvrtc,
               nvrtc_obstacle);
}

static const char *compiler_obstacle(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_nvrtc);
  return *nvrtc_obstacle ? nvrtc_obstacle : NULL;
}

/* The latest that NVRTC knows, up to the device's. */
static seam_status nearest_architecture(int wanted, int *nearest) {
  int count = 0, *known = NULL;
  nvrtc.nvrtcGetNumSupportedArchs(&count);
  TRY(ALLOCATE_ZEROED(known, count));
  nvrtc.nvrtcGetSupportedArchs(known);
  for (int i = 0; i < count; i++)
    if (known[i] <= wanted) *nearest = GREATER(*nearest, known[i]);
  free(known);
  return *nearest
             ? SEAM_OK
             : FAIL(SEAM_ERR_UNAVAILABLE, "this NVRTC is too new to compile for sm_%d", wanted);
}

seam_status cuda_compile(const char *source, int architecture, char **code) {
  if (compiler_obstacle()) return FAIL(SEAM_ERR_UNAVAILABLE, "%s", compiler_obstacle());
  int nearest = 0;
  TRY(nearest_architecture(architecture, &nearest));
  rtc_calls rtc = nvrtc.common;
  if (nearest != architecture) { /* the driver finishes the job */
    rtc.code_size = nvrtc.nvrtcGetPTXSize;
    rtc.code = nvrtc.nvrtcGetPTX;
  }
  char target[64];
  snprintf(target, sizeof target, "--gpu-architecture=%s_%d",
           nearest == architecture ? "sm" : "compute", nearest);
  return rtc_compile(
      &rtc, source,
      NAMES(target, "--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", ), code);
}

static const char *explain(int error) {
  const char *text = NULL;
  return driver.cuGetErrorString(error, &text) == 0 && text ? text : "unknown error";
}

/* A CUdevice is its ordinal. */
static int choose(gpu *g, int place) {
  int count = 0, error = driver.cuCtxGetCurrent(&g->context);
  if (error) return error;
  if (g->context) return driver.cuCtxGetDevice(&g->ordinal);
  error = g->vendor->calls.count_devices(&count);
  if (!error) error = g->vendor->calls.get_device(&g->ordinal, place % count);
  if (!error) error = driver.cuDevicePrimaryCtxRetain(&g->context, g->ordinal);
  g->retained = !error;
  return error;
}

static void forget(gpu *g) { driver.cuDevicePrimaryCtxRelease_v2(g->ordinal); }

static int stay(gpu *g) {
  void *current = NULL;
  const int error = driver.cuCtxGetCurrent(&current);
  if (error || current) return error;
  g->retained = false;
  return driver.cuCtxPushCurrent_v2(g->context);
}

static int enter(const gpu *g, int *previous) {
  (void)previous;
  return driver.cuCtxPushCurrent_v2(g->context);
}

static void leave(const gpu *g, int previous) {
  (void)g, (void)previous;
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

static seam_status build(const gpu *g, const char *source, char **code) {
  int major = 0, minor = 0, error = driver.cuDeviceGetAttribute(&major, CUDA_MAJOR, g->ordinal);
  if (!error) error = driver.cuDeviceGetAttribute(&minor, CUDA_MINOR, g->ordinal);
  if (error) return FAIL(SEAM_ERR_DEVICE, "cuda failed to describe the device: %s", explain(error));
  return cuda_compile(source, 10 * major + minor, code);
}

static gpu_vendor vendor = {
    {0}, explain, choose, forget, stay, enter, leave, examine, build, NULL, CUDA_LAZY_PEER_ACCESS};

static void load_driver(void) {
  const char *const *files = NAMES("libcuda.so.1", );
  if (!library_load(files, NAMES(GPU_CALLS(CUDA_SYMBOL)), &vendor.calls, driver_obstacle) ||
      !library_load(files, NAMES(CUDA_CALLS(LIBRARY_SYMBOL)), &driver, driver_obstacle))
    return;
  vendor.allocate_coherent = vendor.calls.allocate;
  gpu_count_devices(&vendor, driver.cuInit(0), driver_obstacle);
  driver.cuDriverGetVersion(&driver_version);
}

static const char *obstacle(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_driver);
  return *driver_obstacle ? driver_obstacle : compiler_obstacle();
}

static seam_status attach(device *d, void *stream) {
  (void)stream;
  return gpu_attach(d, &vendor);
}

static bool hides(const void *pointer) { return is_hidden(examine(pointer)); }

const device_ops cuda_device =
    GPU_DEVICE("NVIDIA GPUs; never run on real hardware", obstacle, attach, hides);
