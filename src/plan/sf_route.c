/* A message has one slot for each destination that it reaches, holding the fold of the sender's
 * sources for it. Both ends know the edges, so each works out the same slots on its own. */
#include "plan/sf.h"

#include "base/sort.h"

/* One link's edges as an exchange sees them. */
typedef struct {
  uint32_t count;
  const uint32_t *sources, *destinations; /* only this rank's end need be known */
  const uint32_t *keys; /* equal for edges that share a destination; NULL if none do */
} flow;

/* Slot i holds the `sizes[i]` edges from `edges[firsts[i]]` on. With no arrays, edge i alone. */
typedef struct {
  uint32_t count;
  uint32_t *edges, *firsts, *sizes;
} slots;

static flow flow_of(const sf_pattern *p, const sf_link *l, sf_direction direction, bool outgoing,
                    bool raw) {
  const bool to_leaves = direction == SF_BCAST || direction == SF_SCATTER;
  const bool from_here = to_leaves == outgoing; /* the edges' roots are */
  const sf_edges *e = from_here || l == p->links + p->self ? &l->theirs : &l->mine;
  const bool gathered = (direction == SF_GATHER || direction == SF_SCATTER) && e == &l->theirs;
  const uint32_t *roots = gathered ? p->gathering.places + l->first_theirs : e->roots;
  if (to_leaves) return (flow){e->count, roots, e->leaves, e->repeats && !raw ? e->leaves : NULL};
  return (flow){e->count, e->leaves, roots, direction == SF_REDUCE && !raw ? e->roots : NULL};
}

static void slots_free(slots *s) {
  free(s->edges);
  free(s->firsts);
  free(s->sizes);
}

/* Within each tile, slots of one size come together, so the sender needs no index for them. */
static void cut_slots(const flow *f, slots *s) {
  enum { TILE = 2048, SIZES = 8 };
  s->count = 0;
  for (uint32_t at = 0; at < f->count;) {
    uint32_t starts[TILE + 1], next[SIZES + 1] = {0}, count = 0;
    for (; count < TILE && at < f->count; count++) {
      starts[count] = at;
      while (++at < f->count && f->keys[s->edges[at]] == f->keys[s->edges[at - 1]]) continue;
      next[LESSER(at - starts[count], SIZES)]++;
    }
    starts[count] = at;
    next[0] = s->count;
    for (int size = 1; size < SIZES; size++) next[size] += next[size - 1];
    for (uint32_t i = 0; i < count; i++) {
      const uint32_t size = starts[i + 1] - starts[i], slot = next[LESSER(size, SIZES) - 1]++;
      s->firsts[slot] = starts[i];
      s->sizes[slot] = size;
    }
    s->count += count;
  }
}

static seam_status any_repeated(uint32_t count, const uint32_t *keys, bool *repeats) {
  uint32_t descents = 0;
  for (uint32_t i = 1; i < count; i++) descents += keys[i - 1] >= keys[i];
  if (descents == 0) return SEAM_OK;
  uint32_t lowest = UINT32_MAX, highest = 0;
  for (uint32_t i = 0; i < count; i++) {
    lowest = LESSER(lowest, keys[i]);
    highest = GREATER(highest, keys[i]);
  }
  bitset seen;
  TRY(bitset_create(&seen, highest - lowest));
  for (uint32_t i = 0; i < count && !*repeats; i++) *repeats = bitset_add(seen, keys[i] - lowest);
  free(seen);
  return SEAM_OK;
}

static seam_status find_slots(const flow *f, slots *s) {
  *s = (slots){.count = f->count};
  bool repeats = false;
  if (f->keys) TRY(any_repeated(f->count, f->keys, &repeats));
  /* With nothing to fold, keep the listed order and whatever structure it has. */
  if (!repeats) return SEAM_OK;
  TRY(sorted_order(f->count, f->keys, &s->edges));
  TRY(ALLOCATE(s->firsts, f->count));
  TRY(ALLOCATE(s->sizes, f->count));
  cut_slots(f, s);
  return SEAM_OK;
}

/* Adds the pass that moves a link's slots from one place to another. */
static void add_slots(route_builder *b, const flow *f, phase when, int from, int to) {
  slots s;
  fold_builder maps = {.mode = to == PLACE_DESTINATION ? FOLD_MERGE : FOLD_ASSIGN,
                       .tiling = TILED_BY_SHAPE};
  if (find_slots(f, &s) != SEAM_OK) {
    b->status = SEAM_ERR_MEMORY;
    s.count = 0;
  }
  const bool pairs = !s.edges && to != PLACE_SCRATCH;
  if (pairs)
    fold_builder_pairs(&maps, s.count, from == PLACE_SOURCE ? f->sources : NULL,
                       to >= 0 ? NULL : f->destinations);
  for (uint32_t slot = 0; !pairs && slot < s.count; slot++) {
    const uint32_t *edges = s.edges ? s.edges + s.firsts[slot] : &slot;
    const uint32_t size = s.edges ? s.sizes[slot] : 1;
    words *w = fold_builder_group(&maps, from == PLACE_SOURCE ? size : 1, 1, 1);
    if (from == PLACE_SOURCE)
      for (uint32_t j = 0; j < size; j++) words_push(w, f->sources[edges[j]]);
    else
      words_push(w, slot);
    const uint32_t destination = to >= 0 ? slot : f->destinations[edges[0]];
    words_push(w, to == PLACE_SCRATCH ? route_park(b, destination, size) : destination);
  }
  if (to >= 0) b->route->legs[to].sent = s.count;
  if (from >= 0) b->route->legs[from].received = s.count;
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
  const int landing = style == ROUTE_DIRECT ? PLACE_DESTINATION : PLACE_SCRATCH;
  const bool exclusive = direction == SF_GATHER || (direction != SF_REDUCE && !p->repeats);
  bool lower_ranks_send = false;
  for (int i = 0; i <= p->peers.count; i++) {
    const flow out = flow_of(p, &p->links[i], direction, true, style == ROUTE_RAW);
    const flow in = flow_of(p, &p->links[i], direction, false, style == ROUTE_RAW);
    if (i == p->self) {
      /* Folding in place keeps the order only if the lower ranks go first. */
      const phase in_place = lower_ranks_send && !exclusive ? PHASE_UNPACK : PHASE_OVERLAP;
      add_slots(&b, &in, style == ROUTE_DIRECT ? in_place : PHASE_PACK, PLACE_SOURCE, landing);
      continue;
    }
    const int peer = i - (i > p->self);
    add_slots(&b, &out, PHASE_PACK, PLACE_SOURCE, peer);
    add_slots(&b, &in, PHASE_UNPACK, peer, landing);
    if (!exclusive) b.route->legs[peer].first_received = -1;
    lower_ranks_send = lower_ranks_send || in.count > 0;
  }
  route_join(&b, FOLD_CHAIN, append_self, NULL);
  return route_finish(&b, r);
}
