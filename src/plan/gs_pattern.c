#include "plan/gs.h"

#include "base/sort.h"
#include "plan/id_table.h"
#include "plan/rendezvous.h"

#include <inttypes.h>

enum { LOOKAHEAD = 64 };

typedef struct {
  const int64_t *ids;
  id_range range; /* a negative id is flagged */
  chains chains;
  words found;
  sharing *sharings;
  size_t nsharings, nsummaries; /* the second are those among the first that name no peer */
  bool any_crowded;
  uint32_t *keys, *order, *group_of; /* one for each sharing */
  words group;
} setup;

static seam_status name_bad_id(int64_t n, const int64_t *ids, bool gslib) {
  for (int64_t i = 0; i < n; i++) {
    REQUIRE(gslib || ids[i] >= 0 || ids[i] == SEAM_NO_ID,
            "entry %" PRId64 " has the negative id %" PRId64
            "; use SEAM_NO_ID to skip an entry, or the option ids=gslib for flagged ids",
            i, ids[i]);
    REQUIRE(ids[i] != INT64_MIN, "entry %" PRId64 " has the id INT64_MIN, which flags no id", i);
  }
  return SEAM_OK;
}

static seam_status link_copies(setup *s, int64_t n, bool gslib, gs_pattern *p) {
  REQUIRE(n >= 0 && n <= SEAM_MAX_ENTRIES,
          "n is %" PRId64 ", but a rank holds from 0 to %d entries", n, SEAM_MAX_ENTRIES);
  REQUIRE(s->ids || n == 0, "ids is NULL, but n is %" PRId64, n);
  const id_list ids = {(const char *)s->ids, sizeof *s->ids, (size_t)n, gslib ? 0 : SEAM_NO_ID};
  s->range = id_range_of(&ids);
  if (gslib ? s->range.highest > INT64_MAX : s->range.any_negative)
    TRY(name_bad_id(n, s->ids, gslib));
  p->n = (uint32_t)n;
  return link_chains(&ids, s->range, &s->chains, &p->skipped);
}

static void read_flagged_chain(const setup *s, uint32_t last, uint32_t *entries) {
  chain_read(&s->chains, last, entries);
  for (uint32_t j = 0; s->range.any_negative && j < s->chains.copies[last]; j++)
    entries[j] |= s->ids[entries[j]] < 0 ? FLAGGED : 0;
}

static bool names_peer(const sharing *h) { return h->mark < CROWDED; }

/* Sharings arrive in no order. In their entries' order, all that follows runs along memory. */
static seam_status sort_sharings(setup *s) {
  s->nsharings = s->found.count * sizeof(uint32_t) / sizeof(sharing);
  TRY(ALLOCATE(s->keys, s->nsharings));
  const sharing *found = (const sharing *)s->found.at;
  for (size_t i = 0; i < s->nsharings; i++) s->keys[i] = found[i].last;
  TRY(sorted_order(s->nsharings, s->keys, &s->order));
  TRY(ALLOCATE(s->sharings, s->nsharings));
  for (size_t i = 0; i < s->nsharings; i++) {
    __builtin_prefetch(&found[s->order[LESSER(i + LOOKAHEAD, s->nsharings - 1)]]);
    s->sharings[i] = found[s->order[i]];
    s->order[i] = (uint32_t)i;
    s->nsummaries += !names_peer(&s->sharings[i]);
  }
  words_free(&s->found);
  return SEAM_OK;
}

static int compare_ids(const void *a, const void *b) {
  const uint64_t x = ((const gs_summary *)a)->id, y = ((const gs_summary *)b)->id;
  return (x > y) - (x < y);
}

static gs_summary summary_of(const setup *s, const sharing *h, uint32_t group) {
  gs_summary summary = {(uint64_t)llabs(s->ids[h->last]), .group = group,
                        .lowest = (int32_t)h->lowest, .crowded = h->mark == CROWDED};
  memcpy(&summary.copies, h->copies, sizeof summary.copies);
  for (uint32_t i = h->last; summary.crowded && i != NO_ITEM; i = s->chains.previous[i]) {
    summary.copies++;
    summary.unflagged += s->ids[i] >= 0;
  }
  return summary;
}

