/* Star forests of the kinds that applications build. */
#ifndef SEAM_BENCH_GRAPHS_H
#define SEAM_BENCH_GRAPHS_H

#include "mesh.h"

#include <seam.h>

#define GRAPH_HELP                                                                                 \
  "  matrix   a sparse matrix's ghosts: packed leaves, roots in short ascending runs\n"            \
  "  columns  the side faces of a 2-D grid: single points at a constant stride\n"                  \
  "  rows     the side faces of a 3-D grid: rows at a constant stride\n"                           \
  "  planes   the end faces of a 3-D grid: two contiguous blocks\n"                                \
  "  range    packed leaves on one contiguous range of roots\n"                                    \
  "  random   packed leaves, each on any root of any rank\n"                                       \
  "  shifted  a contiguous range that is half on this rank and half on the next\n"                 \
  "  elements the corners of hexahedra on their vertices: mostly local, eight to a root\n"         \
  "  permuted packed leaves, each on a root of its own, in random order\n"

typedef struct {
  int64_t nroots, nleaves;
  int64_t leaf_span; /* entries in the array of leaves */
  int64_t *leaves;   /* ascending; NULL if packed */
  seam_remote *roots;
} graph;

/* All are collective, and a failure ends the job. */

/* The name of the i-th kind, or NULL after the last. */
const char *graph_kind(int i);

/* About `nleaves` leaves on each rank. */
graph graph_make(const char *kind, int64_t nleaves);

/* A gather-scatter within one array: an id's first copy is the root of its others. */
graph graph_of_points(const mesh_points *points);

void graph_free(graph *g);

#endif
