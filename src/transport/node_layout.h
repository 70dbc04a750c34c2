/* The node transport's set-up: which messages travel together, who sends them, and the shared
 * memory that they pass through. */
#ifndef SEAM_TRANSPORT_NODE_LAYOUT_H
#define SEAM_TRANSPORT_NODE_LAYOUT_H

#include "comm/node.h"
#include "transport/transport.h"

/* All that one node sends another in a call. Each rank's parts follow one header. A close message
 * may come in its place. */
typedef struct {
  uint32_t zero;
  struct {
    uint32_t header; /* its offset, or 0 if the part goes by its own link */
    uint32_t gap;    /* between the header and the part */
  } parts[];
} node_message;

/* A node's memory for one neighbouring node. Four buffers follow: two out, and two in. The members
 * are the node's ranks that have peers there, and the sender, which alone uses MPI. */
typedef struct {
  _Alignas(64) _Atomic uint64_t filled;  /* bytes of the outgoing message that are taken */
  _Atomic uint64_t packed;               /* counts each member in each call */
  _Alignas(64) _Atomic uint64_t arrived; /* the last call whose messages have left and come */
  _Alignas(64) uint32_t members;
  uint32_t nparts, first_start, capacity; /* bytes of a message without parts, and with all */
  uint32_t leader, sender, other_sender;  /* ranks; a node's leader is its lowest */
} node_buffers;

static inline node_message *node_buffer(node_buffers *b, bool in, uint64_t call) {
  return (node_message *)(void *)((char *)(b + 1) +
                                  (2U * in + call % 2) * round_up(b->capacity, 64));
}

/* The start of a node's block, which tells of the earliest call that some rank will not make. */
typedef struct {
  _Alignas(64) _Atomic uint64_t closed_at; /* 0 for none */
  atomic_bool locked;
  int32_t closed_by;
  close_message message;
  uint32_t nneighbors, nparts; /* the parts' records follow, and then each node_buffers */
} node_header;

/* This rank's message to one peer, and the one from it. */
typedef struct {
  int peer;
  uint32_t position; /* among a message's parts, both ways */
  uint32_t room;     /* the largest payload */
} node_part;

typedef struct {
  node_buffers *shared;
  const node_part *parts, *end;
  bool is_sender, has_closed;
  uint64_t posted, sent, heard, read; /* the last call to have got that far */
  MPI_Request sending, closing, receiving[2];
} node_neighbor;

typedef struct {
  shared_block block; /* the leader owns it */
  shared_address address;
  bool *serves; /* for each peer, whether it has a part */
  node_part *parts;
  int nneighbors;
  node_neighbor *neighbors;
} node_layout;

/* Collective; the result is still to be agreed on. Start from zero, and free it also on failure. */
seam_status node_layout_build(const channel_setup *setup, node_layout *l);
void node_layout_free(node_layout *l);

#endif
