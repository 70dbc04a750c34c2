/* A call on a plan, from its beginning to its end. What every call runs is inline, so that a short
 * one passes through no function pointer. */
#ifndef SEAM_EXCHANGE_EXCHANGE_H
#define SEAM_EXCHANGE_EXCHANGE_H

#include "exchange/plan.h"

typedef struct exchange exchange;

/* A request_kind, and what a plan needs to keep such requests in a pool. */
typedef struct {
  request_kind request;
  size_t size;                  /* of the struct that starts with the exchange */
  bool has_later_steps;         /* so it is always pending at first */
  void (*release)(exchange *e); /* gives back what one call holds, at any stage */
  void (*free)(void *e);        /* and what lasts from call to call */
} exchange_kind;

struct exchange {
  seam_request request;
  const exchange_kind *kind;
  plan *plan;
  request_pool pool;
  list in_flight;           /* if it is split */
  seam_status status;       /* of its steps as a pending request */
  const transfer *transfer; /* the one that it last tested */
  const peer_layout *peers; /* of that transfer */
  int64_t clock;            /* when its last timed step ended */
  int64_t moved_at;         /* the entry at which seam_gs_advance last tested its messages */
  exchange_round round;
};

/* A front end's part of a call: checks the arguments, and binds the exchange's rounds. */
typedef seam_status exchange_binder(const void *arguments, exchange *e);

/* A burst is the calls that begin before any of them ends, which may be just one. A plan trims its
 * memory after this many bursts, so memory that repeated ones need stays. */
enum { BURSTS_PER_TRIM = 16 };

/* NULL, with the plan ended, if there is no memory. */
exchange *exchange_take(plan *p, const exchange_kind *kind, request_pool from, bool split);
void exchange_init_round(const exchange *e, exchange_round *r);

/* Adds the time since its last timed step to a tally. */
void exchange_time(exchange *e, int tally);
void exchange_count_bytes(const exchange *e, const exchange_round *r);

/* For `advance`: unless it is SEAM_OK, keeps the failure and ends the plan. Returns whether it did.
 */
bool exchange_failed(exchange *e, seam_status status);

/* ---- The steps of a call with one round, which other kinds use too ---- */

bool exchange_advance(seam_request *r);
void exchange_describe(const void *r, char *text, size_t size);
void exchange_free(void *e);

INLINE seam_status exchange_test_round(exchange *e, exchange_round *r, bool *ready) {
  if (e->status != SEAM_OK) return FAIL(e->status, "%s", e->plan->cause);
  e->transfer = &r->transfer;
  TRY(round_test(r));
  *ready = r->stage == ROUND_ARRIVED;
  return SEAM_OK;
}

INLINE seam_status exchange_test(seam_request *r, bool *ready) {
  return exchange_test_round((exchange *)r, &((exchange *)r)->round, ready);
}

INLINE void exchange_overlap_polling(exchange *e, bool polls) {
  if (e->plan->timed) e->clock = clock_now();
  round_overlap(&e->round, polls ? &e->request : NULL);
  if (e->plan->timed) exchange_time(e, TALLY_FOLDING);
}

/* Other ranks' messages may depend on this one's testing while it folds. */
INLINE void exchange_overlap(seam_request *r) {
  const exchange_round *round = &((exchange *)r)->round;
  exchange_overlap_polling((exchange *)r, round->channel->uses_mpi &&
                                              (round->large || round->transfer.owes_peers));
}

INLINE void exchange_release(exchange *e) { round_release(&e->round); }

seam_status exchange_fail(exchange *e, seam_status status);

INLINE void exchange_retire(exchange *e, void (*release)(exchange *e)) {
  release(e);
  e->plan->call_has_ended = true;
  if (!is_listed(&e->in_flight)) return;
  list_remove(&e->in_flight);
  pool_give(&e->plan->requests[e->pool], e);
}

/* Unpacks the call's last round, and ends it. */
INLINE seam_status exchange_finish_with(exchange *e, const exchange_round *last, seam_status status,
                                        void (*release)(exchange *e)) {
  plan *p = e->plan;
  if (p->timed) exchange_time(e, TALLY_WAITING);
  if (status == SEAM_OK) status = round_unpack(last);
  if (p->timed) exchange_time(e, TALLY_FOLDING);
  hook_lock(&p->queue.hook);
  if (status != SEAM_OK) status = exchange_fail(e, status);
  exchange_retire(e, release);
  hook_unlock(&p->queue.hook);
  return status;
}

INLINE seam_status exchange_finish(seam_request *r, seam_status status) {
  return exchange_finish_with((exchange *)r, &((exchange *)r)->round, status, exchange_release);
}

static const exchange_kind one_round = {
    {exchange_advance, exchange_test, exchange_overlap, exchange_finish, exchange_describe},
    sizeof(exchange),
    .release = exchange_release,
    .free = exchange_free};

/* ---- Beginning a call ---- */

INLINE seam_status exchange_begin(plan *p, const exchange_kind *kind, request_pool from,
                                  exchange_binder *bind, const void *arguments, bool split,
                                  exchange **begun) {
  if (p->status != SEAM_OK) return plan_status(p);
  if (p->call_has_ended && ++p->bursts % BURSTS_PER_TRIM == 0) plan_trim(p);
  p->call_has_ended = false;
  exchange *e = *begun =
      !split && p->blocking[from] ? p->blocking[from] : exchange_take(p, kind, from, split);
  if (!e) return SEAM_ERR_MEMORY;
  /* Here and in binding, a store of part of the signature would stall the load of all of it. */
  if (e->round.transfer.signature.split != split) e->round.transfer.signature.split = split;
  seam_status status = bind(arguments, e);
  if (p->timed) e->clock = clock_now();
  if (status == SEAM_OK) status = round_start(&e->round);
  if (status != SEAM_OK) {
    status = exchange_fail(e, status);
    exchange_retire(e, kind->release);
  } else if (p->timed) {
    exchange_time(e, TALLY_PACKING);
    exchange_count_bytes(e, &e->round);
    p->tally[TALLY_CALLS]++;
  }
  return status;
}

/* For a split call that has begun. */
seam_status exchange_hand_over(exchange *e, seam_request **request);

/* For a split call that is told of its caller's progress up to `entry`: now and then, tests it. */
void exchange_move_messages(exchange *e, int64_t entry);

/* For a split call whose `request` is NULL. */
seam_status exchange_refuse(const void *arguments, exchange *e);

/* Runs a call to its end or, if `split`, begins it. */
INLINE seam_status exchange_call(plan *p, const exchange_kind *kind, request_pool pool,
                                 exchange_binder *bind, const void *arguments, bool split,
                                 seam_request **request) {
  TRY(mpi_running());
  exchange *e = NULL;
  hook_lock(&p->queue.hook);
  const seam_status status = exchange_begin(
      p, kind, pool, split && !request ? exchange_refuse : bind, arguments, split, &e);
  const bool pending = status == SEAM_OK && (kind->has_later_steps || e->round.transfer.owes_peers);
  hook_unlock(&p->queue.hook);
  TRY(status);
  if (pending) request_enqueue(&e->request, split);
  return split ? exchange_hand_over(e, request)
               : request_wait(&kind->request, &e->request,
                              !pending && e->round.stage == ROUND_ARRIVED);
}

#endif
