#ifndef SEAM_EXCHANGE_DIVIDE_H
#define SEAM_EXCHANGE_DIVIDE_H

#include "transport/transport.h"

/* Blocking transfers take one channel and split ones another. Collective; fails on all ranks or
 * none, and takes the channels over also then. */
seam_status channel_divide(team *t, const peer_layout *peers, channel *blocking, channel *split,
                           channel **c);

#endif
