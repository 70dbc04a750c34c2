/* Devices, contexts and modules, and the vendors' names for all the calls. */
#include "driver.h"

#include <dlfcn.h>

enum { HIP_VERSION = 60000000 };

stand_in_controls stand_in;
struct driver_state stand_in_state;
static int contexts[DEVICES] = {0, 1}, stack[8], depth;

_Thread_local int stand_in_depth;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): -finstrument-functions */
UNCOUNTED void __cyg_profile_func_enter(void *function, void *caller) {
  (void)function, (void)caller;
  if (stand_in_depth++ == 0) stand_in.driver_calls++;
}

UNCOUNTED void __cyg_profile_func_exit(void *function, void *caller) {
  (void)function, (void)caller;
  stand_in_depth--;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

__attribute__((destructor)) static void check_leaks(void) {
  if (stand_in_state.alive == 0) return;
  fprintf(stderr, "the stand-in driver has %d objects left\n", stand_in_state.alive);
  _exit(EXIT_FAILURE);
}

int stand_in_count_devices(int *count) { return *count = DEVICES, 0; }
int stand_in_get_device(int *device, int ordinal) { return *device = ordinal, ordinal >= DEVICES; }

int stand_in_get_name(char *name, int size, int device) {
  return snprintf(name, (size_t)size, "stand-in %d", device) >= size;
}

int stand_in_get_bus(char *id, int size, int device) {
  return snprintf(id, (size_t)size, "0000:%02d:00.0", device) >= size;
}

int stand_in_swap_capture_mode(int *other) {
  const int previous = stand_in_state.mode;
  stand_in_state.mode = *other;
  *other = previous;
  return 0;
}

int stand_in_load_module(void **module, const void *code) {
  NEED_SAFETY();
  NEED(*module = dlopen(code, RTLD_NOW), INVALID_VALUE);
  return stand_in_state.alive++, 0;
}

int stand_in_unload_module(void *module) {
  NEED_SAFETY();
  return stand_in_state.alive--, dlclose(module);
}

int stand_in_get_function(void **function, void *module, const char *name) {
  return *function = module, dlsym(module, name) ? 0 : INVALID_VALUE;
}

int stand_in_launch(void *function, unsigned x, unsigned y, unsigned z, unsigned tx, unsigned ty,
                    unsigned tz, unsigned shared, void *stream, void **arguments, void **extra) {
  NEED(x > 0 && y * z * ty * tz == 1 && tx <= 256 && !shared && !extra, INVALID_VALUE);
  launch l = {.module = function, .blocks = x, .threads = tx};
  const unsigned nmemory = *(unsigned *)dlsym(function, "nmemory");
  for (unsigned i = 0; i < nmemory; i++) {
    const char *address = *(char **)arguments[i];
    int device = stand_in_state.current;
    l.memory[i] = stand_in_reach(address, 0, stand_in_examine(address, &device));
    NEED((l.memory[i] || !address) && device == stand_in_state.current, INVALID_VALUE);
  }
  memcpy(l.constants, arguments[nmemory], *(unsigned *)dlsym(function, "constant_bytes"));
  stand_in.launches++;
  return stand_in_enqueue(stream, stand_in_run_grid, &l, sizeof l, dlsym(function, "is_outward"));
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EXPORT(member, cuda, hip, parameters)                                                      \
  __attribute__((used)) UNCOUNTED static __typeof__(stand_in_##member) *find_##member(void) {      \
    return stand_in_##member;                                                                      \
  }                                                                                                \
  int cuda parameters __attribute__((ifunc("find_" #member)));                                     \
  int hip parameters __attribute__((ifunc("find_" #member)));
GPU_CALLS(EXPORT)
GRAPH_CALLS(EXPORT)
RTC_CALLS(EXPORT)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- CUDA alone, where no context is current at first ---- */

static bool has_started;

int cuInit(unsigned flags) {
  if (!has_started) stand_in_state.current = -1;
  return has_started = true, flags != 0;
}

int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuGetErrorString(int error, const char **text) { return *text = hipGetErrorString(error), 0; }

int cuDevicePrimaryCtxRetain(void **context, int device) {
  return *context = &contexts[device], device >= DEVICES;
}

int cuCtxGetCurrent(void **context) {
  stand_in_state.is_hip = false;
  return *context = stand_in_state.current < 0 ? NULL : &contexts[stand_in_state.current], 0;
}

int cuCtxGetDevice(int *device) {
  NEED_CONTEXT();
  return *device = stand_in_state.current, 0;
}

/* The second device is newer than the compiler. */
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == CUDA_MAJOR ? 9 + device : 0;
  return attribute != CUDA_MAJOR && attribute != CUDA_MINOR;
}

int cuCtxPushCurrent_v2(void *context) {
  NEED(context && depth < 8, NO_CONTEXT);
  stack[depth++] = stand_in_state.current;
  return stand_in_state.current = *(int *)context, 0;
}

int cuCtxPopCurrent_v2(void **context) {
  NEED(depth > 0, NO_CONTEXT);
  cuCtxGetCurrent(context);
  return stand_in_state.current = stack[--depth], 0;
}

/* The kinds of memory are numbered as the vendors do. */
int cuPointerGetAttributes(unsigned count, int *asked, void **answers, const void *pointer) {
  int device = 0;
  const int kind = (int)stand_in_examine(pointer, &device);
  for (unsigned i = 0; i < count; i++)
    *(int *)answers[i] = asked[i] == CUDA_MEMORY_TYPE ? kind
                         : asked[i] == CUDA_ORDINAL   ? device
                                                      : 0;
  return 0;
}

/* ---- HIP alone ---- */

int hipRuntimeGetVersion(int *version) { return has_started = true, *version = HIP_VERSION, 0; }
int hipGetLastError(void) { return 0; }

int hipGetDevice(int *device) {
  stand_in_state.is_hip = true;
  if (stand_in_state.current < 0) stand_in_state.current = 0;
  return *device = stand_in_state.current, 0;
}

int hipSetDevice(int device) { return stand_in_state.current = device, device >= DEVICES; }

int hipDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
  return *flags = 0, *active = stand_in_in_use(device), 0;
}

const char *hipGetErrorString(int error) {
  return error == GPU_CAPTURING ? "not while capturing" : "an error of the stand-in";
}
