/* The ranks that share this rank's machine, and their shared memory. */
#ifndef SEAM_COMM_NODE_H
#define SEAM_COMM_NODE_H

#include "comm/arena.h"
#include "comm/team.h"

/* Collective, and ends with an agreement that includes `mine`. Sets t->node and t->crowded. Lacking
 * shared memory is no failure. */
seam_status node_discover(team *t, seam_status mine);
void node_free(team *t);

/* Why the team cannot use shared memory, or NULL. Equal on all ranks. */
const char *node_obstacle(const team *t);

/* How many of the team's ranks share this machine. */
int node_size(const team *t);

/* This rank's position among those. */
int node_position(const team *t);

/* Whether `rank` is on this rank's node, as the option ranks_per_node divides it. */
bool node_holds(const team *t, const options *o, int rank);

/* How many such ranks there are. Lists them in ascending order, unless `ranks` is NULL. */
int node_members(const team *t, const options *o, int *ranks);

/* The arena of a rank on this machine. Only without an obstacle. */
arena *node_arena(const team *t, int rank);

#endif
