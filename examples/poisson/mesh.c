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

mesh mesh_create(int across, int order, int rank, int size) {
  const int64_t total = 2 * (int64_t)across * across * across, first = run_start(total, rank, size);
  mesh m = {.basis = basis_create(order), .elements = run_start(total, rank + 1, size) - first};
  m.entries = m.elements * m.basis.points;
  m.ids = zeros(m.entries, sizeof *m.ids);
  m.x = zeros(m.entries, sizeof *m.x);
  m.geometry = zeros(m.entries, sizeof *m.geometry);

  for (int64_t e = 0; e < m.elements; e++) {
    const int64_t base = e * m.basis.points;
    double x[3][MAX_POINTS];
    for (int p = 0; p < m.basis.points; p++) {
      m.ids[base + p] = place_point(&m.basis, across, first + e, p, m.x[base + p]);
      for (int axis = 0; axis < 3; axis++) x[axis][p] = m.x[base + p][axis];
    }
    element_geometry(&m.basis, x, m.geometry + base);
  }
  return m;
}

void mesh_destroy(mesh *m) {
  free(m->ids);
  free(m->x);
  free(m->geometry);
}
