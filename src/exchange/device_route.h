/* A route as a device runs it. To a kernel, all messages and the scratch are one packed side, so
 * passes that follow no other become one launch, whatever the number of peers: one packs, one folds
 * the rank's own copies, and one unpacks. */
#ifndef SEAM_EXCHANGE_DEVICE_ROUTE_H
#define SEAM_EXCHANGE_DEVICE_ROUTE_H

#include "device/slices.h"
#include "plan/route.h"

enum { PLACE_PACKED = 0 };

typedef struct {
  phase when;
  int from, to;
  bool is_early; /* it is the first to unpack, so a peer's part needs only that peer's message */
  device_map map;
} device_pass;

/* The slices that one pass of the original route has in a pass. */
typedef struct {
  const device_pass *pass;
  int peer; /* negative unless they are from or to one peer's message */
  uint32_t first, nslices;
} device_part;

typedef struct device_route {
  struct device_route *next;
  const route *original;
  size_t sent, received;   /* entries, over all peers */
  bool fills_scratch;      /* the original route also fills the scratch as it packs */
  bool overlap_is_private; /* its passes write only entries that no message needs */
  size_t count, nparts;
  device_part *parts;
  device_pass passes[];
} device_route;

/* Release with free(); the maps belong to the pool. */
seam_status device_route_create(device_pool *pool, const route *r, device_route **made);

#endif
