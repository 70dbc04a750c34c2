/* A boundary group that hears from one peer is folded straight from that peer's message: two terms
 * commute. Where more ranks meet, their partial results are put in the scratch, and joined in
 * order. */
#include "plan/gs.h"

typedef struct {
  uint32_t sources, destinations; /* among this rank's entries */
  uint32_t senders, terms;        /* other ranks that contribute; contributions on all ranks */
} group_counts;

typedef struct {
  const gs_pattern *pattern;
  bool transposed, raw;
  int rank;
  group_counts *groups;
  route_builder route;
} gs_router;

static void append_entries(const gs_pattern *p, uint32_t group, bool with_flagged, words *w) {
  for (uint32_t j = p->starts[group]; j < p->starts[group + 1]; j++)
    if (with_flagged || !(p->entries[j] & FLAGGED)) words_push(w, p->entries[j] & ~FLAGGED);
}

static void append_destinations(const void *context, uint32_t group, words *w) {
  const gs_router *r = context;
  append_entries(r->pattern, group, !r->transposed, w);
}

static uint32_t their_sources(const gs_router *r, const gs_slot *s) {
  return r->transposed ? s->copies : s->unflagged;
}

static void count_own(gs_router *r) {
  const gs_pattern *p = r->pattern;
  for (uint32_t g = 0; g < p->ngroups; g++) {
    const uint32_t all = p->starts[g + 1] - p->starts[g];
    uint32_t unflagged = 0;
    for (uint32_t j = p->starts[g]; j < p->starts[g + 1]; j++)
      unflagged += !(p->entries[j] & FLAGGED);
    r->groups[g] = r->transposed ? (group_counts){all, unflagged, 0, all}
                                 : (group_counts){unflagged, all, 0, unflagged};
  }
}

static void count_peers(gs_router *r) {
  const gs_pattern *p = r->pattern;
  for (size_t i = 0; i < p->nsummaries; i++)
    if (p->summaries[i].crowded) r->groups[p->summaries[i].group] = (group_counts){0};
  for (const gs_slot *s = p->slots; s < p->slots + p->slot_starts[p->peers.count]; s++) {
    r->groups[s->group].senders += their_sources(r, s) > 0;
    r->groups[s->group].terms += their_sources(r, s);
  }
}

static bool is_joined(const group_counts *c) {
  return c->destinations > 0 &&
         (c->senders > 1 || (c->senders == 1 && c->sources > 0 && c->sources != c->destinations));
}

/* Sends a group's sources to a message or, with no `sent` to count them in, to the scratch. */
static void pack_group(gs_router *r, uint32_t group, fold_builder *maps, size_t *sent) {
  const gs_pattern *p = r->pattern;
  const uint32_t each = r->raw ? 1 : r->groups[group].sources;
  for (uint32_t left = r->groups[group].sources, j = p->starts[group]; left > 0; left -= each) {
    words *w = fold_builder_group(maps, each, 1, 1);
    for (uint32_t taken = 0; taken < each; j++) {
      if (!r->transposed && p->entries[j] & FLAGGED) continue;
      words_push(w, p->entries[j] & ~FLAGGED);
      taken++;
    }
    words_push(w, sent ? (uint32_t)(*sent)++ : route_add_partial(&r->route, group, each));
  }
}

static void add_packing(gs_router *r, int peer) {
  const gs_pattern *p = r->pattern;
  fold_builder maps = {.mode = FOLD_ASSIGN,
                       .tiling = p->symmetric ? TILED_BY_SHAPE : TILED_BY_SIZE};
  for (const gs_slot *s = p->slots + p->slot_starts[peer]; s < p->slots + p->slot_starts[peer + 1];
       s++)
    if (!r->transposed || s->unflagged > 0)
      pack_group(r, s->group, &maps, &r->route.route->peers[peer].sent);
  route_add(&r->route, PHASE_PACK, PLACE_SOURCE, peer, &maps);
}

