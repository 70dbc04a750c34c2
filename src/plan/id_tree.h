/* Trees that join the holders of each id, so that no rank has more than O(log P) links in all.
 *
 * The ranks that take part have positions, in the order of the ranks. A path to an id's root
 * replaces one digit of the position at each level, the lowest first, so near ranks meet first and
 * paths that meet stay together. A node thus stands for a run of positions. */
#ifndef SEAM_PLAN_ID_TREE_H
#define SEAM_PLAN_ID_TREE_H

#include "comm/team.h"

/* Where paths meet, `sums` are added, `bits` are or-ed, and the least of each `lowest` stays. */
typedef struct {
  uint64_t id;
  int64_t sums[4];
  uint32_t bits[4], lowest[2];
  uint32_t root, at; /* positions */
  uint32_t link;     /* by which it leaves this rank or, for a child, by which it came */
} tree_node;

enum { NODE_WORDS = sizeof(tree_node) / sizeof(uint32_t), MOST_TREE_LINKS = 8 };

static inline tree_node *first_node(const words *w) { return (tree_node *)(void *)w->at; }
static inline size_t count_nodes(const words *w) { return w->count / NODE_WORDS; }
static inline tree_node *end_of_nodes(const words *w) { return first_node(w) + count_nodes(w); }

// NOLINTBEGIN(bugprone-macro-parentheses): `n` is declared
#define FOR_EACH_NODE(n, list)                                                                     \
  for (tree_node *n = first_node(list); n && n < end_of_nodes(list); n++)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
  uint32_t digit; /* the bits of a position that this level replaces */
  uint32_t nlinks, self;
  uint32_t positions[MOST_TREE_LINKS]; /* at the other ends, ascending; `self` is this rank's */
  int32_t ranks[MOST_TREE_LINKS];
  /* This rank's nodes, and the children of its nodes on the next level; by id, then position. */
  words nodes, children;
} tree_level;

typedef struct {
  uint32_t position, count;
  int height;
  tree_level *levels; /* from the leaves up; one more holds the roots, and has no links */
} id_tree;

/* Collective, and ends with an agreement. Set tree->count, and tree->position
 * on the ranks that take part; `wide` digits take fewer steps, but more messages. Takes the leaves
 * over, which ascend by id and name their roots. Free the tree also on failure. */
seam_status id_tree_build(const team *t, bool takes_part, bool wide, words *leaves, id_tree *tree);
void id_tree_free(id_tree *tree);
size_t id_tree_bytes(const id_tree *tree);

static inline bool is_child_of(const tree_level *l, const tree_node *child, const tree_node *n) {
  return child->id == n->id && (child->at & ~l->digit) == (n->at & ~l->digit);
}

/* The upper bits of the result differ for the ids of a run, and mostly for those of a stride. */
static inline uint32_t spread_id(uint64_t id) { return (uint32_t)(id * 0x9e3779b97f4a7c15U >> 32); }

/* Collective, and ends with an agreement. Gives each leaf the sums, bits and
 * lowest of all the ranks' leaves with its id. The leaves ascend by id. */
seam_status id_tree_reduce(const team *t, words *leaves);

#endif
