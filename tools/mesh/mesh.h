/* Meshes of hexahedra or quadrilaterals, and the ids of their spectral-element points.
 * Needs neither MPI nor Seam: every rank opens the whole mesh and numbers its own elements. */
#ifndef SEAM_TOOLS_MESH_H
#define SEAM_TOOLS_MESH_H

#include <stdbool.h>
#include <stdint.h>

#define MESH_MAX_ELEMENTS (1 << 24)
#define MESH_MAX_ORDER 127

#define MESH_SPEC_HELP                                                                             \
  "  box:16x16x8, box:16     a box of hexahedra; box:16x16 and box2d:16 are 2-D\n"                 \
  "  turned:SIZE             the same, each element turned at random; turned2d:16\n"               \
  "  unstructured:2000       that many hexahedra, cut from tetrahedra; unstructured2d:2000\n"      \
  "  FILE                    Neko's .nmsh or Nek5000's .re2: 2-D or 3-D, periodic or not\n"        \
  "  shuffled:MESH           any of these with its elements in random order\n"

/* Two faces that periodicity makes one: vertices[0][c] meets vertices[1][c], in tensor order. */
typedef struct {
  int32_t vertices[2][4];
} mesh_join;

typedef struct {
  int dimension;
  int64_t nelements;
  int64_t nvertices;    /* before periodicity */
  int32_t *corners;     /* 2^dimension vertices for each element, in tensor order */
  double (*centres)[3]; /* of the elements */
  int64_t njoins;
  mesh_join *joins;
} mesh;

/* One rank's points: element by element, (order + 1)^dimension each, in tensor order. */
typedef struct {
  int64_t first_element;
  int64_t nelements;
  int64_t n;
  int64_t *ids;     /* from 1, so that gslib reads them as Seam does; NULL if n is 0 */
  int64_t id_limit; /* above every id on every rank */
  int64_t distinct; /* different ids on all ranks */
} mesh_points;

typedef struct {
  char text[1024];
} mesh_error;

/* Calls that can fail return false, with the cause in `error` and nothing to free. */

/* `spec` is as MESH_SPEC_HELP describes. One spec always gives the same mesh. */
bool mesh_open(const char *spec, mesh *m, mesh_error *error);
void mesh_free(mesh *m);

/* Whether the spec is a built-in kind alone, to which ":SIZE" can be added. */
bool mesh_spec_lacks_size(const char *spec);

/* Reorders the elements by recursive bisection, so that the ranges which mesh_number gives to
 * `nparts` ranks are compact, as are runs of those. Within a part the elements keep their order. */
bool mesh_partition(mesh *m, int64_t nparts, mesh_error *error);

static inline int64_t mesh_first_element(const mesh *m, int64_t part, int64_t nparts) {
  return m->nelements * part / nparts;
}

/* Each rank gets a contiguous range of the elements. The ids do not depend on `nranks`. */
bool mesh_number(const mesh *m, int order, int rank, int nranks, mesh_points *points,
                 mesh_error *error);
void mesh_points_free(mesh_points *points);

/* Refuses work that would take more than three quarters of this machine's memory. */
bool mesh_check_memory(double bytes, const char *what, mesh_error *error);

/* A seeded sequence of well-mixed numbers (SplitMix64). */
static inline uint64_t mesh_random(uint64_t *state) {
  uint64_t z = *state += 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}

static inline uint64_t mesh_hash(uint64_t value) { return mesh_random(&value); }

#endif
