/* Sends an envelope to each peer through the router, and notes where each one comes and goes. */
#include "transport/relay.h"

#include "comm/router.h"

typedef struct {
  int32_t destination, source;
  int32_t holder, item; /* the rank that last had it, and its item there */
} envelope;

enum { ENVELOPE_WORDS = sizeof(envelope) / sizeof(uint32_t) };

typedef struct {
  relay *relay;
  int32_t rank;
  buffer items;
  words held, leaving; /* envelopes */
} tracer;

/* In the stage that is being added. */
static int wire_to(relay *r, int32_t rank) {
  int w = r->stage_starts[r->nstages];
  while (w < r->nwires && r->ranks[w] != rank) w++;
  if (w == r->nwires) r->ranks[r->nwires++] = rank;
  return w;
}

/* Makes items of the envelopes from the word `first` on. */
static seam_status note_arrivals(tracer *k, const peer_layout *peers, size_t first) {
  relay *r = k->relay;
  TRY(words_status(&k->held));
  for (size_t at = first; at < k->held.count; at += ENVELOPE_WORDS) {
    envelope *e = (envelope *)(k->held.at + at);
    TRY(buffer_grow(&k->items, (r->nitems + 1) * sizeof *r->items));
    r->items = k->items.data;
    const int from = e->source == k->rank ? NO_WIRE : wire_to(r, e->holder);
    const int32_t *peer = bsearch(from == NO_WIRE ? &e->destination : &e->source, peers->ranks,
                                  (size_t)peers->count, sizeof *peer, compare_ranks);
    r->items[r->nitems] = (relay_item){from, NO_WIRE, peer ? (int)(peer - peers->ranks) : -1};
    *e = (envelope){e->destination, e->source, k->rank, (int32_t)r->nitems++};
    if (from == NO_WIRE) continue;
    words_push(&r->wires[from].arriving, (uint32_t)e->item);
    TRY(words_status(&r->wires[from].arriving));
  }
  return SEAM_OK;
}

static seam_status note_departures(const tracer *k, const router_stage *stage) {
  for (size_t at = 0; at < k->leaving.count; at += ENVELOPE_WORDS) {
    const int32_t index = ((const envelope *)(k->leaving.at + at))->item;
    relay_item *item = &k->relay->items[index];
    relay_wire *w = &k->relay->wires[item->to = wire_to(k->relay, stage->target)];
    words_push(&w->leaving, (uint32_t)index);
    TRY(words_status(&w->leaving));
    if (item->from == NO_WIRE)
      w->own++;
    else
      w->needs |= (wire_set)1 << item->from;
  }
  return SEAM_OK;
}

seam_status relay_build(const team *t, const peer_layout *peers, relay *r) {
  tracer k = {r, .rank = t->rank};
  for (int i = 0; i < peers->count; i++)
    words_append(&k.held, &(envelope){peers->ranks[i], .source = t->rank}, ENVELOPE_WORDS);
  seam_status mine = ALLOCATE_ZEROED(r->wires, 2 * (32 - __builtin_clz((unsigned)t->size)));
  if (mine == SEAM_OK) mine = note_arrivals(&k, peers, 0);
  for (router_stage stage = {.end = t->size}; router_next_stage(t->rank, &stage);) {
    if (mine != SEAM_OK) k.held.count = 0;
    router_split(&stage, &k.held, ENVELOPE_WORDS, &k.leaving);
    const size_t kept = k.held.count;
    mine = router_swap(t, mine, &stage, &k.leaving, &k.held);
    if (mine == SEAM_OK) mine = note_departures(&k, &stage);
    if (mine == SEAM_OK) mine = note_arrivals(&k, peers, kept);
    if (r->nwires > r->stage_starts[r->nstages]) r->stage_starts[++r->nstages] = r->nwires;
  }
  words_free(&k.held);
  words_free(&k.leaving);
  return team_agree(t, mine);
}

void relay_free(relay *r) {
  for (int w = 0; w < r->nwires; w++) {
    words_free(&r->wires[w].leaving);
    words_free(&r->wires[w].arriving);
  }
  free(r->wires);
  free(r->items);
}
