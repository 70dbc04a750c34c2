#include "exchange/exchange.h"

void exchange_init_round(const exchange *e, exchange_round *r) {
  r->scratch_pool = &e->plan->scratch;
  r->threads = (size_t)e->plan->options.value[OPTION_THREADS];
  r->fields.device = e->plan->device;
}

exchange *exchange_take(plan *p, const exchange_kind *kind, request_pool from, bool split) {
  p->requests[from].clear = kind->free;
  exchange *e = pool_take(&p->requests[from], kind->size);
  if (!e) return plan_name_failure(p, plan_fail(p, SEAM_ERR_MEMORY, NULL)), NULL;
  if (split)
    list_append(&p->in_flight, &e->in_flight);
  else
    p->blocking[from] = e;
  if (e->plan) return e;
  e->request = (seam_request){&kind->request, .queue = &p->queue};
  e->kind = kind;
  e->plan = p;
  e->pool = from;
  e->transfer = &e->round.transfer;
  e->peers = p->peers;
  exchange_init_round(e, &e->round);
  return e;
}

void exchange_free(void *e) { round_free(&((exchange *)e)->round); }

void exchange_time(exchange *e, int tally) {
  const int64_t now = clock_now();
  e->plan->tally[tally] += now - e->clock;
  e->clock = now;
}

void exchange_count_bytes(const exchange *e, const exchange_round *r) {
  for (int i = 0; i < r->route->npeers; i++)
    e->plan->tally[TALLY_BYTES] +=
        (int64_t)(r->route->peers[i].sent * r->transfer.signature.entry_bytes);
}

bool exchange_failed(exchange *e, seam_status status) {
  if (status != SEAM_OK) e->status = plan_fail(e->plan, status, e->transfer);
  return status != SEAM_OK;
}

bool exchange_advance(seam_request *r) {
  exchange *e = (exchange *)r;
  bool ready = false;
  return exchange_failed(e, exchange_test(r, &ready)) || ready || !e->round.transfer.owes_peers;
}

void exchange_describe(const void *r, char *text, size_t size) {
  const exchange *e = r;
  hook_lock(&e->plan->queue.hook);
  plan_describe_wait(e->plan, e->peers, e->transfer, text, size);
  hook_unlock(&e->plan->queue.hook);
}

seam_status exchange_fail(exchange *e, seam_status status) {
  const exchange_round *r = &e->round;
  if (!mpi_has_ended) plan_fail(e->plan, status, e->transfer);
  if (r->stage != ROUND_IDLE && r->pipeline && r->pipeline->abandon) r->pipeline->abandon(r);
  return plan_name_failure(e->plan, status);
}

seam_status exchange_refuse(const void *arguments, exchange *e) {
  (void)arguments, (void)e;
  return FAIL(SEAM_ERR_ARGUMENT, "request is NULL");
}

seam_status exchange_hand_over(exchange *e, seam_request **request) {
  const exchange_round *r = &e->round;
  e->moved_at = 0;
  if (r->pipeline && r->pipeline->begin_waits && r->pipeline->begin_waits(r)) {
    const seam_status status = request_await(&e->request);
    if (status != SEAM_OK) return request_finish(e->request.kind, &e->request, status);
  }
  *request = &e->request;
  return SEAM_OK;
}

/* A test costs as much as folding some thousand entries. A caller that makes no progress counts as
 * making a little. */
void exchange_move_messages(exchange *e, int64_t entry) {
  enum { ENTRIES_PER_TEST = 1 << 15, ENTRIES_PER_CALL = 1 << 9 };
  if (!(e->round.channel->uses_mpi || e->kind->has_later_steps) || mpi_has_ended) return;
  e->moved_at -= ENTRIES_PER_CALL;
  if (entry - e->moved_at < ENTRIES_PER_TEST) return;
  e->moved_at = entry;
  request_poll(e->request.kind, &e->request, &(bool){false});
  progress_once(e->plan->team);
}
