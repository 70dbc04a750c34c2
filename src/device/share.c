#include "device/share.h"

#include "device/gpu.h"

seam_status gpu_drain(device *d) { return gpu_check(d, CALL(d, synchronize()), "run queued work"); }

seam_status gpu_clear(device *d, void *memory, size_t bytes) {
  TRY(gpu_check(d, CALL(d, fill(memory, 0, bytes, d->own_stream)), "clear memory"));
  return d->ops->finish(d, d->own_stream);
}

seam_status ipc_export(device *d, ipc_memory *m, size_t bytes) {
  void *memory = NULL;
  bytes = round_up(bytes, IPC_ALIGNMENT);
  TRY(gpu_check(d, VENDOR_CALL(d, true, allocate_coherent(&memory, bytes)),
                "allocate shared memory"));
  TRY(gpu_clear(d, m->memory = memory, bytes));
  return gpu_check(d, CALL(d, get_handle(&m->handle, memory)), "share memory");
}

seam_status ipc_import(device *d, ipc_memory *m, int peer, const ipc_handle *handle) {
  const unsigned flag = ((gpu *)d->state)->vendor->lazy_peer_access;
  void *mapped = NULL;
  TRY(gpu_check(d, CALL(d, open_handle(&mapped, *handle, flag)), "map another rank's memory"));
  m->peers[peer] = mapped;
  return SEAM_OK;
}

void ipc_unmap(device *d, ipc_memory *m) {
  for (void **peer = m->peers; peer < m->peers + MOST_MAPPED_PEERS; *peer++ = NULL)
    if (*peer) CALL(d, close_handle(*peer));
}

void ipc_free(device *d, ipc_memory *m) {
  if (m->memory) d->ops->release(d, (device_memory){.handle = m->memory});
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
