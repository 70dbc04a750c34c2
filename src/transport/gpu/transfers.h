/* Between the two halves of a device channel: its transfers, and its life cycle. */
#ifndef SEAM_TRANSPORT_GPU_TRANSFERS_H
#define SEAM_TRANSPORT_GPU_TRANSFERS_H

#include "transport/gpu/legs.h"

extern const channel_ops gpu_channel_ops;
void flights_free(gpu_channel *c);

seam_status gpu_channel_drain(channel *base);
void gpu_channel_destroy(channel *base);

#endif
