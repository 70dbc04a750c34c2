#include "tune/tune.h"

#include "comm/node.h"
#include "tune/candidates.h"
#include "tune/counts.h"
#include "tune/run.h"

#include <stdio.h>

#define NO_PEERS "no rank has a peer"
#define OVERSUBSCRIBED "ranks outnumber cores, so times would mean nothing"
#define TOO_LARGE "the messages are too large to time within tune_budget"

/* What getting one candidate ready costs, mostly in page faults, for each byte that a rank sends or
 * receives. */
enum { NANOSECONDS_PER_BYTE = 3 };

/* Plans are alike if this is equal. */
typedef struct {
  plan_counts counts;
  options options;
} cache_key;

typedef struct result {
  cache_key cache_key;
  timings timings;
  const char *skipped;
  seam_candidate rows[MOST_CANDIDATES];
  size_t references;
  struct result *next;
} result;

static void release(result *v) {
  if (v && --v->references == 0) free(v);
}

void tuner_free(tuner *t) {
  for (result *v = t->results, *next = NULL; v; v = next) {
    next = v->next;
    release(v);
  }
}

void tuning_free(tuning *t) { release(t->result); }

void tuning_describe(const tuning *t, const plan *p, seam_tuning *description) {
  const result *v = t->result;
  *description = (seam_tuning){.options = t->options,
                               .split_transport = transport_name(p->split_transport),
                               .skipped = v ? v->skipped : t->skipped,
                               .reused = t->reused,
                               .seconds = t->seconds,
                               .entry_bytes = v ? v->cache_key.counts.entry_bytes : 0,
                               .ncandidates = v ? v->timings.count : 0,
                               .candidates = v ? v->rows : NULL};
}

/* Up to the next power of two, and at least to `least`. */
static int64_t rounded(int64_t value, int64_t least) {
  while (least < value) least *= 2;
  return least;
}

static cache_key cache_key_of(const plan_counts *c, const options *o) {
  cache_key l = {.counts = *c};
  memcpy(l.options.value, o->value, sizeof o->value);
  l.counts.peers = rounded(c->peers, 1);
  l.counts.bytes = rounded(c->bytes, 128);
  l.counts.message_bytes = rounded(c->message_bytes, 64);
  l.counts.model = (traffic_counts){.local_messages = c->model.local_messages > 0,
                                    .remote_messages = rounded(c->model.remote_messages + 1, 1),
                                    .nodes = rounded(c->model.nodes, 1),
                                    .two_way = c->model.two_way};
  for (int key = 0; key < OPTION_COUNT; key++)
    if (option_table[key].per_rank || option_table[key].changes_results) l.options.value[key] = 0;
  return l;
}

static result **find_result(tuner *t, const cache_key *l) {
  result **at = &t->results;
  while (*at && memcmp(&(*at)->cache_key, l, sizeof *l) != 0) at = &(*at)->next;
  return at;
}

static void remember(tuner *t, result *v) {
  result **at = find_result(t, &v->cache_key), *old = *at;
  if (old == v) return;
  v->references++;
  v->next = old ? old->next : NULL;
  *at = v;
  release(old);
}

static void write_rows(result *v) {
  for (int i = 0; i < v->timings.count; i++) {
    const candidate *c = &v->timings.at[i];
    v->rows[i] = (seam_candidate){.transport = transport_name(c->id),
                                  .options = c->options,
                                  .seconds = candidate_time(c),
                                  .rounds = c->rounds,
                                  .usable = !c->unusable && !c->refused,
                                  .reason = c->rounds && !c->refused ? NULL
                                            : c->reason[0]           ? c->reason
                                                                     : v->skipped};
  }
}

