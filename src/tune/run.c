#include "tune/run.h"

#include "comm/progress.h"

#include <stdio.h>

#define OUT_OF_BUDGET "tune_budget ran out"

/* A candidate's turn in a round takes about this long, or this many transfers. */
enum { TURN_NANOSECONDS = 100000, MOST_REPEATS = 1000 };

/* What getting one candidate ready costs, mostly in page faults, for each byte that a rank sends or
 * receives. */
enum { NANOSECONDS_PER_BYTE = 3 };

/* Nanoseconds, each the most on any rank. */
typedef struct {
  int64_t budget, elapsed;
  int64_t opening; /* of all open channels; closing them takes no longer */
  int64_t longest; /* the longest opening and verification so far */
  int64_t repeats[MOST_CANDIDATES], turn[MOST_CANDIDATES]; /* expected of the next turn */
} budget_use;

static seam_status open_candidate(tuning_run *r, int index) {
  const candidate *c = &r->timings->at[index];
  options o = *r->options;
  transport_id id = c->id;
  if (c->variant) o.value[transport_find(id)->variant_option] = c->variant;
  const channel_setup setup = {r->team,
                               &o,
                               r->traffic->peers,
                               .shared_links = !c->serves_split && r->links == TRANSPORT_SHM,
                               .blocking_only = !c->serves_split,
                               .replies = r->replies};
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
  const int64_t turn = LESSER(TURN_NANOSECONDS, r->options->value[OPTION_TUNE_BUDGET] / 200);
  return 1 + (int64_t)LESSER((double)turn / (nanoseconds_each + 1), MOST_REPEATS);
}

