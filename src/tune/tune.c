#include "tune/tune.h"

#include "comm/node.h"
#include "tune/run.h"

#include <stdio.h>

#define OVERSUBSCRIBED "ranks outnumber cores, so times would mean nothing"

/* Plans are alike if this is equal. */
typedef struct {
  plan_counts counts;
  options options;
} cache_key;

/* Shared by like plans, and by the context's list. */
typedef struct tuning_result {
  cache_key key;
  timings timings;
  const char *skipped;
  seam_candidate rows[MOST_CANDIDATES];
  size_t references;
  struct tuning_result *next;
} tuning_result;

static void release(tuning_result *result) {
  if (result && --result->references == 0) free(result);
}

void tuner_free(tuner *t) {
  for (tuning_result *result = t->results, *next = NULL; result; result = next) {
    next = result->next;
    release(result);
  }
}

void tuning_free(tuning *t) { release(t->result); }

void tuning_describe(const tuning *t, const plan *p, seam_tuning *description) {
  const tuning_result *result = t->result;
  *description = (seam_tuning){.options = t->options,
                               .split_transport = transport_name(p->split_transport),
                               .skipped = result ? result->skipped : t->skipped,
                               .reused = t->reused,
                               .seconds = t->seconds,
                               .entry_bytes = result ? result->key.counts.entry_bytes : 0,
                               .ncandidates = result ? result->timings.count : 0,
                               .candidates = result ? result->rows : NULL};
}

/* Up to the next power of two, and at least to `least`. */
static int64_t rounded(int64_t value, int64_t least) {
  while (least < value) least *= 2;
  return least;
}

static cache_key key_of(const plan_counts *c, const options *o) {
  cache_key key = {.counts = *c};
  key.counts.peers = rounded(c->peers, 1);
  key.counts.bytes = rounded(c->bytes, 128);
  key.counts.message_bytes = rounded(c->message_bytes, 64);
  key.counts.model = (traffic_counts){.local_messages = c->model.local_messages > 0,
                                      .remote_messages = rounded(c->model.remote_messages + 1, 1),
                                      .nodes = rounded(c->model.nodes, 1),
                                      .two_way = c->model.two_way};
  for (int i = 0; i < OPTION_COUNT; i++)
    if (!option_table[i].per_rank && !option_table[i].changes_results)
      key.options.value[i] = o->value[i];
  return key;
}

static tuning_result **find_result(tuner *t, const cache_key *key) {
  tuning_result **at = &t->results;
  while (*at && memcmp(&(*at)->key, key, sizeof *key) != 0) at = &(*at)->next;
  return at;
}

/* Fills in the rows for users, and keeps a result that compares two candidates or had only one to
 * time. Says on standard error, once, why a named candidate cannot run. */
static void publish(tuner *t, const plan *p, tuning_result *result) {
  const uint32_t mentioned = t->mentioned;
  int timed = 0, usable = 0;
  for (int i = 0; i < result->timings.count; i++) {
    const candidate *c = &result->timings.at[i];
    const char *reason = c->reason[0] ? c->reason : result->skipped;
    result->rows[i] = (seam_candidate){.transport = transport_name(c->id),
                                       .options = c->options,
                                       .seconds = candidate_time(c),
                                       .rounds = c->rounds,
                                       .usable = !c->unusable && !c->refused,
                                       .reason = c->rounds && !c->refused ? NULL : reason};
    timed += c->rounds > 0;
    usable += !c->unusable;
    if (result->rows[i].usable || !tune_names(p->options.value[OPTION_TUNE], c->id)) continue;
    if (p->team->rank == 0 && !(mentioned >> c->id & 1))
      fprintf(stderr, "seam: tuning skips %s: %s\n", c->options, c->reason);
    t->mentioned |= 1U << c->id;
  }
  tuning_result **at = find_result(t, &result->key), *old = *at;
  if (old == result || timed < LESSER(usable, 2)) return;
  result->references++;
  result->next = old ? old->next : NULL;
  *at = result;
  release(old);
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

static channel **replies_of(plan *p) { return p->is_forest ? &p->channels[CHANNEL_REPLIES] : NULL; }

/* The forced transport, or else the links. */
static seam_status open_directly(plan *p, const traffic *what, channel_choice *chosen,
                                 tuning *outcome) {
  chosen->transport = (transport_id)p->options.value[OPTION_TRANSPORT];
  const channel_setup setup = {p->team, &p->options, .peers = what->peers,
                               .replies = replies_of(p)};
  TRY(channel_open(&setup, &chosen->transport, &chosen->channel));
  chosen->split_transport = chosen->transport;
  const option_key key = transport_find(chosen->transport)->variant_option;
  candidate_spell(chosen->transport, key == NO_VARIANTS ? 0 : p->options.value[key],
                  outcome->options, sizeof outcome->options);
  return SEAM_OK;
}

static transport_id allowed_links(const team *t, const options *o) {
  const int64_t tune = o->value[OPTION_TUNE];
  const bool only_mpi = !tune_keeps_defaults(tune) && tune_names(tune, TRANSPORT_MPI) &&
                        !tune_names(tune, TRANSPORT_SHM);
  return only_mpi || tune_removes(tune, TRANSPORT_SHM) ||
                 transport_unavailable_reason(t, o, TRANSPORT_SHM)
             ? TRANSPORT_MPI
             : TRANSPORT_SHM;
}

/* The outcome holds an empty result, which a like plan's may replace. Where timing is skipped, the
 * model's favourite is the best. */
static seam_status open_best(tuner *t, tuning_run *r, const plan_counts *c, bool anew,
                             channel_choice *chosen, tuning *outcome) {
  tuning_result *result = outcome->result;
  result->key = key_of(c, r->options);
  tuning_result *known = anew || outcome->skipped ? NULL : *find_result(t, &result->key);
  r->timings = &(known ? known : result)->timings;
  outcome->reused = known != NULL;
  if (known) {
    release(result);
    outcome->result = known;
    known->references++;
  } else {
    candidates_list(r->team, r->options, &c->model, r->timings);
    if (!outcome->skipped) TRY(tuning_run_time(r, c, &result->skipped));
  }
  const candidate *best = NULL;
  TRY(tuning_run_choose(r, chosen, &best));
  memcpy(outcome->options, best->options, sizeof outcome->options);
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
                  .light_only = !asked && team_is_one_node(p->team, o),
                  .replies = outcome->skipped ? replies_of(p) : NULL,
                  .began = clock_now(),
                  .links = allowed_links(p->team, o)};
  const seam_status status = open_best(t, &r, &c, occasion == TUNING_AGAIN, chosen, outcome);
  tuning_run_end(&r);
  TRY(status);
  if (outcome->skipped) {
    release(outcome->result);
    outcome->result = NULL;
  } else {
    publish(t, p, outcome->result);
    outcome->seconds = (double)(clock_now() - r.began) / SECOND;
  }
  return SEAM_OK;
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
