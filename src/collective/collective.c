#include "collective/phases.h"

#include "comm/node.h"

#include <stdio.h>

static void run_chore(void *owner);

seam_status collectives_open(collectives *c, team *t, const options *o) {
  c->team = t;
  c->isa = isa_resolve((isa_id)o->value[OPTION_ISA]);
  c->leaders.comm = MPI_COMM_NULL;
  c->leaders.request = MPI_REQUEST_NULL;
  c->chore = (chore){.run = run_chore, .owner = c};
  c->reserve.done = true;
  TRY(board_open(&c->board, t, o, ALLOCATE(c->terms, node_members(t, o, NULL))));
  return leaders_open(c);
}

static void free_calls(collectives *c, collective_call *k) {
  for (collective_call *behind = NULL; k; k = behind) {
    behind = k->behind;
    free(k->works.memory.data);
    free(k->staging.memory.data);
    if (k != &c->reserve) free(k);
  }
}

void collectives_close(collectives *c) {
  if (!c->team) return;
  free_calls(c, c->first);
  free_calls(c, c->idle);
  windows_close(&c->windows);
  leaders_close(c);
  board_close(&c->board);
  free(c->terms);
}

static void lock(const collectives *c) {
  if (c->nsplit > 0) chores_lock();
}

static void unlock(const collectives *c) {
  if (c->nsplit > 0) chores_unlock();
}

static void retire(collectives *c, collective_call *k) {
  if (k == &c->reserve) return;
  k->behind = c->idle;
  c->idle = k;
}

static seam_status test_step(collectives *c, bool *arrived) {
  if (c->leaders.request == MPI_REQUEST_NULL) return board_test(&c->board, arrived);
  int done = 0;
  TRY_MPI(MPI_Test(&c->leaders.request, &done, MPI_STATUS_IGNORE));
  *arrived = done;
  return SEAM_OK;
}

INLINE seam_status run_phases(collectives *c) {
  for (collective_call *k = c->first; k; k = c->first) {
    while (k->next) {
      bool arrived = false;
      TRY(test_step(c, &arrived));
      if (!arrived) return SEAM_OK;
      call_phase *now = k->next;
      k->next = NULL;
      TRY(now(c, k));
    }
    c->first = k->behind;
    k->done = true;
    if (k->disowned) retire(c, k);
  }
  return SEAM_OK;
}

/* MPI may still hold buffers, so an abandoned team keeps everything. */
static void break_down(collectives *c, seam_status status) {
  c->status = status;
  snprintf(c->cause, sizeof c->cause, "%s", error_text());
  c->team->abandoned = true;
}

/* Goes as far as it can without waiting. */
INLINE void advance(collectives *c) {
  if (c->status != SEAM_OK) return;
  const seam_status status = run_phases(c);
  if (status != SEAM_OK) break_down(c, status);
}

static void run_chore(void *owner) {
  collectives *c = owner;
  if (!c->team->finalized) advance(c);
}

static void describe_wait(const void *subject, char *text, size_t size) {
  const collectives *c = subject;
  lock(c);
  const board *b = &c->board;
  if (b->arrived >= b->size)
    snprintf(text, size, "another node to take part in a collective");
  else
    snprintf(text, size, "rank %d%s to take part in a collective", b->ranks[b->arrived],
             b->arrived == 0 && !on_one_node(c) ? ", or another node behind it," : "");
  unlock(c);
}

typedef bool condition(const collectives *c, const collective_call *k);

static bool is_done(const collectives *c, const collective_call *k) {
  return k->done || c->status != SEAM_OK;
}

/* In one node's shared memory, a failure needs nothing more of this rank once it is posted. So it
 * will be when the user waits for a call just ahead of it. */
static bool is_told(const collectives *c, const collective_call *k) {
  if (is_done(c, k)) return true;
  if (!c->board.shared || !on_one_node(c) || k == &c->reserve) return false;
  const collective_call *ahead = c->first;
  while (ahead != k && ahead->behind != k) ahead = ahead->behind;
  return ahead == k || !ahead->disowned;
}

/* The limits on a wait are on standing still, so a step starts it afresh. */
INLINE bool poll_once(collectives *c, const collective_call *k, condition *met, waiter *idle) {
  lock(c);
  const uint32_t epoch = c->board.epoch;
  advance(c);
  if (epoch != c->board.epoch) idle->since = idle->polls = 0;
  const bool ready = met(c, k);
  unlock(c);
  return ready;
}

