/* The ipc transport: the ranks of a node map each other's mailboxes, and pack into them. */
#include "transport/gpu/mailbox.h"

typedef struct {
  mailbox_channel base;
  ipc_memory own;
  bool unmapped; /* by all ranks */
} ipc_channel;

static seam_status send(mailbox_channel *w, gpu_transfer *g, const uint64_t *mask) {
  return mailbox_step(w, g, STEP_SIGNAL, mask, NULL, 0);
}

static seam_status receive(mailbox_channel *w, gpu_transfer *g, const uint64_t *mask) {
  return mailbox_step(w, g, STEP_AWAIT, mask, NULL, 0);
}

static bool has_near_peer(const mailbox_channel *w) {
  for (int i = 0; i < w->base.npeers; i++)
    if (w->links[i].is_near) return true;
  return false;
}

static seam_status share_mailbox(ipc_channel *p, const options *o, const peer_layout *peers) {
  TRY(mailbox_lay_out(&p->base, o, peers, false));
  return has_near_peer(&p->base) ? ipc_export(p->base.base.device, &p->own, p->base.bytes)
                                 : SEAM_OK;
}

static seam_status map_mailboxes(ipc_channel *p) {
  mailbox_channel *w = &p->base;
  for (int i = 0; i < w->base.npeers; i++)
    if (w->links[i].is_near)
      TRY(ipc_import(w->base.device, &p->own, i, &address_from(w, i)->handle));
  return mailbox_publish(w, p->own.memory, p->own.peers);
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  static const slot_ops steps = {send, receive, false, true};
  ipc_channel *p = (ipc_channel *)c;
  p->base.ops = &steps;
  const seam_status shared = share_mailbox(p, setup->options, setup->peers);
  TRY(mailbox_handshake(&p->base, shared, p->own.handle, 0));
  return team_agree(c->team, map_mailboxes(p));
}

static void disconnect(gpu_channel *c) {
  ipc_channel *p = (ipc_channel *)c;
  ipc_unmap(c->device, &p->own);
  p->unmapped = true;
}

/* Once MPI has ended, nothing tells when the peers let go of the mailbox, so it stays. */
static void destroy(gpu_channel *c) {
  ipc_channel *p = (ipc_channel *)c;
  if (p->unmapped) ipc_free(c->device, &p->own);
  mailbox_free(&p->base);
}

static seam_status open_ipc(const channel_setup *setup, channel **c) {
  static const gpu_transport ops = {TRANSPORT_IPC,
                                    sizeof(ipc_channel),
                                    .shares_queue = true,
                                    .records_graphs = true,
                                    .connect = connect,
                                    .prepare = mailbox_prepare,
                                    .after_packing = mailbox_send,
                                    .move = mailbox_move,
                                    .health = mailbox_health,
                                    .disconnect = disconnect,
                                    .destroy = destroy};
  return gpu_channel_open(&ops, setup, c);
}

const transport ipc_transport = {
    .help = "kernels write into the neighbours' device memory within a node, and mpi between nodes",
    .unavailable_reason = gpu_unavailable_reason,
    .open_channel = open_ipc,
    .space = SEAM_DEVICE};
