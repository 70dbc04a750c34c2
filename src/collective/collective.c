/* Collectives as a kind of request. */
#include "collective/phases.h"
#include "comm/node.h"

#include <stdio.h>

enum { TRIM_PERIOD = 64 }; /* calls */

static const call_path path_on_host = {.start = start_within_node};

static void clear_call(void *call) {
  collective_call *k = call;
  free(k->works.memory.data);
  free(k->other_works.memory.data);
  free(k->scratch.memory.data);
  workspace_free(&k->copies);
  if (k->event) device_drop_events(k->owner->device, &k->event, 1);
}

seam_status collectives_open(collectives *c, team *t, device *d, const options *o) {
  c->team = t;
  c->device = c->pool.device = d;
  c->isa = isa_resolve((isa_id)o->value[OPTION_ISA]);
  c->leaders.comm = MPI_COMM_NULL;
  c->calls.clear = clear_call;
  request_queue_init(&c->queue, t, o);
  seam_status mine = buffer_reserve(&c->spare.works.memory, sizeof(bound_work));
  if (mine == SEAM_OK) mine = ALLOCATE(c->terms, node_members(t, o, NULL));
  TRY(node_buffer_open(&c->node, t, o, mine));
  mine = leaders_open(&c->leaders, &c->node);
  c->through_leaders = !on_one_node(c) || (c->node.shared && c->node.size > c->node.most_polled);
  if (mine == SEAM_OK && c->through_leaders) mine = reserve_leader(c, 0);
  if (mine == SEAM_OK && d) mine = gpu_path_open(c, o);
  return team_agree(t, mine);
}

void collectives_close(collectives *c) {
  if (!c->team) return;
  for (list *detached = NULL; (detached = list_first(&c->queue.pending));) {
    list_remove(detached);
    pool_give(&c->calls, ITEM_OF(detached, seam_request, pending));
  }
  pool_free(&c->calls);
  clear_call(&c->spare);
  device_pool_free(&c->pool);
  if (c->gpu) gpu_path_close(c->gpu);
  device_windows_close(c);
  host_windows_close(&c->windows);
  leaders_close(&c->leaders);
  node_buffer_close(&c->node);
  free(c->values.memory.data);
  free(c->incoming.memory.data);
  free(c->cell_of_rank);
  free(c->terms);
}

static void scratch_trim(scratch *s) {
  if (s->memory.capacity / 2 > s->needed + 1) buffer_resize(&s->memory, s->needed + 1);
  s->needed = 0;
}

/* Between two calls, gives back what recent ones have not needed. */
RARE static void trim(collectives *c) {
  if (c->through_leaders) reserve_leader(c, 0);
  scratch_trim(&c->values);
  scratch_trim(&c->incoming);
  host_windows_trim(&c->windows, c->nended - TRIM_PERIOD);
  pool_trim(&c->calls);
  device_pool_trim(&c->pool);
}

/* MPI may still hold buffers, so an abandoned team keeps everything. */
RARE static void abandon(collectives *c, seam_status status) {
  hook_lock(&c->queue.hook);
  error_keep(&c->error, status);
  c->team->abandoned = true;
  hook_unlock(&c->queue.hook);
}

/* ---- The request ---- */

#define RANKS_HAVE_LEFT                                                                            \
  "some ranks ended their use of the context while others made another call; all must make its "   \
  "collective calls in one order"

static seam_status test_step(collectives *c, collective_call *k, bool *arrived) {
  if (c->leaders.waiting) return leaders_test(&c->leaders, arrived);
  if (!c->awaited) return node_buffer_test(&c->node, arrived);
  TRY(c->awaited->test(c, k, arrived));
  if (*arrived) c->awaited = NULL;
  return SEAM_OK;
}

static seam_status run_phases(collectives *c, collective_call *k) {
  while (k->next) {
    bool arrived = false;
    TRY(test_step(c, k, &arrived));
    if (!arrived) break;
    call_phase *now = k->next;
    k->next = NULL;
    atomic_store_explicit(&c->queue.steps, c->queue.steps + 1, memory_order_relaxed);
    TRY(now(c, k));
    if (!k->next && k->after_pass) k->next = end_pass;
  }
  return SEAM_OK;
}

/* A call that has timed out leaves the queue unfinished, and none behind it may run. */
APART static bool advance(seam_request *r) {
  collective_call *k = (collective_call *)r;
  collectives *c = k->owner;
  if (c->error.status != SEAM_OK) return true;
  if (k->number != c->nended) return false;
  if (!error_keep(&c->error, run_phases(c, k))) return true;
  if (k->next) return false;
  if (k->ends_context && has_failed(k))
    c->lacks_ranks = !error_keep(&c->error, FAIL(SEAM_ERR_PEER, RANKS_HAVE_LEFT));
  if (++c->nended % TRIM_PERIOD == 0) trim(c);
  if (k->detached) pool_give(&c->calls, k);
  return true;
}

static seam_status test(seam_request *r, bool *ready) {
  const collective_call *k = (collective_call *)r;
  *ready = true;
  return k->number < k->owner->nended ? SEAM_OK : error_raise(&k->owner->error);
}

