/* The ipc transport: the ranks of a node map each other's windows, and pack straight into them. */
#include "transport/gpu/window.h"

typedef struct {
  window_channel base;
  shared_memory own;
  void **remote;
  bool unmapped; /* by all ranks */
} ipc_channel;

static seam_status send(window_channel *w, flight *f, const uint64_t *mask) {
  return window_step(w, f, STEP_SIGNAL, mask, NULL, 0);
}

static seam_status receive(window_channel *w, flight *f, const uint64_t *mask) {
  return window_step(w, f, STEP_AWAIT, mask, NULL, 0);
}

static bool has_near_peer(const window_channel *w) {
  for (int i = 0; i < w->base.npeers; i++)
    if (w->links[i].is_near) return true;
  return false;
}

static seam_status share_window(ipc_channel *p, const options *o, const peer_layout *peers) {
  TRY(ALLOCATE_ZEROED(p->remote, peers->count));
  TRY(window_lay_out(&p->base, o, peers, false));
  return has_near_peer(&p->base) ? gpu_share(p->base.base.device, p->base.bytes, &p->own) : SEAM_OK;
}

static seam_status map_windows(ipc_channel *p) {
  window_channel *w = &p->base;
  for (int i = 0; i < w->base.npeers; i++)
    if (w->links[i].is_near)
      TRY(gpu_map(w->base.device, &greeting_from(w, i)->handle, &p->remote[i]));
  return window_publish(w, p->own.memory, p->remote);
}

static seam_status connect(gpu_channel *c, const options *o, const peer_layout *peers) {
  static const slot_ops ops = {send, receive, false, true};
  ipc_channel *p = (ipc_channel *)c;
  p->base.ops = &ops;
  const seam_status shared = share_window(p, o, peers);
  TRY(window_greet(&p->base, shared, p->own.handle, 0));
  return team_agree(c->team, map_windows(p));
}

static void disconnect(gpu_channel *c) {
  ipc_channel *p = (ipc_channel *)c;
  for (int i = 0; p->remote && i < c->npeers; i++) gpu_unmap(c->device, p->remote[i]);
  p->unmapped = true;
}

/* Once MPI has ended, nothing tells when the peers let go of the window, so it stays. */
static void destroy(gpu_channel *c) {
  ipc_channel *p = (ipc_channel *)c;
  if (p->unmapped) gpu_unshare(c->device, &p->own);
  window_free(&p->base);
  free(p->remote);
}

static seam_status open_ipc(const channel_setup *setup, channel **c) {
  static const gpu_carrier carrier = {TRANSPORT_IPC,           sizeof(ipc_channel),
                                      .shares_queue = true,    .records_graphs = true,
                                      .connect = connect,      .prepare = window_prepare,
                                      .depart = window_depart, .carry = window_carry,
                                      .pack_now = window_pack_now, .health = window_health, .disconnect = disconnect,
                                      .destroy = destroy};
  return gpu_channel_open(&carrier, setup, c);
}

const transport ipc_transport = {
    .help = "kernels write into the neighbours' device memory within a node, and mpi between nodes",
    .unavailable_reason = gpu_obstacle,
    .open_channel = open_ipc,
    .space = SEAM_DEVICE};
