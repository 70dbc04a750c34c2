/* The ranks that share this rank's machine, and their shared memory. A node is a machine, or the
 * part of one that the option ranks_per_node marks off. */
#ifndef SEAM_COMM_NODE_H
#define SEAM_COMM_NODE_H

#include "comm/arena.h"
#include "comm/team.h"

/* Collective, and ends with an agreement. Sets t->machine and t->oversubscribed. Lacking shared
 * memory is no failure. */
seam_status machine_discover(team *t);
void machine_free(team *t);

/* How many of the team's ranks share this machine, and this rank's position among them. */
int machine_size(const team *t);
int machine_position(const team *t);

bool node_holds(const team *t, const options *o, int rank);

/* How many ranks this rank's node has. Lists them in ascending order, unless `ranks` is NULL. */
int node_members(const team *t, const options *o, int *ranks);

/* A number for a rank's node, supposing that all nodes are laid out as this one is: in runs of
 * ranks, or dealt in turn. Only for estimates. */
int node_guess(const team *t, int node_ranks, int rank);

/* Equal on all ranks. */
bool team_is_one_node(const team *t, const options *o);

/* Whether the ranks of this rank's node can map each other's memory. Equal on those ranks. */
bool node_shares_memory(const team *t, const options *o);

/* Why no node can, or NULL. Equal on all ranks. */
const char *shared_memory_unavailable_reason(const team *t);

/* As arena_allocate and arena_map, where the node shares memory. `owner` is a rank. */
seam_status shared_allocate(const team *t, int reader, size_t bytes, shared_block *block);
seam_status shared_map(const team *t, int owner, shared_address address, shared_block *block);

#endif