static seam_status list_summaries(setup *s, gs_pattern *p) {
  if (s->nsummaries == 0) return SEAM_OK;
  TRY(ALLOCATE(p->summaries, s->nsummaries));
  uint32_t group = 0;
  for (const sharing *h = s->sharings; h < s->sharings + s->nsharings; h++) {
    group += h > s->sharings && h->last != h[-1].last;
    if (!names_peer(h)) p->summaries[p->nsummaries++] = summary_of(s, h, group);
    s->any_crowded |= h->mark == CROWDED;
  }
  qsort(p->summaries, p->nsummaries, sizeof *p->summaries, compare_ids);
  return SEAM_OK;
}

/* Moves the shared chains out of s->chains. Leaves in s->keys whether each sharing is one of
 * several. */
static seam_status collect_boundary(setup *s, gs_pattern *p) {
  TRY(ALLOCATE(s->group_of, s->nsharings));
  size_t nentries = 0;
  for (size_t i = 0; i < s->nsharings; i++) {
    const uint32_t last = s->sharings[i].last;
    const bool again = i > 0 && last == s->sharings[i - 1].last;
    s->keys[i] = again;
    if (again) s->keys[i - 1] = true;
    p->ngroups += !again;
    nentries += again ? 0 : s->chains.copies[last];
    s->group_of[i] = p->ngroups - 1;
  }
  TRY(ALLOCATE(p->starts, (size_t)p->ngroups + 1));
  TRY(ALLOCATE(p->entries, nentries));
  p->starts[0] = 0;
  for (size_t i = 0; i < s->nsharings; i++) {
    const uint32_t last = s->sharings[i].last, group = s->group_of[i];
    if (s->chains.copies[last] == 0) continue;
    read_flagged_chain(s, last, p->entries + p->starts[group]);
    p->starts[group + 1] = p->starts[group] + s->chains.copies[last];
    s->chains.copies[last] = 0;
  }
  return SEAM_OK;
}

static void keep_only_peers(setup *s) {
  size_t kept = 0;
  for (size_t i = 0; i < s->nsharings; i++) {
    if (!names_peer(&s->sharings[i])) continue;
    s->sharings[kept] = s->sharings[i];
    s->keys[kept] = s->keys[i];
    s->group_of[kept++] = s->group_of[i];
  }
  s->nsharings = kept;
}

/* A message follows the lower rank's memory, a tile at a time, and within a tile keeps groups of
 * one shape together. Both ends can tell that order, and neither then needs indices into the
 * message. */
static seam_status order_slots(setup *s, const gs_pattern *p) {
  enum { TILE_BITS = 15, MOST = 15 };
  uint32_t *shapes = NULL;
  TRY(ALLOCATE(shapes, s->nsharings));
  for (size_t i = 0; i < s->nsharings; i++) {
    const sharing *h = &s->sharings[i];
    const bool lower = h->rank < h->other.rank;
    const uint32_t mine = LESSER(p->starts[s->group_of[i] + 1] - p->starts[s->group_of[i]], MOST);
    const uint32_t theirs = LESSER(h->other.copies, MOST), last = lower ? h->last : h->other.last;
    shapes[i] = last >> TILE_BITS << 9 | s->keys[i] << 8 |
                (lower ? mine << 4 | theirs : theirs << 4 | mine);
    s->keys[i] = last;
  }
  seam_status status = sort_by_key(s->nsharings, s->order, s->keys);
  if (status == SEAM_OK) status = sort_by_key(s->nsharings, s->order, shapes);
  free(shapes);
  TRY(status);
  for (size_t i = 0; i < s->nsharings; i++) s->keys[i] = s->sharings[i].other.rank;
  return sort_by_key(s->nsharings, s->order, s->keys);
}

static bool has_unflagged(const gs_pattern *p, uint32_t group) {
  for (uint32_t j = p->starts[group]; j < p->starts[group + 1]; j++)
    if (!(p->entries[j] & FLAGGED)) return true;
  return false;
}

