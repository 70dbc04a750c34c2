#include "tune/tune.h"

#include "comm/node.h"
#include "exchange/divide.h"
#include "tune/candidates.h"
#include "tune/race.h"

#include <stdio.h>

#define NO_PEERS "no rank has a peer"
#define CROWDED "ranks outnumber cores, so times would mean nothing"
#define TOO_LARGE "the messages are too large to time within tune_budget"

/* What getting one candidate ready costs, mostly in page faults, for each byte that a rank sends or
 * receives. */
enum { NANOSECONDS_PER_BYTE = 3 };

/* Each is the most on any rank. */
typedef struct {
  int64_t peers, bytes, message_bytes, entry_bytes, nflows;
  int64_t on_node, off_node, lends, crowded;
} census;

/* Plans are alike if this is equal. */
typedef struct {
  census census;
  options options;
} likeness;

typedef struct verdict {
  likeness likeness;
  standings standings;
  const char *skipped;
  seam_candidate rows[MOST_CANDIDATES];
  size_t references;
  struct verdict *next;
} verdict;

static void release(verdict *v) {
  if (v && --v->references == 0) free(v);
}

void tuner_free(tuner *t) {
  for (verdict *v = t->verdicts, *next = NULL; v; v = next) {
    next = v->next;
    release(v);
  }
}

void tuning_free(tuning *t) { release(t->verdict); }

void tuning_describe(const tuning *t, const plan *p, seam_tuning *description) {
  const verdict *v = t->verdict;
  *description = (seam_tuning){.options = t->options,
                               .split_transport = transport_name(p->split_transport),
                               .skipped = v ? v->skipped : t->skipped,
                               .reused = t->reused,
                               .seconds = t->seconds,
                               .entry_bytes = v ? v->likeness.census.entry_bytes : 0,
                               .ncandidates = v ? v->standings.count : 0,
                               .candidates = v ? v->rows : NULL};
}

static seam_status take_census(const plan *p, const traffic *what, census *c) {
  *c = (census){.peers = what->peers->count,
                .entry_bytes = what->entry_bytes,
                .nflows = what->nflows,
                .crowded = p->team->crowded};
  for (int i = 0; i < what->peers->count; i++) {
    *(node_holds(p->team, &p->options, what->peers->ranks[i]) ? &c->on_node : &c->off_node) = 1;
    for (const trial_flow *f = what->flows; f < what->flows + what->nflows; f++) {
      const leg *l = &f->route->legs[i];
      c->bytes += (int64_t)(l->sent + l->received) * c->entry_bytes;
      c->message_bytes = GREATER(c->message_bytes, (int64_t)l->sent * c->entry_bytes);
      c->lends |= f->lends_sources && f->route->has_ranges;
    }
  }
  return team_reduce(p->team, &c->peers, sizeof *c / sizeof c->peers, MPI_MAX);
}

/* Up to the next power of two, and at least to `least`. */
static int64_t rounded(int64_t value, int64_t least) {
  while (least < value) least *= 2;
  return least;
}

static likeness likeness_of(const census *c, const options *o) {
  likeness l = {.census = *c};
  memcpy(l.options.value, o->value, sizeof o->value);
  l.census.peers = rounded(c->peers, 1);
  l.census.bytes = rounded(c->bytes, 128);
  l.census.message_bytes = rounded(c->message_bytes, 64);
  for (int key = 0; key < OPTION_COUNT; key++)
    if (option_table[key].per_rank || option_table[key].changes_results) l.options.value[key] = 0;
  return l;
}

static verdict **find_verdict(tuner *t, const likeness *l) {
  verdict **at = &t->verdicts;
  while (*at && memcmp(&(*at)->likeness, l, sizeof *l) != 0) at = &(*at)->next;
  return at;
}

static void remember(tuner *t, verdict *v) {
  verdict **at = find_verdict(t, &v->likeness), *old = *at;
  if (old == v) return;
  v->references++;
  v->next = old ? old->next : NULL;
  *at = v;
  release(old);
}

