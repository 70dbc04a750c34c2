#include "device/share.h"

#include "device/gpu.h"

seam_status gpu_drain(device *d) { return gpu_judge(d, CALL(d, synchronize()), "run queued work"); }

seam_status gpu_clear(device *d, void *memory, size_t bytes) {
  TRY(gpu_judge(d, CALL(d, fill(memory, 0, bytes, d->service)), "clear memory"));
  return gpu_finish(d, d->service);
}

seam_status gpu_share(device *d, size_t bytes, shared_memory *m) {
  *m = (shared_memory){.bytes = round_up(GREATER(bytes, 1), IPC_GRAIN)};
  TRY(gpu_judge(d, VENDOR_CALL(d, allocate_coherent(&m->memory, m->bytes)), "allocate a window"));
  TRY(gpu_clear(d, m->memory, m->bytes));
  return gpu_judge(d, CALL(d, get_handle(&m->handle, m->memory)), "share memory");
}

void gpu_unshare(device *d, shared_memory *m) {
  if (m->memory) gpu_release(d, (device_memory){.handle = m->memory});
  m->memory = NULL;
}

seam_status gpu_map(device *d, const ipc_handle *handle, void **memory) {
  const unsigned flag = ((gpu *)d->state)->vendor->lazy_peer_access;
  void *mapped = NULL;
  TRY(gpu_judge(d, CALL(d, open_handle(&mapped, *handle, flag)), "map another rank's memory"));
  *memory = mapped;
  return SEAM_OK;
}

void gpu_unmap(device *d, void *memory) {
  if (memory) CALL(d, close_handle(memory));
}

seam_status gpu_identify(device *d, char id[GPU_ID_SIZE]) {
  memset(id, 0, GPU_ID_SIZE);
  return gpu_judge(d, CALL(d, get_bus(id, GPU_ID_SIZE, ((gpu *)d->state)->ordinal)),
                   "identify the device");
}

seam_status gpu_stay(device *d) {
  gpu *g = d->state;
  return g->retained ? gpu_judge(d, g->vendor->stay(g), "enter its context") : SEAM_OK;
}

seam_status gpu_visit(device *d, seam_status (*calls)(void *argument), void *argument) {
  const visit v = gpu_enter(d->state);
  TRY(gpu_judge(d, v.error, "enter its context"));
  const seam_status status = calls(argument);
  gpu_leave(d->state, v);
  return status;
}
