/* A message has one slot for each destination that it reaches, holding the fold of the sender's
 * sources for it. Both ends know the edges, so each works out the same slots on its own. */
#include "plan/sf.h"

#include "plan/id_table.h"

/* One link's edges as an exchange sees them. */
typedef struct {
  uint32_t count;
  const uint32_t *sources, *destinations; /* only this rank's end need be known */
  const uint32_t *keys; /* equal for edges that share a destination; NULL if none do */
} flow;

/* Slot i holds the chain of edges that ends at `lasts[i]`. With no arrays, edge i alone. */
typedef struct {
  uint32_t count;
  uint32_t *lasts;
  chains edges; /* one allocation, at `previous` */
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

/* Slots follow their last edges. Within each tile those of one size come together, so the sender
 * needs no index for them. */
static void cut_slots(slots *s, uint32_t tile) {
  enum { SIZES = 8 };
  const uint32_t *sizes = s->edges.copies;
  s->count = 0;
  for (uint32_t first = 0; first < s->edges.n; first += tile) {
    const uint32_t end = LESSER(first + tile, s->edges.n);
    uint32_t next[SIZES + 2] = {0};
    for (uint32_t e = first; e < end; e++) next[LESSER(sizes[e], SIZES) + 1]++;
    /* Edges that end no chain go behind the others, where the next tile overwrites them. */
    const uint32_t count = end - first - next[1];
    next[0] = s->count + count;
    next[1] = s->count;
    for (int size = 2; size <= SIZES; size++) next[size] += next[size - 1];
    for (uint32_t e = first; e < end; e++) s->lasts[next[LESSER(sizes[e], SIZES)]++] = e;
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

static seam_status link_edges(const flow *f, chains *c) {
  int64_t *keys = NULL;
  TRY(ALLOCATE(keys, f->count));
  for (uint32_t e = 0; e < f->count; e++) keys[e] = f->keys[e];
  const id_list ids = {(const char *)keys, sizeof *keys, f->count, SEAM_NO_ID};
  words none = {0};
  const seam_status status = link_chains(&ids, id_range_of(&ids), c, &none);
  free(keys);
  return status;
}

static seam_status find_slots(const flow *f, bool local, slots *s) {
  *s = (slots){.count = f->count};
  bool repeats = false;
  if (f->keys) TRY(any_repeated(f->count, f->keys, &repeats));
  /* With nothing to fold, keep the listed order and whatever structure it has. */
  if (!repeats) return SEAM_OK;
  TRY(link_edges(f, &s->edges));
  TRY(ALLOCATE(s->lasts, f->count));
  /* Local edges have two arrays to keep in the nearest cache. */
  cut_slots(s, local ? 1024 : 4096);
  return SEAM_OK;
}

static void add_slot(route_builder *b, const flow *f, const slots *s, uint32_t slot, int from,
                     int to, fold_builder *maps) {
  const uint32_t last = s->lasts ? s->lasts[slot] : slot,
                 size = s->lasts ? s->edges.copies[last] : 1;
  words *w = fold_builder_group(maps, from == PLACE_SOURCE ? size : 1, 1, 1);
  const size_t first = w->count;
  if (from == PLACE_SOURCE && size > 1)
    chain_append(&s->edges, last, w);
  else
    words_push(w, from == PLACE_SOURCE ? last : slot);
  for (size_t i = first; from == PLACE_SOURCE && i < w->count; i++) w->at[i] = f->sources[w->at[i]];
  const uint32_t destination = to >= 0 ? slot : f->destinations[last];
  words_push(w, to == PLACE_SCRATCH ? route_park(b, destination, size) : destination);
}

/* Adds the pass that moves a link's slots from one place to another. */
static void add_slots(route_builder *b, const flow *f, phase when, int from, int to) {
  slots s;
  fold_builder maps = {.mode = to == PLACE_DESTINATION ? FOLD_MERGE : FOLD_ASSIGN,
                       .tiling = TILED_BY_SHAPE};
  if (find_slots(f, from < 0 && to < 0, &s) != SEAM_OK) {
    b->status = SEAM_ERR_MEMORY;
  } else if (!s.lasts && to != PLACE_SCRATCH) {
    fold_builder_pairs(&maps, s.count, from == PLACE_SOURCE ? f->sources : NULL,
                       to >= 0 ? NULL : f->destinations);
  } else if (from >= 0 && to == PLACE_DESTINATION) {
    for (uint32_t slot = 0; slot < s.count; slot++) s.lasts[slot] = f->destinations[s.lasts[slot]];
    fold_builder_pairs(&maps, s.count, NULL, s.lasts);
  } else {
    for (uint32_t slot = 0; slot < s.count; slot++) add_slot(b, f, &s, slot, from, to, &maps);
  }
  if (to >= 0) b->route->legs[to].sent = s.count;
  if (from >= 0) b->route->legs[from].received = s.count;
  free(s.lasts);
  free(s.edges.previous);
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
