/* A call from its beginning to its end. A blocking call is a split one, waited for at once. */
#include "exchange/plan.h"
#include "exchange/staging.h"

static seam_status take_request(plan *p, seam_request **taken) {
  if (p->idle_requests) {
    *taken = p->idle_requests;
    p->idle_requests = (*taken)->next_idle;
  } else {
    TRY(ALLOCATE_ZEROED(*taken, 1));
    (*taken)->plan = p;
    (*taken)->round.fields.device = p->device;
    (*taken)->round.channel = p->channel;
    (*taken)->round.threads = (size_t)p->options.value[OPTION_THREADS];
    (*taken)->next = p->requests;
    p->requests = *taken;
  }
  (*taken)->in_flight = true;
  return SEAM_OK;
}

static void retire(seam_request *r) {
  round_release(&r->round);
  if (r->fetch) round_release(&r->fetch->reply);
  r->in_flight = r->fetching = false;
  r->next_idle = r->plan->idle_requests;
  r->plan->idle_requests = r;
}

void request_free(seam_request *r) {
  round_free(&r->round);
  if (r->fetch) {
    round_free(&r->fetch->reply);
    free(r->fetch->scanned.memory.data);
    free(r->fetch->terms.data);
    free(r->fetch->descriptors.data);
  }
  free(r->fetch);
  free(r);
}

/* Adds the time since `since` to a tally, and returns the time. */
static int64_t lap(plan *p, int tally, int64_t since) {
  const int64_t now = clock_now();
  p->tally[tally] += now - since;
  return now;
}

static void count_bytes(plan *p, const exchange_round *r) {
  for (int i = 0; i < r->route->npeers; i++)
    p->tally[TALLY_BYTES] += (int64_t)(r->route->legs[i].sent * r->transfer.signature.entry_bytes);
}

static seam_status start_watched(seam_request *r) {
  plan *p = r->plan;
  /* A call that may end before its messages do cannot lend the user's arrays to a transport. */
  if (p->options.value[OPTION_CHECK] || p->options.value[OPTION_TIMEOUT]) r->round.isolated = false;
  const int64_t start = clock_now();
  TRY(round_start(&r->round));
  lap(p, TALLY_PACKING, start);
  p->tally[TALLY_CALLS]++;
  count_bytes(p, &r->round);
  if (r->fetching) count_bytes(p, &r->fetch->reply);
  return SEAM_OK;
}

/* Here and below, `watched` is a constant, so other plans pay nothing for it. */
INLINE seam_status begin(plan *p, call_preparer *prepare, const void *arguments, bool split,
                         bool watched, seam_request **request) {
  if (p->status != SEAM_OK) return plan_status(p);
  seam_request *r = NULL;
  seam_status status = request ? take_request(p, &r) : FAIL(SEAM_ERR_ARGUMENT, "request is NULL");
  if (status == SEAM_OK) {
    r->round.transfer.signature.split = split;
    if (prepare) status = prepare(arguments, r);
    if (status == SEAM_OK) status = watched ? start_watched(r) : round_start(&r->round);
    if (status != SEAM_OK) retire(r);
  }
  if (status != SEAM_OK) return plan_fail(p, status, NULL);
  *request = r;
  return SEAM_OK;
}

static exchange_round *last_round(seam_request *r) {
  return r->fetching ? &r->fetch->reply : &r->round;
}

/* Ready also when the call can only fail. */
INLINE seam_status poll_once(seam_request *r, bool *ready) {
  plan *p = r->plan;
  exchange_round *last = last_round(r);
  plan_lock(p);
  if (r->fetching) fetch_answer(p);
  seam_status status = SEAM_OK;
  if (r->fetching && p->status != SEAM_OK && !r->fetch->answered)
    status = FAIL(p->status, "%s", p->cause);
  else if (last->stage == ROUND_TRAVELLING)
    status = round_test(last);
  *ready = status != SEAM_OK || last->stage == ROUND_ARRIVED;
  plan_unlock(p);
  return status;
}

