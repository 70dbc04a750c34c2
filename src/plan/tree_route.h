/* This rank's part in one kind of call along the tree. Contributions go up to each id's root, and
 * the result comes down.
 *
 * Where the order of a fold matters, they go up unfolded, but only so many at once. A node that has
 * more stays where it is: it gets the running result of all lower ranks from its parent, folds its
 * values onto that, and gives it back.
 *
 * All values that the rank sees lie in one array, and its own contributions come first. */
#ifndef SEAM_PLAN_TREE_ROUTE_H
#define SEAM_PLAN_TREE_ROUTE_H

#include "plan/gs.h"

typedef enum {
  TREE_IN_ORDER,
  TREE_ANY_GROUPING, /* every node folds its values */
  TREE_RAW,          /* the root needs every copy's value */
  TREE_STYLES
} tree_style;

typedef struct {
  int peer;
  size_t sent, received; /* entries */
  size_t first_received; /* in the array */
  fold_map packing;      /* from the array */
} tree_message;

typedef struct {
  fold_map fold; /* within the array, before the messages */
  int count;
  tree_message messages[MOST_TREE_LINKS];
} tree_step;

typedef struct {
  route *ends;      /* between the fields, and the contributions and results */
  size_t entries;   /* in the array */
  fold_map results; /* from the array, after the last step */
  int nsteps;
  tree_step *steps;
} tree_route;

/* The ranks that the tree links this one to. Every kind of call has a message on each link. Their
 * counts of entries are left at zero. */
seam_status tree_list_peers(const id_tree *tree, peer_layout *peers);

seam_status tree_route_create(const gs_pattern *p, const peer_layout *peers, bool transposed,
                              tree_style style, tree_route **made);
void tree_route_free(tree_route *r);
size_t tree_route_bytes(const tree_route *r);

#endif
