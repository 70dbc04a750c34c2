/* The star forest front end: from a graph to a pattern, and from that to routes and queries. */
#ifndef SEAM_PLAN_SF_H
#define SEAM_PLAN_SF_H

#include "kernel/kernel.h"
#include "plan/route.h"

typedef struct {
  int64_t first, end;
} index_range;

/* The least range that holds the indices, each at most INT32_MAX. With none, its end is 0. */
index_range range_of(size_t count, const uint32_t *indices);

/* The edges from one rank's leaves to one rank's roots, as the leaves were listed. */
typedef struct {
  uint32_t count;
  uint32_t *roots, *leaves; /* another rank's leaves are known only if `repeats` */
  bool repeats;             /* the leaves' rank lists some position twice */
  bool roots_ascend;        /* strictly, so no two edges share one */
  index_range root_range;
} sf_edges;

/* The edges between this rank and another, or itself. */
typedef struct {
  int rank;
  sf_edges mine;                   /* this rank's leaves, on that rank's roots */
  sf_edges theirs;                 /* that rank's leaves, on this rank's roots */
  size_t first_mine, first_theirs; /* edges of the links before this one */
  int nrequests;                   /* for the lists that are under way */
  MPI_Request requests[4];
} sf_link;

/* What gather, scatter and fetch-and-op need: the edges in order of root. */
typedef struct {
  uint32_t *places; /* for each of the links' `theirs` edges, its gathered entry */
  scan_plan scan;
} sf_gathering;

typedef struct {
  int64_t nroots, nleaves;
  size_t ngathered;                   /* leaves, on all ranks, of this rank's roots */
  index_range root_range, leaf_range; /* that the edges use */
  peer_layout peers;
  bool repeats;                     /* some leaf position is listed twice */
  int self;                         /* this rank's place among the links */
  sf_link *links;                   /* by ascending rank: the peers and this rank */
  uint32_t *listed;                 /* see sf_leaf_of */
  uint32_t *my_edges, *their_edges; /* own the links' arrays */
  size_t my_words, their_words;
  sf_gathering gathering; /* made on first use */
  enum {
    SHARING_UNKNOWN,
    SHARING_NONE,
    SHARING_SOME
  } sharing; /* of an index by a root and a leaf */
} sf_pattern;

/* Which leaf, as they were listed, the e-th of the links' `mine` edges is. */
static inline uint32_t sf_leaf_of(const sf_pattern *p, size_t e) {
  return p->listed ? p->listed[e] : (uint32_t)e;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `l` is declared
#define FOR_EACH_LINK(l, p)                                                                        \
  for (const sf_link *l = (p)->links; (l) <= (p)->links + (p)->peers.count; (l)++)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
  int64_t nroots, nleaves;
  const int64_t *leaves;
  const seam_remote *roots;
} sf_graph;

/* The counts, and that `roots` is there if it has to be. */
seam_status sf_check_sizes(int64_t nroots, int64_t nleaves, const void *roots);

/* Checks the graph, and fills in this rank's edges, by ascending rank of their roots. Appends each
 * such rank and its number of edges to `by_rank`. */
seam_status sf_sort_leaves(int nranks, const sf_graph *g, sf_pattern *p, words *by_rank);

/* Collective, on a zeroed pattern; fails on all ranks or none. The other ranks' edges are then on
 * their way, so that the caller can open a channel meanwhile. It must await them in any case. */
seam_status sf_pattern_create(const team *t, const sf_graph *graph, sf_pattern *p);
seam_status sf_pattern_await(const team *t, sf_pattern *p);
void sf_pattern_free(sf_pattern *p);
size_t sf_pattern_bytes(const sf_pattern *p);

/* Collective; fails on all ranks or none. Finds the owners of globally numbered roots. */
seam_status sf_locate_roots(const team *t, int64_t nroots, int64_t nleaves, const int64_t *global,
                            seam_remote *roots);

typedef enum { SF_BCAST, SF_REDUCE, SF_GATHER, SF_SCATTER, SF_DIRECTIONS } sf_direction;

seam_status sf_route(sf_pattern *p, sf_direction direction, route_style style, route **r);

/* Sets p->gathering, unless it is set. */
seam_status sf_prepare_gathering(sf_pattern *p);

/* Sets p->sharing. */
seam_status sf_find_sharing(sf_pattern *p);

void sf_read_graph(const sf_pattern *p, int64_t *leaves, seam_remote *roots);
void sf_count_degrees(const sf_pattern *p, int64_t *degrees);

/* A graph that owns its arrays. Start from {0}, and free both, also after a failure. */
typedef struct {
  int64_t nroots, nleaves;
  int64_t *leaves;
  seam_remote *roots;
} sf_derived;

/* Collective; these fail on all ranks or none. The graphs of seam_sf_expand and its siblings. */
seam_status sf_expand(const team *t, const sf_pattern *p, const int64_t *root_offsets,
                      int64_t *leaf_offsets, sf_derived *graph);
seam_status sf_compose(const team *t, const sf_pattern *a, const sf_pattern *b, sf_derived *graph);
seam_status sf_invert(const team *t, const sf_pattern *p, sf_derived *graph);
seam_status sf_restrict(const team *t, const sf_pattern *p, const bool *roots, const bool *leaves,
                        sf_derived *graph);

#endif
