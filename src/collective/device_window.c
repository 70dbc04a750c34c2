#include "collective/device_window.h"

#include "comm/progress.h"

seam_status device_window_export(const device_windows *all, device_window *w, size_t bytes) {
  const seam_status status = gpu_share(all->device, bytes, &w->shared);
  if (status != SEAM_OK) {
    gpu_unshare(all->device, &w->shared);
    w->shared = (shared_memory){0};
  }
  w->memory = w->ranks[all->team->rank] = w->shared.memory;
  return status;
}

seam_status device_window_import(const device_windows *all, device_window *w, int rank,
                                 const ipc_handle *handle) {
  return rank == all->team->rank ? SEAM_OK : gpu_map(all->device, handle, &w->ranks[rank]);
}

static void unmap(const device_windows *all, device_window *w) {
  if (device_is_gpu(all->device) && all->device->ready) gpu_drain(all->device);
  for (int i = 0; i < MOST_GPU_RANKS; i++) {
    if (w->ranks[i] && i != all->team->rank) gpu_unmap(all->device, w->ranks[i]);
    w->ranks[i] = NULL;
  }
  w->mapped = false;
}

static void release(const device_windows *all, device_window *w) {
  if (w->shared.memory)
    gpu_unshare(all->device, &w->shared);
  else if (w->memory)
    all->device->ops->release(all->device, (device_memory){.handle = w->memory});
}

static seam_status take_memory(const device_windows *all, device_window *w, bool shareable,
                               size_t bytes) {
  device *d = all->device;
  w->bytes = bytes;
  if (bytes == 0 || (shareable && device_window_export(all, w, bytes) == SEAM_OK)) return SEAM_OK;
  device_memory m = {0};
  TRY(d->ops->allocate(d, bytes, false, &m));
  w->memory = m.handle;
  return SEAM_OK;
}

/* A window that some rank cannot export or map is still memory, whose works are copied. */
static seam_status map_everywhere(device_windows *all, device_window *w) {
  const team *t = all->team;
  struct {
    ipc_handle handle;
    bool exists;
  } own = {w->shared.handle, w->shared.memory != NULL}, each[MOST_GPU_RANKS];
  MPI_Request request;
  TRY_MPI(
      MPI_Iallgather(&own, sizeof own, MPI_BYTE, each, sizeof own, MPI_BYTE, t->comm, &request));
  TRY(progress_wait(t, &request));
  all->exported = true;
  int64_t mapped = own.exists || !w->memory;
  for (int i = 0; i < t->size && mapped; i++)
    mapped = !each[i].exists || device_window_import(all, w, i, &each[i].handle) == SEAM_OK;
  TRY(team_reduce(t, &mapped, 1, MPI_MIN));
  w->mapped = mapped;
  return SEAM_OK;
}

seam_status device_windows_allocate(device_windows *all, seam_status mine, bool shareable,
                                    size_t bytes, void **memory) {
  device_window *w = NULL;
  shareable = shareable && gpu_shares_user_memory(all->device);
  if (mine == SEAM_OK) mine = ALLOCATE_ZEROED(w, 1);
  if (mine == SEAM_OK) mine = take_memory(all, w, shareable, bytes);
  int64_t exists = bytes > 0;
  seam_status status = team_agree(all->team, mine);
  if (status == SEAM_OK) status = team_reduce(all->team, &exists, 1, MPI_MAX);
  if (status != SEAM_OK || !exists) {
    if (w) release(all, w);
    free(w);
    return status;
  }
  if (shareable) status = map_everywhere(all, w);
  hook_lock(all->hook);
  w->number = ++all->made;
  w->next = all->first;
  all->first = w;
  hook_unlock(all->hook);
  if (status == SEAM_OK) *memory = w->memory;
  return status;
}

/* Collective. A rank that has no bytes in the window learns from the others which one it is. */
static seam_status agree_on_window(const device_windows *all, const void *memory, int64_t *number) {
  const device_window *w = memory ? all->first : NULL;
  while (w && w->memory != memory) w = w->next;
  TRY(team_agree(all->team, w || !memory ? SEAM_OK
                                         : FAIL(SEAM_ERR_ARGUMENT,
                                                "%p did not come from seam_device_window_allocate "
                                                "on this context",
                                                memory)));
  *number = w ? w->number : 0;
  TRY(team_reduce(all->team, number, 1, MPI_MAX));
  for (w = all->first; w && w->number != *number;) w = w->next;
  return team_agree(all->team, !w || w->memory == memory
                                   ? SEAM_OK
                                   : FAIL(SEAM_ERR_ARGUMENT, "the ranks are freeing different "
                                                             "device windows"));
}

seam_status device_windows_free(device_windows *all, void *memory) {
  int64_t number = 0;
  TRY(agree_on_window(all, memory, &number));
  if (number == 0) return SEAM_OK;
  device_window **link = &all->first;
  while ((*link)->number != number) link = &(*link)->next;
  device_window *w = *link;
  unmap(all, w);
  TRY(team_agree(all->team, SEAM_OK));
  hook_lock(all->hook);
  *link = w->next;
  hook_unlock(all->hook);
  release(all, w);
  free(w);
  return SEAM_OK;
}

void device_windows_unmap(device_windows *all, device_window *kernels) {
  unmap(all, kernels);
  for (device_window *w = all->first; w; w = w->next) unmap(all, w);
}

/* Freeing memory that a peer may still map is undefined, so the process keeps it. */
void device_windows_close(device_windows *all, device_window *kernels) {
  if (!all->exported) release(all, kernels);
  for (device_window *w = all->first; w; w = all->first) {
    all->first = w->next;
    if (!all->exported) release(all, w);
    free(w);
  }
}

window_place device_windows_locate(const device_windows *all, const void *array, size_t bytes) {
  for (const device_window *w = all->first; w; w = w->next) {
    const size_t at = distance_between(w->memory, array);
    if (w->mapped && at < w->bytes && bytes <= w->bytes - at) return (window_place){w->number, at};
  }
  return (window_place){0};
}

const char *device_windows_find(const device_windows *all, int rank, window_place place) {
  const device_window *w = all->first;
  while (w->number != place.window) w = w->next;
  return (const char *)w->ranks[rank] + place.offset;
}
