/* Each node first lists what it sends, receives and folds, and when. Those values are numbered as
 * they are listed. The steps are then compiled in the order of time, which gives the values their
 * places in the array. */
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

/* All that this rank does at one time. Times are equal on all ranks. */
typedef struct {
  uint64_t time;
  const tree_level *level;
  words folds; /* each is a count, that many values, and their result */
  words sent[MOST_TREE_LINKS], received[MOST_TREE_LINKS];
} draft;

typedef struct {
  const gs_pattern *pattern;
  const peer_layout *peers;
  bool transposed;
  tree_style style;
  draft *drafts;
  int ndrafts;
  uint32_t nvalues, ncontributions;
  words terms, results;
  uint32_t *places;
} tree_router;

/* ---- Listing ---- */

/* Up, down, and to and from each link. */
enum { MOST_DRAFTS_A_LEVEL = 2 + 2 * MOST_TREE_LINKS };

typedef enum { GOING_UP, ENTERING, LEAVING, GOING_DOWN } movement;

/* For what passes between a node and its parent. The running result visits the nodes by position.
 */
static draft *draft_for(tree_router *r, movement kind, const tree_level *l, const tree_node *n) {
  const uint64_t level = (uint64_t)(l - r->pattern->tree.levels), unit = l->digit & -l->digit;
  const uint64_t first = n->at & ~(unit - 1),
                 times[] = {[GOING_UP] = level,
                            [ENTERING] = (first + 2) * 64 - 1 - level,
                            [LEAVING] = (first + unit + 1) * 64 + level,
                            [GOING_DOWN] = UINT64_MAX - level};
  draft *d = r->drafts + r->ndrafts;
  while (d > r->drafts)
    if ((--d)->time == times[kind]) return d;
  r->drafts[r->ndrafts] = (draft){.time = times[kind], .level = l};
  return &r->drafts[r->ndrafts++];
}

static int64_t count_terms(const tree_router *r, const tree_node *n) {
  return n->sums[contributions_sum(r->transposed, r->style == TREE_RAW)];
}

static bool has_too_many(const tree_router *r, const tree_node *n) {
  return r->style == TREE_IN_ORDER && count_terms(r, n) > r->pattern->most_unfolded;
}

static bool needs_result(const tree_router *r, const tree_node *n) {
  return n->sums[contributions_sum(!r->transposed, false)] > 0;
}

static uint32_t receive(tree_router *r, draft *d, uint32_t link) {
  words_push(&d->received[link], r->nvalues);
  return r->nvalues++;
}

/* Leaves at most one term. */
static void fold_terms(tree_router *r, draft *d) {
  if (r->terms.count < 2) return;
  words_push(&d->folds, (uint32_t)r->terms.count);
  words_append(&d->folds, r->terms.at, r->terms.count);
  words_push(&d->folds, r->terms.at[0] = r->nvalues++);
  r->terms.count = 1;
}

static void send_terms(const tree_router *r, draft *d, uint32_t link) {
  words_append(&d->sent[link], r->terms.at, r->terms.count);
}

static void collect_terms(tree_router *r, const tree_level *l, const tree_node *child) {
  int64_t count = count_terms(r, child);
  const bool stays = has_too_many(r, child);
  if (stays && r->terms.count > 0) {
    draft *d = draft_for(r, ENTERING, l, child);
    fold_terms(r, d);
    send_terms(r, d, child->link);
    r->terms.count = 0;
  }
  if (stays || r->style == TREE_ANY_GROUPING) count = LESSER(count, 1);
  draft *d = draft_for(r, stays ? LEAVING : GOING_UP, l, child);
  while (count-- > 0) words_push(&r->terms, receive(r, d, child->link));
}

