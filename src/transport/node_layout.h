/* The node transport's set-up: which messages travel together, who sends them, and the shared
 * memory that they pass through. */
#ifndef SEAM_TRANSPORT_NODE_LAYOUT_H
#define SEAM_TRANSPORT_NODE_LAYOUT_H

#include "comm/node.h"
#include "transport/transport.h"

/* All that one node sends another in a call. A close message may come in its place. */
typedef struct {
  uint32_t zero;
  uint32_t starts[]; /* of each part, which is a whole message; 0 if that goes by its own link */
} node_message;

/* A node's memory for one neighbouring node. Four buffers follow: two out, and two in. The
 * members are the node's ranks that have peers there, and one of them, the sender, uses MPI. */
typedef struct {
  _Alignas(64) _Atomic uint64_t filled;  /* bytes of the outgoing message that are taken */
  _Atomic uint64_t packed;               /* counts each member in each call */
  _Alignas(64) _Atomic uint64_t arrived; /* the last call whose messages have left and come */
  _Alignas(64) uint32_t members;
  uint32_t first_start, capacity; /* bytes of a message without parts, and with all */
  int32_t sender;
} node_buffers;

static inline node_message *node_buffer(node_buffers *b, bool in, uint64_t call) {
  return (node_message *)(void *)((char *)(b + 1) +
                                  (2U * in + call % 2) * round_up(b->capacity, 64));
}

/* The start of a node's block: the earliest call that some rank will not make. */
typedef struct {
  _Alignas(64) _Atomic uint64_t call; /* 0 for none */
  atomic_bool locked;
  int32_t rank;
  close_message message;
} node_closure;

/* This rank's message to one peer, and the one from it. */
typedef struct {
  int peer;
  uint32_t out, in; /* positions in `starts` */
  uint32_t room;    /* the largest payload */
} node_part;

typedef struct {
  node_buffers *shared;
  const node_part *parts, *end;
  int receiver; /* if this rank is the sender, the other node's; else -1 */
  /* For calls: */
  uint64_t posted, sent, read; /* the last call to have got that far */
  MPI_Request sending, receiving, closing;
  bool has_closed;
} node_neighbor;

typedef struct {
  shared_block block; /* the node's lowest rank owns it */
  bool *serves;       /* for each peer, whether it has a part */
  node_part *parts;
  int nneighbors;
  node_neighbor *neighbors;
} node_layout;

/* Collective, and begins with an agreement on `mine`; fails on all ranks or none. Start from zero,
 * and free it also on failure. With `mine` a failure, `l` may be NULL. */
seam_status node_layout_build(const channel_setup *setup, seam_status mine, node_layout *l);
void node_layout_free(node_layout *l);

#endif
