/* A route as a device runs it. Passes between the same kinds of place become one launch, whatever
 * the number of peers, so all of a round's messages in one direction lie in one array. */
#ifndef SEAM_EXCHANGE_DEVICE_ROUTE_H
#define SEAM_EXCHANGE_DEVICE_ROUTE_H

#include "device/slices.h"
#include "plan/route.h"

enum { PLACE_MESSAGES = 0 };

typedef struct {
  phase when;
  int from, to;
  bool is_early; /* it unpacks messages, and follows no other pass of its phase */
  device_map map;
} device_pass;

/* One peer's slices in a pass from or to the messages. */
typedef struct {
  const device_pass *pass;
  int peer;
  uint32_t first, nslices;
} device_part;

typedef struct device_route {
  struct device_route *next;
  const route *original;
  size_t sent, received;   /* entries, over all peers */
  bool fills_scratch;      /* packing also fills the scratch */
  bool overlap_is_private; /* its passes write only entries that no message needs */
  size_t count, nparts;
  device_part *parts;
  device_pass passes[];
} device_route;

/* Release with free(); the maps belong to the pool. */
seam_status device_route_create(device_pool *pool, const route *r, device_route **made);

#endif
