#include "machine.h"

#include "comm/node.h"

_Thread_local int this_rank;

static arena arenas[RANKS];

seam_status machine_start(void) {
  for (int rank = 0; rank < RANKS; rank++) TRY(arena_create(&arenas[rank], &(arena_address){0}));
  return SEAM_OK;
}

const char *node_obstacle(const team *t) {
  (void)t;
  return NULL;
}

bool node_holds(const team *t, const options *o, int rank) {
  (void)t, (void)o, (void)rank;
  return true;
}

int node_members(const team *t, const options *o, int *ranks) {
  (void)t, (void)o;
  for (int rank = 0; ranks && rank < RANKS; rank++) ranks[rank] = rank;
  return RANKS;
}

arena *node_arena(const team *t, int rank) {
  (void)t;
  return &arenas[rank];
}
