/* Counts what this rank sends and allocates. A program links one of two forms: tcp.c watches Open
 * MPI's TCP layer, and simulated.c stands between the program and SimGrid. */
#ifndef SEAM_TOOLS_METER_H
#define SEAM_TOOLS_METER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int64_t messages, bytes; /* over the network, with those of MPI's collectives */
  int64_t kept;            /* growth of the heap; over TCP that includes MPI's buffers */
  /* The rest is counted only in the simulation. */
  int64_t peak;              /* of the heap's growth */
  int64_t shared;            /* growth of the shared memory that this rank made */
  int64_t sends, sent_bytes; /* point to point, to any rank */
  int64_t collectives;
} cost;

extern const bool meter_is_simulated;

/* Collective over MPI_COMM_WORLD, before the first reading. */
void meter_start(void);

/* What this thread spent since it last asked. */
cost meter_read(void);

/* How well the simulation keeps time from now on; the finer, the longer it runs. All ranks change
 * it between the same two collective calls. */
typedef enum {
  METER_COARSE, /* the default: a wait may end 2 microseconds late, or an eighth of a long one */
  METER_FINE,   /* 0.1 microseconds */
  METER_UNTIMED /* 50, and the program's own all-reduces are not counted */
} meter_timing;
void meter_set_timing(meter_timing wanted);

#endif
