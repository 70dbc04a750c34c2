/* The device's share of a round. A pass runs where the field that it reads or writes is. The
 * messages stay on the device if all fields are there and the transport can take them, and
 * otherwise go through the host. */
#ifndef SEAM_EXCHANGE_STAGING_H
#define SEAM_EXCHANGE_STAGING_H

#include "exchange/round.h"

/* What a plan holds on its context's device. It holds nothing until a call has a field there. */
seam_status device_plan_create(device *d, const team *t, device_plan **made);
void device_plan_free(device_plan *p);
device *device_plan_device(const device_plan *p);

/* Both take NULL. The bytes of its maps; and a failure of work that was queued earlier. */
size_t device_plan_bytes(const device_plan *p);
seam_status device_plan_health(const device_plan *p, const channel *c);

/* Before the transfer is acquired. Packs what has to reach the host, and waits for that, and so for
 * the caller's stream. */
seam_status staging_pack(exchange_round *r);

/* Once the host has packed too: completes the messages. */
seam_status staging_send(const exchange_round *r);

/* Whether a call that has started has yet to record its sending in a graph. */
bool staging_owes_graph(const exchange_round *r);

/* These only queue work. A failure of the first shows in the second. */
void staging_overlap(const exchange_round *r);
seam_status staging_unpack(const exchange_round *r);

/* For a transfer with a face, whose transport may unpack peer by peer: queues that for the messages
 * that have come; and, if the call fails, makes the caller's stream wait for it. */
seam_status staging_unpack_arrivals(const exchange_round *r);
seam_status staging_join(const exchange_round *r);

/* For a fetch-and-op: device memory that lasts until `reply` has unpacked, and the scan. */
seam_status staging_terms(exchange_round *reply, device_stream stream, size_t bytes, void **handle);
seam_status staging_scan(const bound_fields *scanned, const scan_plan *scan);

#endif
