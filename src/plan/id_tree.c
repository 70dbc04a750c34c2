#include "plan/id_tree.h"

#include "comm/router.h"

/* ---- Links ---- */

/* Wide digits have two bits. The first has one, so that the second ends at 8 ranks, a likely size
 * of a node. The last has three, if that spares a level. */
static uint32_t next_digit(uint32_t digit, bool wide, uint32_t count) {
  const uint32_t unit = digit + (digit ? digit & -digit : 1);
  if (!wide || unit == 1) return unit;
  return (count - 1) / unit < 8 ? 7 * unit : 3 * unit;
}

static uint32_t top_unit(const id_tree *tree) {
  const uint32_t digit = tree->levels[tree->height - 1].digit;
  return digit & -digit;
}

/* A path may pass a position beyond the last. The one whose top digit is one less stands in. */
static uint32_t host_of(const id_tree *tree, uint32_t at) {
  return at < tree->count ? at : at - top_unit(tree);
}

static uint32_t find_link(const tree_level *l, uint32_t position) {
  uint32_t i = 0;
  while (i < l->nlinks && l->positions[i] < position) i++;
  return i;
}

static void list_links(const id_tree *tree, tree_level *l) {
  const uint32_t top = top_unit(tree), end = (uint32_t)round_up(tree->count, top);
  for (uint32_t at = tree->position; at < end && host_of(tree, at) == tree->position; at += top)
    for (uint32_t digit = 0; digit <= l->digit; digit += l->digit & -l->digit) {
      const uint32_t other = (at & ~l->digit) | digit, host = host_of(tree, other);
      const uint32_t i = find_link(l, host);
      if (other >= end || (i < l->nlinks && l->positions[i] == host)) continue;
      memmove(&l->positions[i + 1], &l->positions[i], (l->nlinks++ - i) * sizeof host);
      l->positions[i] = host;
    }
  memcpy(l->ranks, l->positions, sizeof l->ranks); /* as they are if all ranks take part */
  l->self = find_link(l, tree->position);
}

static seam_status make_levels(bool wide, id_tree *tree) {
  uint32_t digits[32];
  int height = 0;
  for (uint32_t digit = 0, covered = 0; covered < tree->count - 1; covered |= digit)
    digits[height++] = digit = next_digit(digit, wide, tree->count);
  TRY(ALLOCATE_ZEROED(tree->levels, height + 1));
  tree->height = height;
  for (int i = 0; i < height; i++) tree->levels[i].digit = digits[i];
  for (int i = 0; i < height; i++) list_links(tree, &tree->levels[i]);
  return SEAM_OK;
}

/* Finds the rank at the other end of each link. Rank p is told who has position p, and then tells
 * those who ask. */
static seam_status find_ranks(const team *t, seam_status mine, const id_tree *tree, words *found) {
  enum { DESTINATION, RANK, LINK, WIDTH, ANNOUNCEMENT = -1 };
  const uint32_t me = (uint32_t)t->rank;
  if (tree->levels)
    words_append(found, (uint32_t[]){tree->position, me, (uint32_t)ANNOUNCEMENT}, WIDTH);
  for (uint32_t i = 0; i < (uint32_t)tree->height; i++)
    for (uint32_t k = 0; k < tree->levels[i].nlinks; k++)
      words_append(found, (uint32_t[]){tree->levels[i].positions[k], me, i * MOST_TREE_LINKS + k},
                   WIDTH);
  mine = router_forward(t, mine, found, WIDTH);
  uint32_t holder = 0;
  for (size_t i = 0; i < found->count; i += WIDTH)
    if (found->at[i + LINK] == (uint32_t)ANNOUNCEMENT) holder = found->at[i + RANK];
  for (size_t i = 0; i < found->count; i += WIDTH) {
    found->at[i + DESTINATION] = found->at[i + RANK];
    found->at[i + RANK] = holder;
  }
  TRY(router_deliver(t, mine, found, WIDTH));
  for (size_t i = 0; i < found->count; i += WIDTH) {
    const uint32_t link = found->at[i + LINK];
    if (link != (uint32_t)ANNOUNCEMENT)
      tree->levels[link / MOST_TREE_LINKS].ranks[link % MOST_TREE_LINKS] =
          (int32_t)found->at[i + RANK];
  }
  return SEAM_OK;
}

/* ---- Passing nodes up and down ---- */

static int compare_nodes(const void *left, const void *right) {
  const tree_node *a = left, *b = right;
  return a->id != b->id ? (a->id < b->id ? -1 : 1) : (a->at > b->at) - (a->at < b->at);
}

/* Sends each node over its link, and lists those that come. All ranks take their links in ascending
 * order, so the pairwise waits form no cycle. A rank that has failed takes part too. */
