/* Tags keep the messages of a context's channels apart. Each gets a pair, on the team's
 * communicator or, once MPI's tags run out, on a further one. */
#ifndef SEAM_COMM_TAGS_H
#define SEAM_COMM_TAGS_H

#include "comm/team.h"

typedef struct {
  MPI_Comm comm;
  int tag; /* and tag + 1; 0 if the pair is not open */
  size_t number;
} tag_pair;

/* Collective, and begins with an agreement on `mine`. Pairs are opened and closed in one order
 * everywhere, so the ranks pick the same one. */
seam_status tags_open(team *t, seam_status mine, tag_pair *tags);

/* The same, once, right after tags_open. It seldom needs a message. */
seam_status tags_open_another(team *t, tag_pair *tags);
void tags_close(team *t, tag_pair *tags);

void tags_free(team *t);

#endif
