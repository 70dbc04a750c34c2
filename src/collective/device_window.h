/* Device windows: memory on CUDA that every rank maps by IPC. Where that cannot be, they are
 * plain device memory. All ranks list the same windows, also those in which they have no bytes. */
#ifndef SEAM_COLLECTIVE_DEVICE_WINDOW_H
#define SEAM_COLLECTIVE_DEVICE_WINDOW_H

#include "comm/progress.h"
#include "device/collective.h"

typedef struct device_window {
  struct device_window *next;
  int64_t number; /* 0 for the kernel's own */
  void *memory;
  size_t bytes;
  shared_memory shared;
  bool mapped;                 /* by all ranks */
  void *ranks[MOST_GPU_RANKS]; /* each rank's memory, as this process sees it */
} device_window;

typedef struct {
  team *team;
  device *device;
  progress_hook *hook;
  device_window *first; /* changes under the hook's lock */
  int64_t made;
  bool exported; /* a peer may be mapping one of them; equal on all ranks */
} device_windows;

/* The steps of sharing a window, for a caller that carries the handles itself. */
seam_status device_window_export(const device_windows *all, device_window *w, size_t bytes);
seam_status device_window_import(const device_windows *all, device_window *w, int rank,
                                 const ipc_handle *handle);

/* Collective; each fails on all ranks or none, `mine` included. `shareable` is equal on all. */
seam_status device_windows_allocate(device_windows *all, seam_status mine, bool shareable,
                                    size_t bytes, void **memory);
seam_status device_windows_free(device_windows *all, void *memory);

/* Ends this rank's mappings. Once all ranks have, clear `exported`, so that closing frees. */
void device_windows_unmap(device_windows *all, device_window *kernels);
void device_windows_close(device_windows *all, device_window *kernels);

typedef struct {
  int64_t window; /* its number, or 0 if there is none */
  size_t offset;
} window_place;

/* Where an array lies within one of this rank's mapped windows. */
window_place device_windows_locate(const device_windows *all, const void *array, size_t bytes);

/* A place that `rank` has located. */
const char *device_windows_find(const device_windows *all, int rank, window_place place);

#endif
