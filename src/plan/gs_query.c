/* What a gather-scatter pattern can tell about its entries. */
#include "plan/gs.h"

typedef void group_visitor(const uint32_t *entries, uint32_t count, void *out);

typedef struct {
  group_visitor *visit;
  void *out;
} visit_context;

static void visit_list(const fold_list *list, const void *context) {
  const visit_context *v = context;
  const size_t size = (size_t)list->nsources + list->nentries;
  /* Sources are among the entries too, unless there is only one. */
  const uint32_t repeated = list->nsources == 1 ? 0 : list->nsources;
  for (size_t g = 0; g < list->count; g++)
    v->visit(list->indices + g * size + repeated, (uint32_t)size - repeated, v->out);
}

/* Shows each group of two or more entries, and some of one. Entries may be FLAGGED. */
static void visit_groups(const gs_pattern *p, group_visitor *visit, void *out) {
  const visit_context context = {visit, out};
  fold_map_visit(&p->interior, visit_list, &context);
  fold_map_visit(&p->flagged[0], visit_list, &context);
  for (uint32_t g = 0; g < p->ngroups; g++)
    visit(p->entries + p->starts[g], p->starts[g + 1] - p->starts[g], out);
}

static uint32_t first_entry(const gs_pattern *p, uint32_t group) {
  return p->entries[p->starts[group]] & ~FLAGGED;
}

void gs_mark_shared(const gs_pattern *p, bool *shared) {
  for (uint32_t i = 0; i < p->n; i++) shared[i] = false;
  for (uint32_t j = 0; j < p->starts[p->ngroups]; j++) shared[p->entries[j] & ~FLAGGED] = true;
}

static uint32_t lowest_entry(const uint32_t *entries, uint32_t count) {
  uint32_t lowest = UINT32_MAX;
  for (uint32_t j = 0; j < count; j++) lowest = LESSER(lowest, entries[j] & ~FLAGGED);
  return lowest;
}

static void keep_lowest(const uint32_t *entries, uint32_t count, void *out) {
  for (uint32_t j = 0; j < count; j++) ((bool *)out)[entries[j] & ~FLAGGED] = false;
  if (count > 0) ((bool *)out)[lowest_entry(entries, count)] = true;
}

void gs_mark_counted(const gs_pattern *p, int rank, bool *counted) {
  for (uint32_t i = 0; i < p->n; i++) counted[i] = true;
  visit_groups(p, keep_lowest, counted);
  for (int peer = 0; peer < p->peers.count && p->peers.ranks[peer] < rank; peer++)
    for (size_t s = p->slot_starts[peer]; s < p->slot_starts[peer + 1]; s++)
      counted[first_entry(p, p->slots[s].group)] = false;
  for (const gs_summary *s = p->summaries; s && s < p->summaries + p->nsummaries; s++)
    if (s->lowest < rank) counted[first_entry(p, s->group)] = false;
}

static void set_count(const uint32_t *entries, uint32_t count, void *out) {
  for (uint32_t j = 0; j < count; j++) ((int64_t *)out)[entries[j] & ~FLAGGED] = count;
}

void gs_count_copies(const gs_pattern *p, int64_t *counts) {
  for (uint32_t i = 0; i < p->n; i++) counts[i] = 1;
  visit_groups(p, set_count, counts);
  for (const gs_slot *s = p->slots; s < p->slots + p->slot_starts[p->peers.count]; s++)
    for (uint32_t j = p->starts[s->group]; j < p->starts[s->group + 1]; j++)
      counts[p->entries[j] & ~FLAGGED] += s->copies;
  for (const gs_summary *s = p->summaries; s && s < p->summaries + p->nsummaries; s++)
    for (uint32_t j = p->starts[s->group]; j < p->starts[s->group + 1]; j++)
      counts[p->entries[j] & ~FLAGGED] = s->copies;
}

enum { OWNED_HERE = -1, NO_OWNER = -2, FIRST_WORDS = 2 };

typedef struct {
  uint32_t leader; /* the first entry with this id */
  int32_t peer;    /* that owns it, a summary behind the peers, or one of the above; for a leader */
  uint32_t index;  /* among the owner's ids; likewise */
} claim;

typedef struct {
  claim *claims;
  uint32_t *indices; /* one for each slot, to or from its peer */
  int64_t *firsts;   /* the first number of each peer, and then of each summary's owner */
  seam_numbering numbering;
  bool any_summary; /* on any rank */
} census;

static void set_leader(const uint32_t *entries, uint32_t count, void *out) {
  const uint32_t first = lowest_entry(entries, count);
  for (uint32_t j = 0; j < count; j++) ((claim *)out)[entries[j] & ~FLAGGED].leader = first;
}

static int owner_of(const gs_pattern *p, int rank, const claim *leader) {
  if (leader->peer < 0) return leader->peer == OWNED_HERE ? rank : -1;
  return leader->peer < p->peers.count ? p->peers.ranks[leader->peer]
                                       : p->summaries[leader->peer - p->peers.count].lowest;
}