/* Returns the node's result, if it needs one. */
static uint32_t pass_terms_on(tree_router *r, const tree_level *l, const tree_node *n) {
  if (l->nlinks == 0) {
    fold_terms(r, draft_for(r, GOING_DOWN, l - 1, n));
    return r->terms.count > 0 ? r->terms.at[0] : 0;
  }
  draft *d = draft_for(r, has_too_many(r, n) ? LEAVING : GOING_UP, l, n);
  if (has_too_many(r, n) || r->style == TREE_ANY_GROUPING) fold_terms(r, d);
  send_terms(r, d, n->link);
  return needs_result(r, n) ? receive(r, draft_for(r, GOING_DOWN, l, n), n->link) : 0;
}

static void list_leaf(tree_router *r, const tree_level *l, const tree_node *n) {
  r->terms.count = 0;
  for (int64_t i = 0; i < count_terms(r, n); i++) words_push(&r->terms, r->ncontributions++);
  const uint32_t result = pass_terms_on(r, l, n);
  if (needs_result(r, n)) words_push(&r->results, result);
}

/* Returns the end of its children. */
static const tree_node *list_parent(tree_router *r, const tree_level *l, const tree_node *n,
                                    const tree_node *first) {
  const tree_level *below = l - 1;
  const tree_node *end = first;
  r->terms.count = 0;
  if (has_too_many(r, n) && !n->bits[r->transposed ? FIRST_HOLDER : FIRST_CONTRIBUTOR])
    words_push(&r->terms, receive(r, draft_for(r, ENTERING, l, n), n->link));
  for (; end < end_of_nodes(&below->children) && is_child_of(below, end, n); end++)
    collect_terms(r, below, end);
  const uint32_t result = pass_terms_on(r, l, n);
  for (const tree_node *child = first; child < end; child++)
    if (needs_result(r, child))
      words_push(&draft_for(r, GOING_DOWN, below, child)->sent[child->link], result);
  return end;
}

/* ---- Compiling ---- */

static seam_status map_copies(const tree_router *r, words *values, fold_map *map) {
  for (size_t i = 0; i < values->count; i++) values->at[i] = r->places[values->at[i]];
  fold_builder b = {.mode = FOLD_ASSIGN};
  if (values->count > 0) fold_builder_pairs(&b, values->count, values->at, NULL);
  return fold_builder_finish(&b, map);
}

static seam_status map_folds(const tree_router *r, const words *folds, size_t *entries,
                             fold_map *map) {
  fold_builder b = {.mode = FOLD_ASSIGN};
  for (size_t i = 0; i < folds->count;) {
    const uint32_t count = folds->at[i++];
    words *group = fold_builder_group(&b, count, 1, count);
    for (uint32_t k = 0; k < count; k++) words_push(group, r->places[folds->at[i++]]);
    words_push(group, r->places[folds->at[i++]] = (uint32_t)(*entries)++);
  }
  return fold_builder_finish(&b, map);
}

/* What a rank sends to itself keeps its place. */
static seam_status compile_step(const tree_router *r, draft *d, tree_route *way) {
  const tree_level *l = d->level;
  tree_step *step = &way->steps[way->nsteps++];
  TRY(map_folds(r, &d->folds, &way->entries, &step->fold));
  for (uint32_t k = 0; k < l->nlinks; k++) {
    words *sent = &d->sent[k], *received = &d->received[k];
    const size_t first = way->entries;
    for (size_t i = 0; i < received->count; i++)
      r->places[received->at[i]] = k == l->self ? r->places[sent->at[i]] : (uint32_t)way->entries++;
    if (k == l->self || sent->count + received->count == 0) continue;
    const int32_t *peer = bsearch(&l->ranks[k], r->peers->ranks, (size_t)r->peers->count,
                                  sizeof *peer, compare_ranks);
    tree_message *m = &step->messages[step->count++];
    *m = (tree_message){(int)(peer - r->peers->ranks), sent->count, received->count,
                        .first_received = first};
    TRY(map_copies(r, sent, &m->packing));
  }
  if (step->count == 0 && d->folds.count == 0) fold_map_free(&way->steps[--way->nsteps].fold);
  return SEAM_OK;
}