seam_status request_test(seam_request *r, bool *ready) {
  *ready = true;
  if (!r->plan) return SEAM_OK;
  TRY(mpi_running());
  /* A failure here comes again in the wait, which reports it. */
  poll_once(r, ready);
  if (!*ready) progress_once(r->plan->team);
  return SEAM_OK;
}

__attribute__((noinline)) static seam_status keep_polling(seam_request *r) {
  waiter idle = {.team = r->plan->team,
                 .limits = &r->plan->options,
                 .may_give_up = true,
                 .describe = request_describe_wait,
                 .subject = r};
  for (bool ready = false; !ready;) {
    TRY(waiter_pause(&idle));
    TRY(poll_once(r, &ready));
  }
  return SEAM_OK;
}

INLINE seam_status await(seam_request *r) {
  bool ready = !r->fetching && r->round.stage == ROUND_ARRIVED;
  if (!ready) TRY(poll_once(r, &ready));
  return ready ? SEAM_OK : keep_polling(r);
}

INLINE seam_status complete(seam_request *r, bool watched) {
  int64_t now = watched ? clock_now() : 0;
  if (!r->fetching) round_overlap(&r->round);
  if (watched) now = lap(r->plan, TALLY_FOLDING, now);
  seam_status status = await(r);
  if (watched) now = lap(r->plan, TALLY_WAITING, now);
  TRY(status);
  if (r->fetching) round_overlap(last_round(r));
  status = round_unpack(last_round(r));
  if (watched) lap(r->plan, TALLY_FOLDING, now);
  return status;
}

INLINE seam_status conclude(seam_request *r, seam_status status, bool mpi_runs) {
  plan *p = r->plan;
  const transfer *x = &last_round(r)->transfer;
  if (r->fetching) fetch_withdraw(r);
  if (status != SEAM_OK && r->round.transfer.face) staging_join(&r->round);
  plan_lock(p);
  if (status != SEAM_OK && mpi_runs) plan_fail(p, status, x);
  retire(r);
  plan_unlock(p);
  return status;
}

INLINE seam_status end(seam_request *r, bool watched) {
  const seam_status running = mpi_running();
  return conclude(r, running == SEAM_OK ? complete(r, watched) : running, running == SEAM_OK);
}

seam_status request_wait(seam_request *r) {
  if (r->plan) return r->plan->watched ? end(r, true) : end(r, false);
  request_free(r);
  return FAIL(SEAM_ERR_STATE, "the plan was destroyed while this call was in flight");
}

/* A graph is one chain, so it must send in the same order on all ranks: that of the beginning. */
static seam_status place_in_graph(seam_request **request) {
  seam_request *r = *request;
  const seam_status status = staging_owes_graph(&r->round) ? keep_polling(r) : SEAM_OK;
  if (status == SEAM_OK) return SEAM_OK;
  *request = NULL;
  return conclude(r, status, true);
}

INLINE seam_status call(plan *p, call_preparer *prepare, const void *arguments, bool split,
                        bool watched, seam_request **request) {
  seam_request *blocking = NULL;
  if (!split) request = &blocking;
  if (request) *request = NULL;
  TRY(mpi_running());
  plan_lock(p);
  const seam_status status = begin(p, prepare, arguments, split, watched, request);
  plan_unlock(p);
  TRY(status);
  if ((*request)->fetching) fetch_enlist(*request);
  if (!split) return end(blocking, watched);
  return (*request)->round.transfer.face ? place_in_graph(request) : SEAM_OK;
}

seam_status plan_repeat(plan *p) {
  exchange_round *r = plan_next_round(p);
  if (!p->channel->idle || p->status != SEAM_OK || mpi_has_ended)
    return call(p, NULL, NULL, false, false, NULL);
  /* Without peers there is only the middle of the pipeline. */
  r->streamed = 0;
  round_overlap(r);
  return SEAM_OK;
}

seam_status plan_call(plan *p, call_preparer *prepare, const void *arguments, bool split,
                      seam_request **request) {
  if (__builtin_expect(p->watched, false)) return call(p, prepare, arguments, split, true, request);
  return call(p, prepare, arguments, split, false, request);
}
