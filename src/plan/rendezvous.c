#include "plan/rendezvous.h"

#include "base/sort.h"
#include "comm/router.h"

typedef struct {
  uint32_t destination;
  uint32_t id[2];
  holding holding;
} query;

enum {
  QUERY_WORDS = sizeof(query) / sizeof(uint32_t),
  SHARING_WORDS = sizeof(sharing) / sizeof(uint32_t),
  /* Large inputs go in batches that bound the memory. More would each cost a pass over it. */
  BATCHED_ABOVE = 1 << 14,
  BATCH_ENTRIES = 1 << 15,
  FEWEST_BATCHES = 8,
  MOST_BATCHES = 32,
  LOOKAHEAD = 32,
  RUN_BITS = 3 /* ids that differ only here meet on one rank, as they do in its table */
};

typedef struct {
  const team *team;
  const chains *chains;
  const int64_t *ids;
  id_range range;
  uint64_t lowest, highest; /* no id outside these is on another rank */
  uint32_t most_holders;
  uint32_t sure_holders;     /* the queries about an id with more, but not too many, are put off */
  size_t asked, combined_at; /* words of queries: this rank's, and those that call for combining */
  words holders, put_off, *answers;
} rendezvous;

static uint32_t count_unflagged(const rendezvous *r, uint32_t last) {
  uint32_t count = 0;
  for (uint32_t entry = last; entry != NO_ITEM; entry = r->chains->previous[entry])
    count += r->ids[entry] >= 0;
  return count;
}

static uint64_t hash_of(uint64_t id) { return scramble(~(id >> RUN_BITS)); }

/* Lists the chains to ask about, by batch. */
static void list_batches(const rendezvous *r, uint32_t nbatches, words *batches) {
  for (uint32_t last = 0; last < r->chains->n; last++) {
    if (r->chains->copies[last] == 0) continue;
    const uint64_t id = (uint64_t)llabs(r->ids[last]);
    if (id >= r->lowest && id <= r->highest)
      words_push(&batches[hash_of(id) & (nbatches - 1)], last);
  }
}

static seam_status ask(const rendezvous *r, const words *batch, words *queries) {
  queries->count = 0;
  if (batch->failed || !words_grow(queries, batch->count * QUERY_WORDS)) return SEAM_ERR_MEMORY;
  for (size_t i = 0; i < batch->count; i++) {
    const uint32_t soon = batch->at[LESSER(i + LOOKAHEAD, batch->count - 1)];
    __builtin_prefetch(&r->ids[soon]);
    __builtin_prefetch(&r->chains->copies[soon]);
    const uint32_t last = batch->at[i], copies = r->chains->copies[last];
    const uint64_t id = (uint64_t)llabs(r->ids[last]);
    query *q = (query *)queries->at + i;
    q->destination = (uint32_t)((hash_of(id) >> 32) * (uint64_t)r->team->size >> 32);
    memcpy(q->id, &id, sizeof id);
    q->holding = (holding){(uint32_t)r->team->rank, last, copies,
                           r->range.any_negative ? count_unflagged(r, last) : copies};
  }
  queries->count = batch->count * QUERY_WORDS;
  return SEAM_OK;
}

static inline void tell(const rendezvous *r, const holding *to, const holding *other) {
  words *w = r->answers;
  if (w->count + SHARING_WORDS > w->capacity && !words_grow(w, SHARING_WORDS)) return;
  *(sharing *)(w->at + w->count) = (sharing){to->rank, to->last, .other = *other};
  w->count += SHARING_WORDS;
}

/* Returns whether the two are peers. */
static inline bool introduce(const rendezvous *r, const holding *a, const holding *b) {
  if (a->unflagged == 0 && b->unflagged == 0) return false;
  tell(r, a, b);
  tell(r, b, a);
  return true;
}

