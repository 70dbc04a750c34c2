/* Waiting politely: spin briefly, then keep MPI and Seam's own calls in flight moving, and yield.
 */
#ifndef SEAM_COMM_PROGRESS_H
#define SEAM_COMM_PROGRESS_H

#include "base/list.h"
#include "comm/team.h"

/* Starts as {.team = t}. A wait that lasts says so once, on standard error. */
typedef struct {
  const team *team;
  const options *limits; /* with `stall` and `timeout`; NULL for the team's */
  bool may_give_up;      /* the caller can end the wait early, so the timeout holds */
  /* Optional. Says what is missing, as in "rank 3". */
  void (*describe)(const void *subject, char *text, size_t size);
  const void *subject;
  unsigned polls;
  int64_t since;
  bool has_reported;
} waiter;

/* Call between polls of whatever is awaited. Fails, with SEAM_ERR_TIMEOUT, only if it may. */
seam_status waiter_pause(waiter *w);

/* Nanoseconds on this rank's steady clock. */
int64_t clock_now(void);

/* Moves the user's MPI messages and runs the progress hooks, once. */
void progress_once(const team *t);

/* Completes an MPI request. */
seam_status progress_wait(const team *t, MPI_Request *request);

/* The same, on the waiter's terms. After a timeout the request is still under way. */
seam_status waiter_complete(waiter *w, MPI_Request *request);

/* Work that other ranks depend on, and that must therefore move during any wait of this process,
 * whichever plan or thread it belongs to. While the hook is enabled, any waiting thread may call
 * `run`, with the hook's lock held. Starts as {.run = ..., .owner = ...}. */
typedef struct {
  void (*run)(void *owner);
  void *owner;
  size_t uses; /* only the owner's thread reads or changes it */
  atomic_bool locked;
  list enabled;
} progress_hook;

/* Counted. Call neither with the lock held, nor from `run`. */
void hook_enable(progress_hook *h);
void hook_disable(progress_hook *h);

void hook_wait_for_lock(progress_hook *h);

/* For the owner's thread, around its use of what `run` uses. Free while the hook is disabled. */
static inline void hook_lock(progress_hook *h) {
  if (h->uses > 0) hook_wait_for_lock(h);
}

static inline void hook_unlock(progress_hook *h) {
  if (h->uses > 0) atomic_store_explicit(&h->locked, false, memory_order_release);
}

#endif
