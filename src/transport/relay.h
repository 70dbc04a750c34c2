/* The crystal router's stages, worked out once for a plan: which messages pass through this rank,
 * and over which wires. Stages that would carry nothing do not appear. */
#ifndef SEAM_TRANSPORT_RELAY_H
#define SEAM_TRANSPORT_RELAY_H

#include "plan/route.h"

/* A wire is the link between two ranks in one stage. A rank has at most two in each, and no two
 * ranks meet in more than one. */
enum { MOST_WIRES = 64, NO_WIRE = -1 };
typedef uint64_t wire_set;

/* One peer's message to another, on its way through this rank. */
typedef struct {
  int from, to; /* wires; NO_WIRE where it starts or ends here */
  int peer;     /* if it does, the other end's position among the plan's peers */
} relay_item;

/* The items of a wire's message, in an order that both ends know: the sender's own come first. */
typedef struct {
  words leaving, arriving;
  size_t own;     /* how many of those leaving */
  wire_set needs; /* the wires that bring the rest */
} relay_wire;

typedef struct {
  size_t nitems;
  relay_item *items;
  int nwires;
  int32_t ranks[MOST_WIRES]; /* in the order of the stages */
  int nstages, stage_starts[MOST_WIRES + 1];
  relay_wire *wires;
} relay;

/* Collective, and ends with an agreement. Start from zero, and free it also on failure. */
seam_status relay_build(const team *t, const peer_layout *peers, relay *r);
void relay_free(relay *r);

#endif
