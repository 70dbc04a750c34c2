/* What a plan holds on its context's device: nothing, until a call has a field there. */
#ifndef SEAM_EXCHANGE_DEVICE_PLAN_H
#define SEAM_EXCHANGE_DEVICE_PLAN_H

#include "device/slices.h"
#include "exchange/round.h"

struct device_plan {
  device_pool pool;
  const team *team;
  struct device_route *routes;
  device_map scan;
};

seam_status device_plan_create(device *d, const team *t, device_plan **made);

/* These take NULL. The bytes are those of its maps; its health is a failure of earlier work. */
void device_plan_free(device_plan *p);
void device_plan_trim(device_plan *p);
size_t device_plan_bytes(const device_plan *p);
seam_status device_plan_health(const device_plan *p, const channel *c);

/* For a fetch-and-op: device memory that lasts until `reply` has unpacked, and the scan. */
seam_status device_plan_terms(exchange_round *reply, device_stream stream, size_t bytes,
                              void **handle);
seam_status device_plan_scan(const bound_fields *scanned, const scan_plan *scan);

#endif