static void add_unpacking(gs_router *r, int peer, bool lower) {
  const gs_pattern *p = r->pattern;
  fold_builder merged = {.mode = lower ? FOLD_MERGE_BEHIND : FOLD_MERGE,
                         .tiling = r->pattern->symmetric ? TILED_BY_SHAPE : TILED_BY_SIZE};
  fold_builder assigned = {.mode = FOLD_ASSIGN}, partials = {.mode = FOLD_ASSIGN};
  uint32_t at = 0;
  for (const gs_slot *s = p->slots + p->slot_starts[peer]; s < p->slots + p->slot_starts[peer + 1];
       s++) {
    const group_counts *c = &r->groups[s->group];
    const uint32_t terms = their_sources(r, s), values = r->raw ? terms : 1;
    if (terms == 0 || c->destinations == 0) continue;
    if (is_joined(c)) {
      for (uint32_t i = 0; i < values; i++) {
        words *w = fold_builder_group(&partials, 1, 1, 1);
        words_push(w, at++);
        words_push(w, route_add_partial(&r->route, s->group, terms / values));
      }
    } else {
      words *w =
          fold_builder_group(c->sources ? &merged : &assigned, values, c->destinations, c->terms);
      for (uint32_t i = 0; i < values; i++) words_push(w, at++);
      append_destinations(r, s->group, w);
    }
  }
  r->route.route->peers[peer].received = at;
  route_add(&r->route, PHASE_UNPACK, peer, PLACE_DESTINATION, &merged);
  route_add(&r->route, PHASE_UNPACK, peer, PLACE_DESTINATION, &assigned);
  route_add(&r->route, PHASE_UNPACK, peer, PLACE_SCRATCH, &partials);
}

/* This rank's share of the joined groups, and the groups to which no other rank contributes. */
static void add_own(gs_router *r) {
  fold_builder partials = {.mode = FOLD_ASSIGN}, alone = {.mode = FOLD_ASSIGN};
  for (uint32_t g = 0; g < r->pattern->ngroups; g++) {
    const group_counts *c = &r->groups[g];
    if (is_joined(c)) {
      pack_group(r, g, &partials, NULL);
    } else if (c->senders == 0 && c->destinations > 0) {
      words *w = fold_builder_group(&alone, c->sources, c->destinations, c->terms);
      append_entries(r->pattern, g, r->transposed, w);
      append_destinations(r, g, w);
    }
  }
  route_add(&r->route, PHASE_OVERLAP, PLACE_SOURCE, PLACE_SCRATCH, &partials);
  route_add(&r->route, PHASE_OVERLAP, PLACE_SOURCE, PLACE_DESTINATION, &alone);
}

static seam_status build(gs_router *r, route **made) {
  const gs_pattern *p = r->pattern;
  TRY(route_begin(&r->route, p->peers.count));
  count_peers(r);
  for (int peer = 0; peer < p->peers.count; peer++) add_packing(r, peer);
  int peer = 0;
  for (; peer < p->peers.count && p->peers.ranks[peer] < r->rank; peer++)
    add_unpacking(r, peer, true);
  add_own(r);
  for (; peer < p->peers.count; peer++) add_unpacking(r, peer, false);
  route_join(&r->route, FOLD_ASSIGN, append_destinations, r);
  route_borrow(&r->route, PHASE_OVERLAP, PLACE_SOURCE, PLACE_DESTINATION, &p->interior);
  route_borrow(&r->route, PHASE_OVERLAP, PLACE_SOURCE, PLACE_DESTINATION,
               &p->flagged[r->transposed]);
  return route_finish(&r->route, made);
}

static seam_status build_crowded(gs_router *r, route **made) {
  TRY(route_begin(&r->route, 1));
  route_peer *tree = r->route.route->peers;
  fold_builder packed = {.mode = FOLD_ASSIGN}, assigned = {.mode = FOLD_ASSIGN};
  const gs_summary *s = r->pattern->summaries;
  for (const gs_summary *end = s + r->pattern->nsummaries; s < end; s++) {
    if (!s->crowded) continue;
    pack_group(r, s->group, &packed, &tree->sent);
    const uint32_t destinations = r->groups[s->group].destinations;
    if (destinations == 0) continue;
    words *w = fold_builder_group(&assigned, 1, destinations,
                                  (uint32_t)(r->transposed ? s->copies : s->unflagged));
    words_push(w, (uint32_t)tree->received++);
    append_destinations(r, s->group, w);
  }
  route_add(&r->route, PHASE_PACK, PLACE_SOURCE, 0, &packed);
  route_add(&r->route, PHASE_UNPACK, 0, PLACE_DESTINATION, &assigned);
  return route_finish(&r->route, made);
}

static seam_status make_route(gs_router r, seam_status (*builder)(gs_router *, route **),
                              route **made) {
  TRY(ALLOCATE(r.groups, r.pattern->ngroups));
  count_own(&r);
  const seam_status status = builder(&r, made);
  free(r.groups);
  return status;
}

seam_status gs_route(const gs_pattern *p, int rank, bool transposed, bool raw, route **made) {
  return make_route((gs_router){p, transposed, raw, .rank = rank}, build, made);
}

seam_status gs_route_crowded(const gs_pattern *p, bool transposed, bool raw, route **made) {
  return make_route((gs_router){p, transposed, .raw = raw}, build_crowded, made);
}
