/* Channels that add a guarantee to others. Each call here is collective, fails on all ranks or
 * none, and takes the channels over, also on failure. */
#ifndef SEAM_EXCHANGE_WRAPPERS_H
#define SEAM_EXCHANGE_WRAPPERS_H

#include "transport/transport.h"

/* Every transfer is compared with those of all other ranks, and fails on all if they differ. */
seam_status channel_check(team *t, channel *inner, channel **c);

/* Blocking transfers take one channel and split ones another. */
seam_status channel_divide(team *t, const peer_layout *peers, channel *blocking, channel *split,
                           channel **c);

/* Collective. Closes, drains and destroys a channel whose transfers are all released. Keeps this
 * thread's last failure. */
void channel_discard(channel *c);

/* For a channel that may be idle. */
static inline seam_status channel_acquire(channel *c, transfer *x) {
  return c->idle ? SEAM_OK : c->ops->acquire(c, x);
}

static inline seam_status channel_start(channel *c, transfer *x) {
  return c->idle ? SEAM_OK : c->ops->start(c, x);
}

static inline seam_status channel_test(channel *c, transfer *x, bool *done) {
  *done = c->idle;
  return c->idle ? SEAM_OK : c->ops->test(c, x, done);
}

static inline void channel_release(channel *c, transfer *x) {
  if (!c->idle) c->ops->release(c, x);
}

#endif