static seam_status list_slots(const setup *s, gs_pattern *p) {
  size_t npeers = 0;
  for (size_t i = 0; i < s->nsharings; i++)
    npeers += i == 0 || s->keys[s->order[i]] != s->keys[s->order[i - 1]];
  TRY(peer_layout_allocate(&p->peers, npeers));
  TRY(ALLOCATE_ZEROED(p->slot_starts, npeers + 1));
  TRY(ALLOCATE(p->slots, s->nsharings));
  peer_layout *peers = &p->peers;
  for (size_t i = 0; i < s->nsharings; i++) {
    const holding *other = &s->sharings[s->order[i]].other;
    __builtin_prefetch(&s->sharings[s->order[LESSER(i + LOOKAHEAD, s->nsharings - 1)]]);
    if (i == 0 || (int)other->rank != peers->ranks[peers->count - 1])
      peers->ranks[peers->count++] = (int)other->rank;
    p->slots[i] = (gs_slot){s->group_of[s->order[i]], other->copies, other->unflagged};
    p->slot_starts[peers->count] = i + 1;
    peers->sent[peers->count - 1] += has_unflagged(p, p->slots[i].group);
    peers->received[peers->count - 1] += other->unflagged > 0;
    p->symmetric = p->symmetric && other->unflagged == other->copies;
  }
  return SEAM_OK;
}

static seam_status build_boundary(setup *s, gs_pattern *p) {
  TRY(collect_boundary(s, p));
  if (s->nsummaries > 0) keep_only_peers(s);
  TRY(order_slots(s, p));
  return list_slots(s, p);
}

/* Plain, a flagged entry receives without contributing; transposed, the reverse. */
static void add_flagged_group(setup *s, uint32_t last, fold_builder maps[2]) {
  words *g = &s->group;
  g->count = 0;
  chain_append(&s->chains, last, g);
  const uint32_t all = (uint32_t)g->count;
  for (uint32_t j = 0; j < all; j++)
    if (s->ids[g->at[j]] > 0) words_push(g, g->at[j]);
  const uint32_t unflagged = (uint32_t)g->count - all;
  if (unflagged == all) return;
  s->chains.copies[last] = 0;
  /* A lone contributor holds the result already. */
  const bool lone = unflagged == 1;
  words *plain = fold_builder_group(&maps[0], unflagged, all - lone, unflagged);
  words_append(plain, g->at + all, unflagged);
  for (uint32_t j = 0; j < all; j++)
    if (!lone || g->at[j] != g->at[all]) words_push(plain, g->at[j]);
  if (unflagged > 0)
    words_append(fold_builder_group(&maps[1], all, unflagged, all), g->at, g->count);
}

static seam_status build_flagged(setup *s, gs_pattern *p) {
  const fold_builder empty = {.mode = FOLD_ASSIGN, .tiling = TILED_BY_CALLER};
  fold_builder maps[2] = {empty, empty};
  for (uint32_t first = 0; first < p->n; first += SWEEP_TILE) {
    const uint32_t end = LESSER(first + SWEEP_TILE, p->n);
    for (uint32_t last = first; last < end; last++)
      if (s->chains.copies[last] > 0) add_flagged_group(s, last, maps);
    for (int i = 0; i < 2; i++) fold_builder_end_tile(&maps[i], end, SWEEP_TILE);
  }
  const seam_status plain = fold_builder_finish(&maps[0], &p->flagged[0]);
  TRY(fold_builder_finish(&maps[1], &p->flagged[1]));
  TRY(plain);
  return words_status(&s->group);
}

