#include "tune/candidates.h"

#include "comm/node.h"

#include <stdio.h>

static void count_flows(const traffic *what, plan_counts *c) {
  for (const trial_flow *f = what->flows; f < what->flows + what->nflows; f++) {
    c->direct |= f->direct_sources && f->route->has_ranges;
    for (const route_peer *p = f->route->peers; p < f->route->peers + what->peers->count; p++) {
      c->bytes += (int64_t)(p->sent + p->received) * c->entry_bytes;
      c->message_bytes = GREATER(c->message_bytes, (int64_t)p->sent * c->entry_bytes);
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

void candidate_spell(transport_id id, int64_t variant, char *text, size_t size) {
  const option_traits *option = variant ? &option_table[transport_find(id)->variant_option] : NULL;
  if (option)
    snprintf(text, size, "transport=%s %s=%s", transport_name(id), option->key,
             option->words[variant]);
  else
    snprintf(text, size, "transport=%s", transport_name(id));
}

static void add(timings *table, transport_id id, int64_t variant, const char *reason) {
  if (table->count == MOST_CANDIDATES) return;
  candidate *c = &table->at[table->count++];
  *c = (candidate){.id = id,
                   .variant = variant,
                   .serves_split = !reason && transport_find(id)->split_progress,
                   .unusable = reason != NULL};
  candidate_spell(id, variant, c->options, sizeof c->options);
  if (reason) snprintf(c->reason, sizeof c->reason, "%s", reason);
}

static void add_variants(const team *t, const options *o, transport_id id, timings *table) {
  const char *reason = transport_agreed_reason(t, o, id);
  const option_key key = reason ? NO_VARIANTS : transport_find(id)->variant_option;
  if (key == NO_VARIANTS || o->value[key] != 0)
    add(table, id, key == NO_VARIANTS ? 0 : o->value[key], reason);
  else
    for (int64_t variant = 1; option_table[key].words[variant]; variant++)
      add(table, id, variant, NULL);
}

/* The table's order: the links, then what the user named. */
enum { SHM_FIRST, MPI_NEXT, NAMED_NEXT, DEFAULTS_LAST, NO_CANDIDATE };

static int precedence(int64_t tune, transport_id id) {
  const bool by_default = transport_find(id)->by_default && tune_keeps_defaults(tune);
  if (!tune_names(tune, id) && (!by_default || tune_removes(tune, id))) return NO_CANDIDATE;
  if (id == TRANSPORT_SHM) return SHM_FIRST;
  if (id == TRANSPORT_MPI) return MPI_NEXT;
  return tune_names(tune, id) ? NAMED_NEXT : DEFAULTS_LAST;
}

/* The model is rough, so it must promise a real gain over the links, which also serve split calls.
 */
static double estimate(transport_id id, const traffic_counts *counts) {
  const transport *t = transport_find(id);
  const double time = (t->cost ? t : transport_find(TRANSPORT_MPI))->cost(counts);
  return t->split_progress ? time : 1.15 * time;
}

void candidates_list(const team *t, const options *o, const traffic_counts *counts,
                     timings *table) {
  const int64_t tune = o->value[OPTION_TUNE];
  table->count = 0;
  for (int place = 0; place < NO_CANDIDATE; place++)
    for (transport_id id = TRANSPORT_AUTO + 1; id < TRANSPORT_COUNT; id++) {
      if (precedence(tune, id) != place) continue;
      const int first = table->count;
      const double time = estimate(id, counts);
      if (isfinite(time) || tune_names(tune, id)) add_variants(t, o, id, table);
      for (int i = first; i < table->count; i++) table->at[i].estimate = time;
    }
}