/* Times the candidates, or says in the result why that told nothing. */
static seam_status time_result(tuning_run *r, const plan_counts *c, result *v) {
  r->on_device = candidates_need_device(r->timings);
  if (c->peers == 0)
    v->skipped = NO_PEERS;
  else if (!r->on_device &&
           c->bytes > r->options->value[OPTION_TUNE_BUDGET] / 4 / NANOSECONDS_PER_BYTE)
    v->skipped = TOO_LARGE;
  if (v->skipped) return SEAM_OK;
  TRY(tuning_run_time(r));
  v->skipped = OUT_OF_BUDGET;
  for (int i = 0; i < v->timings.count; i++)
    if (v->timings.at[i].rounds > 0) v->skipped = NULL;
  return SEAM_OK;
}

/* A result is worth keeping if it compares two candidates, or had only one to time. */
static bool is_conclusive(const timings *s) {
  int timed = 0, usable = 0;
  for (const candidate *c = s->at; c < s->at + s->count; c++) {
    timed += c->rounds > 0;
    usable += !c->unusable;
  }
  return timed >= LESSER(usable, 2);
}

/* Takes the best candidate that opens: a winner may have run out of windows since it was timed.
 * Sets *chosen to NULL if none does. */
static seam_status take_best(tuning_run *r, const candidate **chosen, channel **c) {
  *chosen = NULL;
  uint32_t refused = 0;
  for (int i = 0; (i = timings_choose(r->timings, false, refused)) >= 0;) {
    candidate *best = &r->timings->at[i];
    const seam_status status = r->channels[i] ? SEAM_OK : tuning_run_open(r, i);
    best->refused = status == SEAM_ERR_UNAVAILABLE;
    if (status == SEAM_OK) {
      *chosen = best;
      *c = r->channels[i];
      r->channels[i] = NULL;
    }
    if (!best->refused) return status;
    snprintf(best->reason, sizeof best->reason, "%.255s", error_text());
    refused |= 1U << i;
  }
  return SEAM_OK;
}

static seam_status take_choice(tuning_run *r, channel_choice *chosen, tuning *outcome) {
  const candidate *best = NULL;
  const int split = timings_choose(r->timings, true, 0);
  const transport_id links = split >= 0 ? r->timings->at[split].id : r->links;
  if (links != r->links && links <= TRANSPORT_SHM) {
    tuning_run_end(r);
    r->links = links;
  }
  TRY(take_best(r, &best, &chosen->channel));
  if (!best) return candidates_refuse(r->timings);
  chosen->transport = best->id;
  chosen->split_transport = best->serves_split ? best->id : r->links;
  memcpy(outcome->options, best->options, sizeof outcome->options);
  return SEAM_OK;
}

/* Why the choice needs no look at the pattern or the candidates, or NULL. */
static const char *reason_not_to_tune(const options *o, tuning_occasion occasion) {
  const int64_t tune = o->value[OPTION_TUNE];
  if (o->value[OPTION_TRANSPORT] != TRANSPORT_AUTO) return "option transport forces the choice";
  if (occasion != TUNING_AGAIN && tune == TUNE_OFF) return "option tune is off";
  if (occasion == TUNING_FOREST && tune == TUNE_AUTO) return "a star forest is tuned on request";
  return NULL;
}

bool tuning_wanted(const options *o, tuning_occasion occasion) {
  return !reason_not_to_tune(o, occasion);
}

static channel **twin_of(plan *p) { return p->is_forest ? &p->channels[CHANNEL_REPLIES] : NULL; }

/* The forced transport, or else the links. */
static seam_status open_directly(plan *p, const traffic *what, channel_choice *chosen,
                                 tuning *outcome) {
  chosen->transport = (transport_id)p->options.value[OPTION_TRANSPORT];
  const channel_setup setup = {p->team, &p->options, .peers = what->peers, .twin = twin_of(p)};
  TRY(channel_open(&setup, &chosen->transport, &chosen->channel));
  chosen->split_transport = chosen->transport;
  const option_key key = transport_find(chosen->transport)->variant_option;
  candidate_spell(chosen->transport, key == NO_VARIANTS ? 0 : p->options.value[key],
                  outcome->options, sizeof outcome->options);
  return SEAM_OK;
}

