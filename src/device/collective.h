/* Launches the collective kernel on CUDA and HIP, one call after another whatever their streams. */
#ifndef SEAM_DEVICE_COLLECTIVE_H
#define SEAM_DEVICE_COLLECTIVE_H

#include "device/share.h"

#include "device/collective_layout.h"

/* Starts with the members up to `timeout`. */
typedef struct {
  device *device;
  int rank, ranks;
  int64_t timeout; /* of every wait on the device, in nanoseconds */
  void *window, *program;
  waiting_kernels launched; /* the stream of split calls, and an event after the last launch */
  device_pool pool;
  device_memory report;
  device_memory test, test_mirror;
  buffer tables;
  size_t ntables;
  uint64_t calls;
} launcher;

typedef struct {
  collective_kind kind;
  gpu_protocol protocol;
  size_t nworks, cells;
  const void *table;
  size_t table_bytes;
} gpu_call;

size_t launcher_window_bytes(int ranks);

/* Compiles the kernel. Close it also after a failure. */
seam_status launcher_open(launcher *l);
void launcher_close(launcher *l);

/* Takes all ranks' zeroed windows, as this process maps them. */
seam_status launcher_connect(launcher *l, void *const *windows);

/* Once all ranks are connected. Queues sums of known values in each protocol that uses the slots,
 * whose waits last `timeout`. The result is ready when l->launched.event has passed. */
seam_status launcher_self_test(launcher *l, int64_t timeout);
seam_status launcher_test_result(const launcher *l);

/* Makes room for the next call's table, so that its launch needs no memory. */
seam_status launcher_reserve(launcher *l, size_t table_bytes);

/* Queues the call. Given an event that marks its inputs, it runs beside the stream instead, and
 * the event then marks its outputs. A failure is for good, as the peers will wait in vain. */
seam_status launcher_run(launcher *l, device_stream stream, void **event, const gpu_call *call);

/* A failure of any call that has run so far. Waits for nothing, and may come from any thread. */
seam_status launcher_status(const launcher *l);

#endif