/* Nek5000 and Neko leave the points that they do not share at id 0. */
static seam_status check_id_zero(const team *t, const setup *s, const gs_pattern *p) {
  enum { MOST_TIMES = 16 };
  const chains *c = &s->chains;
  int64_t zeros = 0, most_of_others = 0;
  uint32_t last_zero = s->range.lowest == 0 ? c->n : 0;
  while (last_zero > 0 && s->ids[last_zero - 1] != 0) last_zero--;
  if (last_zero > 0) zeros = c->copies[last_zero - 1];
  TRY(team_reduce(t, &zeros, 1, MPI_SUM));
  if (zeros <= MOST_TIMES) return SEAM_OK;
  const sharing *next = s->sharings, *end = next + s->nsharings;
  for (uint32_t last = 0; last < c->n; last++) {
    int64_t copies = c->copies[last];
    for (; next < end && next->last == last; next++)
      copies += names_peer(next) ? next->other.copies : 0;
    if (s->ids[last] != 0) most_of_others = GREATER(most_of_others, copies);
  }
  for (size_t i = 0; i < p->nsummaries; i++)
    if (p->summaries[i].id != 0) most_of_others = GREATER(most_of_others, p->summaries[i].copies);
  TRY(team_reduce(t, &most_of_others, 1, MPI_MAX));
  REQUIRE(
      most_of_others == 0 || zeros <= MOST_TIMES * most_of_others,
      "id 0 has %" PRId64 " copies, and no other id more than %" PRId64
      ". If 0 marks entries that are not shared, as in gslib, Nek5000 and Neko, give the option "
      "ids=gslib; if they are one point, give ids=plain",
      zeros, most_of_others);
  return SEAM_OK;
}

static seam_status compile(setup *s, gs_pattern *p) {
  p->symmetric = !s->range.any_negative;
  TRY(build_boundary(s, p));
  if (s->range.any_negative) TRY(build_flagged(s, p));
  return fold_compile_copies(&s->chains, &p->interior);
}

seam_status gs_pattern_create(const team *t, int64_t n, const int64_t *ids, const options *o,
                              gs_pattern *p, seam_status *local) {
  setup s = {.ids = ids};
  /* 2,048 by default. A low limit lets a small job try the whole of the tree's protocol. */
  const int64_t holders = LESSER(o->value[OPTION_CROWDED], 1024);
  p->most_unfolded = GREATER(holders * holders * holders / 16, 1);
  const seam_status linked = link_copies(&s, n, o->value[OPTION_IDS] == IDS_GSLIB, p);
  seam_status agreed = find_sharers(t, linked, &s.chains, ids, s.range, o, &s.found);
  if (agreed == SEAM_OK) {
    seam_status sorted = sort_sharings(&s);
    if (sorted == SEAM_OK) sorted = list_summaries(&s, p);
    int64_t any[] = {sorted != SEAM_OK, o->given >> OPTION_IDS & 1, s.range.lowest == 0,
                     s.any_crowded};
    agreed = team_reduce(t, any, COUNT_OF(any), MPI_MAX);
    if (agreed == SEAM_OK && any[0]) agreed = team_agree(t, sorted);
    if (agreed == SEAM_OK && any[3]) agreed = gs_join_crowds(t, p);
    if (agreed == SEAM_OK && !any[1] && any[2]) agreed = check_id_zero(t, &s, p);
  }
  if (agreed == SEAM_OK) *local = compile(&s, p);
  free(s.chains.previous);
  free(s.sharings);
  free(s.keys);
  free(s.order);
  free(s.group_of);
  words_free(&s.found);
  words_free(&s.group);
  return agreed;
}

void gs_pattern_free(gs_pattern *p) {
  peer_layout_free(&p->peers);
  free(p->starts);
  free(p->entries);
  free(p->slot_starts);
  free(p->slots);
  free(p->summaries);
  id_tree_free(&p->tree);
  fold_map_free(&p->interior);
  fold_map_free(&p->flagged[0]);
  fold_map_free(&p->flagged[1]);
  words_free(&p->skipped);
}

size_t gs_pattern_bytes(const gs_pattern *p) {
  return ((size_t)p->ngroups + p->starts[p->ngroups] + p->skipped.capacity) * sizeof(uint32_t) +
         p->slot_starts[p->peers.count] * sizeof(gs_slot) + p->nsummaries * sizeof(gs_summary) +
         id_tree_bytes(&p->tree) + fold_map_bytes(&p->interior) + fold_map_bytes(&p->flagged[0]) +
         fold_map_bytes(&p->flagged[1]);
}
