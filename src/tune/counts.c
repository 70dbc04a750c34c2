#include "tune/counts.h"

#include "comm/node.h"

static void count_flows(const traffic *what, plan_counts *c) {
  for (const trial_flow *f = what->flows; f < what->flows + what->nflows; f++) {
    c->lends |= f->lends_sources && f->route->has_ranges;
    for (const route_peer *l = f->route->peers; l < f->route->peers + what->peers->count; l++) {
      c->bytes += (int64_t)(l->sent + l->received) * c->entry_bytes;
      c->message_bytes = GREATER(c->message_bytes, (int64_t)l->sent * c->entry_bytes);
    }
  }
}

/* `nodes` has room for one a peer. */
static void count_messages(const team *t, const options *o, const traffic *what, int32_t *nodes,
                           traffic_counts *c) {
  const peer_layout *peers = what->peers;
  const route_peer *first_flow = what->nflows ? what->flows[0].route->peers : NULL;
  *c = (traffic_counts){.ranks = t->size, .node_ranks = node_members(t, o, NULL)};
  for (int i = 0; i < peers->count; i++) {
    const int64_t sent =
        what->entry_bytes * (first_flow ? (int64_t)first_flow[i].sent : peers->sent[i]);
    const int64_t received =
        what->entry_bytes * (first_flow ? (int64_t)first_flow[i].received : peers->received[i]);
    const bool local = node_holds(t, o, peers->ranks[i]);
    *(local ? &c->local_messages : &c->remote_messages) += (sent > 0) + (received > 0);
    *(local ? &c->local_bytes : &c->remote_bytes) += GREATER(sent, received);
    if (local) continue;
    c->large_messages += (sent > SMALL_PAYLOAD) + (received > SMALL_PAYLOAD);
    c->two_way |= sent > 0 && received > 0;
    nodes[c->remote_peers++] = node_guess(t, (int)c->node_ranks, peers->ranks[i]);
  }
  qsort(nodes, (size_t)c->remote_peers, sizeof *nodes, compare_ranks);
  for (int i = 0; i < c->remote_peers; i++) c->nodes += i == 0 || nodes[i] != nodes[i - 1];
}

seam_status count_traffic(const team *t, const options *o, const traffic *what, seam_status mine,
                          plan_counts *c) {
  int32_t *nodes = NULL;
  if (mine == SEAM_OK) mine = ALLOCATE(nodes, what->peers->count);
  *c = (plan_counts){.failed = mine != SEAM_OK,
                     .peers = what->peers->count,
                     .entry_bytes = what->entry_bytes,
                     .nflows = what->nflows,
                     .oversubscribed = t->oversubscribed};
  count_flows(what, c);
  if (nodes) count_messages(t, o, what, nodes, &c->model);
  free(nodes);
  TRY(team_reduce(t, &c->failed, sizeof *c / sizeof c->failed, MPI_MAX));
  return c->failed ? team_agree(t, mine) : mine;
}
