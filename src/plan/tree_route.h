/* This rank's part in one kind of call along the tree. The contributions go up to each id's root
 * unfolded, in the order of the ranks; the root folds them, and the result comes down.
 *
 * All values that the rank sees lie in one array, and its own contributions come first. */
#ifndef SEAM_PLAN_TREE_ROUTE_H
#define SEAM_PLAN_TREE_ROUTE_H

#include "plan/gs.h"

typedef struct {
  int peer;
  size_t sent, received; /* entries */
  size_t first_received; /* in the array */
  fold_map packing;      /* from the array */
} tree_message;

typedef struct {
  int count;
  tree_message messages[MOST_TREE_LINKS];
} tree_step;

typedef struct {
  route *ends;      /* between the fields, and the contributions and results */
  size_t entries;   /* in the array */
  fold_map fold;    /* within the array, once the steps up are done */
  fold_map results; /* from the array, after the last step */
  int nsteps, nsteps_up;
  tree_step steps[];
} tree_route;

/* The ranks that the tree links this one to. Every kind of call has a message on each link. Their
 * counts of entries are left at zero. */
seam_status tree_list_peers(const id_tree *tree, peer_layout *peers);

seam_status tree_route_create(const gs_pattern *p, const peer_layout *peers, bool transposed,
                              bool raw, tree_route **made);
void tree_route_free(tree_route *r);
size_t tree_route_bytes(const tree_route *r);

#endif
