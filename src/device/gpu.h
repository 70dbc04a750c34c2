/* What CUDA and HIP share, which is nearly all: HIP's module interface mirrors CUDA's driver. */
#ifndef SEAM_DEVICE_GPU_H
#define SEAM_DEVICE_GPU_H

#include "device/device.h"
#include "device/gpu_api.h"
#include "device/library.h"

#define GPU_MEMBER(member, cuda, hip, parameters) LIBRARY_MEMBER(int, member, parameters)
#define CUDA_SYMBOL(member, cuda, hip, parameters) #cuda,
#define HIP_SYMBOL(member, cuda, hip, parameters) #hip,

typedef struct {
  RTC_CALLS(GPU_MEMBER)
} rtc_calls;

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
  /* Sets g->ordinal and g->context, to the current ones if there are any. */
  int (*choose)(gpu *g, int place);
  /* If it has retained one: releases that; and keeps it current, unless another is by now. */
  void (*forget)(gpu *g);
  int (*stay)(gpu *g);
  /* Makes the device current, and restores what was. */
  int (*enter)(const gpu *g, int *previous);
  void (*leave)(const gpu *g, int previous);
  pointer_facts (*examine)(const void *pointer);
  /* With the device current. The caller frees the code. */
  seam_status (*build)(const gpu *g, const char *source, char **code);
  /* Memory in which other devices' stores show while a kernel runs, and the flag that maps it. */
  int (*allocate_coherent)(void **memory, size_t bytes);
  unsigned lazy_peer_access;
} gpu_vendor;

struct gpu {
  const gpu_vendor *vendor;
  int ordinal;
  void *context;
  bool retained;
};

/* Runs NVRTC or hiprtc. The options end with NULL, and the caller frees the code. */
seam_status rtc_compile(const rtc_calls *rtc, const char *source, const char *const *options,
                        char **code);

/* These need only the compiler's library. `architecture` is as in sm_90, or as in gfx90a with NULL
 * for the current device. */
seam_status cuda_compile(const char *source, int architecture, char **code);
seam_status hip_compile(const char *source, const char *architecture, char **code);

/* Once the vendor's library is loaded: notes an obstacle if it finds no device. */
void gpu_count_devices(const gpu_vendor *vendor, int error, char obstacle[OBSTACLE_SIZE]);

static inline bool is_hidden(pointer_facts facts) { return facts.on_device && !facts.managed; }

/* Every call is made with Seam's device current, whichever the thread has, and in the relaxed
 * capture mode, which lets a first call allocate and upload while a graph is being recorded. */
typedef struct {
  int error, previous, mode;
} visit;

visit gpu_enter(const gpu *g);
void gpu_leave(const gpu *g, visit v);

/* The error of a call that is a member of the vendor's table. */
#define VENDOR_CALL(d, call)                                                                       \
  __extension__({                                                                                  \
    const gpu *visited = (d)->state;                                                               \
    const visit during = gpu_enter(visited);                                                       \
    const int outcome = during.error ? during.error : visited->vendor->call;                       \
    gpu_leave(visited, during);                                                                    \
    outcome;                                                                                       \
  })
#define CALL(d, call) VENDOR_CALL(d, calls.call)

/* Describes an error as the failure of an action. */
seam_status gpu_judge(const device *d, int error, const char *action);

seam_status gpu_attach(device *d, const gpu_vendor *vendor);
void gpu_detach(device *d);
seam_status gpu_health(device *d);
seam_status gpu_locate(device *d, const seam_field *f, size_t bytes, uintptr_t *address);
seam_status gpu_allocate(device *d, size_t bytes, bool pinned, device_memory *m);
void gpu_release(device *d, device_memory m);
seam_status gpu_copy(device *d, void *stream, const device_copy *c);
seam_status gpu_compile(device *d, const char *source, void **program);
void gpu_discard(device *d, void *program);
seam_status gpu_launch(device *d, void *stream, void *program, const seam_kernel *k);
seam_status gpu_create_stream(device *d, void **stream);
void gpu_destroy_stream(device *d, void *stream);
seam_status gpu_inspect_stream(device *d, void *stream, bool *capturing);
seam_status gpu_finish(device *d, void *stream);
seam_status gpu_record(device *d, void *stream, void **event);
seam_status gpu_await(device *d, void *stream, void *event);
seam_status gpu_query(device *d, void *event, bool *done);
void gpu_destroy_event(device *d, void *event);

#define GPU_DEVICE(help, obstacle, attach, hides)                                                  \
  {                                                                                                \
    help, obstacle, attach, gpu_detach, gpu_health, gpu_locate, hides, gpu_allocate, gpu_release,  \
        gpu_copy, gpu_compile, gpu_discard, gpu_launch, gpu_create_stream, gpu_destroy_stream,     \
        gpu_inspect_stream, gpu_finish, gpu_record, gpu_await, gpu_query, gpu_destroy_event        \
  }

#endif
