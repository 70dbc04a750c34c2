#include "exchange/request.h"

#include "base/pool.h"

void request_queue_advance(request_queue *q) {
  for (list *node = NULL; (node = list_first(&q->pending)); list_remove(node)) {
    seam_request *r = ITEM_OF(node, seam_request, pending);
    if (!r->kind->advance(r)) return;
  }
}

static void run_hook(void *queue) { request_queue_advance(queue); }

void request_queue_init(request_queue *q, const team *t, const options *limits) {
  *q = (request_queue){t, limits, .hook = {.run = run_hook, .owner = q}};
}

void request_enqueue(seam_request *r, bool split) {
  request_queue *q = r->queue;
  r->uses_hook = split;
  if (split) hook_enable(&q->hook);
  hook_lock(&q->hook);
  list_append(&q->pending, &r->pending);
  hook_unlock(&q->hook);
}

void request_withdraw(seam_request *r) {
  progress_hook *hook = &r->queue->hook;
  hook_lock(hook);
  list_remove(&r->pending);
  hook_unlock(hook);
  if (r->uses_hook) hook_disable(hook);
  r->uses_hook = false;
}

void request_drop(seam_request *r) { *r = (seam_request){0}; }

__attribute__((noinline)) seam_status request_await(seam_request *r) {
  waiter idle = {.team = r->queue->team,
                 .limits = r->queue->limits,
                 .may_give_up = true,
                 .describe = r->kind->describe,
                 .subject = r};
  unsigned steps = r->queue->steps;
  for (bool ready = false; !ready;) {
    if (steps != r->queue->steps) idle.since = idle.polls = 0;
    steps = r->queue->steps;
    TRY(waiter_pause(&idle));
    TRY(request_poll(r->kind, r, &ready));
  }
  return SEAM_OK;
}

/* A failure comes again in the wait, which reports it. */
seam_status seam_test(seam_request *r, bool *ready) {
  REQUIRE(ready, "ready is NULL");
  *ready = true;
  if (!r || !r->queue) return SEAM_OK;
  TRY(mpi_running());
  if (request_poll(r->kind, r, ready) != SEAM_OK) *ready = true;
  if (!*ready) progress_once(r->queue->team);
  return SEAM_OK;
}

seam_status seam_wait(seam_request **request) {
  REQUIRE(request, "request is NULL; pass the address of the request");
  seam_request *r = *request;
  *request = NULL;
  if (!r) return SEAM_OK;
  if (r->queue)
    return mpi_has_ended ? request_finish(r->kind, r, mpi_running())
                         : request_wait(r->kind, r, false);
  pool_free_item(r);
  return FAIL(SEAM_ERR_STATE, "the plan was destroyed while this call was in flight");
}
