/* The graphs and exchanges on which `seam check` compares Seam with the oracle. */
#ifndef SEAM_TOOLS_TRIALS_H
#define SEAM_TOOLS_TRIALS_H

#include "device_limits.h"

enum { NAME_SIZE = 32 };

/* A transport with an instruction set or a device, and how it fared. */
typedef struct {
  char transport[NAME_SIZE], isa[NAME_SIZE]; /* one left empty is filled with Seam's choice */
  const char *device;                        /* or NULL */
  int exchanges;
  char failure[JOB_MESSAGE_SIZE]; /* the first one, the same on all ranks; empty if none */
} candidate;

/* Collective. Candidates have a device if the context has one. */
void run_trials(seam_ctx *ctx, const device_limits *limits, int count, candidate *candidates);

#endif
