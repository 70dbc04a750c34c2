/* What goes between two ranks, on every transport: a header, and its payload right behind it. */
#ifndef SEAM_TRANSPORT_MESSAGE_H
#define SEAM_TRANSPORT_MESSAGE_H

#include "base/list.h"
#include "base/memory.h"

/* What the two ends of a message must agree on. Transports only compare it. */
typedef struct {
  uint8_t kind, op, type, split;
  uint32_t entry_bytes;
  uint32_t digest; /* of every field's type and width */
} signature;

static inline bool signatures_match(const signature *a, const signature *b) {
  return memcmp(a, b, sizeof *a) == 0;
}

typedef struct {
  signature signature;
  uint32_t number; /* of the transfer, among those of the two ranks; from 1, and it wraps */
  union {
    struct {
      uint64_t bytes : 56;
      uint64_t note : 8; /* for the shortcut; one_sided.c tells the peer which slots are in use */
    };
    uint64_t bytes_and_note;
  };
} message_header;

static inline char *payload_of(const message_header *h) { return (char *)(h + 1); }

static inline bool is_later(uint32_t number, uint32_t than) { return (int32_t)(number - than) > 0; }

/* A payload is aligned to 8 bytes, so messages can lie end to end. */
static inline size_t message_size(size_t payload) {
  return sizeof(message_header) + round_up(payload, sizeof(uint64_t));
}

/* The last message to a peer. Its number is that of the last transfer in which the sender has done
 * its part. */
enum { KIND_CLOSE = UINT8_MAX, CAUSE_SIZE = 200 };
typedef struct {
  message_header header;
  char cause[CAUSE_SIZE];
} close_message;

static inline bool is_close(const message_header *h) { return h->signature.kind == KIND_CLOSE; }

typedef struct transfer transfer;

/* A transfer's message to one peer, and the one from it. The user of a channel zeroes it once, and
 * sets the members before `out`. */
typedef struct {
  int peer; /* its position among the channel's */
  size_t out_bytes, in_bytes;
  /* Where the user's own array holds the payload as it travels, or NULL. Only blocking transfers
   * set these. A link may spare a copy by using them as `out` or `in`. */
  char *direct_out, *direct_in;

  char *out;       /* set by acquire */
  char *in;        /* set once the peer's message has come and matches; valid until release */
  bool in_pieces;  /* set by acquire if parts of `out` may leave before the rest is written */
  bool shared_out; /* set by acquire if `out` is memory whose lines the peer may hold */
  bool done;

  /* Between the channel, its links and its shortcut: */
  bool expected_on_link, out_on_link, in_on_link;
  uint32_t number; /* of this transfer */
  uint32_t
      answer_needed; /* if this rank only sends: the transfer that the peer must have answered */
  message_header *outgoing; /* NULL if the peer gets no message */
  const message_header *incoming;
  /* A shortcut's messages may share a header. Their payloads then lie this far behind it. */
  uint32_t out_gap, in_gap;
  transfer *transfer;
  list waiting;
} message_pair;

/* One call's messages. A transfer goes acquire, start, test until done, release. Transfers are
 * started in one order on all ranks. They are tested and released in any, except that those with
 * `owes_peers` are tested in the order of their start. */
struct transfer {
  signature signature;
  int npairs;
  message_pair *pairs;
  bool blocking;      /* the peers wait for it in the same call */
  bool may_be_direct; /* some rank may set direct_out or direct_in; equal on all ranks */
  bool two_way;       /* it sends to each peer, even with nothing to say; equal on all ranks */
  void *resident;     /* set if the payloads stay in device memory; see gpu/payloads.h */

  /* From start: other ranks depend on this one to go on testing, even if the call is split. */
  bool owes_peers;
  /* The first peer, if any, that closed or made another call, and its message. */
  struct {
    bool found;
    int rank;
    close_message message;
  } fault;

  /* The channel's: */
  uint32_t number, polls;
  uint8_t note;
  bool by_shortcut;
  int64_t waiting_since;
  uint64_t ordinal;
  void *state;
};

/* Notes a fault, unless there is one: `h` is a close message, or has another signature. */
__attribute__((cold, noinline)) void transfer_blame(transfer *x, int rank, const message_header *h);

close_message close_message_of(uint32_t number, const char *cause);

#endif
