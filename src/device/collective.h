/* Launches the collective kernel on CUDA and HIP, one call after another whatever their streams. */
#ifndef SEAM_DEVICE_COLLECTIVE_H
#define SEAM_DEVICE_COLLECTIVE_H

#include "device/gpu.h"

#include "device/collective_layout.h"

/* Starts with the members up to `timeout`. */
typedef struct {
  device_pool pool;
  int rank, ranks;
  int64_t timeout; /* of every wait on the device, in nanoseconds */
  void *mailbox, *program;
  waiting_kernels launched; /* the stream of split calls, and an event after the last launch */
  device_memory report;
  workspace test;
  buffer tables;
  size_t ntables;
  uint64_t calls;
} collective_kernel;

typedef struct {
  collective_kind kind;
  gpu_protocol protocol;
  size_t nworks, cells;
  const void *table;
  size_t table_bytes;
} gpu_call;

size_t collective_mailbox_bytes(int ranks);

/* Compiles the kernel. Close it also after a failure. */
seam_status collective_kernel_open(collective_kernel *k);
void collective_kernel_close(collective_kernel *k);

/* Takes this rank's zeroed mailbox, with all other ranks' mapped. */
seam_status collective_kernel_connect(collective_kernel *k, const ipc_memory *mailbox);

/* Once all ranks are connected. Queues sums of known values in each protocol that uses the slots,
 * whose waits last `timeout`. The result is ready when k->launched.event has passed. */
seam_status collective_kernel_test(collective_kernel *k, int64_t timeout);
seam_status collective_kernel_test_result(const collective_kernel *k);

/* Makes room for the next call's table, so that its launch needs no memory. */
seam_status collective_kernel_reserve(collective_kernel *k, size_t table_bytes);

/* Queues the call. Given an event that marks its inputs, it runs beside the stream instead, and
 * the event then marks its outputs. A failure is for good, as the peers will wait in vain. */
seam_status collective_kernel_run(collective_kernel *k, device_stream stream, void **event,
                                  const gpu_call *call);

/* A failure of any call that has run so far. Waits for nothing, and may come from any thread. */
seam_status collective_kernel_status(const collective_kernel *k);

#endif
