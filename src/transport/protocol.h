/* The state of a channel of links. protocol.c runs its transfers; channel.c begins and ends it. */
#ifndef SEAM_TRANSPORT_PROTOCOL_H
#define SEAM_TRANSPORT_PROTOCOL_H

#include "transport/link.h"
#include "transport/transport.h"

typedef enum { ONLY_RECEIVES = -1, BOTH_WAYS, ONLY_SENDS } role;

/* The messages from one peer, in order. */
typedef struct {
  peer_link *link;
  int rank;
  bool has_shortcut;
  bool reads_ahead; /* past early messages, as a close message may be all that ends a wait */
  uint32_t last_begun, last_sent, last_read; /* numbers of transfers */
  list waiting;                              /* the pairs that lack their message, oldest first */
  const message_header *early;               /* it belongs to a transfer that has not begun here */
  buffer later; /* more such, which were read in search of a close message */
  size_t nlater;
  const message_header *closed; /* the peer's close message */
  role role;                    /* of the last transfer */
  size_t unanswered;            /* bytes that have gone that way since the last answer */
  uint32_t answer_due;          /* the last transfer that the receiver answers */
} peer_queue;

typedef struct protocol {
  channel base;
  team *team;
  struct protocol *replies; /* if that is closed too, it is drained with this one */
  tag_pair tags;
  shortcut *shortcut;
  bool blocking_only, closed, drained;
  uint32_t transfers;
  close_message last;
  int npeers;
  peer_queue queues[];
} protocol;

static inline const message_header *take_early(peer_queue *q) {
  const message_header *h = q->early, **later = q->later.data;
  q->early = q->nlater > 0 ? *later : NULL;
  if (q->early) memmove(later, later + 1, --q->nlater * sizeof *later);
  return h;
}

/* As channel_ops. */
seam_status protocol_acquire(channel *base, transfer *x);
seam_status protocol_send_part(channel *base, message_pair *p, size_t ready);
seam_status protocol_start(channel *base, transfer *x);
seam_status protocol_test(channel *base, transfer *x, bool *done);
void protocol_release(channel *base, transfer *x);

#endif
