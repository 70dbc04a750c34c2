/* A rough model of what one exchange costs, by which transports are ranked before any is opened.
 * Times are in microseconds. */
#ifndef SEAM_TRANSPORT_COST_H
#define SEAM_TRANSPORT_COST_H

#include <math.h>
#include <stdint.h>

/* Up to this size, a message costs more to start than to copy. */
enum { SMALL_PAYLOAD = 4096 };

/* One exchange of a plan. Each count is the most on any rank, so all ranks hold the same. */
typedef struct {
  int64_t ranks, node_ranks;         /* of the team, and of a node */
  int64_t local_messages;            /* sent and received, within the node */
  int64_t remote_messages;           /* the same, between nodes */
  int64_t large_messages;            /* those between nodes with more than SMALL_PAYLOAD */
  int64_t remote_peers, nodes;       /* peers on other nodes, and how many nodes they are on */
  int64_t local_bytes, remote_bytes; /* of the larger direction with each peer */
  int64_t two_way;                   /* 1 if two peers on different nodes both send to each other */
} traffic_counts;

/* Processor time for sending or receiving one message, and the time that it travels. */
static const double REMOTE_OVERHEAD = 1, REMOTE_LATENCY = 1.5;
static const double LOCAL_OVERHEAD = 0.1, LOCAL_LATENCY = 0.3;

static inline double copy_cost(double bytes) { return bytes / 10000; }

/* A node's ranks share its link to the network. */
static inline double network_cost(const traffic_counts *c, double bytes) {
  return bytes * (double)c->node_ranks / 10000;
}

/* For a rank that starts or receives this many messages between nodes, and sends the rest through
 * shared memory. */
static inline double exchange_cost(const traffic_counts *c, double remote_messages) {
  return (double)c->local_messages * LOCAL_OVERHEAD + copy_cost((double)c->local_bytes) +
         remote_messages * REMOTE_OVERHEAD + network_cost(c, (double)c->remote_bytes) +
         (remote_messages > 0 ? REMOTE_LATENCY : LOCAL_LATENCY);
}

#endif