static int compare_times(const void *left, const void *right) {
  const draft *a = left, *b = right;
  return (a->time > b->time) - (a->time < b->time);
}

static seam_status build(tree_router *r, tree_route *way) {
  const id_tree *tree = &r->pattern->tree;
  TRY(gs_route_crowded(r->pattern, r->transposed, r->style == TREE_RAW, &way->ends));
  TRY(ALLOCATE(r->drafts, tree->height * MOST_DRAFTS_A_LEVEL));
  way->entries = r->nvalues = (uint32_t)way->ends->peers->sent;
  int64_t most_values = 0;
  for (const tree_level *l = tree->levels; l <= tree->levels + tree->height; l++)
    FOR_EACH_NODE (n, &l->nodes) most_values += count_terms(r, n) + 1;
  REQUIRE(most_values <= INT32_MAX,
          "more than 2^31 values of crowded ids meet on one rank; use SEAM_SUM, or fewer copies");
  FOR_EACH_NODE (n, &tree->levels->nodes) list_leaf(r, tree->levels, n);
  for (const tree_level *l = tree->levels + 1; l <= tree->levels + tree->height; l++) {
    const tree_node *child = first_node(&l[-1].children);
    FOR_EACH_NODE (n, &l->nodes) child = list_parent(r, l, n, child);
  }
  bool failed = r->terms.failed || r->results.failed;
  for (const draft *d = r->drafts; d < r->drafts + r->ndrafts; d++)
    for (int k = 0; k < MOST_TREE_LINKS; k++)
      failed |= d->folds.failed || d->sent[k].failed || d->received[k].failed;
  if (failed) return SEAM_ERR_MEMORY;

  qsort(r->drafts, (size_t)r->ndrafts, sizeof *r->drafts, compare_times);
  TRY(ALLOCATE_ZEROED(way->steps, r->ndrafts));
  TRY(ALLOCATE(r->places, r->nvalues));
  for (uint32_t i = 0; i < r->ncontributions; i++) r->places[i] = i;
  for (int i = 0; i < r->ndrafts; i++) TRY(compile_step(r, &r->drafts[i], way));
  return map_copies(r, &r->results, &way->results);
}

seam_status tree_route_create(const gs_pattern *p, const peer_layout *peers, bool transposed,
                              tree_style style, tree_route **made) {
  tree_route *way = NULL;
  TRY(ALLOCATE_ZEROED(way, 1));
  tree_router r = {p, peers, transposed, .style = style};
  const seam_status status = build(&r, way);
  for (draft *d = r.drafts; d && d < r.drafts + r.ndrafts; d++) {
    words_free(&d->folds);
    for (int k = 0; k < MOST_TREE_LINKS; k++) words_free(&d->sent[k]);
    for (int k = 0; k < MOST_TREE_LINKS; k++) words_free(&d->received[k]);
  }
  free(r.drafts);
  free(r.places);
  words_free(&r.terms);
  words_free(&r.results);
  if (status == SEAM_OK)
    *made = way;
  else
    tree_route_free(way);
  return status;
}

void tree_route_free(tree_route *r) {
  if (!r) return;
  route_free(r->ends);
  fold_map_free(&r->results);
  for (int i = 0; i < r->nsteps; i++) {
    fold_map_free(&r->steps[i].fold);
    for (int k = 0; k < r->steps[i].count; k++) fold_map_free(&r->steps[i].messages[k].packing);
  }
  free(r->steps);
  free(r);
}

size_t tree_route_bytes(const tree_route *r) {
  if (!r) return 0;
  size_t bytes = route_bytes(r->ends) + fold_map_bytes(&r->results);
  for (const tree_step *s = r->steps; s < r->steps + r->nsteps; s++) {
    bytes += sizeof *s + fold_map_bytes(&s->fold);
    for (int i = 0; i < s->count; i++) bytes += fold_map_bytes(&s->messages[i].packing);
  }
  return bytes;
}