/* No transfer here is timed for the choice: the first ones connect and allocate. */
static seam_status open_and_verify(tuning_run *r, trial *t, int index, budget_use *use) {
  const int64_t start = clock_now();
  const seam_status refusal = open_candidate(r, index);
  const int64_t opened = clock_now();
  const seam_status mine = refusal == SEAM_OK ? trial_verify(t, r->channels[index]) : SEAM_OK;
  const int64_t end = clock_now();
  struct {
    int64_t failed, elapsed, opening, verifying;
  } most = {mine != SEAM_OK, end - r->began, opened - start, end - opened};
  TRY(team_reduce(r->team, &most.failed, sizeof most / sizeof most.failed, MPI_MAX));
  use->elapsed = most.elapsed;
  if (refusal != SEAM_OK) return disqualify(r, index, refusal);
  if (most.failed) return disqualify(r, index, team_agree_on_cause(r->team, mine));
  use->opening += most.opening;
  use->longest = GREATER(use->longest, most.opening + most.verifying);
  use->repeats[index] = repeats_for(r, (double)most.verifying);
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

static seam_status run_round(tuning_run *r, trial *t, budget_use *use) {
  timings *table = r->timings;
  int64_t most[MOST_CANDIDATES + 1] = {0};
  seam_status outcomes[MOST_CANDIDATES] = {SEAM_OK};
  for (int i = 0; i < table->count; i++) {
    if (is_running(r, i)) outcomes[i] = take_turn(t, r->channels[i], use->repeats[i], &most[i]);
    if (outcomes[i] != SEAM_OK) most[i] = INT64_MAX;
  }
  most[table->count] = clock_now() - r->began;
  TRY(team_reduce(r->team, most, table->count + 1, MPI_MAX));
  use->elapsed = most[table->count];
  for (int i = 0; i < table->count; i++) {
    if (most[i] == INT64_MAX) TRY(disqualify(r, i, team_agree_on_cause(r->team, outcomes[i])));
    if (!is_running(r, i)) continue;
    const int nflows = r->traffic->nflows;
    candidate_record(&table->at[i], (double)most[i] / (double)(use->repeats[i] * nflows * SECOND));
    const double each = table->at[i].times[0] * nflows * SECOND;
    use->repeats[i] = repeats_for(r, each);
    use->turn[i] = (int64_t)(each * (double)(use->repeats[i] + 1));
  }
  timings_drop_losers(table, (double)use->budget / 50 / SECOND);
  return SEAM_OK;
}

/* Runs up to `rounds` rounds, while there is something to learn and the budget lasts. */
static seam_status run_rounds(tuning_run *r, trial *t, int rounds, budget_use *use) {
  for (; rounds > 0; rounds--) {
    int running = 0, untimed = 0;
    int64_t end = use->elapsed + use->opening;
    for (int i = 0; i < r->timings->count; i++) {
      if (!is_running(r, i)) continue;
      running++;
      untimed += r->timings->at[i].rounds == 0;
      end += use->turn[i];
    }
    if ((running < 2 && !untimed) || end > use->budget) break;
    TRY(run_round(r, t, use));
  }
  return SEAM_OK;
}

/* Opening a communicator or a window may take the whole budget, so those come last. */
static bool comes_before(const candidate *a, const candidate *b) {
  const bool slow = transport_find(a->id)->slow_to_open;
  return slow != transport_find(b->id)->slow_to_open ? !slow : a->estimate < b->estimate;
}

static int next_to_open(const tuning_run *r) {
  const timings *table = r->timings;
  int next = -1;
  for (int i = 0; i < table->count; i++)
    if (!table->at[i].unusable && !r->channels[i] &&
        (next < 0 || comes_before(&table->at[i], &table->at[next])))
      next = i;
  return next;
}

/* Each candidate is timed before the next is opened, so a slow one can only starve those that the
 * model expects less of. On a device, getting ready takes seconds, once, and is not counted. */
static seam_status time_candidates(tuning_run *r, trial *t) {
  timings *table = r->timings;
  const char *reason = OUT_OF_BUDGET;
  budget_use use = {.budget = r->options->value[OPTION_TUNE_BUDGET] / 10 * 9};
  for (int i = 0, opened = 0; (i = next_to_open(r)) >= 0; opened++) {
    const int64_t before = use.elapsed + use.opening;
    if (r->light_only && transport_find(table->at[i].id)->slow_to_open && !table->at[0].unusable) {
      reason = "shm is as fast on one node; tune=on times this too";
      break;
    }
    if (!t->on_device && before + 2 * use.longest > use.budget) break;
    TRY(open_and_verify(r, t, i, &use));
    if (t->on_device) use.budget += use.elapsed + use.opening - before;
    if (!t->on_device && opened > 0) TRY(run_rounds(r, t, 2, &use));
  }
  TRY(run_rounds(r, t, MOST_ROUNDS, &use));
  for (candidate *c = table->at; c < table->at + table->count; c++)
    if (!c->unusable && c->rounds == 0)
      snprintf(c->reason, sizeof c->reason, "%s",
               r->channels[c - table->at] ? OUT_OF_BUDGET : reason);
  return SEAM_OK;
}

seam_status tuning_run_time(tuning_run *r, const plan_counts *counts, const char **skipped) {
  const candidate *const first = r->timings->at, *const end = first + r->timings->count;
  bool on_device = false; /* then all are timed on device memory */
  for (const candidate *c = first; c < end; c++)
    on_device |= !c->unusable && transport_find(c->id)->space == SEAM_DEVICE;
  const int64_t most_bytes = r->options->value[OPTION_TUNE_BUDGET] / 4 / NANOSECONDS_PER_BYTE;
  if (counts->peers == 0) *skipped = NO_PEERS;
  if (!on_device && counts->bytes > most_bytes)
    *skipped = "the messages are too large to time within tune_budget";
  if (*skipped) return SEAM_OK;
  trial t;
  seam_status status = team_agree(r->team, trial_create(&t, r->team, r->traffic, on_device));
  if (status == SEAM_OK) status = time_candidates(r, &t);
  trial_free(&t);
  *skipped = OUT_OF_BUDGET;
  for (const candidate *c = first; c < end; c++)
    if (c->rounds > 0) *skipped = NULL;
  return status;
}

seam_status tuning_run_choose(tuning_run *r, channel_choice *chosen, const candidate **best) {
  timings *table = r->timings;
  const int split = timings_choose(table, true, 0);
  const transport_id links = split >= 0 ? table->at[split].id : r->links;
  if (links != r->links && (links == TRANSPORT_MPI || links == TRANSPORT_SHM)) {
    tuning_run_end(r);
    r->links = links;
  }
  uint32_t refused = 0;
  for (int i = 0; (i = timings_choose(table, false, refused)) >= 0; refused |= 1U << i) {
    candidate *c = &table->at[i];
    const seam_status status = r->channels[i] ? SEAM_OK : open_candidate(r, i);
    c->refused = status == SEAM_ERR_UNAVAILABLE;
    if (c->refused) {
      snprintf(c->reason, sizeof c->reason, "%.255s", error_text());
      continue;
    }
    *best = c;
    *chosen = (channel_choice){.channel = r->channels[i],
                               .transport = c->id,
                               .split_transport = c->serves_split ? c->id : r->links};
    r->channels[i] = NULL;
    return status;
  }
  REQUIRE(table->count > 0, "option tune removes every candidate");
  error_describe("no candidate of option tune can run");
  for (const candidate *c = table->at; c < table->at + table->count; c++)
    error_describe("%s; %s: %s", error_text(), transport_name(c->id), c->reason);
  return SEAM_ERR_UNAVAILABLE;
}
