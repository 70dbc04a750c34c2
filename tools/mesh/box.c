/* Boxes, and the two ways of disordering any mesh. */
#include "internal.h"

#include <string.h>

bool mesh_make_box(mesh *m, int dimension, const int64_t size[3], mesh_error *error) {
  int64_t layer = size[0] * size[1];
  /* Each size is at most just past the limit, so only the third factor could overflow. */
  if (!mesh_allocate(m, dimension, layer > MESH_MAX_ELEMENTS ? layer : layer * size[2], error))
    return false;
  m->nvertices = (size[0] + 1) * (size[1] + 1) * (dimension == 3 ? size[2] + 1 : 1);
  for (int64_t e = 0; e < m->nelements; e++) {
    int64_t x = e % size[0], y = e / size[0] % size[1], z = e / layer;
    memcpy(m->centres[e], (position){(double)x, (double)y, (double)z}, sizeof(position));
    for (int c = 0; c < 1 << dimension; c++) {
      int64_t row = (z + (c >> 2)) * (size[1] + 1) + y + (c >> 1 & 1);
      mesh_element(m, e)[c] = (int32_t)(row * (size[0] + 1) + x + (c & 1));
    }
  }
  return true;
}

/* A rotation permutes the axes and reverses some, with an even count of swaps and reversals. */
static void turn(int32_t *corners, int dimension, uint64_t *random) {
  int axes[3] = {0, 1, 2};
  int mirrored = 0;
  for (int a = dimension - 1; a > 0; a--) {
    int b = (int)(mesh_random(random) % (uint64_t)(a + 1));
    int axis = axes[a];
    axes[a] = axes[b];
    axes[b] = axis;
    mirrored ^= a != b;
  }
  int reversed = (int)(mesh_random(random) % (1U << dimension));
  reversed ^= mirrored ^ __builtin_parity((unsigned)reversed);

  int32_t old[8];
  memcpy(old, corners, sizeof *old << dimension);
  for (int c = 0; c < 1 << dimension; c++) {
    int from = (c & 1) << axes[0] | (c >> 1 & 1) << axes[1] | (c >> 2) << axes[2];
    corners[c] = old[from ^ reversed];
  }
}

void mesh_turn_elements(mesh *m) {
  uint64_t random = 1;
  for (int64_t e = 0; e < m->nelements; e++) turn(mesh_element(m, e), m->dimension, &random);
}

void mesh_swap_elements(mesh *m, int64_t a, int64_t b) {
  for (int c = 0; c < 1 << m->dimension; c++) {
    const int32_t vertex = mesh_element(m, a)[c];
    mesh_element(m, a)[c] = mesh_element(m, b)[c];
    mesh_element(m, b)[c] = vertex;
  }
  for (int axis = 0; axis < 3; axis++) {
    const double coordinate = m->centres[a][axis];
    m->centres[a][axis] = m->centres[b][axis];
    m->centres[b][axis] = coordinate;
  }
}

void mesh_shuffle_elements(mesh *m) {
  uint64_t random = 2;
  for (int64_t e = m->nelements - 1; e > 0; e--)
    mesh_swap_elements(m, e, (int64_t)(mesh_random(&random) % (uint64_t)(e + 1)));
}
