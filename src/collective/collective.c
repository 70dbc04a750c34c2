#include "collective/phases.h"

#include "comm/node.h"

#include <stdio.h>

enum { TRIM_PERIOD = 64 };

static void run_hook(void *owner);

seam_status collectives_open(collectives *c, team *t, device *d, const options *o) {
  c->team = t;
  c->isa = isa_resolve((isa_id)o->value[OPTION_ISA]);
  c->leaders.comm = MPI_COMM_NULL;
  c->queue = (request_queue){t, o, .hook = {run_hook, c}};
  c->reserve.done = true;
  TRY(board_open(&c->board, t, o, ALLOCATE(c->terms, node_members(t, o, NULL))));
  const seam_status mine = leaders_open(&c->leaders, &c->board);
  c->through_leaders = !on_one_node(c) || (c->board.shared && c->board.size > c->board.most_polled);
  if (c->through_leaders) TRY(team_agree(t, mine == SEAM_OK ? reserve_leader(c, 0) : mine));
  TRY(mine);
  gpu_path_open(c, d, o);
  c->gpu.windows.hook = &c->queue.hook;
  return SEAM_OK;
}

static void free_calls(collectives *c, collective_call *k) {
  for (collective_call *behind = NULL; k; k = behind) {
    behind = k->behind;
    free(k->works.memory.data);
    free(k->other_works.memory.data);
    free(k->scratch.data);
    free(k->staging.given.data);
    free(k->staging.copies.data);
    device *d = c->gpu.launcher.device;
    if (k->event) d->ops->destroy_event(d, k->event);
    if (k != &c->reserve) free(k);
  }
}

void collectives_close(collectives *c) {
  if (!c->team) return;
  free_calls(c, c->first);
  free_calls(c, c->idle);
  gpu_path_close(c);
  windows_close(&c->windows);
  leaders_close(&c->leaders);
  free(c->values.data);
  free(c->incoming.data);
  free(c->cell_of_rank);
  board_close(&c->board);
  free(c->terms);
}

/* Between two calls, gives back what the last TRIM_PERIOD calls have not needed. */
RARE static void trim(collectives *c) {
  if (c->through_leaders) reserve_leader(c, 0);
  scratch_trim(&c->values);
  scratch_trim(&c->incoming);
  collective_call **idle = &c->idle;
  while (*idle && c->ncalls - (*idle)->last_used <= TRIM_PERIOD) idle = &(*idle)->behind;
  free_calls(c, *idle);
  *idle = NULL;
}

static void lock(const collectives *c) { hook_lock((progress_hook *)&c->queue.hook); }

static void unlock(const collectives *c) { hook_unlock((progress_hook *)&c->queue.hook); }

static void retire(collectives *c, collective_call *k) {
  if (k == &c->reserve) return;
  if (k->last_used / TRIM_PERIOD != c->ncalls / TRIM_PERIOD) {
    scratch_trim(&k->scratch);
    scratch_trim(&k->staging.copies);
  }
  k->last_used = c->ncalls;
  k->behind = c->idle;
  c->idle = k;
}

/* The next phase meets any failure of the device again, and can tell the peers. */
RARE static seam_status test_event(collectives *c, bool *arrived) {
  device *d = c->gpu.launcher.device;
  if (d->ops->query(d, c->awaited, arrived) != SEAM_OK) *arrived = true;
  if (*arrived) c->awaited = NULL;
  return SEAM_OK;
}

static seam_status test_step(collectives *c, bool *arrived) {
  if (c->awaited) return test_event(c, arrived);
  return c->leaders.waiting ? leaders_test(&c->leaders, arrived) : board_test(&c->board, arrived);
}

