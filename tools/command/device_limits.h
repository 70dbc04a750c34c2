/* The documented limits of a device, which `seam check` finds by trying and then leaves out. */
#ifndef SEAM_TOOLS_DEVICE_LIMITS_H
#define SEAM_TOOLS_DEVICE_LIMITS_H

#include "job.h"
#include "oracle.h"

enum { MOST_LIMITS = 8 };

typedef struct {
  bool refused[ORACLE_LAST_TYPE + 1][ORACLE_LAST_OP + 1];
  bool flushes_subnormals;
  int count;
  char reasons[MOST_LIMITS][JOB_MESSAGE_SIZE];
} device_limits;

/* Collective. What any rank's device lacks. */
void find_limits(seam_ctx *ctx, const char *device, device_limits *limits);

#endif
