/* Lanes keep channels' messages apart. A lane is a pair of tags on the team's communicator or, once
 * MPI's tags run out, on a further one. */
#ifndef SEAM_COMM_LANES_H
#define SEAM_COMM_LANES_H

#include "comm/team.h"

typedef struct {
  MPI_Comm comm;
  int tag; /* and tag + 1; 0 if the lane is not open */
  size_t number;
} lane;

/* Collective, and ends with an agreement. Lanes are opened and closed in one order everywhere, so
 * the ranks pick the same one. */
seam_status lane_open(team *t, seam_status mine, lane *l);
void lane_close(team *t, lane *l);

void lanes_free(team *t);

#endif
