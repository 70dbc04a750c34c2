/* Streams: numbered MPI messages between two ranks, in order, of sizes that the receiver does not
 * know. They carry the crystal router's stages, and whatever does not fit a transport's own path.
 * No call here waits, except those marked collective. */
#ifndef SEAM_TRANSPORT_STREAM_H
#define SEAM_TRANSPORT_STREAM_H

#include "comm/lanes.h"
#include "transport/transport.h"

/* Payloads start on a multiple of this. */
enum { PAYLOAD_ALIGNMENT = 16 };

typedef struct {
  uint64_t bytes : 63, last : 1;
  uint64_t number; /* of the transfer, from 1; with `last`, of the final one */
} envelope;

/* One message. It belongs to its stream, which lends it out. */
typedef struct packet {
  buffer memory, requests;
  int nrequests;
  struct packet *next, *next_made;
} packet;

static inline void *packet_data(const packet *p) { return (envelope *)p->memory.data + 1; }

typedef struct {
  int rank;
  const lane *lane;
  size_t piece_limit;
  packet *made;

  size_t send_room, largest_sent;
  packet *sent, *newest_sent, *spare_out;
  MPI_Request closing;
  struct {
    envelope envelope;
    farewell farewell;
  } last;

  size_t receive_room;
  packet *incoming, *spare_in;
  bool opened; /* the envelope of `incoming` has come */
  bool peer_closed;
  uint64_t peer_final;
  farewell peer_farewell;
} stream;

/* Lends a packet to fill. packet_resize keeps its contents, but may move them. */
seam_status stream_compose(stream *s, size_t bytes, packet **p);
seam_status packet_resize(stream *s, packet *p, size_t bytes);

/* Each takes the packet back and clears the pointer; a packet to discard may be NULL. */
seam_status stream_send(stream *s, packet **lent, uint64_t number);
void stream_discard(stream *s, packet **p);

/* Lends the message `number` if it has come, and otherwise leaves *p NULL. Ask in ascending order.
 * stream_receive is faster, but only for a message that is sure to come, or else a farewell. */
seam_status stream_receive(stream *s, uint64_t number, packet **p);
seam_status stream_probe(stream *s, uint64_t number, packet **p);
void stream_return(stream *s, packet **p);

/* Whether the peer is known to have closed without making the transfer `number`. */
static inline bool stream_ended(const stream *s, uint64_t number) {
  return s->peer_closed && s->peer_final < number;
}

/* A channel's streams. */
typedef struct {
  team *team;
  lane lane;
  bool closed;
  farewell farewell;
  int count;
  stream *at;
} stream_set;

/* Local. The set must not move afterwards, and is freed also on failure. */
seam_status streams_create(stream_set *set, team *t, const options *o, int count,
                           const int32_t *ranks);

/* Collective, and ends with an agreement. Swaps `words` words with each peer, which also makes MPI
 * connect to it now rather than in the first exchange. */
seam_status streams_greet(stream_set *set, const uint32_t *out, uint32_t *in, size_t words);
seam_status streams_connect(stream_set *set);

/* Clears *done while a peer may need this rank inside MPI to get a message. A blocking call asks
 * once it has received all of its own. */
seam_status streams_delivered(stream_set *set, bool *done);

/* Says farewell after the transfer `final`. Only the first call counts. */
void streams_close(stream_set *set, const farewell *last, uint64_t final);

/* Collective, once closed. Drops messages until every peer has closed too. */
seam_status streams_drain(stream_set *set);
void streams_free(stream_set *set);

#endif
