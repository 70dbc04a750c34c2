/* The protocol of the device transports that write into their peers' mailboxes: device memory
 * with two slots for each peer (device/slots.h).
 *
 * A call that is its plan's only one in flight packs straight into the slots, and unpacks straight
 * from them. Others pass through the transfer's workspace. A message that has no slot, or is too
 * large for it, goes by MPI. */
#ifndef SEAM_TRANSPORT_GPU_MAILBOX_H
#define SEAM_TRANSPORT_GPU_MAILBOX_H

#include "device/slots.h"
#include "transport/gpu/channel.h"

/* What a rank tells a peer at creation. */
typedef struct {
  ipc_handle handle;
  uint64_t process;
  uint64_t slots; /* the offset of the peer's first in the mailbox */
} mailbox_address;

typedef struct mailbox_channel mailbox_channel;

struct mailbox_channel {
  gpu_channel base;
  /* Set by a transport whose library moves the slots. Each peer then has a third, to send from. The
   * first queues the sends, and the second the wait and the flip to the next slots. */
  void (*send)(mailbox_channel *m, const gpu_transfer *g);
  seam_status (*receive)(mailbox_channel *m, const gpu_transfer *g);
  uint64_t served[MOST_LINKS / 64]; /* a bit for each peer that takes part in the present step */
  slot_link *links;                 /* as they were at creation */
  mailbox_address *told, *heard;    /* to and from each peer */
  size_t bytes;                     /* of the mailbox, whose first word is spare; 0 for no slots */
  void *program, *table;
  device_memory error_word;
};

/* Local. Gives slots to each peer on this node or, with `send`, to all. */
seam_status mailbox_lay_out(mailbox_channel *m, const channel_setup *setup);

/* Collective. Begins with an agreement on `mine`, and ends with another. */
seam_status mailbox_handshake(mailbox_channel *m, seam_status mine, mailbox_address own);

/* Local. `remote` has the peers' mailboxes, unless the transport has `send`. */
seam_status mailbox_publish(mailbox_channel *m, char *mailbox, void *const *remote);

/* The offset of a slot's payload in the mailbox at this address. */
enum { SLOT_TO_SEND_FROM = 2 };
size_t slot_offset(const mailbox_channel *m, int peer, const mailbox_address *a, uint64_t slot);

/* Queues a step of the slot kernel for the served peers. `word`, if not NULL, then gets `value`. */
seam_status mailbox_step(mailbox_channel *m, const gpu_transfer *g, int step, void *word,
                         uint64_t value);

/* For a gpu_transport. */
seam_status mailbox_prepare(gpu_channel *c, gpu_transfer *g);
seam_status mailbox_send(gpu_channel *c, gpu_transfer *g);
bool mailbox_move(gpu_channel *c, gpu_transfer *g);
seam_status mailbox_health(gpu_channel *c);
void mailbox_free(mailbox_channel *m);

#endif
