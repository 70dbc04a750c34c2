#include "tune/run.h"

#include "comm/progress.h"

#include <stdio.h>

enum { TURN = 100000, LONGEST_TURN = 1000 }; /* nanoseconds, and transfers */

/* Nanoseconds, each the most on any rank. */
typedef struct {
  int64_t budget, elapsed;
  int64_t opening; /* of all open channels; closing them takes no longer */
  int64_t dearest; /* the dearest opening and verification so far */
  int64_t repeats[MOST_CANDIDATES], turn[MOST_CANDIDATES]; /* expected of the next turn */
} budget_use;

seam_status tuning_run_open(tuning_run *r, int index) {
  const candidate *c = &r->timings->at[index];
  options o = *r->options;
  transport_id id = c->id;
  if (c->variant) o.value[transport_find(id)->variant_option] = c->variant;
  const channel_setup setup = {r->team,
                               &o,
                               r->traffic->peers,
                               .shared_links = !c->serves_split && r->links == TRANSPORT_SHM,
                               .blocking_only = !c->serves_split,
                               .twin = r->twin};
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
  const candidate *c = &r->timings->at[index];
  return r->channels[index] && !c->dropped && c->rounds < MOST_ROUNDS;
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
    const double each = s->at[i].times[0] * nflows * SECOND;
    a->repeats[i] = repeats_for(r, each);
    a->turn[i] = (int64_t)(each * (double)(a->repeats[i] + 1));
  }
  timings_drop_losers(s, (double)a->budget / 50 / SECOND);
  return SEAM_OK;
}

/* Runs up to `rounds` rounds, while there is something to learn and the budget lasts. */
static seam_status run_rounds(tuning_run *r, trial *t, int rounds, budget_use *a) {
  for (; rounds > 0; rounds--) {
    int running = 0, untimed = 0;
    int64_t end = a->elapsed + a->opening;
    for (int i = 0; i < r->timings->count; i++) {
      if (!is_running(r, i)) continue;
      running++;
      untimed += r->timings->at[i].rounds == 0;
      end += a->turn[i];
    }
    if ((running < 2 && !untimed) || end > a->budget) break;
    TRY(run_round(r, t, a));
  }
  return SEAM_OK;
}

/* Opening a communicator or a window may take the whole budget, so those come last. */
static bool comes_before(const candidate *a, const candidate *b) {
  const bool slow = transport_find(a->id)->slow_to_open;
  return slow != transport_find(b->id)->slow_to_open ? !slow : a->estimate < b->estimate;
}

static int next_to_admit(const tuning_run *r) {
  const timings *s = r->timings;
  int next = -1;
  for (int i = 0; i < s->count; i++)
    if (!s->at[i].unusable && !r->channels[i] &&
        (next < 0 || comes_before(&s->at[i], &s->at[next])))
      next = i;
  return next;
}

/* Each candidate is timed before the next is opened, so a slow one can only starve those that the
 * model expects less of. On a device, getting ready takes seconds, once, and is not counted. */
static seam_status time_candidates(tuning_run *r, trial *t) {
  timings *s = r->timings;
  const char *reason = OUT_OF_BUDGET;
  budget_use a = {.budget = r->options->value[OPTION_TUNE_BUDGET] / 10 * 9};
  for (int i = 0, admitted = 0; (i = next_to_admit(r)) >= 0; admitted++) {
    const int64_t before = a.elapsed + a.opening;
    if (r->light_only && transport_find(s->at[i].id)->slow_to_open && !s->at[0].unusable) {
      reason = "shm is as fast on one node; tune=on times this too";
      break;
    }
    if (!r->on_device && before + 2 * a.dearest > a.budget) break;
    TRY(admit(r, t, i, &a));
    if (r->on_device) a.budget += a.elapsed + a.opening - before;
    if (!r->on_device && admitted > 0) TRY(run_rounds(r, t, 2, &a));
  }
  TRY(run_rounds(r, t, MOST_ROUNDS, &a));
  for (candidate *c = s->at; c < s->at + s->count; c++)
    if (!c->unusable && c->rounds == 0)
      snprintf(c->reason, sizeof c->reason, "%s", r->channels[c - s->at] ? OUT_OF_BUDGET : reason);
  return SEAM_OK;
}

seam_status tuning_run_time(tuning_run *r) {
  trial t;
  seam_status status = team_agree(r->team, trial_create(&t, r->team, r->traffic, r->on_device));
  if (status == SEAM_OK) status = time_candidates(r, &t);
  trial_free(&t);
  return status;
}