static void introduce_holders(const rendezvous *r, const query *q) {
  const uint32_t *first = r->holders.at, *end = first + r->holders.count;
  uint32_t lowest = UINT32_MAX;
  uint64_t copies = 0;
  bool all_peers = true;
  for (const uint32_t *i = first; i < end; i++) {
    const holding *h = &q[*i].holding;
    lowest = LESSER(lowest, h->rank);
    copies += h->copies;
    for (const uint32_t *j = first; j < i; j++) all_peers &= introduce(r, h, &q[*j].holding);
  }
  if (all_peers) return;
  sharing summary = {.lowest = lowest, .mark = AMONG_FLAGGED};
  memcpy(summary.copies, &copies, sizeof copies);
  for (const uint32_t *i = first; i < end; i++)
    if (q[*i].holding.unflagged == 0) tell(r, &q[*i].holding, &summary.other);
}

/* One query stays, to mark the id as crowded for the holders that it has yet to meet. */
static void tell_crowd(const rendezvous *r, query *q) {
  for (size_t i = 0; i < r->holders.count; i++) {
    holding *h = &q[r->holders.at[i]].holding;
    if (h->last != CROWDED) tell(r, h, &(holding){.last = CROWDED});
    *h = (holding){.last = CROWDED, .copies = i == 0};
  }
}

/* Answers the queries about crowded ids and, once all have `arrived`, the others. */
static seam_status answer(rendezvous *r, const words *queries, bool arrived) {
  query *q = (query *)queries->at;
  const size_t count = queries->count / QUERY_WORDS;
  if (count == 0) return SEAM_OK;
  const id_list ids = {(const char *)q->id, sizeof *q, count, SEAM_NO_ID};
  uint32_t *previous = NULL;
  TRY(link_equal_ids(&ids, id_range_of(&ids), &previous));
  for (uint32_t last = (uint32_t)count; last-- > 0;) {
    if (previous[last] == NO_ITEM) continue;
    const holding *a = &q[last].holding, *b = &q[previous[last]].holding;
    /* Most ids have two holders. */
    if (arrived && r->most_holders > 1 && previous[previous[last]] == NO_ITEM &&
        a->last != CROWDED && b->last != CROWDED && introduce(r, a, b))
      continue;
    bool crowded = false;
    r->holders.count = 0;
    for (uint32_t i = last, next = 0; i != NO_ITEM; i = next) {
      words_push(&r->holders, i);
      crowded |= q[i].holding.last == CROWDED;
      next = previous[i];
      previous[i] = NO_ITEM;
    }
    if (crowded || r->holders.count > r->most_holders)
      tell_crowd(r, q);
    else if (arrived && r->holders.count <= r->sure_holders)
      introduce_holders(r, q);
    else if (arrived)
      for (size_t i = 0; i < r->holders.count; i++)
        words_append(&r->put_off, &q[r->holders.at[i]], QUERY_WORDS);
  }
  free(previous);
  TRY(words_status(&r->put_off));
  return words_status(&r->holders);
}

/* The queries about a crowded id would all pile up on one rank. So a rank on their way that finds
 * its load growing answers them. */
static seam_status combine(void *context, const router_stage *stage, words *queries) {
  rendezvous *r = context;
  const uint32_t ranks_met = (uint32_t)(r->team->size / (stage->end - stage->first));
  if (ranks_met < r->most_holders || queries->count <= r->combined_at) return SEAM_OK;
  TRY(answer(r, queries, false));
  query *q = (query *)queries->at;
  size_t kept = 0;
  for (size_t i = 0; i < queries->count / QUERY_WORDS; i++)
    if (q[i].holding.copies > 0) q[kept++] = q[i];
  queries->count = kept * QUERY_WORDS;
  r->combined_at = GREATER(r->asked, queries->count) * 3 / 2;
  return SEAM_OK;
}

static uint32_t count_batches(int64_t entries) {
  if (entries <= BATCHED_ABOVE) return 1;
  uint32_t count = FEWEST_BATCHES;
  while (count < MOST_BATCHES && entries / count > BATCH_ENTRIES) count *= 2;
  return count;
}

/* An id below the second lowest of the ranks' lowest ids is on one rank alone, and likewise above.
 * For few ranks that spares most of the queries. */
