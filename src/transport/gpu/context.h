/* A context's team, with what its device transports need beside it. */
#ifndef SEAM_TRANSPORT_GPU_CONTEXT_H
#define SEAM_TRANSPORT_GPU_CONTEXT_H

#include "comm/team.h"
#include "device/device.h"

typedef struct {
  team team;
  device *device; /* or NULL */
  struct gpu_queue *queue;
  struct nccl_context *nccl;
} device_team;

/* Every team that a transport is given is the first member of one. */
static inline device_team *device_team_of(const team *t) { return (device_team *)t; }
static inline device *team_device(const team *t) { return device_team_of(t)->device; }

void device_team_free(device_team *t);

#endif
