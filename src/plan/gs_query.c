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

/* ---- Numbering ---- */

typedef struct {
  uint32_t first; /* entry with this id. Only there is the rest filled in. */
  int32_t owner;  /* the lowest rank that holds it, or -1 */
  int64_t number;
} numbered_entry;

typedef struct {
  numbered_entry *entries;
  int64_t *messages; /* a number for each slot, to or from its peer */
  seam_numbering numbering;
  bool any_summary; /* on any rank */
} numberer;

static void set_first(const uint32_t *entries, uint32_t count, void *out) {
  const uint32_t first = lowest_entry(entries, count);
  for (uint32_t j = 0; j < count; j++) ((numbered_entry *)out)[entries[j] & ~FLAGGED].first = first;
}

static numbered_entry *entry_of(const gs_pattern *p, const numberer *n, uint32_t group) {
  return &n->entries[first_entry(p, group)];
}

static void add_holder(numbered_entry *e, int32_t rank) { e->owner = LESSER(e->owner, rank); }

static seam_status number_own_ids(int rank, const gs_pattern *p, numberer *n) {
  TRY(ALLOCATE(n->entries, p->n));
  TRY(ALLOCATE(n->messages, p->slot_starts[p->peers.count]));
  for (uint32_t i = 0; i < p->n; i++) n->entries[i] = (numbered_entry){i, rank, SEAM_NO_ID};
  visit_groups(p, set_first, n->entries);
  for (size_t j = 0; j < p->skipped.count; j++) n->entries[p->skipped.at[j]].owner = -1;
  for (int peer = 0; peer < p->peers.count; peer++)
    for (size_t s = p->slot_starts[peer]; s < p->slot_starts[peer + 1]; s++)
      add_holder(entry_of(p, n, p->slots[s].group), p->peers.ranks[peer]);
  for (size_t i = 0; i < p->nsummaries; i++)
    add_holder(entry_of(p, n, p->summaries[i].group), p->summaries[i].lowest);
  for (uint32_t i = 0; i < p->n; i++)
    if (n->entries[i].first == i && n->entries[i].owner == rank)
      n->entries[i].number = n->numbering.owned++;
  return SEAM_OK;
}

/* Each rank tells its higher peers; they keep what came from an id's owner. */
static seam_status tell_peers(const team *t, const gs_pattern *p, bool global, numberer *n) {
  int64_t sums[] = {n->numbering.owned, (int64_t)p->nsummaries};
  TRY(team_reduce(t, sums, COUNT_OF(sums), MPI_SUM));
  n->numbering.total = sums[0];
  n->any_summary = sums[1] > 0;
  TRY(team_sum_below(t, n->numbering.owned, &n->numbering.first));
  for (uint32_t i = 0; global && i < p->n; i++)
    if (n->entries[i].number >= 0) n->entries[i].number += n->numbering.first;
  for (int peer = p->peers.count; peer-- > 0;) {
    const int rank = p->peers.ranks[peer];
    const size_t first = p->slot_starts[peer], end = p->slot_starts[peer + 1];
    if (rank < t->rank) TRY(team_collect(t, rank, (void *)&n->messages[first], 2 * (end - first)));
    for (size_t s = first; s < end; s++) {
      numbered_entry *e = entry_of(p, n, p->slots[s].group);
      if (e->owner == rank) e->number = n->messages[s];
      n->messages[s] = e->number;
    }
    if (rank > t->rank) TRY(team_post(t, rank, (void *)&n->messages[first], 2 * (end - first)));
  }
  return SEAM_OK;
}

/* An owner reaches the holders that are not its peers by a sum to which it alone adds. */
static seam_status tell_other_holders(const team *t, const gs_pattern *p, const numberer *n) {
  words leaves = {0};
  for (size_t i = 0; i < p->nsummaries; i++) {
    const numbered_entry *e = entry_of(p, n, p->summaries[i].group);
    const tree_node leaf = {p->summaries[i].id, .sums = {e->owner == t->rank ? e->number : 0}};
    words_append(&leaves, &leaf, NODE_WORDS);
  }
  const seam_status status = id_tree_reduce(t, &leaves);
  for (size_t i = 0; status == SEAM_OK && i < p->nsummaries; i++) {
    numbered_entry *e = entry_of(p, n, p->summaries[i].group);
    if (e->number < 0) e->number = first_node(&leaves)[i].sums[0];
  }
  words_free(&leaves);
  return status;
}

seam_status gs_number(const team *t, seam_status mine, const gs_pattern *p, int64_t *numbers,
                      seam_remote *owners, seam_numbering *numbering) {
  numberer n = {0};
  seam_status status = team_agree(t, mine == SEAM_OK ? number_own_ids(t->rank, p, &n) : mine);
  if (status == SEAM_OK) status = team_agree(t, tell_peers(t, p, !owners, &n));
  if (status == SEAM_OK && n.any_summary) status = tell_other_holders(t, p, &n);
  for (uint32_t i = 0; status == SEAM_OK && i < p->n; i++) {
    const numbered_entry *e = &n.entries[n.entries[i].first];
    if (owners)
      owners[i] = (seam_remote){e->owner, e->number};
    else
      numbers[i] = e->number;
  }
  if (status == SEAM_OK && numbering) *numbering = n.numbering;
  free(n.entries);
  free(n.messages);
  return status;
}
