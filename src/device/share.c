#include "device/share.h"

#include "device/gpu.h"

seam_status gpu_drain(device *d) { return gpu_check(d, CALL(d, synchronize()), "run queued work"); }

seam_status gpu_clear(device *d, void *memory, size_t bytes) {
  TRY(gpu_check(d, CALL(d, fill(memory, 0, bytes, d->service)), "clear memory"));
  return d->ops->finish(d, d->service);
}

seam_status gpu_share(device *d, size_t bytes, shared_memory *m) {
  *m = (shared_memory){.bytes = round_up(GREATER(bytes, 1), IPC_GRAIN)};
  TRY(gpu_check(d, VENDOR_CALL(d, true, allocate_coherent(&m->memory, m->bytes)),
                "allocate shared memory"));
  TRY(gpu_clear(d, m->memory, m->bytes));
  return gpu_check(d, CALL(d, get_handle(&m->handle, m->memory)), "share memory");
}

void gpu_unshare(device *d, shared_memory *m) {
  if (m->memory) d->ops->release(d, (device_memory){.handle = m->memory});
  m->memory = NULL;
}

seam_status gpu_map(device *d, const ipc_handle *handle, void **memory) {
  const unsigned flag = ((gpu *)d->state)->vendor->lazy_peer_access;
  void *mapped = NULL;
  TRY(gpu_check(d, CALL(d, open_handle(&mapped, *handle, flag)), "map another rank's memory"));
  *memory = mapped;
  return SEAM_OK;
}

void gpu_unmap(device *d, void *memory) {
  if (memory) CALL(d, close_handle(memory));
}

seam_status gpu_identify(device *d, char id[GPU_ID_SIZE]) {
  memset(id, 0, GPU_ID_SIZE);
  return gpu_check(d, CALL(d, get_bus(id, GPU_ID_SIZE, ((gpu *)d->state)->ordinal)),
                   "identify the device");
}

seam_status gpu_call_library(device *d, seam_status (*calls)(void *argument), void *argument) {
  const gpu_scope scope = gpu_enter(d->state, true);
  TRY(gpu_check(d, scope.error, "enter its context"));
  const seam_status status = calls(argument);
  gpu_leave(d->state, scope);
  return status;
}