static seam_status conclude(collectives *c, collective_call *k) {
  const seam_status status =
      !has_failed(k) && k->path->finish ? k->path->finish(c, k) : error_raise(&k->error);
  if (k == &c->spare) return status;
  if (k->number >= k->next_trim) {
    k->next_trim = k->number + TRIM_PERIOD;
    scratch_trim(&k->scratch);
  }
  hook_lock(&c->queue.hook);
  k->copies.in_use = false;
  pool_give(&c->calls, k);
  hook_unlock(&c->queue.hook);
  return status;
}

static seam_status finish(seam_request *r, seam_status status) {
  collective_call *k = (collective_call *)r;
  collectives *c = k->owner;
  seam_ctx *ctx = k->ctx;
  void (*release_ctx)(seam_ctx *) = k->release_ctx;
  c->ndeferred -= k->deferred;
  if (status == SEAM_OK || (mpi_has_ended && k->number < c->nended))
    status = conclude(c, k);
  else if (mpi_has_ended)
    pool_give(&c->calls, k);
  else
    abandon(c, status);
  if (ctx) release_ctx(ctx);
  return status;
}

static void describe(const void *request, char *text, size_t size) {
  collectives *c = ((const collective_call *)request)->owner;
  hook_lock(&c->queue.hook);
  const int rank =
      c->leaders.waiting ? c->leaders.now->partner->rank : node_buffer_awaited(&c->node);
  const bool relayed = c->team->size > 2 && (c->through_leaders || !c->node.shared);
  if (c->awaited)
    snprintf(text, size, "%s, in a collective", c->awaited->description);
  else if (rank >= 0)
    snprintf(text, size, "rank %d%s to take part in a collective call", rank,
             relayed ? ", or a rank that it waits for," : "");
  hook_unlock(&c->queue.hook);
}

static const request_kind collective_request = {advance, test, NULL, finish, describe};

/* ---- Beginning a call ---- */

/* Checks the array as a field of bytes. */
static seam_status locate(const collectives *c, collective_call *k, const bound_work *w,
                          const void *data, int64_t offset, size_t bytes) {
  const seam_field f = {(void *)data, SEAM_U8, .space = w->given.space, .offset = offset};
  return field_locate(c->device, &k->where, &f, (int64_t)bytes, "works", w->index, &(uintptr_t){0});
}

APART seam_status prepare_works(collectives *c, collective_call *k, const void *arguments,
                                bool split) {
  const collective_arguments *a = arguments;
  TRY(works_bind(&k->works, c, a));
  k->where = (placement){.call = a->call};
  for (const bound_work *w = k->works.at; c->device && w < k->works.end; w++) {
    TRY(locate(c, k, w, w->given.in, w->given.in_offset, w->in_bytes));
    TRY(locate(c, k, w, w->given.out, w->given.out_offset, w->out_bytes));
  }
  if (k->where.on_device) return prepare_on_device(c, k, split);
  k->path = &path_on_host;
  TRY(works_check_arrays(&k->works, c->team->rank));
  k->works.repeatable = count_works(&k->works) == (size_t)a->nworks;
  return SEAM_OK;
}

INLINE call_phase *first_phase(const collectives *c, const collective_call *k) {
  if (!c->through_leaders) return k->path->start;
  /* Two terms have one sum, and within a node every fold sees all terms. */
  const bool invariant = k->works.invariant && c->team->size > 2 && !on_one_node(c);
  return invariant && !has_failed(k) ? start_invariant_sum : start_through_leaders;
}

INLINE void enqueue(collectives *c, collective_call *k, seam_status mine, bool split) {
  k->request = (seam_request){&collective_request, .queue = &c->queue};
  k->error.status = SEAM_OK;
  if (mine != SEAM_OK) k->path = &path_on_host;
  fail_here(c, k, mine);
  k->owner = c;
  k->ctx = NULL;
  k->next = first_phase(c, k);
  k->range = (interval){0, 0};
  k->number = c->nbegun++;
  k->deferred = k->detached = false;
  request_enqueue(&k->request, split);
}

/* In a small node's shared memory, a failure needs nothing more of this rank once it is posted. So
 * it will be when the user waits for a call just ahead of it. */
static bool detach(collectives *c, collective_call *k) {
  if (!c->node.shared || c->through_leaders || k == &c->spare) return false;
  hook_lock(&c->queue.hook);
  request_queue_advance(&c->queue);
  const list *ahead = k->request.pending.previous;
  const bool detached = ahead && (ahead == &c->queue.pending ||
                                  !ITEM_OF(ahead, collective_call, request.pending)->detached);
  k->detached = detached;
  hook_unlock(&c->queue.hook);
  return detached;
}

RARE static seam_status refuse(collectives *c, collective_call *k, seam_status mine) {
  char cause[ERROR_TEXT_SIZE];
  snprintf(cause, sizeof cause, "%s", error_text());
  enqueue(c, k, mine, false);
  if (!detach(c, k)) request_wait(&collective_request, &k->request, false);
  return FAIL(mine, "%s", cause);
}

