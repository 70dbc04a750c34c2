#include "mesh.h"

#include "../example.h"

#include <math.h>

/* Bends the inside of the box and leaves its walls in place. */
static void bend(double x[3]) {
  const double shift = 0.05 * sin(PI * x[0]) * sin(PI * x[1]) * sin(PI * x[2] / 2);
  for (int axis = 0; axis < 3; axis++) x[axis] += shift;
}

/* Sets the coordinates of a point of the box's element number `element`, and returns its id. */
static int64_t place_point(const basis *b, int across, int64_t element, int point, double x[3]) {
  const int64_t order = b->nodes - 1, extent[3] = {across, across, 2 * (int64_t)across};
  int64_t id = 0;
  bool on_wall = false;
  for (int axis = 0; axis < 3; element /= extent[axis++], point /= b->nodes) {
    const int64_t cell = element % extent[axis], node = point % b->nodes;
    const int64_t line = cell * order + node, last_line = extent[axis] * order;
    x[axis] = ((double)cell + (b->node[node] + 1) / 2) / across;
    id = id * (last_line + 1) + line;
    on_wall |= line == 0 || line == last_line;
  }
  bend(x);
  return on_wall ? SEAM_NO_ID : id;
}

static bool holds(partition p, int64_t total, int64_t element) {
  if (p.seed == 0)
    return element >= run_start(total, p.rank, p.size) &&
           element < run_start(total, p.rank + 1, p.size);
  const uint64_t drawn = mix(mix(p.seed) + (uint64_t)element);
  return (drawn >> 32) % (uint64_t)p.size == (uint64_t)p.rank;
}

mesh mesh_create(int across, int order, partition part) {
  const int64_t total = 2 * (int64_t)across * across * across;
  mesh m = {.basis = basis_create(order)};
  for (int64_t e = 0; e < total; e++) m.elements += holds(part, total, e);
  m.entries = m.elements * m.basis.points;
  m.ids = zeros(m.entries, sizeof *m.ids);
  m.x = zeros(m.entries, sizeof *m.x);
  m.geometry = zeros(m.entries, sizeof *m.geometry);

  for (int64_t e = 0, base = 0; e < total; e++) {
    if (!holds(part, total, e)) continue;
    double x[3][MAX_POINTS];
    for (int p = 0; p < m.basis.points; p++) {
      m.ids[base + p] = place_point(&m.basis, across, e, p, m.x[base + p]);
      for (int axis = 0; axis < 3; axis++) x[axis][p] = m.x[base + p][axis];
    }
    element_geometry(&m.basis, x, m.geometry + base);
    base += m.basis.points;
  }
  return m;
}

void mesh_destroy(mesh *m) {
  free(m->ids);
  free(m->x);
  free(m->geometry);
}
