/* The paths of calls with works on a device: in a kernel on CUDA and HIP, or through the host. */
#ifndef SEAM_COLLECTIVE_ON_GPU_H
#define SEAM_COLLECTIVE_ON_GPU_H

#include "collective/collective.h"
#include "collective/device_window.h"

typedef enum { KERNEL_UNTRIED, KERNEL_READY, KERNEL_REFUSED } kernel_state;

typedef struct gpu_path {
  bool possible; /* a kernel is, as far as the options and the nodes go */
  bool forced;
  _Atomic kernel_state state;   /* changes at one point of the queue on all ranks */
  char reason[ERROR_TEXT_SIZE]; /* why it is refused */
  void *awaited;                /* an event */
  launcher launcher;
  device_window window; /* the kernel's own */
  device_windows windows;
  buffer table;
} gpu_path;

seam_status gpu_path_open(collectives *c, const options *o);
void gpu_path_close(collectives *c);

/* Collective, once no more calls can begin. Ends what the ranks share on their devices. */
void gpu_path_unmap(collectives *c);

/* A kernel's failure, which makes every later call fail. */
seam_status gpu_path_status(const collectives *c);

/* Chooses the path of a call with works on a device, and brings them to the host if it must. */
seam_status gpu_path_prepare(collectives *c, collective_call *k, bool split);

#endif