/* The outcome holds an empty result, which a like plan's may replace. */
static seam_status open_tuned(tuner *t, tuning_run *r, const plan_counts *c, bool anew,
                              channel_choice *chosen, tuning *outcome) {
  outcome->result->cache_key = cache_key_of(c, r->options);
  result *known = anew ? NULL : *find_result(t, &outcome->result->cache_key);
  outcome->reused = known != NULL;
  if (known) {
    release(outcome->result);
    outcome->result = known;
    known->references++;
    r->timings = &known->timings;
  } else {
    candidates_list(r->team, r->options, &c->model, r->timings);
    TRY(time_result(r, c, outcome->result));
  }
  TRY(take_choice(r, chosen, outcome));
  candidates_mention_unusable(r->team, r->options, r->timings, &t->mentioned);
  write_rows(outcome->result);
  if (is_conclusive(r->timings)) remember(t, outcome->result);
  return SEAM_OK;
}

/* The model's choice, which leaves no table. */
static seam_status open_favourite(plan *p, tuning_run *r, const plan_counts *c,
                                  channel_choice *chosen, tuning *outcome) {
  r->twin = twin_of(p);
  candidates_list(r->team, r->options, &c->model, r->timings);
  TRY(take_choice(r, chosen, outcome));
  release(outcome->result);
  outcome->result = NULL;
  return SEAM_OK;
}

static seam_status choose(tuner *t, plan *p, const traffic *what, tuning_occasion occasion,
                          channel_choice *chosen, tuning *outcome) {
  const options *o = &p->options;
  const bool asked = occasion == TUNING_AGAIN || o->value[OPTION_TUNE] != TUNE_AUTO;
  outcome->skipped = reason_not_to_tune(o, occasion);
  if (!outcome->skipped && !asked && p->team->size == 1) outcome->skipped = NO_PEERS;
  if (!outcome->skipped && !asked && t->oversubscribed) outcome->skipped = OVERSUBSCRIBED;
  /* On one node the favourite is known without counting. */
  if (o->value[OPTION_TRANSPORT] != TRANSPORT_AUTO ||
      (outcome->skipped && team_is_one_node(p->team, o)))
    return open_directly(p, what, chosen, outcome);

  const seam_status mine = ALLOCATE_ZEROED(outcome->result, 1);
  if (outcome->result) outcome->result->references = 1;
  plan_counts c;
  TRY(count_traffic(p->team, o, what, mine, &c));
  t->oversubscribed = c.oversubscribed;
  if (!outcome->skipped && !asked && c.oversubscribed) outcome->skipped = OVERSUBSCRIBED;
  tuning_run r = {.team = p->team,
                  .options = o,
                  .traffic = what,
                  .timings = &outcome->result->timings,
                  .links = candidates_links(p->team, o),
                  .light_only = !asked && team_is_one_node(p->team, o),
                  .began = clock_now()};
  if (outcome->skipped) return open_favourite(p, &r, &c, chosen, outcome);
  const seam_status status = open_tuned(t, &r, &c, occasion == TUNING_AGAIN, chosen, outcome);
  tuning_run_end(&r);
  outcome->seconds = (double)(clock_now() - r.began) / SECOND;
  return status;
}

seam_status tune_plan(tuner *t, plan *p, const traffic *what, tuning_occasion occasion,
                      tuning *outcome) {
  channel_choice chosen = {0};
  tuning fresh = {0};
  seam_status status = choose(t, p, what, occasion, &chosen, &fresh);
  if (status == SEAM_OK) status = plan_connect(p, what->peers, chosen);
  tuning_free(status == SEAM_OK ? outcome : &fresh);
  if (status == SEAM_OK) *outcome = fresh;
  return status;
}
