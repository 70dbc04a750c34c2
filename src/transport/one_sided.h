/* The state of a one-sided channel, shared by its set-up and its protocol. */
#ifndef SEAM_TRANSPORT_ONE_SIDED_H
#define SEAM_TRANSPORT_ONE_SIDED_H

#include "transport/errand.h"
#include "transport/stream.h"
#include "transport/window.h"

enum { LINE = 256 }; /* the longest cache line, on A64FX; a region's flags take one */

typedef struct {
  uint64_t number;
  uint64_t read; /* of the receiver's messages */
  uint32_t held; /* a bit for each slot whose message was read and is still in use */
  signature signature;
  char payload[]; /* Open MPI aligns a window to 8 bytes only */
} header;

/* One call's messages to and from one peer. */
typedef struct swap {
  uint64_t number;      /* 0 until it is started */
  packet *out, *in;     /* those that go by stream */
  const header *answer; /* once it has come */
  bool released;
  struct swap *next;
} swap;

typedef struct {
  region region;
  uint64_t slot_bytes;
} greeting;

typedef struct {
  stream *stream;
  greeting theirs;
  char *staging;
  size_t staged_bytes, offset,
      slot_bytes; /* of a slot there; of this rank's region and its slots */
  delivery deliveries[SLOTS];
  uint64_t occupant[SLOTS], peer_read;
  uint32_t peer_held, held;
  unsigned unsignalled; /* a bit a slot */
  uint64_t signals_seen[SLOTS];
  uint64_t stored[SLOTS]; /* what a slot is known to hold without a signal */
  uint64_t read;
  swap *unanswered, **unanswered_end, *spare;
  unsigned polls;
  uint64_t met; /* the call of the last meeting */
} peer_end;

typedef struct {
  channel base;
  errand errand;
  stream_set streams;
  const window_kind *kind;
  window *window;
  window_request request;
  bool counted, created, unsignalled, meeting_due;
  uint64_t started;
  int *processes; /* of the peers */
  int count;
  peer_end links[];
} one_sided;

static inline const header *slot_header(const one_sided *s, const peer_end *l, int slot) {
  return (const void *)(s->window->base + l->offset + LINE + (size_t)slot * l->slot_bytes);
}

static inline header *staged_header(const peer_end *l, int slot) {
  return (void *)(l->staging + (size_t)slot * l->staged_bytes);
}

extern const channel_ops one_sided_ops;
errand_step one_sided_keep_signalling;

void one_sided_destroy(channel *c);

#endif
