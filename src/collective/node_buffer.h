/* The node buffer: in each step, every rank of a node posts a slot for the others to read.
 *
 * Slots lie in shared memory or, on a node that has none, are gathered by messages in log steps.
 * Each rank has two and alternates. Nobody acknowledges: a rank that has posted has finished with
 * the step before. The node's lowest rank is its leader. */
#ifndef SEAM_COLLECTIVE_NODE_BUFFER_H
#define SEAM_COLLECTIVE_NODE_BUFFER_H

#include "comm/tags.h"

/* What all ranks of a call must agree on. */
typedef struct {
  uint64_t digest; /* of all that follows, and of every work's type and count */
  int64_t values;
  uint32_t nworks;
  uint8_t kind, op, type, unused;
} call_signature;

typedef enum {
  PAYLOAD_VALUES,
  PAYLOAD_WINDOWS, /* no values, but where the works lie in host windows */
  PAYLOAD_GPU      /* no values: the works are on a GPU, where the kernel could run the call */
} payload_kind;

typedef struct {
  uint32_t rank : 28;
  uint32_t ends_context : 1; /* some rank is letting go of the context */
  uint32_t failed : 1;       /* the payload is the cause, in words */
  uint32_t payload_kind : 2;
} slot_sender;

typedef struct {
  call_signature signature;
  slot_sender sender;
  union {
    _Atomic uint32_t epoch; /* in shared memory, the flag: the step that the slot belongs to */
    uint32_t length;        /* in a message: the bytes from this slot to the next */
  };
} slot_header;

/* Two slots leave a page of 256 KiB free, so that each rank's can start in another cache set. */
enum { SLOT_BYTES = 126 << 10, PAYLOAD_BYTES = SLOT_BYTES - 64 };

/* A few values share a cache line with their flag, so they cost one transfer between cores. */
typedef struct {
  slot_header header;
  char payload[SLOT_BYTES - sizeof(slot_header)];
} node_slot;

/* Who reads whom in a step. FROM_LEADER comes after each TO_LEADER, and nowhere else. */
typedef enum { TO_ALL, TO_LEADER, FROM_LEADER } slot_readers;

typedef struct {
  team *team;
  int size, index;
  int *ranks;           /* ascending */
  node_slot **slots[2]; /* each rank's, in even and in odd steps */
  uint32_t epoch;       /* of the last step posted */
  size_t bytes;         /* of its payload */
  bool shared;
  int awaited, end; /* the indices that this rank still waits for */
  /* In shared memory */
  int most_polled; /* flags that a rank polls. On a larger node, arrivals pass up a tree. */
  bool flagged;    /* this rank has set its flag for the step */
  int then_end;    /* once it has, it waits for the indices below this */
  /* In messages */
  node_slot *gathered; /* room for all ranks' slots, twice */
  tag_pair tags;
  MPI_Request requests[2];
} node_buffer;

/* Collective; fails on all ranks or none, `mine` included. `b` starts zeroed. */
seam_status node_buffer_open(node_buffer *b, team *t, const options *o, seam_status mine);
void node_buffer_close(node_buffer *b);

/* A slot of the last step. */
static inline const node_slot *posted_slot(const node_buffer *b, int index) {
  return b->slots[b->epoch & 1][index];
}

/* This rank's next slot. Free to write, also as scratch, once the last step has arrived, but
 * before FROM_LEADER only by the leader. */
static inline node_slot *next_slot(const node_buffer *b) {
  return b->slots[~b->epoch & 1][b->index];
}

/* For all ranks alike, once they have read the last step for good. Two ranks then swap its
 * slots, so that each writes to the lines that it has just fetched. */
static inline void swap_slots(node_buffer *b) {
  if (!b->shared || b->size != 2) return;
  node_slot **both = b->slots[b->epoch & 1], *first = both[0];
  both[0] = both[1];
  both[1] = first;
}

/* Posts the next slot with this much payload. Neither call waits. */
seam_status node_buffer_post(node_buffer *b, slot_readers way, size_t bytes);
seam_status node_buffer_test(node_buffer *b, bool *arrived);

/* The rank that the last step is waiting for, or -1. It may itself be waiting for another. */
int node_buffer_awaited(const node_buffer *b);

#endif
