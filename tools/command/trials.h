/* The graphs and exchanges on which `seam check` compares Seam with the oracle. */
#ifndef SEAM_TOOLS_TRIALS_H
#define SEAM_TOOLS_TRIALS_H

#include "job.h"

enum { NAME_SIZE = 32 };

/* A transport with an instruction set, and how it fared. */
typedef struct {
  char transport[NAME_SIZE], isa[NAME_SIZE]; /* one left empty is filled with Seam's choice */
  int exchanges;
  char failure[JOB_MESSAGE_SIZE]; /* the first one, the same on all ranks; empty if none */
} candidate;

/* Collective. */
void run_trials(seam_ctx *ctx, int count, candidate *candidates);

#endif
