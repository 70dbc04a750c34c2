/* A link moves messages of any size to and from one rank, in order. No call here waits. */
#ifndef SEAM_TRANSPORT_LINK_H
#define SEAM_TRANSPORT_LINK_H

#include "comm/node.h"
#include "comm/tags.h"
#include "transport/message.h"

typedef struct peer_link peer_link;

typedef enum {
  SENDS_NOT_AWAITED, /* all have left, or waiting for them could take for ever */
  SENDS_AWAITED,     /* the peer may need this rank inside MPI to get them */
  SENDS_DIRECT       /* the same, and they read the user's array */
} send_state;

typedef struct {
  /* Makes room for the next message, and sets p->outgoing and p->out. It need not be sent. */
  seam_status (*compose)(peer_link *l, message_pair *p);
  /* Sends it, once its header and this much of its payload are written. Only with p->in_pieces may
   * that be less than all, and more then follows. */
  seam_status (*send)(peer_link *l, const message_pair *p, size_t ready);
  /* Optional. Says that p's message is to come. */
  seam_status (*expect)(peer_link *l, const message_pair *p);
  /* Points *h to the next message, until its release, or leaves it NULL. `p` is the pair that it
   * probably belongs to, or NULL; if its payload went to p->direct_in, so does p->in. Where one is
   * `sure` to come, an mpi link posts a receive at once; otherwise it probes first. */
  seam_status (*receive)(peer_link *l, message_pair *p, bool sure, const message_header **h);
  void (*release)(peer_link *l, const message_header *h);
  /* Optional. Says whether earlier sends are still worth waiting for. All are if the peer is known
   * to be `receiving`; otherwise only those for which it has posted receives. */
  seam_status (*test_sends)(peer_link *l, bool receiving, send_state *state);
  /* Sends the last message, and needs no memory for it. */
  void (*close)(peer_link *l, const close_message *last);
  /* Returns the memory that has not been needed since the last time. */
  void (*trim)(peer_link *l);
  void (*destroy)(peer_link *l);
} link_ops;

struct peer_link {
  const link_ops *ops;
};

/* From this size on, a payload's time is that of its bytes. */
enum { BULK_BYTES = 1 << 17 };

/* Both are local. The caller destroys a link that is set, also after a failure. The tags must be
 * open before the first message, and an shm link connected to the `address` of its other end. One
 * that is `seldom` used, at both ends, starts with less memory. */
seam_status mpi_link_create(const options *o, const tag_pair *tags, int rank, peer_link **made);
seam_status shm_link_create(const team *t, int rank, bool seldom, shared_address *address,
                            peer_link **made);
seam_status shm_link_connect(peer_link *l, bool seldom, shared_address address);

#endif