static seam_status claim_ids(int rank, const gs_pattern *p, census *c) {
  TRY(ALLOCATE(c->claims, p->n));
  TRY(ALLOCATE(c->indices, p->slot_starts[p->peers.count]));
  TRY(ALLOCATE(c->firsts, (size_t)p->peers.count + p->nsummaries));
  for (uint32_t i = 0; i < p->n; i++) c->claims[i] = (claim){i, OWNED_HERE, 0};
  visit_groups(p, set_leader, c->claims);
  for (size_t j = 0; j < p->skipped.count; j++) c->claims[p->skipped.at[j]].peer = NO_OWNER;
  for (int peer = p->peers.count; peer-- > 0;)
    for (size_t s = p->slot_starts[peer];
         p->peers.ranks[peer] < rank && s < p->slot_starts[peer + 1]; s++)
      c->claims[first_entry(p, p->slots[s].group)].peer = peer;
  for (size_t i = 0; i < p->nsummaries; i++) {
    claim *leader = &c->claims[first_entry(p, p->summaries[i].group)];
    if (p->summaries[i].lowest < owner_of(p, rank, leader))
      leader->peer = p->peers.count + (int32_t)i;
  }
  for (uint32_t i = 0; i < p->n; i++)
    if (c->claims[i].leader == i && c->claims[i].peer == OWNED_HERE)
      c->claims[i].index = (uint32_t)c->numbering.owned++;
  for (size_t s = 0; s < p->slot_starts[p->peers.count]; s++)
    c->indices[s] = c->claims[first_entry(p, p->slots[s].group)].index;
  return SEAM_OK;
}

/* Each rank tells its higher peers; they keep what came from an id's owner. */
static seam_status tell_sharers(const team *t, const gs_pattern *p, census *c) {
  int64_t sums[] = {c->numbering.owned, (int64_t)p->nsummaries};
  TRY(team_reduce(t, sums, COUNT_OF(sums), MPI_SUM));
  c->numbering.total = sums[0];
  c->any_summary = sums[1] > 0;
  TRY(team_sum_below(t, c->numbering.owned, &c->numbering.first));
  for (int peer = p->peers.count; peer-- > 0;) {
    const int rank = p->peers.ranks[peer];
    const size_t first = p->slot_starts[peer], count = p->slot_starts[peer + 1] - first;
    if (rank > t->rank) {
      TRY(team_post(t, rank, (const void *)&c->numbering.first, FIRST_WORDS));
      TRY(team_post(t, rank, c->indices + first, count));
      continue;
    }
    TRY(team_collect(t, rank, (void *)&c->firsts[peer], FIRST_WORDS));
    TRY(team_collect(t, rank, c->indices + first, count));
    for (size_t s = first; s < first + count; s++) {
      claim *leader = &c->claims[first_entry(p, p->slots[s].group)];
      if (leader->peer == peer) leader->index = c->indices[s];
    }
  }
  return SEAM_OK;
}

/* An owner reaches the holders that are not its peers by a sum to which it alone adds. */
static seam_status tell_other_holders(const team *t, const gs_pattern *p, census *c) {
  words leaves = {0};
  for (size_t i = 0; i < p->nsummaries; i++) {
    const claim *leader = &c->claims[first_entry(p, p->summaries[i].group)];
    const bool owned = leader->peer == OWNED_HERE;
    const tree_node leaf = {p->summaries[i].id,
                            .sums = {owned ? c->numbering.first : 0, owned ? leader->index : 0}};
    words_append(&leaves, &leaf, NODE_WORDS);
  }
  const seam_status status = id_tree_reduce(t, &leaves);
  for (size_t i = 0; status == SEAM_OK && i < p->nsummaries; i++) {
    claim *leader = &c->claims[first_entry(p, p->summaries[i].group)];
    if (leader->peer < p->peers.count) continue;
    c->firsts[leader->peer] = first_node(&leaves)[i].sums[0];
    leader->index = (uint32_t)first_node(&leaves)[i].sums[1];
  }
  words_free(&leaves);
  return status;
}

seam_status gs_number(const team *t, seam_status mine, const gs_pattern *p, int64_t *numbers,
                      seam_remote *owners, seam_numbering *numbering) {
  census c = {0};
  seam_status status = team_agree(t, mine == SEAM_OK ? claim_ids(t->rank, p, &c) : mine);
  if (status == SEAM_OK) status = team_agree(t, tell_sharers(t, p, &c));
  if (status == SEAM_OK && c.any_summary) status = tell_other_holders(t, p, &c);
  for (uint32_t i = 0; status == SEAM_OK && i < p->n; i++) {
    const claim *leader = &c.claims[c.claims[i].leader];
    const bool here = leader->peer == OWNED_HERE, nowhere = leader->peer == NO_OWNER;
    if (numbers)
      numbers[i] = nowhere ? SEAM_NO_ID
                           : (here ? c.numbering.first : c.firsts[leader->peer]) + leader->index;
    if (owners) owners[i] = (seam_remote){owner_of(p, t->rank, leader), leader->index};
  }
  if (status == SEAM_OK && numbering) *numbering = c.numbering;
  free(c.claims);
  free(c.indices);
  free(c.firsts);
  return status;
}
