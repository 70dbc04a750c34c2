/* Finds the corners that are one vertex from their positions, with a k-d tree. Mesh generators
 * round each element's coordinates apart, so the copies of a vertex may differ a little. */
#include "file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Two corners are one if they are nearer than this part of the distance from either to the nearest
 * other corner of its element. Being local, that holds in a boundary layer and in the far field. */
#define TOLERANCE 0.1
enum { LEAF_SIZE = 16, NO_VERTEX = -1 };

typedef struct {
  mesh *m;
  position *positions;
  double *reach; /* for each corner */
  int32_t *tree; /* the corners; the middle one of a range splits it, along the axes in turn */
} search;

static bool find_reaches(search *s, mesh_error *error) {
  const int dimension = s->m->dimension;
  for (int64_t corner = 0; corner < s->m->nelements << dimension; corner++) {
    double nearest = INFINITY;
    for (int other = 1; other < 1 << dimension; other++)
      nearest = fmin(nearest, squared_distance(s->positions[corner], s->positions[corner ^ other]));
    if (nearest == 0)
      return MESH_FAIL(error, "damaged: element %" PRId64 " has two corners at one position",
                       (corner >> dimension) + 1);
    s->reach[corner] = TOLERANCE * sqrt(nearest);
    s->tree[corner] = (int32_t)corner;
    s->m->corners[corner] = NO_VERTEX;
  }
  return true;
}

static void build(search *s, int64_t first, int64_t count, int axis) {
  if (count <= LEAF_SIZE) return;
  const int64_t half = count / 2;
  mesh_select(s->tree + first, count, half, s->positions, axis);
  build(s, first, half, (axis + 1) % s->m->dimension);
  build(s, first + half + 1, count - half - 1, (axis + 1) % s->m->dimension);
}

static void join_if_near(search *s, int64_t corner, int32_t other) {
  const double reach = fmin(s->reach[corner], s->reach[other]);
  if (s->m->corners[other] == NO_VERTEX &&
      squared_distance(s->positions[corner], s->positions[other]) <= reach * reach)
    s->m->corners[other] = s->m->corners[corner];
}

static void join_near(search *s, int64_t corner, int64_t first, int64_t count, int axis) {
  if (count <= LEAF_SIZE) {
    for (int64_t i = first; i < first + count; i++) join_if_near(s, corner, s->tree[i]);
    return;
  }
  const int64_t half = count / 2;
  const int32_t middle = s->tree[first + half];
  const double beyond = s->positions[corner][axis] - s->positions[middle][axis];
  const int next = (axis + 1) % s->m->dimension;
  join_if_near(s, corner, middle);
  if (beyond <= s->reach[corner]) join_near(s, corner, first, half, next);
  if (-beyond <= s->reach[corner]) join_near(s, corner, first + half + 1, count - half - 1, next);
}

bool join_corners(mesh_file *f) {
  mesh *m = f->m;
  const int64_t count = m->nelements << m->dimension;
  search s = {.m = m,
              .positions = f->positions,
              .reach = calloc((size_t)count, sizeof *s.reach),
              .tree = calloc((size_t)count, sizeof *s.tree)};
  const bool done = s.reach && s.tree ? find_reaches(&s, f->error)
                                      : MESH_FAIL(f->error, "no memory to join its corners");
  if (done) build(&s, 0, count, 0);
  for (int64_t i = 0; done && i < count; i++) {
    const int64_t corner = (i & ~3) + reorder((int)(i & 3));
    if (m->corners[corner] != NO_VERTEX) continue;
    m->corners[corner] = (int32_t)m->nvertices++;
    join_near(&s, corner, 0, count, 0);
  }
  free(s.reach);
  free(s.tree);
  return done;
}
