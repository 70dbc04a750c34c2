#include "plan/tree_route.h"

seam_status tree_list_peers(const id_tree *tree, peer_layout *peers) {
  TRY(peer_layout_allocate(peers, (size_t)tree->height * MOST_TREE_LINKS));
  for (int i = 0; i < tree->height; i++) {
    const tree_level *l = &tree->levels[i];
    bool used[MOST_TREE_LINKS] = {0};
    FOR_EACH_NODE (n, &l->nodes) used[n->link] = true;
    FOR_EACH_NODE (n, &l->children) used[n->link] = true;
    for (uint32_t k = 0; k < l->nlinks; k++)
      if (used[k] && k != l->self) peers->ranks[peers->count++] = l->ranks[k];
  }
  qsort(peers->ranks, (size_t)peers->count, sizeof *peers->ranks, compare_ranks);
  return SEAM_OK;
}

typedef struct {
  tree_route *route;
  const peer_layout *peers;
  bool transposed, raw, rising;
  words values; /* where those of a list of nodes lie in the array, node after node */
  words leaving[MOST_TREE_LINKS];
} tree_router;

/* Up go a node's contributions. Down goes the result, if it has an entry to go to. */
static size_t count_values(const tree_router *r, const tree_node *n) {
  if (r->rising) return (size_t)n->sums[contributions_sum(r->transposed, r->raw)];
  return n->sums[contributions_sum(!r->transposed, false)] > 0;
}

static seam_status map_copies(const words *sources, fold_map *map) {
  fold_builder b = {.mode = FOLD_ASSIGN};
  if (sources->count > 0) fold_builder_pairs(&b, sources->count, sources->at, NULL);
  TRY(fold_builder_finish(&b, map));
  return words_status(sources);
}

/* Adds the messages of a step, and says where each link's values will lie. */
static seam_status add_step(tree_router *r, const tree_level *l, const words *arriving,
                            size_t first[MOST_TREE_LINKS]) {
  size_t received[MOST_TREE_LINKS] = {0};
  FOR_EACH_NODE (n, arriving) received[n->link] += count_values(r, n);
  tree_step *step = &r->route->steps[r->route->nsteps];
  for (uint32_t k = 0; k < l->nlinks; k++) {
    TRY(words_status(&r->leaving[k]));
    if (k == l->self || r->leaving[k].count + received[k] == 0) continue;
    const int32_t *peer = bsearch(&l->ranks[k], r->peers->ranks, (size_t)r->peers->count,
                                  sizeof *peer, compare_ranks);
    first[k] = r->route->entries;
    r->route->entries += received[k];
    r->route->nsteps += step->count == 0;
    tree_message *m = &step->messages[step->count++];
    *m = (tree_message){(int)(peer - r->peers->ranks), r->leaving[k].count, received[k],
                        .first_received = first[k]};
    TRY(map_copies(&r->leaving[k], &m->packing));
  }
  REQUIRE(r->route->entries <= INT32_MAX,
          "more than 2^31 values of crowded ids meet on one rank; use SEAM_SUM, or fewer copies");
  return SEAM_OK;
}

/* Turns the values of the nodes that leave into those of the nodes that arrive. */
static seam_status cross_level(tree_router *r, const tree_level *l, const words *leaving,
                               const words *arriving) {
  TRY(words_status(&r->values));
  for (uint32_t k = 0; k < l->nlinks; k++) r->leaving[k].count = 0;
  size_t taken = 0, next[MOST_TREE_LINKS] = {0};
  FOR_EACH_NODE (n, leaving)
    for (size_t left = count_values(r, n); left > 0; left--, taken++) {
      const bool twice = goes_both_ways(l, n);
      if (!twice || n->link == l->self) words_push(&r->leaving[n->link], r->values.at[taken]);
      if (twice && r->rising) words_push(&r->leaving[!l->self], r->values.at[taken]);
    }
  TRY(add_step(r, l, arriving, next));
  r->values.count = 0;
  FOR_EACH_NODE (n, arriving)
    for (size_t left = count_values(r, n); left > 0; left--) {
      const size_t at = next[n->link]++;
      words_push(&r->values, n->link == l->self ? r->leaving[l->self].at[at] : (uint32_t)at);
    }
  return words_status(&r->values);
}

