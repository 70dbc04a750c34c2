/* A trial sends a plan's real messages over a channel, with plain copies in place of the folds:
 * those cost the same on every transport, and would only hide the differences. */
#ifndef SEAM_TUNE_TRIAL_H
#define SEAM_TUNE_TRIAL_H

#include "transport/transport.h"

/* One direction of exchange, and whether its calls let a link use the user's arrays directly. */
typedef struct {
  const route *route;
  bool direct_sources, direct_destinations;
} trial_flow;

typedef struct {
  const peer_layout *peers;
  uint32_t entry_bytes;
  int nflows;
  trial_flow flows[2];
} traffic;

typedef struct device_trial device_trial;

typedef struct {
  const team *team;
  const traffic *traffic;
  transfer transfer;
  char *sent, *received;
  size_t *offsets;         /* of each peer's part of those */
  device_trial *on_device; /* if not NULL, what is timed in place of the plain copies */
} trial;

/* Local. Free it also on failure. */
seam_status trial_create(trial *t, const team *members, const traffic *what, bool on_device);
void trial_free(trial *t);

/* The rest run on all ranks. A failure closes the channel, and is still to be agreed on. */

/* Sends each flow `times` times. */
seam_status trial_run(trial *t, channel *c, int64_t times);

/* Sends changing values in each flow and checks every byte, which also warms the channel up. */
seam_status trial_verify(trial *t, channel *c);

#endif