static seam_status pass_nodes(const team *t, seam_status mine, const tree_level *l,
                              const words *nodes, words *in) {
  words out = {0};
  for (uint32_t i = 0; i < l->nlinks; i++) {
    const size_t before = count_nodes(in);
    out.count = 0;
    FOR_EACH_NODE (n, nodes)
      if (n->link == i && mine == SEAM_OK) words_append(i == l->self ? in : &out, n, NODE_WORDS);
    const router_stage pair = {.target = l->ranks[i], .nsources = 1, .sources = {l->ranks[i]}};
    if (i != l->self) mine = router_swap(t, mine, &pair, &out, in);
    for (size_t k = before; k < count_nodes(in); k++) first_node(in)[k].link = i;
  }
  words_free(&out);
  if (in->count > 0) qsort(in->at, count_nodes(in), sizeof(tree_node), compare_nodes);
  return mine == SEAM_OK ? words_status(in) : mine;
}

static uint32_t parent_position(const tree_level *l, const tree_node *n) {
  return (n->at & ~l->digit) | (n->root & l->digit);
}

static void join_children(const tree_level *l, words *parents) {
  tree_node *parent = NULL;
  FOR_EACH_NODE (child, &l->children) {
    if (parent && is_child_of(l, child, parent)) {
      for (size_t i = 0; i < COUNT_OF(parent->sums); i++) parent->sums[i] += child->sums[i];
      for (size_t i = 0; i < COUNT_OF(parent->bits); i++) parent->bits[i] |= child->bits[i];
      for (size_t i = 0; i < COUNT_OF(parent->lowest); i++)
        parent->lowest[i] = LESSER(parent->lowest[i], child->lowest[i]);
      continue;
    }
    words_append(parents, child, NODE_WORDS);
    if (parents->failed) return;
    parent = end_of_nodes(parents) - 1;
    parent->at = parent_position(l, child);
  }
}

seam_status id_tree_build(const team *t, bool takes_part, bool wide, words *leaves, id_tree *tree) {
  const bool all = tree->count == (uint32_t)t->size;
  seam_status mine = words_status(leaves);
  if (mine == SEAM_OK && takes_part) mine = make_levels(wide, tree);
  words found = {0};
  const seam_status linked = all ? team_agree(t, mine) : find_ranks(t, mine, tree, &found);
  words_free(&found);
  TRY(linked);
  FOR_EACH_NODE (n, leaves) n->at = tree->position;
  if (tree->levels) {
    tree->levels[0].nodes = *leaves;
    *leaves = (words){0};
  }
  for (int i = 0; i < tree->height; i++) {
    tree_level *l = &tree->levels[i];
    FOR_EACH_NODE (n, &l->nodes) n->link = find_link(l, host_of(tree, parent_position(l, n)));
    mine = pass_nodes(t, mine, l, &l->nodes, &l->children);
    join_children(l, &l[1].nodes);
    if (mine == SEAM_OK) mine = words_status(&l[1].nodes);
  }
  return team_agree(t, mine);
}

void id_tree_free(id_tree *tree) {
  for (int i = 0; tree->levels && i <= tree->height; i++) {
    words_free(&tree->levels[i].nodes);
    words_free(&tree->levels[i].children);
  }
  free(tree->levels);
}

size_t id_tree_bytes(const id_tree *tree) {
  size_t bytes = 0;
  for (const tree_level *l = tree->levels; l && l <= tree->levels + tree->height; l++)
    bytes += sizeof *l + (l->nodes.capacity + l->children.capacity) * sizeof(uint32_t);
  return bytes;
}

/* Each node is replaced by a copy of its parent. */
static seam_status pass_totals_down(const team *t, const id_tree *tree) {
  seam_status mine = SEAM_OK;
  for (tree_level *l = tree->levels + tree->height; l-- > tree->levels;) {
    const tree_node *parent = first_node(&l[1].nodes);
    FOR_EACH_NODE (child, &l->children) {
      parent += !is_child_of(l, child, parent);
      const tree_node own = *child;
      *child = *parent;
      child->at = own.at;
      child->link = own.link;
    }
    words totals = {0};
    mine = pass_nodes(t, mine, l, &l->children, &totals);
    if (totals.count > 0 && totals.count == l->nodes.count) /* else some rank has failed */
      memcpy(l->nodes.at, totals.at, totals.count * sizeof *totals.at);
    words_free(&totals);
  }
  return mine;
}

seam_status id_tree_reduce(const team *t, words *leaves) {
  id_tree tree = {.position = (uint32_t)t->rank, .count = (uint32_t)t->size};
  FOR_EACH_NODE (n, leaves) n->root = (uint32_t)((uint64_t)spread_id(n->id) * tree.count >> 32);
  seam_status status = id_tree_build(t, true, false, leaves, &tree);
  if (status == SEAM_OK) status = team_agree(t, pass_totals_down(t, &tree));
  if (status == SEAM_OK) {
    *leaves = tree.levels[0].nodes;
    tree.levels[0].nodes = (words){0};
  }
  id_tree_free(&tree);
  return status;
}