/* Leaves one value for each root. A lone contribution is the result already. */
static seam_status add_fold(tree_router *r, const words *roots) {
  fold_builder b = {.mode = FOLD_ASSIGN};
  size_t taken = 0, kept = 0;
  FOR_EACH_NODE (n, roots) {
    const uint32_t count = (uint32_t)count_values(r, n);
    uint32_t result = r->values.at[taken];
    if (count > 1) {
      words *group = fold_builder_group(&b, count, 1, count);
      words_append(group, r->values.at + taken, count);
      words_push(group, result = (uint32_t)r->route->entries++);
    }
    r->values.at[kept++] = result;
    taken += count;
  }
  r->values.count = kept;
  return fold_builder_finish(&b, &r->route->fold);
}

/* Turns the results of the nodes above a level into those of their children. */
static void share_results(tree_router *r, const tree_level *l) {
  const words of_parents = r->values;
  r->values = r->leaving[0];
  r->values.count = 0;
  const tree_node *parent = first_node(&l[1].nodes);
  size_t taken = 0;
  FOR_EACH_NODE (child, &l->children) {
    if (!is_child_of(l, child, parent)) taken += count_values(r, parent++);
    if (count_values(r, child)) words_push(&r->values, of_parents.at[taken]);
  }
  r->leaving[0] = of_parents;
}

static seam_status build(tree_router *r, const gs_pattern *p) {
  tree_route *way = r->route;
  const tree_level *leaves = p->tree.levels, *top = leaves + p->tree.height;
  TRY(gs_route_crowded(p, r->transposed, r->raw, &way->ends));
  while (way->entries < way->ends->peers->sent) words_push(&r->values, (uint32_t)way->entries++);
  for (const tree_level *l = leaves; l < top; l++) TRY(cross_level(r, l, &l->nodes, &l->children));
  way->nsteps_up = way->nsteps;
  TRY(add_fold(r, &top->nodes));
  r->rising = false;
  for (const tree_level *l = top; l-- > leaves;) {
    share_results(r, l);
    TRY(cross_level(r, l, &l->children, &l->nodes));
  }
  return map_copies(&r->values, &way->results);
}

seam_status tree_route_create(const gs_pattern *p, const peer_layout *peers, bool transposed,
                              bool raw, tree_route **made) {
  const size_t size = sizeof **made + 2 * (size_t)p->tree.height * sizeof(tree_step);
  tree_router r = {allocate_zeroed(1, size), peers, transposed, raw, .rising = true};
  const seam_status status = r.route ? build(&r, p) : SEAM_ERR_MEMORY;
  words_free(&r.values);
  for (int k = 0; k < MOST_TREE_LINKS; k++) words_free(&r.leaving[k]);
  if (status == SEAM_OK)
    *made = r.route;
  else
    tree_route_free(r.route);
  return status;
}

void tree_route_free(tree_route *r) {
  if (!r) return;
  route_free(r->ends);
  fold_map_free(&r->fold);
  fold_map_free(&r->results);
  for (tree_step *s = r->steps; s < r->steps + r->nsteps; s++)
    for (int i = 0; i < s->count; i++) fold_map_free(&s->messages[i].packing);
  free(r);
}

size_t tree_route_bytes(const tree_route *r) {
  if (!r) return 0;
  size_t bytes = route_bytes(r->ends) + fold_map_bytes(&r->fold) + fold_map_bytes(&r->results);
  for (const tree_step *s = r->steps; s < r->steps + r->nsteps; s++) {
    bytes += sizeof *s;
    for (int i = 0; i < s->count; i++) bytes += fold_map_bytes(&s->messages[i].packing);
  }
  return bytes;
}
