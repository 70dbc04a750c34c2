/* Chooses the rank that folds each crowded id, and builds the tree that leads there. */
#include "plan/gs.h"

enum {
  VALUES_PER_ROOT = 8192, /* so that a few ids take few messages */
  MOST_WIDE_IDS = 4096,   /* on a rank; more are bound by bandwidth, and not by the steps */
  RANKS_PER_WIDE_ROOT = 8,
  /* Flagged copies' values meet on a rank with unflagged ones, unless it would get more than
   * this. Plain calls then only go down the tree. */
  MOST_VALUES_ON_OWNER = 1 << 18
};

/* In a node's `bits`: those that are set in some position, and those that are clear in some. */
enum { OF_CONTRIBUTORS = 0, OF_HOLDERS = 2 };

static uint32_t highest_bit(uint32_t x) { return 0x80000000U >> __builtin_clz(x); }

static void list_leaves(const gs_pattern *p, int rank, words *leaves) {
  for (size_t i = 0; i < p->nsummaries; i++) {
    const gs_summary *s = &p->summaries[i];
    if (!s->crowded) continue;
    const uint32_t at = p->tree.position, contributes = s->unflagged > 0 ? UINT32_MAX : 0;
    tree_node leaf = {
        s->id, .bits = {at & contributes, ~at & contributes, at, ~at},
        .lowest = {
            [FIRST_HOLDER] = (uint32_t)rank, [FIRST_CONTRIBUTOR] = (uint32_t)rank | ~contributes}};
    leaf.sums[contributions_sum(false, false)] = s->unflagged > 0;
    leaf.sums[contributions_sum(false, true)] = s->unflagged;
    leaf.sums[contributions_sum(true, false)] = 1;
    leaf.sums[contributions_sum(true, true)] = s->copies;
    words_append(leaves, &leaf, NODE_WORDS);
  }
}

/* How many positions agree with these ranks' in all the bits that those have in common. */
static int64_t span_of(const tree_node *total, int whose) {
  return INT64_C(1) << __builtin_popcount(total->bits[whose] & total->bits[whose + 1]);
}

/* The root is one of those positions, so that no path is longer than it must be. No rank
 * contributes to more than `most_ids` ids. */
static uint32_t choose_root(const tree_node *total, uint32_t count, int64_t most_ids) {
  const int64_t span = LESSER(span_of(total, OF_HOLDERS), count), values = most_ids * span;
  const int64_t most_roots =
      most_ids <= MOST_WIDE_IDS ? (span - 1) / RANKS_PER_WIDE_ROOT + 1 : span;
  const int64_t nroots = LESSER((values - 1) / VALUES_PER_ROOT + 1, most_roots);
  const bool overloaded = values > span_of(total, OF_CONTRIBUTORS) * MOST_VALUES_ON_OWNER;
  const uint32_t *bits = &total->bits[overloaded ? OF_HOLDERS : OF_CONTRIBUTORS];
  /* An odd stride keeps the roots apart in their low bits, and spreads them over the nodes too. */
  int64_t choice = (spread_id(total->id) * nroots >> 32) * (span / nroots | 1) % span;
  const uint32_t common = bits[0] & ~bits[1];
  uint32_t root = common;
  for (uint32_t open = bits[0] & bits[1]; open; open &= open - 1, choice /= 2)
    root |= choice % 2 ? open & -open : 0;
  while (root >= count) root ^= highest_bit(root ^ common);
  return root;
}

/* An id with no unflagged copy moves no value, so it leaves the tree. */
static void take_totals(gs_pattern *p, const tree_node *total, int64_t most_ids, words *leaves) {
  tree_node *leaf = first_node(leaves), *kept = leaf;
  for (size_t i = 0; i < p->nsummaries; i++) {
    gs_summary *s = &p->summaries[i];
    if (!s->crowded) continue;
    s->copies = total->sums[contributions_sum(true, true)];
    s->unflagged = total->sums[contributions_sum(false, true)];
    s->lowest = (int32_t)total->lowest[FIRST_HOLDER];
    s->crowded = s->unflagged > 0;
    if (s->crowded) {
      *kept = *leaf;
      for (int i = 0; i < 2; i++) kept->bits[i] = total->lowest[i] == leaf->lowest[i];
      kept++->root = choose_root(total, p->tree.count, most_ids);
    }
    total++, leaf++;
  }
  leaves->count = (size_t)(kept - first_node(leaves)) * NODE_WORDS;
}

static seam_status join(const team *t, gs_pattern *p, words *leaves, words *totals) {
  int64_t holds = 0, most_ids = 0, position = 0;
  for (size_t i = 0; i < p->nsummaries; i++) {
    holds |= p->summaries[i].crowded;
    most_ids += p->summaries[i].unflagged > 0;
  }
  int64_t count = holds;
  TRY(team_sum_below(t, holds, &position));
  TRY(team_reduce(t, &count, 1, MPI_SUM));
  TRY(team_reduce(t, &most_ids, 1, MPI_MAX));
  p->tree = (id_tree){(uint32_t)position, .count = (uint32_t)count};
  list_leaves(p, t->rank, leaves);
  list_leaves(p, t->rank, totals);
  totals->failed |= leaves->failed;
  TRY(id_tree_reduce(t, totals));
  if (holds) take_totals(p, first_node(totals), most_ids, leaves);
  words_free(totals);
  return id_tree_build(t, holds, most_ids <= MOST_WIDE_IDS, leaves, &p->tree);
}

seam_status gs_join_crowds(const team *t, gs_pattern *p) {
  words leaves = {0}, totals = {0};
  const seam_status status = join(t, p, &leaves, &totals);
  words_free(&leaves);
  words_free(&totals);
  return status;
}