INLINE seam_status run_phases(collectives *c) {
  for (collective_call *k = c->first; k; k = c->first) {
    while (k->next) {
      bool arrived = false;
      TRY(test_step(c, &arrived));
      if (!arrived) return SEAM_OK;
      call_phase *now = k->next;
      k->next = NULL;
      c->nphases++;
      TRY(now(c, k));
      if (!k->next) k->next = k->then, k->then = NULL;
    }
    c->first = k->behind;
    k->done = true;
    if (k->disowned) retire(c, k);
    if (++c->ncalls % TRIM_PERIOD == 0) trim(c);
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

static void run_hook(void *owner) {
  collectives *c = owner;
  if (!mpi_has_ended) advance(c);
}

static void describe_wait(const void *subject, char *text, size_t size) {
  const collectives *c = subject;
  lock(c);
  const int rank = c->leaders.waiting ? c->leaders.now->partner->rank : board_awaited(&c->board);
  const bool relayed = c->through_leaders || !c->board.shared;
  if (c->awaited)
    snprintf(text, size, "its own device, in a collective");
  else
    snprintf(text, size, "rank %d%s to take part in a collective", rank,
             relayed && c->team->size > 2 ? ", or a rank that it waits for," : "");
  unlock(c);
}

typedef bool condition(const collectives *c, const collective_call *k);

static bool is_done(const collectives *c, const collective_call *k) {
  return k->done || c->status != SEAM_OK;
}

static bool is_empty(const collectives *c, const collective_call *k) {
  (void)k;
  return !c->first || c->status != SEAM_OK;
}

/* In one node's shared memory, a failure needs nothing more of this rank once it is posted. So it
 * will be when the user waits for a call just ahead of it. */
static bool is_told(const collectives *c, const collective_call *k) {
  if (is_done(c, k)) return true;
  if (!c->board.shared || c->through_leaders || k == &c->reserve) return false;
  const collective_call *ahead = c->first;
  while (ahead != k && ahead->behind != k) ahead = ahead->behind;
  return ahead == k || !ahead->disowned;
}

/* The limits on a wait are on standing still, so a step starts it afresh. */
INLINE bool poll_once(collectives *c, const collective_call *k, condition *met, waiter *idle) {
  lock(c);
  const uint64_t nphases = c->nphases;
  advance(c);
  if (nphases != c->nphases) idle->since = idle->polls = 0;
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
                                 const collective_arguments *a, bool split) {
  k->on_gpu = false;
  TRY(works_bind(&k->works, c->team, a));
  TRY(staging_check(&k->staging, &k->works, c->team, d, a));
  if (k->staging.device) return gpu_path_prepare(c, k, split);
  TRY(works_check_arrays(&k->works, c->team));
  works_remember(&k->works, a);
  return SEAM_OK;
}

static collective_call *take_call(collectives *c) {
  lock(c);
  collective_call *k = c->idle;
  if (k) c->idle = k->behind;
  unlock(c);
  if (!k && ALLOCATE_ZEROED(k, 1) != SEAM_OK) return &c->reserve;
  k->works.isa = c->isa;
  return k;
}

INLINE call_phase *first_phase(const collectives *c, const collective_call *k) {
  if (!c->through_leaders) return k->on_gpu ? open_on_gpu : open_within_node;
  /* Two terms have one sum, and within a node every fold sees all terms. */
  const bool invariant = k->works.invariant && c->team->size > 2 && !on_one_node(c);
  return invariant && k->status == SEAM_OK ? open_invariant_sum : open_through_leaders;
}

INLINE void enqueue(collectives *c, collective_call *k, seam_status mine) {
  k->status = SEAM_OK;
  fail_here(c, k, mine);
  k->next = first_phase(c, k);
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

APART static seam_status return_outputs(const collectives *c, const collective_call *k) {
  const device_staging *s = &k->staging;
  if (!k->on_gpu) return staging_upload(s, &k->works, c->team);
  return k->beside ? s->device->ops->await(s->device, s->stream.handle, k->event) : SEAM_OK;
}

/* A call that was cut short stays in the queue, which never moves again. */
static seam_status conclude(collectives *c, collective_call *k) {
  if (!k->done) return FAIL(c->status, "%s", c->cause);
  seam_status status = k->status == SEAM_OK ? SEAM_OK : FAIL(k->status, "%s", k->cause);
  if (status == SEAM_OK && k->staging.device) status = return_outputs(c, k);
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

static seam_status check_kernels(const collectives *c) {
  return c->gpu.state == KERNEL_READY ? launcher_status(&c->gpu.launcher) : SEAM_OK;
}

seam_status collectives_status(const collectives *c) {
  TRY(check_in_step(c));
  return check_kernels(c);
}

INLINE seam_status admit(collectives *c, collective_call *k, device *d,
                         const collective_arguments *a, bool split, bool has_request) {
  if (k == &c->reserve) return SEAM_ERR_MEMORY;
  REQUIRE(!split || has_request, "request is NULL");
  TRY(check_kernels(c));
  return works_repeat(&k->works, a) ? SEAM_OK : prepare(c, k, d, a, split);
}

/* A kernel waits for its peers' kernels, and each rank launches its own only from within Seam. So
 * a rank offers a call to the kernel once it tests or waits, not as it leaves for other work. */
static void begin_call(collectives *c, collective_call *k, bool held) {
  c->nheld += k->held = held;
  c->nsplit++;
  hook_enable(&c->queue.hook);
  lock(c);
  if (c->nheld == 0) advance(c);
  unlock(c);
}

seam_status collective_run(collectives *c, device *d, const collective_arguments *a, bool split,
                           collective_call **begun) {
  TRY(check_in_step(c));
  collective_call *k = take_call(c);
  const seam_status mine = admit(c, k, d, a, split, begun != NULL);
  if (mine != SEAM_OK) return refuse(c, k, mine);
  const bool held = k->on_gpu, captured = held && !k->beside;
  enqueue(c, k, SEAM_OK);
  if (!split) {
    await(c, k, is_done);
    return conclude(c, k);
  }
  /* A graph is one chain, so all ranks must record their kernels in one order. */
  if (captured) await(c, k, is_done);
  begin_call(c, k, held);
  *begun = k;
  return SEAM_OK;
}

seam_status collective_test(collectives *c, collective_call *k, bool *ready) {
  advance(c);
  *ready = is_done(c, k);
  return SEAM_OK;
}

void collective_await(collectives *c, collective_call *k) { await(c, k, is_done); }

seam_status collective_wait(collectives *c, collective_call *k) {
  const seam_status running = mpi_running();
  c->nheld -= k->held;
  c->nsplit--;
  hook_disable(&c->queue.hook);
  return running == SEAM_OK || k->done ? conclude(c, k) : running;
}

/* Calls in flight may yet map or use windows, so they run first. */
void collectives_part(collectives *c) {
  if (!c->gpu.possible || mpi_has_ended) return;
  await(c, NULL, is_empty);
  if (!c->team->abandoned) device_windows_part(&c->gpu.windows, &c->gpu.window);
}
