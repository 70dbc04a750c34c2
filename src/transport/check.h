#ifndef SEAM_TRANSPORT_CHECK_H
#define SEAM_TRANSPORT_CHECK_H

#include "transport/transport.h"

/* Wraps a channel, so that every transfer is compared with those of all other ranks, and fails on
 * all if they differ. Collective; fails on all ranks or none, and takes `inner` over also then. */
seam_status channel_check(team *t, channel *inner, channel **c);

#endif
