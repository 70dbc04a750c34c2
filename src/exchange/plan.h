/* What plans of both front ends share: their channels, their calls in flight, and their end. */
#ifndef SEAM_EXCHANGE_PLAN_H
#define SEAM_EXCHANGE_PLAN_H

#include "comm/progress.h"
#include "exchange/round.h"

typedef struct plan plan;

/* The second half of a fetch-and-op: once the terms are gathered, scan them and send them back. */
typedef struct {
  exchange_round reply;
  bound_fields scanned; /* from the terms to the roots */
  const scan_plan *scan;
  buffer terms, descriptors;
  bool answered;
  seam_request *next_unanswered;
} fetch;

struct seam_request {
  plan *plan; /* NULL once the plan is destroyed */
  exchange_round round;
  fetch *fetch;
  bool in_flight, fetching;
  bool collective; /* it heads a collective_call, and has no other member set */
  seam_request *next, *next_idle;
};

/* What report=on counts on each rank. Times are in nanoseconds. */
enum {
  TALLY_PEERS,
  TALLY_CALLS,
  TALLY_BYTES,
  TALLY_PACKING,
  TALLY_WAITING,
  TALLY_FOLDING,
  TALLY_COUNT
};

struct plan {
  team *team;
  bool watched; /* its calls take the longer path, for a report, a check or a timeout */
  int number;   /* among its context's plans, from 1 */
  options options;
  isa_id isa;
  transport_id transport, split_transport;
  const peer_layout *peers;
  device_plan *device; /* or NULL */
  channel *channel;
  channel *replies; /* of a forest: they start in a later order than the calls */
  seam_status status;
  char cause[ERROR_TEXT_SIZE];
  seam_request *requests, *idle_requests;

  /* While fetches are in flight any thread's wait may answer them, so the chores' lock guards the
   * plan. Only the plan's own thread changes the count. */
  size_t nfetches;
  seam_request *unanswered, **unanswered_end;
  chore chore;

  int64_t tally[TALLY_COUNT];
};

/* An open channel, and the transports that serve its blocking and its split calls. */
typedef struct {
  channel *channel;
  transport_id transport, split_transport;
} carrier;

/* Collective, with `team` and `options` set; fails on all ranks or none. Takes the channel over,
 * also on failure. */
seam_status plan_open(plan *p, const peer_layout *peers, carrier chosen, bool with_replies);

/* The same for an open plan with no call in flight, which keeps its old channel on failure. */
seam_status plan_reopen(plan *p, carrier chosen);

/* Collective. Rank 0 prints the tally. */
seam_status plan_report(plan *p);

/* Local. Drops the calls in flight, and tells the peers that no more will come. */
void plan_stop(plan *p);

/* Collective. Stops the plan, drains the channels and frees what the plan holds. */
seam_status plan_close(plan *p);

/* Ends the plan with this thread's last failure, tells the peers, and returns the status. `x` is
 * the transfer that failed, if any. */
seam_status plan_fail(plan *p, seam_status status, const transfer *x);

seam_status plan_status(const plan *p);

static inline void plan_lock(const plan *p) {
  if (p->nfetches > 0) chores_lock();
}

static inline void plan_unlock(const plan *p) {
  if (p->nfetches > 0) chores_unlock();
}

/* A front end's part of a call: binds the request's fields and picks its route. */
typedef seam_status call_preparer(const void *arguments, seam_request *request);

/* Runs a call to its end or, if `split`, begins it. */
seam_status plan_call(plan *p, call_preparer *prepare, const void *arguments, bool split,
                      seam_request **request);

/* The round that the next call gets, if it may run again as it is bound; else NULL. */
static inline exchange_round *plan_next_round(const plan *p) {
  return p->idle_requests && !p->watched ? &p->idle_requests->round : NULL;
}

/* Runs that round as a blocking gather-scatter. */
seam_status plan_repeat(plan *p);

seam_status request_test(seam_request *request, bool *ready);
seam_status request_wait(seam_request *request);
void request_free(seam_request *request);

/* For a waiter: names the peers that a request is missing. */
void request_describe_wait(const void *request, char *text, size_t size);

/* A fetch is enlisted once it has begun, and withdrawn at its end, both with the plan unlocked. */
void fetch_enlist(seam_request *request);
void fetch_withdraw(seam_request *request);

/* With the plan locked: answers, in order, the fetches whose terms have come. */
void fetch_answer(void *owner);

#endif