static seam_status survey(rendezvous *r, bool usable, uint32_t *nbatches) {
  enum { LOWEST, NEGATED_HIGHEST, NEGATED_ENTRIES, COUNT };
  int64_t mine[COUNT] = {INT64_MAX, 0, usable ? -(int64_t)r->chains->n : 0}, best[COUNT];
  if (usable && r->range.lowest <= r->range.highest) {
    mine[LOWEST] = (int64_t)r->range.lowest;
    mine[NEGATED_HIGHEST] = -(int64_t)r->range.highest;
  }
  memcpy(best, mine, sizeof best);
  TRY(team_reduce(r->team, best, COUNT, MPI_MIN));
  *nbatches = count_batches(-best[NEGATED_ENTRIES]);
  int64_t holders[2], second[2];
  for (int end = 0; end < 2; end++) holders[end] = mine[end] == best[end];
  TRY(team_reduce(r->team, holders, 2, MPI_SUM));
  for (int end = 0; end < 2; end++)
    second[end] = mine[end] == best[end] && holders[end] == 1 ? INT64_MAX : mine[end];
  TRY(team_reduce(r->team, second, 2, MPI_MIN));
  r->lowest = (uint64_t)second[LOWEST];
  r->highest = (uint64_t)-second[NEGATED_HIGHEST];
  return SEAM_OK;
}

/* With one element a rank, some vertices of an irregular mesh pass the limit. Their holders have
 * about as many peers anyway, and the tree would triple the time of a call. So ids a little above
 * the limit are not crowded if there is less than one for each rank. */
static seam_status answer_the_rest(rendezvous *r, seam_status mine) {
  if (r->most_holders == r->sure_holders) return mine;
  int64_t count = (int64_t)(r->put_off.count / QUERY_WORDS);
  TRY(team_reduce(r->team, &count, 1, MPI_SUM));
  if (count >= r->team->size) r->most_holders = r->sure_holders;
  r->sure_holders = r->most_holders;
  return mine == SEAM_OK ? answer(r, &r->put_off, true) : mine;
}

seam_status find_sharers(const team *t, seam_status mine, const chains *c, const int64_t *ids,
                         id_range range, const options *o, words *found) {
  if (t->size == 1) return team_agree(t, mine);
  rendezvous r = {t, c, ids, range, .answers = found};
  /* A graph can record a call on these two transports, and the tree runs on the host. */
  const int64_t forced = o->value[OPTION_TRANSPORT];
  const bool no_tree = forced == TRANSPORT_NCCL || forced == TRANSPORT_IPC;
  r.most_holders = r.sure_holders = no_tree ? UINT32_MAX : (uint32_t)o->value[OPTION_CROWDED];
  if (r.sure_holders < (uint32_t)t->size / 4)
    r.most_holders = LESSER(2 * r.sure_holders, (uint32_t)t->size / 4);
  uint32_t nbatches = 0;
  TRY(survey(&r, mine == SEAM_OK, &nbatches));
  words batches[MOST_BATCHES] = {{0}}, queries = {0};
  if (mine == SEAM_OK) list_batches(&r, nbatches, batches);
  seam_status agreed = SEAM_OK;
  for (uint32_t i = 0; i < nbatches; i++) {
    if (agreed == SEAM_OK) {
      if (mine == SEAM_OK) mine = ask(&r, &batches[i], &queries);
      r.asked = queries.count;
      r.combined_at = r.asked * 3 / 2;
      agreed = team_agree(t, router_forward_with(t, mine, &queries, QUERY_WORDS, combine, &r));
    }
    words_free(&batches[i]);
    if (agreed == SEAM_OK) mine = answer(&r, &queries, true);
  }
  words_free(&queries);
  if (agreed == SEAM_OK) mine = answer_the_rest(&r, mine);
  words_free(&r.put_off);
  words_free(&r.holders);
  return agreed == SEAM_OK ? router_deliver(t, mine, found, SHARING_WORDS) : agreed;
}
