/* Waiting politely: spin briefly, then keep MPI and Seam's own chores moving, and yield. */
#ifndef SEAM_COMM_PROGRESS_H
#define SEAM_COMM_PROGRESS_H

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
  bool has_spoken;
} waiter;

/* Call between polls of whatever is awaited. Fails, with SEAM_ERR_TIMEOUT, only if it may. */
seam_status waiter_pause(waiter *w);

/* Nanoseconds on this rank's steady clock. */
int64_t clock_now(void);

/* Moves the user's MPI messages and the chores, once. */
void progress_once(const team *t);

/* Completes an MPI request. */
seam_status progress_wait(const team *t, MPI_Request *request);

/* The same, on the waiter's terms. After a timeout the request is still under way. */
seam_status waiter_complete(waiter *w, MPI_Request *request);

/* Work that peers depend on, and so must move during any wait of this process, whichever plan and
 * thread it belongs to. Chores run under one lock; hold it to add or remove one, and to touch what
 * it touches. Never wait while holding it. */
typedef struct chore {
  void (*run)(void *owner);
  void *owner;
  struct chore *next;
} chore;

void chores_lock(void);
void chores_unlock(void);
void chore_add(chore *c);
void chore_remove(chore *c);

#endif
