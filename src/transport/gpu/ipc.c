/* The ipc transport: the ranks of a node map each other's mailboxes, and pack into them. */
#include "transport/gpu/mailbox.h"

_Static_assert((int)MOST_LINKS <= (int)MOST_MAPPED_PEERS, "every peer's mailbox can be mapped");

typedef struct {
  mailbox_channel base;
  ipc_memory mailbox;
  bool unmapped; /* by all ranks */
} ipc_channel;

static seam_status map_mailboxes(mailbox_channel *m, ipc_memory *mailbox) {
  for (int i = 0; i < m->base.npeers; i++)
    if (m->links[i].has_slots) TRY(ipc_import(m->base.device, mailbox, i, &m->heard[i].handle));
  return mailbox_publish(m, mailbox->memory, mailbox->peers);
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  mailbox_channel *m = (mailbox_channel *)c;
  ipc_memory *mailbox = &((ipc_channel *)c)->mailbox;
  seam_status mine = mailbox_lay_out(m, setup);
  if (mine == SEAM_OK && m->bytes > 0) mine = ipc_export(c->device, mailbox, m->bytes);
  TRY(mailbox_handshake(m, mine, (mailbox_address){.handle = mailbox->handle}));
  return team_agree(c->team, map_mailboxes(m, mailbox));
}

static void disconnect(gpu_channel *c) {
  ipc_channel *p = (ipc_channel *)c;
  ipc_unmap(c->device, &p->mailbox);
  p->unmapped = true;
}

/* Once MPI has ended, nothing tells when the peers have unmapped the mailbox, so it stays. */
static void destroy(gpu_channel *c) {
  ipc_channel *p = (ipc_channel *)c;
  if (p->unmapped) ipc_free(c->device, &p->mailbox);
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
