/* Device windows: memory on CUDA that every rank maps by IPC. They change only while no call is
 * pending, or in a call's own phases. */
#include "collective/collective.h"

static device_window *first_of(const collectives *c) {
  return (device_window *)c->windows.on_device;
}
static device_window *next_of(const device_window *w) { return (device_window *)w->base.next; }

static void unmap(const collectives *c, device_window *w) {
  if (!device_is_gpu(c->device)) return;
  gpu_drain(c->device);
  ipc_unmap(c->device, &w->ipc);
}

/* A window that cannot be exported is still memory, whose works are copied. */
static seam_status take_memory(device *d, device_window *w, size_t bytes, bool *exported) {
  *exported = *exported && ipc_export(d, &w->ipc, bytes) == SEAM_OK;
  device_memory m = {w->ipc.memory, NULL};
  if (!m.handle) TRY(d->ops->allocate(d, bytes, false, &m));
  w->base = (user_window){.memory = w->ipc.memory = m.handle, .bytes = bytes};
  return SEAM_OK;
}

/* `widest` is the most bytes that any rank has in it. */
static seam_status map_everywhere(collectives *c, device_window *w, bool exported, int64_t widest) {
  const team *t = c->team;
  struct {
    ipc_handle handle;
    bool exported;
  } own = {w->ipc.handle, exported}, each[MOST_GPU_RANKS];
  MPI_Request request;
  TRY_MPI(
      MPI_Iallgather(&own, sizeof own, MPI_BYTE, each, sizeof own, MPI_BYTE, t->comm, &request));
  TRY(progress_wait(t, &request));
  c->windows.exported = true;
  int64_t mapped = exported || !w->base.memory;
  for (int i = 0; i < t->size && mapped; i++)
    if (each[i].exported && i != t->rank)
      mapped = ipc_import(c->device, &w->ipc, i, &each[i].handle) == SEAM_OK;
  TRY(team_reduce(t, &mapped, 1, MPI_MIN));
  w->base.address = mapped ? c->windows.last_address + 1 : 0;
  c->windows.last_address += (uint64_t)widest;
  return SEAM_OK;
}

seam_status device_window_allocate(collectives *c, seam_status mine, size_t bytes, void **memory) {
  const bool shareable = c->windows.shareable && gpu_shares_user_memory(c->device);
  bool exported = shareable && bytes > 0;
  device_window *w = NULL;
  if (mine == SEAM_OK) mine = ALLOCATE_ZEROED(w, 1);
  if (mine == SEAM_OK && bytes > 0) mine = take_memory(c->device, w, bytes, &exported);
  int64_t widest = (int64_t)bytes;
  seam_status status = team_agree(c->team, mine);
  if (status == SEAM_OK) status = team_reduce(c->team, &widest, 1, MPI_MAX);
  if (status != SEAM_OK || widest == 0) {
    if (w) ipc_free(c->device, &w->ipc);
    free(w);
    return status;
  }
  w->number = ++c->windows.last_number;
  w->base.next = c->windows.on_device;
  c->windows.on_device = &w->base;
  if (shareable) TRY(map_everywhere(c, w, exported, widest));
  *memory = w->base.memory;
  return SEAM_OK;
}

/* Collective. A rank that has no bytes in the window learns from the others which one it is. */
static seam_status agree_on_number(const collectives *c, const void *memory, int64_t *number) {
  const device_window *w = memory ? first_of(c) : NULL;
  while (w && w->base.memory != memory) w = next_of(w);
  TRY(team_agree(c->team, w || !memory ? SEAM_OK
                                       : FAIL(SEAM_ERR_ARGUMENT,
                                              "%p did not come from seam_device_window_allocate "
                                              "on this context",
                                              memory)));
  *number = w ? w->number : 0;
  return team_reduce(c->team, number, 1, MPI_MAX);
}

seam_status device_window_free(collectives *c, void *memory) {
  int64_t number = 0;
  TRY(agree_on_number(c, memory, &number));
  if (number == 0) return SEAM_OK;
  user_window **link = &c->windows.on_device;
  while (((device_window *)*link)->number != number) link = &(*link)->next;
  device_window *w = (device_window *)*link;
  TRY(team_agree(c->team,
                 w->base.memory == memory
                     ? SEAM_OK
                     : FAIL(SEAM_ERR_ARGUMENT, "the ranks are freeing different device windows")));
  unmap(c, w);
  TRY(team_agree(c->team, SEAM_OK));
  *link = w->base.next;
  ipc_free(c->device, &w->ipc);
  free(w);
  return SEAM_OK;
}

const char *device_windows_find(const collectives *c, int rank, uint64_t address) {
  const device_window *w = first_of(c);
  while (!w->base.address || w->base.address > address) w = next_of(w);
  const char *memory = rank == c->team->rank ? w->ipc.memory : w->ipc.peers[rank];
  return memory + (address - w->base.address);
}

void device_windows_unmap(collectives *c) {
  for (device_window *w = first_of(c); w; w = next_of(w)) unmap(c, w);
}

/* Freeing memory that a peer may still map is undefined, so the process keeps it. */
void device_windows_close(collectives *c) {
  for (device_window *w = NULL; (w = first_of(c)); free(w)) {
    c->windows.on_device = w->base.next;
    if (!c->windows.exported) ipc_free(c->device, &w->ipc);
  }
}
