/* The collectives on which `seam check` compares Seam with the oracle. */
#ifndef SEAM_TOOLS_COLLECTIVES_H
#define SEAM_TOOLS_COLLECTIVES_H

#include "job.h"

typedef struct {
  const char *device; /* that holds the works, or NULL for the host */
  const char *path;   /* "host", "kernel", or NULL for the one that the options give */
  int calls;
  char failure[JOB_MESSAGE_SIZE]; /* the first one, the same on all ranks; empty if none */
} collective_check;

/* Collective. `divided` says that the option ranks_per_node is set. */
void check_collectives(seam_ctx *ctx, bool divided, collective_check *c);

/* Collective, on a context with device_collectives=on. Why its kernel cannot run here, or NULL. */
const char *collective_kernel_unavailable(seam_ctx *ctx);

#endif
