/* The host's crystal router, for a transport that sends further data along its wires. */
#ifndef SEAM_TRANSPORT_CRYSTAL_H
#define SEAM_TRANSPORT_CRYSTAL_H

#include "transport/relay.h"
#include "transport/transport.h"

/* As the transport's `open_shortcut`. The relay lives as long as the shortcut. */
seam_status crystal_open(const channel_setup *setup, shortcut **s);
const relay *crystal_relay(const shortcut *s);

/* For a transfer that is done: the payload of an item that came to this rank, or NULL if it was
 * lost; and whether this rank and the one at the other end of a wire have heard from each other. */
const void *crystal_item(const transfer *x, uint32_t item);
bool crystal_heard(const transfer *x, int wire);

#endif
