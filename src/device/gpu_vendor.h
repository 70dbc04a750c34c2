/* What CUDA and HIP share, which is nearly all: HIP's module interface mirrors CUDA's driver. */
#ifndef SEAM_DEVICE_GPU_VENDOR_H
#define SEAM_DEVICE_GPU_VENDOR_H

#include "device/gpu.h"

#define GPU_MEMBER(member, cuda, hip, parameters) LIBRARY_MEMBER(int, member, parameters)
#define CUDA_SYMBOL(member, cuda, hip, parameters) #cuda,
#define HIP_SYMBOL(member, cuda, hip, parameters) #hip,

/* ---- Compiling, which needs no driver ---- */

typedef struct {
  RTC_CALLS(GPU_MEMBER)
} rtc_calls;

/* NVRTC or hiprtc, set up for one architecture. */
typedef struct {
  rtc_calls calls;
  int version;
  const char *const *options; /* ends with NULL */
  char target[64];            /* one more option, or empty */
} rtc_compiler;

/* Each loads the compiler's library, and returns false with the reason. */
bool cuda_load_compiler(char reason[REASON_SIZE]);
bool hip_load_compiler(char reason[REASON_SIZE]);

/* `architecture` is as in sm_90, or as in gfx90a with NULL for the current device. */
seam_status cuda_compiler(int architecture, rtc_compiler *c);
void hip_compiler(const char *architecture, rtc_compiler *c);

/* The caller frees the code and the compiler's log, also after a failure. */
seam_status rtc_compile(const rtc_compiler *c, const char *source, binary *code, char **log);

/* ---- Devices ---- */

typedef struct {
  bool on_device, managed;
  int ordinal;
} pointer_facts;

typedef struct gpu gpu;

typedef struct {
  struct {
    GPU_CALLS(GPU_MEMBER)
  } calls;
  const char *(*explain)(int error);
  /* Takes the device that the program has made current. If it has made none, picks the one at
   * `position` among `count`, and makes that current for good, as a program would. */
  int (*choose)(gpu *g, int position, int count);
  seam_status (*find_compiler)(gpu *g);
  /* Makes the device current. Sets *previous, from -1, only if `leave` has to restore another. */
  int (*enter)(const gpu *g, int *previous);
  void (*leave)(int previous);
  pointer_facts (*examine)(const void *pointer);
  /* Memory in which other devices' stores show while a kernel runs, and the flag that maps it. */
  int (*allocate_coherent)(void **memory, size_t bytes);
  unsigned lazy_peer_access;
} gpu_vendor;

enum { KNOWN_ARRAYS = 64 };

struct gpu {
  const gpu_vendor *vendor;
  int ordinal;
  void *context; /* CUDA's */
  bool picked;   /* by Seam */
  rtc_compiler compiler;
  _Atomic uintptr_t known[KNOWN_ARRAYS]; /* addresses found on the device, inverted */
  atomic_uint nknown;
};

/* Once the vendor's library is loaded. Returns false with the reason if it finds no device. */
bool gpu_has_devices(const gpu_vendor *vendor, int error, char reason[REASON_SIZE]);

#endif