INLINE void await(collectives *c, const collective_call *k, condition *met) {
  waiter idle = {.team = c->team, .may_give_up = true, .describe = describe_wait, .subject = c};
  while (!poll_once(c, k, met, &idle)) {
    const seam_status status = waiter_pause(&idle);
    if (status == SEAM_OK) continue;
    lock(c);
    if (!met(c, k)) break_down(c, status);
    unlock(c);
  }
}

APART static seam_status prepare(collectives *c, collective_call *k, device *d,
                                 const collective_arguments *a) {
  TRY(works_bind(&k->works, c->team, a, a->kind == REDUCE_SCATTER && !on_one_node(c)));
  TRY(staging_download(&k->staging, &k->works, c->team, d, a));
  TRY(works_check_arrays(&k->works, c->team));
  if (!k->staging.device) works_remember(&k->works, a);
  return SEAM_OK;
}

static collective_call *take_call(collectives *c) {
  lock(c);
  collective_call *k = c->idle;
  if (k) c->idle = k->behind;
  unlock(c);
  if (!k && ALLOCATE_ZEROED(k, 1) != SEAM_OK) return &c->reserve;
  k->request.collective = true;
  k->works.isa = c->isa;
  return k;
}

INLINE void enqueue(collectives *c, collective_call *k, seam_status mine) {
  k->status = SEAM_OK;
  fail_here(c, k, mine);
  k->next = on_one_node(c) ? open_within_node : open_across_nodes;
  k->span = (span){0, 0};
  k->done = false;
  k->disowned = mine != SEAM_OK;
  k->behind = NULL;
  lock(c);
  *(c->first ? &c->last->behind : &c->first) = k;
  c->last = k;
  unlock(c);
}

RARE static seam_status refuse(collectives *c, collective_call *k, seam_status mine) {
  char cause[ERROR_TEXT_SIZE];
  snprintf(cause, sizeof cause, "%s", error_text());
  enqueue(c, k, mine);
  await(c, k, is_told);
  return FAIL(mine, "%s", cause);
}

/* A call that was cut short stays in the queue, which never moves again. */
static seam_status conclude(collectives *c, collective_call *k) {
  if (!k->done) return FAIL(c->status, "%s", c->cause);
  seam_status status = k->status == SEAM_OK ? SEAM_OK : FAIL(k->status, "%s", k->cause);
  if (status == SEAM_OK && k->staging.device)
    status = staging_upload(&k->staging, &k->works, c->team);
  lock(c);
  retire(c, k);
  unlock(c);
  return status;
}

static seam_status check_in_step(const collectives *c) {
  lock(c);
  const seam_status status = c->status;
  unlock(c);
  return status == SEAM_OK
             ? SEAM_OK
             : FAIL(status, "an earlier collective left the ranks out of step: %s", c->cause);
}

seam_status collective_run(collectives *c, device *d, const collective_arguments *a, bool split,
                           collective_call **begun) {
  TRY(check_in_step(c));
  collective_call *k = take_call(c);
  const seam_status mine = k == &c->reserve             ? SEAM_ERR_MEMORY
                           : split && !begun            ? FAIL(SEAM_ERR_ARGUMENT, "request is NULL")
                           : works_repeat(&k->works, a) ? SEAM_OK
                                                        : prepare(c, k, d, a);
  if (mine != SEAM_OK) return refuse(c, k, mine);
  enqueue(c, k, SEAM_OK);
  if (!split) {
    await(c, k, is_done);
    return conclude(c, k);
  }
  chores_lock();
  if (c->nsplit++ == 0) chore_add(&c->chore);
  advance(c);
  chores_unlock();
  *begun = k;
  return SEAM_OK;
}

seam_status collective_test(collectives *c, collective_call *k, bool *ready) {
  TRY(team_running(c->team));
  *ready = poll_once(c, k, is_done, &(waiter){0});
  if (!*ready) progress_once(c->team);
  return SEAM_OK;
}

seam_status collective_wait(collectives *c, collective_call *k) {
  const seam_status running = team_running(c->team);
  if (running == SEAM_OK) await(c, k, is_done);
  chores_lock();
  if (--c->nsplit == 0) chore_remove(&c->chore);
  chores_unlock();
  return running == SEAM_OK || k->done ? conclude(c, k) : running;
}
