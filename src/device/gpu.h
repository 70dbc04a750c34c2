/* What only CUDA and HIP have: memory that other processes map, and libraries built on them. */
#ifndef SEAM_DEVICE_GPU_H
#define SEAM_DEVICE_GPU_H

#include "device/device.h"
#include "device/gpu_api.h"

/* The rest of this file needs a device for which this holds, and that is ready. Takes NULL. */
static inline bool device_is_gpu(const device *d) { return d && d->ops == &gpu_ops; }

/* Whether the user's own arrays may be shared memory. HIP's is fine-grained or uncached, where the
 * user's atomicAdd on doubles is undefined under -munsafe-fp-atomics. */
static inline bool gpu_shares_user_memory(const device *d) { return d->kind == &cuda_device; }

enum { MOST_MAPPED_PEERS = 512 };

/* Memory of this process's that its peers map, and theirs as it maps them. Starts zeroed. */
typedef struct {
  void *memory;
  ipc_handle handle;
  void *peers[MOST_MAPPED_PEERS];
} ipc_memory;

/* Allocates at least `bytes`, zeroed. */
seam_status ipc_export(device *d, ipc_memory *m, size_t bytes);
seam_status ipc_import(device *d, ipc_memory *m, int peer, const ipc_handle *handle);

/* Both also follow a failure. Nothing queued may use the peers' memory as it is unmapped, and no
 * peer may map this process's as it is freed. */
void ipc_unmap(device *d, ipc_memory *m);
void ipc_free(device *d, ipc_memory *m);

/* Kernels that wait for other ranks' devices. They are all on a stream, or before an event. */
typedef struct {
  device *device;
  void *stream, *event; /* the event is optional */
  atomic_bool in_graph; /* some were recorded, so nothing tells when they run */
  list node;
} waiting_kernels;

/* While watched ones may be running, no pool of the process shrinks. */
void gpu_watch(waiting_kernels *k, bool watched);

/* Waits for all streams. */
seam_status gpu_drain(device *d);

/* Zeroes memory, and waits for that. */
seam_status gpu_clear(device *d, void *memory, size_t bytes);

/* Equal for the processes of a node that use one device. */
enum { GPU_ID_SIZE = 32 };
seam_status gpu_identify(device *d, char id[GPU_ID_SIZE]);

/* Makes Seam's device current, whichever the thread has, for calls of the driver or of a library.
 * Those that allocate or wait also need the `relaxed` capture mode, which allows them while a graph
 * is being recorded. A zeroed scope is one that was not entered. */
typedef struct {
  const struct gpu *entered;
  int error, previous, mode;
  bool relaxed;
} gpu_scope;

gpu_scope gpu_enter(const device *d, bool relaxed);
void gpu_leave(gpu_scope scope);

/* Kernels reach further memory by its distance from one of their arguments. */
static inline uint64_t distance_between(const void *base, const void *address) {
  return (uintptr_t)address - (uintptr_t)base;
}

#endif
