/* The protocol of the device transports that write into their peers' mailboxes: device memory
 * with two slots for each peer (device/slots.h).
 *
 * A call that is its plan's only one in flight packs straight into the slots, and unpacks straight
 * from them. Others pass through the transfer's buffers. A message that has no slot, or is too
 * large for it, goes by MPI. */
#ifndef SEAM_TRANSPORT_GPU_MAILBOX_H
#define SEAM_TRANSPORT_GPU_MAILBOX_H

#include "device/slots.h"
#include "transport/gpu/channel.h"

typedef struct mailbox_channel mailbox_channel;

typedef struct {
  /* Queues what makes the filled slots of these peers theirs. */
  seam_status (*send)(mailbox_channel *w, gpu_transfer *g, const uint64_t *mask);
  /* Queues the wait for their slots, and the turn. */
  seam_status (*receive)(mailbox_channel *w, gpu_transfer *g, const uint64_t *mask);
  bool blocking_only; /* split calls go by MPI */
  bool in_kernel;     /* both are steps of the slot kernel */
} slot_ops;

/* What a rank tells a near peer at creation. */
typedef struct {
  ipc_handle handle;
  uint64_t process;
  uint64_t slots; /* the offset of the peer's first in the mailbox */
} mailbox_address;

struct mailbox_channel {
  gpu_channel base;
  const slot_ops *ops;
  slot_link *links;           /* as they were at creation */
  mailbox_address *addresses; /* to the peers, then from them */
  size_t bytes;               /* of the mailbox; its first word is spare */
  void *program;
  device_memory table, error_word;
};

/* Local. Gives each near peer two slots and, if `staged`, room for what is sent to it. */
seam_status mailbox_lay_out(mailbox_channel *w, const options *o, const peer_layout *peers,
                            bool staged);

/* Collective, and ends with an agreement; begins with one on `mine`. */
seam_status mailbox_handshake(mailbox_channel *w, seam_status mine, ipc_handle handle,
                              uint64_t process);

static inline const mailbox_address *address_from(const mailbox_channel *w, int peer) {
  return &w->addresses[w->base.npeers + peer];
}

/* The offset of a payload in the mailbox at this address. Slot 2 is the staged one. */
size_t slot_offset(const mailbox_channel *w, int peer, const mailbox_address *a, int slot);

/* Local. `remote` has each near peer's mailbox, or is NULL if what is sent is staged. */
seam_status mailbox_publish(mailbox_channel *w, char *mailbox, void *const *remote);

/* Queues a step of the slot kernel. `word`, if not NULL, gets `value`. */
seam_status mailbox_step(mailbox_channel *w, const gpu_transfer *g, int step, const uint64_t *mask,
                         void *word, uint64_t value);

static inline bool mask_has(const uint64_t *mask, int peer) {
  return bitset_has((bitset)mask, (size_t)peer);
}

static inline bool fits_slot(const mailbox_channel *w, int peer, const gpu_payload *p) {
  return p->padded <= w->links[peer].in.room;
}

/* For a gpu_transport. */
seam_status mailbox_prepare(gpu_channel *c, gpu_transfer *g);
seam_status mailbox_send(gpu_channel *c, gpu_transfer *g);
bool mailbox_move(gpu_channel *c, gpu_transfer *g);
seam_status mailbox_health(gpu_channel *c);
void mailbox_free(mailbox_channel *w);

#endif
