/* Waiting politely: spin briefly, then keep MPI and Seam's own chores moving, and yield. */
#ifndef SEAM_COMM_PROGRESS_H
#define SEAM_COMM_PROGRESS_H

#include "comm/team.h"

typedef struct {
  const team *team;
  unsigned polls;
} waiter;

/* Call between polls of whatever is awaited. */
void waiter_pause(waiter *w);

/* Moves the user's MPI messages and the chores, once. */
void progress_once(const team *t);

/* Completes an MPI request. */
seam_status progress_wait(const team *t, MPI_Request *request);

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