static seam_status check_in_step(const collectives *c) {
  hook_lock((progress_hook *)&c->queue.hook);
  const seam_status status = c->error.status;
  const bool lacks_ranks = c->lacks_ranks;
  hook_unlock((progress_hook *)&c->queue.hook);
  if (lacks_ranks) return FAIL(SEAM_ERR_PEER, RANKS_HAVE_LEFT);
  return status == SEAM_OK
             ? SEAM_OK
             : FAIL(status, "an earlier collective left the ranks out of step: %s", c->error.cause);
}

static seam_status kernel_status(const collectives *c) {
  return c->gpu ? gpu_path_status(c->gpu) : SEAM_OK;
}

seam_status collectives_status(const collectives *c) {
  TRY(check_in_step(c));
  return kernel_status(c);
}

static void await_pending(collectives *c, seam_request *r) {
  const seam_status status = request_await(r);
  if (status != SEAM_OK) abandon(c, status);
}

APART static void begin(collectives *c, collective_call *k) {
  const int how = (int)k->path->begin;
  enqueue(c, k, SEAM_OK, true);
  c->ndeferred += k->deferred = how == BEGIN_DEFERS;
  if (how == BEGIN_COMPLETES) await_pending(c, &k->request);
  if (c->ndeferred == 0) request_poll(&collective_request, &k->request, &(bool){false});
}

__attribute__((flatten)) seam_status collective_run(collectives *c, collective_preparer *prepare,
                                                    const void *arguments, bool split,
                                                    collective_call **begun) {
  TRY(check_in_step(c));
  hook_lock(&c->queue.hook);
  collective_call *k = pool_take(&c->calls, sizeof *k);
  hook_unlock(&c->queue.hook);
  if (!k) return refuse(c, &c->spare, SEAM_ERR_MEMORY);
  seam_status mine =
      split && !begun ? FAIL(SEAM_ERR_ARGUMENT, "request is NULL") : kernel_status(c);
  const bool repeats = prepare == prepare_works && works_repeat(&k->works, arguments);
  if (mine == SEAM_OK && !repeats) mine = prepare(c, k, arguments, split);
  if (mine != SEAM_OK) return refuse(c, k, mine);
  if (split) return begin(c, *begun = k), SEAM_OK;
  enqueue(c, k, SEAM_OK, false);
  return request_wait(&collective_request, &k->request, false);
}

/* Runs the calls in flight to their end. Their requests stay. */
static void drain(collectives *c) {
  hook_lock(&c->queue.hook);
  list *last = list_first(&c->queue.pending) ? c->queue.pending.previous : NULL;
  collective_call *k = last ? ITEM_OF(last, collective_call, request.pending) : NULL;
  const bool detached = k && k->detached;
  if (detached) k->detached = false;
  hook_unlock(&c->queue.hook);
  if (detached)
    request_wait(&collective_request, &k->request, false);
  else if (k)
    await_pending(c, &k->request);
}

/* ---- The opening of other calls ---- */

static seam_status reduce_opening(collectives *c, int64_t *values, int count) {
  collective_call *k = &c->spare;
  const seam_work work = {.in = values, .out = values, .count = count, .type = SEAM_I64};
  TRY(works_bind(&k->works, c, &(collective_arguments){ALLREDUCE, SEAM_MIN, 1, &work, NULL}));
  k->works.signature.kind = CONTEXT_CALL;
  k->works.signature.digest++;
  k->path = &path_on_host;
  enqueue(c, k, SEAM_OK, false);
  return request_wait(&collective_request, &k->request, false);
}

seam_status collectives_open_call(collectives *c, const options *o, bool ends_context,
                                  int64_t *values, int count) {
  if (c->team->abandoned)
    return FAIL(SEAM_ERR_TIMEOUT, "an earlier collective call on this context timed out, so its "
                                  "ranks are out of step");
  if (c->team->size == 1) return SEAM_OK;
  TRY(check_in_step(c));
  c->spare.ends_context = ends_context;
  options limits = *o;
  if (o->value[OPTION_TIMEOUT]) limits.value[OPTION_TIMEOUT] += o->value[OPTION_STALL];
  int64_t all[1 + MOST_OPENING_VALUES] = {-o->value[OPTION_TIMEOUT]};
  memcpy(all + 1, values, (size_t)count * sizeof *values);
  c->queue.limits = &limits;
  seam_status status = reduce_opening(c, all, COUNT_OF(all));
  /* A late rank may complete one reduction with ranks that have given up, but not a second. */
  limits.value[OPTION_TIMEOUT] = o->value[OPTION_STALL] - all[0];
  if (status == SEAM_OK && all[0] != 0) status = reduce_opening(c, all, 1);
  c->queue.limits = c->team->limits;
  memcpy(values, all + 1, (size_t)count * sizeof *values);
  return status;
}

/* Calls in flight may yet map or use windows, so they run first. */
void collectives_unmap(collectives *c) {
  if (!c->windows.shareable || mpi_has_ended) return;
  drain(c);
  if (c->error.status != SEAM_OK || !c->windows.exported) return;
  device_windows_unmap(c);
  c->windows.exported = reduce_opening(c, &(int64_t){0}, 1) != SEAM_OK;
}
