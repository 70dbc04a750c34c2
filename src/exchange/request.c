/* A call from its beginning to its end. A blocking call is a split one, waited for at once. */
#include "exchange/plan.h"

static seam_status take_request(plan *p, seam_request **taken) {
  if (p->idle_requests) {
    *taken = p->idle_requests;
    p->idle_requests = (*taken)->next_idle;
  } else {
    TRY(ALLOCATE_ZEROED(*taken, 1));
    (*taken)->plan = p;
    (*taken)->round.channel = p->channel;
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

static seam_status begin(plan *p, call_preparer *prepare, const void *arguments, bool split,
                         seam_request **request) {
  if (p->status != SEAM_OK) return plan_status(p);
  seam_request *r = NULL;
  seam_status status = request ? take_request(p, &r) : FAIL(SEAM_ERR_ARGUMENT, "request is NULL");
  if (status == SEAM_OK) {
    r->round.transfer.signature.split = split;
    status = prepare(arguments, r);
    if (status == SEAM_OK) status = round_start(&r->round);
    if (status != SEAM_OK) retire(r);
  }
  if (status != SEAM_OK) return plan_fail(p, status, NULL);
  *request = r;
  return SEAM_OK;
}

seam_status plan_call(plan *p, call_preparer *prepare, const void *arguments, bool split,
                      seam_request **request) {
  seam_request *blocking = NULL;
  if (!split) request = &blocking;
  if (request) *request = NULL;
  TRY(team_running(p->team));
  plan_lock(p);
  const seam_status status = begin(p, prepare, arguments, split, request);
  plan_unlock(p);
  TRY(status);
  if ((*request)->fetching) fetch_enlist(*request);
  return split ? SEAM_OK : request_wait(blocking);
}

static exchange_round *last_round(seam_request *r) {
  return r->fetching ? &r->fetch->reply : &r->round;
}

/* Ready also when the call can only fail. */
static seam_status poll_once(seam_request *r, bool *ready) {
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
  TRY(team_running(r->plan->team));
  /* A failure here comes again in the wait, which reports it. */
  poll_once(r, ready);
  if (!*ready) progress_once(r->plan->team);
  return SEAM_OK;
}

static seam_status complete(seam_request *r) {
  if (!r->fetching) round_overlap(&r->round);
  bool ready = !r->fetching && r->round.stage == ROUND_ARRIVED;
  for (waiter idle = {.team = r->plan->team}; !ready;) {
    TRY(poll_once(r, &ready));
    if (!ready) waiter_pause(&idle);
  }
  if (r->fetching) round_overlap(last_round(r));
  return round_unpack(last_round(r));
}

seam_status request_wait(seam_request *r) {
  plan *p = r->plan;
  if (!p) {
    request_free(r);
    return FAIL(SEAM_ERR_STATE, "the plan was destroyed while this call was in flight");
  }
  const seam_status running = team_running(p->team);
  const seam_status status = running == SEAM_OK ? complete(r) : running;
  const transfer *x = &last_round(r)->transfer;
  if (r->fetching) fetch_withdraw(r);
  plan_lock(p);
  if (status != SEAM_OK && running == SEAM_OK) plan_fail(p, status, x);
  retire(r);
  plan_unlock(p);
  return status;
}
