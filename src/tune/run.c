#include "tune/run.h"

#include "comm/progress.h"

#include <stdio.h>

enum { TURN = 100000, LONGEST_TURN = 1000 }; /* nanoseconds, and transfers */

/* Nanoseconds, each the most on any rank. */
typedef struct {
  int64_t elapsed;
  int64_t opening; /* of all open channels; closing them takes no longer */
  int64_t dearest; /* the dearest opening and verification so far */
  int64_t repeats[MOST_CANDIDATES];
} budget_use;

seam_status tuning_run_open(tuning_run *r, int index) {
  const candidate *c = &r->timings->at[index];
  options o = *r->options;
  transport_id id = c->id;
  if (c->variant) o.value[transport_find(id)->variant_option] = c->variant;
  const channel_setup setup = {r->team, &o, r->traffic->peers,
                               .shared_links = !c->serves_split && r->links == TRANSPORT_SHM,
                               .blocking_only = !c->serves_split};
  return channel_open(&setup, &id, &r->channels[index]);
}

static void discard(tuning_run *r, int index) {
  channel_discard(r->channels[index]);
  r->channels[index] = NULL;
}

void tuning_run_end(tuning_run *r) {
  for (int i = 0; i < MOST_CANDIDATES; i++) discard(r, i);
}

/* `status` is agreed on. */
static seam_status disqualify(tuning_run *r, int index, seam_status status) {
  if (status == SEAM_ERR_MEMORY) return status;
  candidate *c = &r->timings->at[index];
  c->unusable = true;
  c->rounds = 0;
  snprintf(c->reason, sizeof c->reason, "%.255s", error_text());
  discard(r, index);
  return SEAM_OK;
}

static int64_t repeats_for(const tuning_run *r, double nanoseconds_each) {
  const int64_t turn = LESSER(TURN, r->options->value[OPTION_TUNE_BUDGET] / 200);
  return 1 + (int64_t)LESSER((double)turn / (nanoseconds_each + 1), LONGEST_TURN);
}

/* No transfer here is timed for the choice: the first ones connect and allocate. */
static seam_status admit(tuning_run *r, trial *t, int index, budget_use *a) {
  const int64_t start = clock_now();
  const seam_status refusal = tuning_run_open(r, index);
  const int64_t opened = clock_now();
  const seam_status mine = refusal == SEAM_OK ? trial_verify(t, r->channels[index]) : SEAM_OK;
  const int64_t end = clock_now();
  struct {
    int64_t failed, elapsed, opening, verifying;
  } most = {mine != SEAM_OK, end - r->began, opened - start, end - opened};
  TRY(team_reduce(r->team, &most.failed, sizeof most / sizeof most.failed, MPI_MAX));
  a->elapsed = most.elapsed;
  if (refusal != SEAM_OK) return disqualify(r, index, refusal);
  if (most.failed) return disqualify(r, index, team_agree_on_cause(r->team, mine));
  a->opening += most.opening;
  a->dearest = GREATER(a->dearest, most.opening + most.verifying);
  a->repeats[index] = repeats_for(r, (double)most.verifying);
  return SEAM_OK;
}

static bool is_running(const tuning_run *r, int index) {
  return r->channels[index] && !r->timings->at[index].dropped;
}

/* The untimed transfer brings neighbours into step, and the buffers back into the cache. */
static seam_status take_turn(trial *t, channel *c, int64_t repeats, int64_t *nanoseconds) {
  TRY(trial_run(t, c, 1));
  const int64_t start = clock_now();
  TRY(trial_run(t, c, repeats));
  *nanoseconds = clock_now() - start;
  return SEAM_OK;
}

static seam_status run_round(tuning_run *r, trial *t, budget_use *a) {
  timings *s = r->timings;
  int64_t most[MOST_CANDIDATES + 1] = {0};
  seam_status outcomes[MOST_CANDIDATES] = {SEAM_OK};
  for (int i = 0; i < s->count; i++) {
    if (is_running(r, i)) outcomes[i] = take_turn(t, r->channels[i], a->repeats[i], &most[i]);
    if (outcomes[i] != SEAM_OK) most[i] = INT64_MAX;
  }
  most[s->count] = clock_now() - r->began;
  TRY(team_reduce(r->team, most, s->count + 1, MPI_MAX));
  a->elapsed = most[s->count];
  for (int i = 0; i < s->count; i++) {
    if (most[i] == INT64_MAX) TRY(disqualify(r, i, team_agree_on_cause(r->team, outcomes[i])));
    if (!is_running(r, i)) continue;
    const int nflows = r->traffic->nflows;
    candidate_record(&s->at[i], (double)most[i] / (double)(a->repeats[i] * nflows * SECOND));
    a->repeats[i] = repeats_for(r, s->at[i].times[0] * nflows * SECOND);
  }
  timings_drop_losers(s);
  return SEAM_OK;
}

static int count_running(const tuning_run *r) {
  int count = 0;
  for (int i = 0; i < r->timings->count; i++) count += is_running(r, i);
  return count;
}

static seam_status time_candidates(tuning_run *r, trial *t) {
  int64_t budget = r->options->value[OPTION_TUNE_BUDGET];
  timings *s = r->timings;
  budget_use a = {0};
  /* Half the budget is for getting ready. On a device that takes seconds, once, and is not counted.
   */
  for (int i = 0; i < s->count; i++)
    if (!s->at[i].unusable && (r->on_device || a.elapsed + a.dearest <= budget / 2))
      TRY(admit(r, t, i, &a));
  if (r->on_device) budget += a.elapsed + a.opening;
  int64_t last_round = r->on_device ? 0 : a.elapsed / 2;
  for (int round = 0; round < MOST_ROUNDS && count_running(r) > (round > 0); round++) {
    const int64_t before = a.elapsed;
    if (before + last_round + a.opening > budget - budget / 10) break;
    TRY(run_round(r, t, &a));
    last_round = a.elapsed - before;
  }
  for (candidate *c = s->at; c < s->at + s->count; c++)
    if (!c->unusable && c->rounds == 0)
      snprintf(c->reason, sizeof c->reason, "tune_budget ran out");
  return SEAM_OK;
}

seam_status tuning_run_time(tuning_run *r) {
  trial t;
  seam_status status = team_agree(r->team, trial_create(&t, r->team, r->traffic, r->on_device));
  if (status == SEAM_OK) status = time_candidates(r, &t);
  trial_free(&t);
  return status;
}
