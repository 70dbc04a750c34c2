/* A call in flight. Exchanges, fetch-and-op and collectives are kinds of it, and differ only in the
 * functions of their request_kind. A blocking call is a request that is waited for at once. */
#ifndef SEAM_EXCHANGE_REQUEST_H
#define SEAM_EXCHANGE_REQUEST_H

#include "comm/progress.h"
#include "kernel/kernel.h"

/* The calls of one plan, or the collectives of one context. Its hook's lock guards them. */
typedef struct {
  const team *team;
  const options *limits; /* on waits */
  progress_hook hook;
  list pending;      /* the requests with steps left that other ranks depend on, oldest first */
  atomic_uint steps; /* optional: steps taken; each restarts a wait's stall and timeout */
} request_queue;

/* `advance` and `test` run under the queue's lock, and the others without. */
typedef struct {
  /* For the oldest pending request: takes the steps that it can without waiting, and returns
   * whether none is left. Any wait of the process may call it. A failure is kept for `test`. */
  bool (*advance)(seam_request *r);
  /* For a request that is not pending. Sets *ready unless `finish` would have to wait. */
  seam_status (*test)(seam_request *r, bool *ready);
  /* Optional: local work ahead of the wait. */
  void (*overlap)(seam_request *r);
  /* Ends the call, which has failed unless `status` is SEAM_OK, and gives the request up. */
  seam_status (*finish)(seam_request *r, seam_status status);
  /* Says what a wait is missing, as in "rank 3". */
  void (*describe)(const void *r, char *text, size_t size);
} request_kind;

struct seam_request {
  const request_kind *kind;
  request_queue *queue; /* NULL once the request is dropped */
  list pending;
  bool uses_hook;
};

/* The queue must not move afterwards. */
void request_queue_init(request_queue *q, const team *t, const options *limits);

/* Under the lock. */
void request_queue_advance(request_queue *q);

/* Makes a request pending. A split one then moves during any wait of the process, until it is
 * withdrawn. Call neither under the lock. */
void request_enqueue(seam_request *r, bool split);
void request_withdraw(seam_request *r);

/* Turns a withdrawn request, which lies in a pool's item, into one whose wait says that its plan is
 * gone and frees that item. */
void request_drop(seam_request *r);

/* In these, `kind` is r->kind; a constant lets the compiler inline its functions. */
INLINE seam_status request_poll(const request_kind *kind, seam_request *r, bool *ready) {
  request_queue *q = r->queue;
  hook_lock(&q->hook);
  if (is_listed(&r->pending)) request_queue_advance(q);
  *ready = false;
  const seam_status status = is_listed(&r->pending) ? SEAM_OK : kind->test(r, ready);
  hook_unlock(&q->hook);
  return status;
}

seam_status request_await(seam_request *r);

INLINE seam_status request_finish(const request_kind *kind, seam_request *r, seam_status status) {
  if (status != SEAM_OK || r->uses_hook) request_withdraw(r);
  return kind->finish(r, status);
}

/* `ready` if it is known to be. */
INLINE seam_status request_wait(const request_kind *kind, seam_request *r, bool ready) {
  if (kind->overlap) kind->overlap(r);
  seam_status status = ready ? SEAM_OK : request_poll(kind, r, &ready);
  if (status == SEAM_OK && !ready) status = request_await(r);
  return request_finish(kind, r, status);
}

#endif
