#include "transport/relay.h"

#include "comm/router.h"

/* What a rank on a message's path is told. At the path's ends, `from` or `to` is that rank. */
typedef struct {
  uint32_t rank, source, destination, from, to;
} visit;

enum { VISIT_WORDS = sizeof(visit) / sizeof(uint32_t) };

static void trace_path(const team *t, int destination, words *visits) {
  const uint32_t me = (uint32_t)t->rank;
  visit v = {me, me, (uint32_t)destination, me, me};
  for (router_stage stage = {.end = t->size}; v.rank != v.destination;) {
    router_stage next = stage;
    router_next_stage((int)v.rank, &next);
    if (destination < next.first || destination >= next.end) {
      v.to = (uint32_t)next.target;
      words_append(visits, &v, VISIT_WORDS);
      v.from = v.rank;
      v.rank = v.to;
    }
    router_next_stage((int)v.rank, &stage);
  }
  words_append(visits, &v, VISIT_WORDS);
}

static int compare_visits(const void *left, const void *right) {
  const visit *a = left, *b = right;
  return a->source != b->source ? (int)a->source - (int)b->source
                                : (int)a->destination - (int)b->destination;
}

static int wire_to(const relay *r, const visit *v, uint32_t rank) {
  if (rank == v->rank) return NO_WIRE;
  int w = 0;
  while (r->ranks[w] != (int32_t)rank) w++;
  return w;
}

static void add_wire_if_used(relay *r, const visit *visits, int rank) {
  const visit *v = visits, *end = v + r->nitems;
  while (v < end && (int)v->from != rank && (int)v->to != rank) v++;
  if (v < end) r->ranks[r->nwires++] = rank;
}

static void list_wires(const team *t, const visit *visits, relay *r) {
  for (router_stage stage = {.end = t->size}; router_next_stage(t->rank, &stage);) {
    add_wire_if_used(r, visits, stage.target);
    for (int i = 0; i < stage.nsources; i++)
      if (stage.sources[i] != stage.target) add_wire_if_used(r, visits, stage.sources[i]);
    if (r->nwires > r->stage_starts[r->nstages]) r->stage_starts[++r->nstages] = r->nwires;
  }
}

static relay_item item_of(const relay *r, const peer_layout *peers, const visit *v) {
  relay_item item = {wire_to(r, v, v->from), wire_to(r, v, v->to), -1, -1};
  if (item.from != NO_WIRE && item.to != NO_WIRE) return item;
  const int32_t *peer = bsearch(item.from == NO_WIRE ? &v->destination : &v->source, peers->ranks,
                                (size_t)peers->count, sizeof *peer, compare_ranks);
  item.rank = *peer;
  item.peer = (int)(peer - peers->ranks);
  return item;
}

/* Lists the items that are, or are not, their wire's sender's own. */
static void list_items(relay *r, const visit *visits, bool own) {
  for (uint32_t i = 0; i < r->nitems; i++) {
    const relay_item *item = &r->items[i];
    if (item->from != NO_WIRE && (visits[i].source == visits[i].from) == own)
      words_push(&r->wires[item->from].arriving, i);
    if (item->to == NO_WIRE || (item->from == NO_WIRE) != own) continue;
    relay_wire *w = &r->wires[item->to];
    words_push(&w->leaving, i);
    if (own)
      w->own++;
    else
      w->needs |= (wire_set)1 << item->from;
  }
}

static seam_status lay_out(const team *t, relay *r, const peer_layout *peers, words *records) {
  visit *visits = (visit *)records->at;
  r->nitems = records->count / VISIT_WORDS;
  if (r->nitems > 0) qsort(visits, r->nitems, sizeof *visits, compare_visits);
  list_wires(t, visits, r);
  TRY(ALLOCATE(r->items, r->nitems));
  for (size_t i = 0; i < r->nitems; i++) r->items[i] = item_of(r, peers, &visits[i]);
  TRY(ALLOCATE_ZEROED(r->wires, r->nwires));
  list_items(r, visits, true);
  list_items(r, visits, false);
  for (int w = 0; w < r->nwires; w++) {
    TRY(words_status(&r->wires[w].leaving));
    TRY(words_status(&r->wires[w].arriving));
  }
  return SEAM_OK;
}

seam_status relay_build(const team *t, seam_status mine, const peer_layout *peers, relay *r) {
  words visits = {0};
  for (int i = 0; i < peers->count; i++) trace_path(t, peers->ranks[i], &visits);
  seam_status status = router_deliver(t, mine, &visits, VISIT_WORDS);
  if (status == SEAM_OK) status = lay_out(t, r, peers, &visits);
  words_free(&visits);
  return status;
}

void relay_free(relay *r) {
  for (int w = 0; r->wires && w < r->nwires; w++) {
    words_free(&r->wires[w].leaving);
    words_free(&r->wires[w].arriving);
  }
  free(r->wires);
  free(r->items);
}
