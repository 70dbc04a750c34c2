/* The host's crystal router, for a transport that sends further data along its wires. */
#ifndef SEAM_TRANSPORT_CRYSTAL_H
#define SEAM_TRANSPORT_CRYSTAL_H

#include "transport/relay.h"
#include "transport/transport.h"

/* As the transport's `open`. The relay lives as long as the channel. */
seam_status crystal_open(team *t, const options *o, const peer_layout *peers, channel **c,
                         const relay **stages);

/* For a transfer that is done: the payload of an item that came to this rank, or NULL if it was
 * lost; and whether the rank at the other end of a wire took part. */
const void *crystal_item(const transfer *x, uint32_t item);
bool crystal_heard(const transfer *x, int wire);

#endif
