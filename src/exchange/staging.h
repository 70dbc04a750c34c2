/* The device's share of a plan. A pass runs where the field that it reads or writes is. */
#ifndef SEAM_EXCHANGE_STAGING_H
#define SEAM_EXCHANGE_STAGING_H

#include "exchange/round.h"

/* What a plan holds on its context's device. It holds nothing until a call has a field there. */
seam_status device_plan_create(device *d, const team *t, device_plan **made);
void device_plan_free(device_plan *p);
device *device_plan_device(const device_plan *p);

/* These take NULL. They shrink its workspaces, count the bytes of its maps, and report a failure of
 * work that was queued earlier. */
void device_plan_trim(device_plan *p);
size_t device_plan_bytes(const device_plan *p);
seam_status device_plan_health(const device_plan *p, const channel *c);

/* For a fetch-and-op: device memory that lasts until `reply` has unpacked, and the scan. */
seam_status staging_terms(exchange_round *reply, device_stream stream, size_t bytes, void **handle);
seam_status staging_scan(const bound_fields *scanned, const scan_plan *scan);

#endif
