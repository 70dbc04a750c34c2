/* A gather-scatter on a rank that holds crowded ids. Beside the round with its peers, a second one
 * packs and unpacks those ids, whose values pass along a tree in between. The steps of the tree run
 * on the host and on a channel of their own, one call after the other. */
#ifndef SEAM_EXCHANGE_CROWDED_H
#define SEAM_EXCHANGE_CROWDED_H

#include "exchange/exchange.h"
#include "plan/tree_route.h"

/* What a plan keeps for such calls. Starts zeroed. */
typedef struct {
  peer_layout peers, all_peers;       /* in the tree; and together with the plan's others */
  tree_route *routes[2][TREE_STYLES]; /* by transposed; all but the first are made on first use */
} crowded_plan;

/* Collective; fails on all ranks or none. Free it also on failure, after the plan is closed. */
seam_status crowded_plan_open(plan *p, const gs_pattern *pattern, crowded_plan *c);
void crowded_plan_free(crowded_plan *c);
size_t crowded_plan_bytes(const crowded_plan *c);

extern const exchange_kind crowded_kind;

/* The rest of an exchange_binder, once e->round is bound to these fields. Packs the crowded ids
 * and, unless an earlier call has steps left, sends them off. */
seam_status crowded_bind(exchange *e, crowded_plan *c, const gs_pattern *pattern,
                         const field_list *fields);

#endif
