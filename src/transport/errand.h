/* An errand wraps a channel whose split calls leave work that peers depend on. Ranks may wait in
 * different orders, so any wait of this process carries that work on, and a lock guards it. */
#ifndef SEAM_TRANSPORT_ERRAND_H
#define SEAM_TRANSPORT_ERRAND_H

#include "comm/progress.h"
#include "transport/transport.h"

#include <pthread.h>

/* Returns whether work is left. A step that fails is left for the channel's own `test` to meet. */
typedef bool errand_step(channel *c);

typedef struct {
  channel base, *inner;
  const team *team;
  errand_step *step;
  chore chore;
  pthread_mutex_t lock;
  atomic_bool due;
  bool listed;
} errand;

/* Returns the channel to use in place of `inner`, which may hold the errand. */
channel *errand_wrap(errand *e, const team *t, channel *inner, errand_step *step);

#endif
