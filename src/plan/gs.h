/* The gather-scatter front end: from ids to a pattern, and from that to routes and queries. */
#ifndef SEAM_PLAN_GS_H
#define SEAM_PLAN_GS_H

#include "plan/id_tree.h"
#include "plan/route.h"

#define FLAGGED 0x80000000U /* in an entry of a boundary group */

/* A peer's copies of the id of one boundary group. */
typedef struct {
  uint32_t group, copies, unflagged;
} gs_slot;

/* A boundary group whose id has holders that are not this rank's peers through it: the id is
 * crowded, or both ranks hold only flagged copies. */
typedef struct {
  uint64_t id;
  int64_t copies, unflagged; /* on all ranks; the second only if it is crowded */
  uint32_t group;
  int32_t lowest; /* rank that holds it */
  bool crowded;   /* its values travel along the tree */
} gs_summary;

typedef struct {
  uint32_t n;
  peer_layout peers;

  /* The boundary groups, whose ids other ranks hold too. */
  uint32_t ngroups;
  uint32_t *starts, *entries;
  size_t *slot_starts; /* by peer */
  gs_slot *slots;      /* in the order that both ends give the messages */
  size_t nsummaries;
  gs_summary *summaries; /* by ascending id */
  /* Has a leaf for each crowded summary. Its count is 0 if no rank has one. */
  id_tree tree;
  int64_t most_unfolded; /* values of an id that one node of the tree passes to the next */

  /* The other groups: those without flags, and those with, plain and transposed. */
  fold_map interior, flagged[2];
  bool symmetric; /* no flag bears on this rank, so transposing changes nothing */
  words skipped;  /* the entries with no id */
} gs_pattern;

/* Collective, on a zeroed pattern. Failures up to the last communication are agreed on and
 * returned; later ones are left in *local, for the caller's next agreement. */
seam_status gs_pattern_create(const team *t, int64_t n, const int64_t *ids, const options *o,
                              gs_pattern *p, seam_status *local);
void gs_pattern_free(gs_pattern *p);
size_t gs_pattern_bytes(const gs_pattern *p);

/* Collective, and ends with an agreement. Completes the crowded summaries, which so far count this
 * rank's own copies, and builds the tree. */
seam_status gs_join_crowds(const team *t, gs_pattern *p);

/* In the tree's nodes, the sum that counts the values which the holders contribute to a call. */
static inline int contributions_sum(bool transposed, bool raw) { return 2 * transposed + raw; }

/* And the `bits` that say whether the id's lowest such rank is among the node's. */
enum { FIRST_HOLDER, FIRST_CONTRIBUTOR };

/* ROUTE_DIRECT writes each entry once, so it serves for ROUTE_ONCE too. */
seam_status gs_route(const gs_pattern *p, int rank, bool transposed, bool raw, route **made);

/* The same for the crowded groups, with the tree as the one peer. */
seam_status gs_route_crowded(const gs_pattern *p, bool transposed, bool raw, route **made);

void gs_mark_shared(const gs_pattern *p, bool *shared);

/* Marks each entry without an id, and of each id the first entry on the lowest rank that has it. */
void gs_mark_counted(const gs_pattern *p, int rank, bool *counted);

void gs_count_copies(const gs_pattern *p, int64_t *counts);

/* Collective, and fails on all ranks or none, `mine` included. Numbers the ids or, if `owners`
 * is set on all ranks, names each one's owner and its index there (rank -1 for no id). */
seam_status gs_number(const team *t, seam_status mine, const gs_pattern *p, int64_t *numbers,
                      seam_remote *owners, seam_numbering *numbering);

#endif