static void write_rows(verdict *v) {
  for (int i = 0; i < v->standings.count; i++) {
    const candidate *c = &v->standings.at[i];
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

static seam_status reach_verdict(race *r, const census *c, verdict **made) {
  const seam_status mine = ALLOCATE_ZEROED(*made, 1);
  verdict *v = *made;
  if (v) v->references = 1;
  TRY(team_agree(r->team, mine));
  v->likeness = likeness_of(c, r->options);
  r->standings = &v->standings;
  candidates_list(r->team, r->options, r->standings);
  r->on_device = candidates_need_device(r->standings);
  if (c->peers == 0)
    v->skipped = NO_PEERS;
  else if (!r->on_device &&
           c->bytes > r->options->value[OPTION_TUNE_BUDGET] / 4 / NANOSECONDS_PER_BYTE)
    v->skipped = TOO_LARGE;
  else
    TRY(race_run(r));
  return SEAM_OK;
}

/* Takes the best candidate that opens: a winner may have run out of windows since it was timed.
 * Sets *chosen to NULL if none does. */
static seam_status take_best(race *r, bool for_split, const candidate **chosen, channel **c) {
  *chosen = NULL;
  uint32_t refused = 0;
  for (int i = 0; (i = standings_choose(r->standings, for_split, refused)) >= 0;) {
    candidate *best = &r->standings->at[i];
    const seam_status status = r->channels[i] ? SEAM_OK : race_open(r, i);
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

static seam_status add_split_channel(race *r, carrier *chosen) {
  const candidate *best = NULL;
  channel *split = NULL;
  seam_status status = take_best(r, true, &best, &split);
  chosen->split_transport = best ? best->id : TRANSPORT_AUTO;
  if (!best && tune_removes(r->options->value[OPTION_TUNE], TRANSPORT_SHM))
    chosen->split_transport = TRANSPORT_MPI;
  const peer_layout *peers = r->traffic->peers;
  if (status == SEAM_OK && !best)
    status = channel_open(r->team, r->options, peers, &chosen->split_transport, &split);
  if (status == SEAM_OK)
    return channel_divide(r->team, peers, chosen->channel, split, &chosen->channel);
  channel_discard(chosen->channel);
  return status;
}

static seam_status settle(race *r, carrier *chosen, tuning *outcome) {
  const candidate *best = NULL;
  TRY(take_best(r, false, &best, &chosen->channel));
  if (!best) return candidates_refuse(r->standings);
  chosen->transport = chosen->split_transport = best->id;
  memcpy(outcome->options, best->options, sizeof outcome->options);
  return best->serves_split ? SEAM_OK : add_split_channel(r, chosen);
}

/* Why the choice needs no look at the pattern or the candidates, or NULL. */
static const char *foregone(const options *o, tuning_occasion occasion) {
  const int64_t tune = o->value[OPTION_TUNE];
  if (o->value[OPTION_TRANSPORT] != TRANSPORT_AUTO) return "option transport forces the choice";
  if (occasion != TUNING_AGAIN && tune == TUNE_OFF) return "option tune is off";
  if (occasion == TUNING_FOREST && tune == TUNE_AUTO) return "a star forest is tuned on request";
  return NULL;
}

bool tuning_wanted(const options *o, tuning_occasion occasion) { return !foregone(o, occasion); }

static seam_status open_untuned(plan *p, const traffic *what, carrier *chosen, tuning *outcome) {
  chosen->transport = (transport_id)p->options.value[OPTION_TRANSPORT];
  TRY(channel_open(p->team, &p->options, what->peers, &chosen->transport, &chosen->channel));
  chosen->split_transport = chosen->transport;
  const option_key key = transport_find(chosen->transport)->variant_option;
  candidate_spell(chosen->transport, key == NO_VARIANTS ? 0 : p->options.value[key],
                  outcome->options, sizeof outcome->options);
  return SEAM_OK;
}

static seam_status open_tuned(tuner *t, race *r, const census *c, bool anew, carrier *chosen,
                              tuning *outcome) {
  const likeness l = likeness_of(c, r->options);
  outcome->verdict = anew ? NULL : *find_verdict(t, &l);
  outcome->reused = outcome->verdict != NULL;
  if (outcome->reused) {
    outcome->verdict->references++;
    r->standings = &outcome->verdict->standings;
  } else {
    TRY(reach_verdict(r, c, &outcome->verdict));
  }
  TRY(settle(r, chosen, outcome));
  candidates_mention_unusable(r->team, r->options, r->standings, &t->mentioned);
  write_rows(outcome->verdict);
  remember(t, outcome->verdict);
  return SEAM_OK;
}

static seam_status choose(tuner *t, plan *p, const traffic *what, tuning_occasion occasion,
                          carrier *chosen, tuning *outcome) {
  const bool asked = occasion == TUNING_AGAIN || p->options.value[OPTION_TUNE] != TUNE_AUTO;
  outcome->skipped = foregone(&p->options, occasion);
  if (!outcome->skipped && !asked && p->team->size == 1) outcome->skipped = NO_PEERS;
  if (!outcome->skipped && !asked && t->crowded) outcome->skipped = CROWDED;
  if (outcome->skipped) return open_untuned(p, what, chosen, outcome);

  census c;
  TRY(take_census(p, what, &c));
  t->crowded = c.crowded;
  if (!asked && c.crowded) return choose(t, p, what, occasion, chosen, outcome);
  race r = {.team = p->team, .options = &p->options, .traffic = what, .began = clock_now()};
  const seam_status status = open_tuned(t, &r, &c, occasion == TUNING_AGAIN, chosen, outcome);
  race_end(&r);
  outcome->seconds = (double)(clock_now() - r.began) / SECOND;
  return status;
}

seam_status tune_plan(tuner *t, plan *p, const traffic *what, tuning_occasion occasion,
                      tuning *outcome) {
  carrier chosen = {0};
  tuning fresh = {0};
  seam_status status = choose(t, p, what, occasion, &chosen, &fresh);
  if (status == SEAM_OK && occasion == TUNING_AGAIN)
    status = plan_reopen(p, chosen);
  else if (status == SEAM_OK)
    status = plan_open(p, what->peers, chosen, occasion == TUNING_FOREST);
  tuning_free(status == SEAM_OK ? outcome : &fresh);
  if (status == SEAM_OK) *outcome = fresh;
  return status;
}
