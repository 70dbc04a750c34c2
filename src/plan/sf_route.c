/* Compiles a forest's pattern into the route of one kind of exchange. */
#include "plan/sf.h"

#include "plan/sf_slots.h"

/* One link's edges as an exchange sees them. */
typedef struct {
  uint32_t count;
  const uint32_t *sources, *destinations; /* an end on another rank may be NULL */
  index_range shared; /* of the destinations, if edges that share one are to share a slot */
} flow;

static flow flow_of(const sf_pattern *p, const sf_link *l, sf_direction direction, bool outgoing,
                    bool raw) {
  const bool to_leaves = direction == SF_BCAST || direction == SF_SCATTER;
  const bool from_here = to_leaves == outgoing; /* the edges' roots are */
  const sf_edges *e = from_here || l == p->links + p->self ? &l->theirs : &l->mine;
  const bool gathered = (direction == SF_GATHER || direction == SF_SCATTER) && e == &l->theirs;
  const uint32_t *roots = gathered ? p->gathering.places + l->first_theirs : e->roots;
  flow f = {e->count, to_leaves ? roots : e->leaves, to_leaves ? e->leaves : roots, {0, 0}};
  if (to_leaves && e->repeats && !raw) f.shared = range_of(e->count, e->leaves);
  if (direction == SF_REDUCE && !e->roots_ascend && !raw) f.shared = e->root_range;
  return f;
}

/* Replaces each slot's destination with its entry in a message or in the scratch. */
static void place_slots(route_builder *b, slots *s, int to) {
  uint32_t *entries = s->destinations;
  for (uint32_t slot = 0; to >= 0 && slot < s->count; slot++) entries[slot] = slot;
  FOR_EACH_BATCH(batch, s) {
    for (uint32_t i = 0; to == PLACE_SCRATCH && i < batch->count; i++, entries++)
      *entries = route_add_partial(b, *entries, batch->size);
  }
}

static void add_shared_slots(route_builder *b, slots *s, int from, int to, fold_builder *maps) {
  place_slots(b, s, to);
  const uint32_t *sources = s->sources, *entries = s->destinations;
  if (from >= 0) {
    fold_builder_pairs(maps, s->count, NULL, entries);
    return;
  }
  fold_builder_reserve(maps, s->nedges + (size_t)s->count);
  FOR_EACH_BATCH(batch, s) {
    fold_builder_many_to_one(maps, batch->count, batch->size, sources, entries);
    sources += (size_t)batch->count * batch->size;
    entries += batch->count;
  }
}

/* With nothing to fold, the edges keep their order and whatever structure it has. */
static seam_status add_edges(route_builder *b, const flow *f, int from, int to,
                             fold_builder *maps) {
  uint32_t *parked = NULL;
  if (to == PLACE_SCRATCH) TRY(ALLOCATE(parked, f->count));
  for (uint32_t e = 0; parked && e < f->count; e++)
    parked[e] = route_add_partial(b, f->destinations[e], 1);
  fold_builder_pairs(maps, f->count, from == PLACE_SOURCE ? f->sources : NULL,
                     to == PLACE_DESTINATION ? f->destinations : parked);
  free(parked);
  return SEAM_OK;
}

/* Adds the pass that moves a link's slots from one place to another. */
static void add_slots(route_builder *b, const flow *f, phase when, int from, int to) {
  if (f->count == 0) return;
  slots s = {.count = f->count};
  fold_builder maps = {.mode = to == PLACE_DESTINATION ? FOLD_MERGE : FOLD_ASSIGN};
  seam_status status = SEAM_OK;
  if (f->shared.end > 0)
    status = slots_find(f->count, f->destinations, f->shared, from < 0 ? f->sources : NULL, &s);
  if (status == SEAM_OK && s.destinations)
    add_shared_slots(b, &s, from, to, &maps);
  else if (status == SEAM_OK)
    status = add_edges(b, f, from, to, &maps);
  if (status != SEAM_OK) b->status = status;
  if (to >= 0) b->route->peers[to].sent = s.count;
  if (from >= 0) b->route->peers[from].received = s.count;
  slots_free(&s);
  route_add(b, when, from, to, &maps);
}

static void append_self(const void *context, uint32_t target, words *entries) {
  (void)context;
  words_push(entries, target);
}

seam_status sf_route(sf_pattern *p, sf_direction direction, route_style style, route **r) {
  if (direction == SF_GATHER || direction == SF_SCATTER) TRY(sf_prepare_gathering(p));
  route_builder b;
  TRY(route_begin(&b, p->peers.count));
  b.route->packs_in_order = true;
  const int landing = style == ROUTE_DIRECT ? PLACE_DESTINATION : PLACE_SCRATCH;
  const bool exclusive = direction == SF_GATHER || (direction != SF_REDUCE && !p->repeats);
  bool lower_ranks_send = false;
  for (int i = 0; i <= p->peers.count; i++) {
    const flow in = flow_of(p, &p->links[i], direction, false, style == ROUTE_RAW);
    if (i == p->self) {
      /* Folding in place keeps the order only if the lower ranks go first. */
      const phase in_place = lower_ranks_send && !exclusive ? PHASE_UNPACK : PHASE_OVERLAP;
      add_slots(&b, &in, style == ROUTE_DIRECT ? in_place : PHASE_PACK, PLACE_SOURCE, landing);
      continue;
    }
    const int peer = i - (i > p->self);
    const flow out = flow_of(p, &p->links[i], direction, true, style == ROUTE_RAW);
    add_slots(&b, &out, PHASE_PACK, PLACE_SOURCE, peer);
    add_slots(&b, &in, PHASE_UNPACK, peer, landing);
    if (!exclusive) b.route->peers[peer].first_received = -1;
    lower_ranks_send = lower_ranks_send || in.count > 0;
  }
  route_join(&b, FOLD_CHAIN, append_self, NULL);
  return route_finish(&b, r);
}
