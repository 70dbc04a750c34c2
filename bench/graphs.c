#include "graphs.h"

#include "job.h"
#include "problem.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

static graph allocate(int64_t nroots, int64_t nleaves, int64_t leaf_span, bool packed) {
  return (graph){.nroots = nroots,
                 .nleaves = nleaves,
                 .leaf_span = leaf_span,
                 .leaves = packed ? NULL : job_allocate(nleaves, sizeof(int64_t)),
                 .roots = job_allocate(nleaves, sizeof(seam_remote))};
}

static int32_t neighbour(int step) { return (job_rank() + step + job_size()) % job_size(); }

static graph make_matrix(int64_t nleaves) {
  enum { ROWS_PER_GHOST = 4, LONGEST_RUN = 8 };
  graph g = allocate(ROWS_PER_GHOST * nleaves, nleaves, nleaves, true);
  uint64_t random = (uint64_t)job_rank();
  for (int64_t i = 0; i < nleaves;) {
    int64_t run = 1 + (int64_t)(mesh_random(&random) % LONGEST_RUN);
    if (run > nleaves - i) run = nleaves - i;
    int64_t slack = (ROWS_PER_GHOST - 1) * run;
    int64_t row = ROWS_PER_GHOST * i + (int64_t)(mesh_random(&random) % (uint64_t)slack);
    while (run-- > 0) g.roots[i++] = (seam_remote){neighbour(1), row++};
  }
  return g;
}

/* A periodic grid, cut across one axis, with a layer of ghosts on both sides. `inner` points lie
 * before that axis in memory and `outer` after it. It is thin so that large faces fit in memory. */
static graph make_grid(int64_t inner, int64_t outer) {
  enum { LAYERS = 6 };
  int64_t face = inner * outer, i = 0;
  graph g = allocate(face * LAYERS, 2 * face, face * (LAYERS + 2), false);
  for (int64_t o = 0; o < outer; o++)
    for (int64_t high = 0; high < 2; high++)
      for (int64_t k = 0; k < inner; k++, i++) {
        g.leaves[i] = (o * (LAYERS + 2) + high * (LAYERS + 1)) * inner + k;
        g.roots[i] = (seam_remote){neighbour(high ? 1 : -1),
                                   (o * LAYERS + (1 - high) * (LAYERS - 1)) * inner + k};
      }
  return g;
}

static graph make_columns(int64_t nleaves) { return make_grid(1, (nleaves + 1) / 2); }
static graph make_planes(int64_t nleaves) { return make_grid((nleaves + 1) / 2, 1); }

static graph make_rows(int64_t nleaves) {
  int64_t face = (nleaves + 1) / 2, side = (int64_t)sqrt((double)face);
  return make_grid(side, face / side);
}

/* The one kind that a library can send and receive in place. */
static graph make_range(int64_t nleaves) {
  graph g = allocate(2 * nleaves, nleaves, nleaves, true);
  for (int64_t i = 0; i < nleaves; i++) g.roots[i] = (seam_remote){neighbour(1), i};
  return g;
}

static graph make_random(int64_t nleaves) {
  graph g = allocate(nleaves, nleaves, nleaves, true);
  uint64_t random = (uint64_t)job_rank();
  for (int64_t i = 0; i < nleaves; i++) {
    g.roots[i].rank = (int32_t)(mesh_random(&random) % (uint64_t)job_size());
    g.roots[i].index = (int64_t)(mesh_random(&random) % (uint64_t)nleaves);
  }
  return g;
}

static graph make_shifted(int64_t nleaves) {
  graph g = allocate(nleaves, nleaves, nleaves, true);
  for (int64_t i = 0, root = nleaves / 2; i < nleaves; i++, root++)
    g.roots[i] = (seam_remote){neighbour(root >= nleaves), root % nleaves};
  return g;
}

/* Trilinear elements in a periodic slab, whose last layer of vertices belongs to the next rank. */
static graph make_elements(int64_t nleaves) {
  const int64_t count = (nleaves + 7) / 8, side = (int64_t)cbrt((double)count + 0.5);
  const int64_t layers = count / (side * side), n = side * side * layers;
  graph g = allocate(n, 8 * n, 8 * n, true);
  for (int64_t i = 0; i < 8 * n; i++) {
    const int64_t x = i / 8 % side + (i & 1), y = i / 8 / side % side + (i >> 1 & 1),
                  z = i / 8 / side / side + (i >> 2 & 1);
    g.roots[i] =
        (seam_remote){neighbour(z == layers), (z % layers * side + y % side) * side + x % side};
  }
  return g;
}

static graph make_permuted(int64_t nleaves) {
  graph g = allocate(nleaves, nleaves, nleaves, true);
  uint64_t random = (uint64_t)job_rank();
  for (int64_t i = 0; i < nleaves; i++) {
    const int64_t j = (int64_t)(mesh_random(&random) % (uint64_t)(i + 1));
    g.roots[i] = g.roots[j];
    g.roots[j] = (seam_remote){neighbour(i % 3 > 0), i};
  }
  return g;
}

static const struct {
  const char *name;
  graph (*make)(int64_t nleaves);
} kinds[] = {{"matrix", make_matrix},   {"columns", make_columns},   {"rows", make_rows},
             {"planes", make_planes},   {"range", make_range},       {"random", make_random},
             {"shifted", make_shifted}, {"elements", make_elements}, {"permuted", make_permuted}};

const char *graph_kind(int i) { return i < COUNT(kinds) ? kinds[i].name : NULL; }

graph graph_make(const char *kind, int64_t nleaves) {
  for (int i = 0; i < COUNT(kinds); i++)
    if (strcasecmp(kind, kinds[i].name) == 0) return kinds[i].make(nleaves);
  job_misused("unknown graph '%s'", kind);
}

graph graph_of_points(const mesh_points *points) {
  int64_t here = (int64_t)job_rank() << 32;
  graph g = allocate(points->n, points->n, points->n, false);
  int64_t *first = job_allocate(points->n, sizeof *first);
  for (int64_t i = 0; i < points->n; i++) first[i] = here + i;
  combine_by_id(points, MPI_MIN, first);
  g.nleaves = 0;
  for (int64_t i = 0; i < points->n; i++) {
    if (first[i] == here + i) continue;
    g.leaves[g.nleaves] = i;
    g.roots[g.nleaves++] = (seam_remote){(int32_t)(first[i] >> 32), first[i] & UINT32_MAX};
  }
  free(first);
  return g;
}

void graph_free(graph *g) {
  free(g->leaves);
  free(g->roots);
}
