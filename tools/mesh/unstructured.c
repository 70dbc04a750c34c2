/* An irregular mesh: the cells of a grid are cut at random into simplices, and each simplex into
 * one element for each of its vertices. Elements follow the grid's order, so neighbours are near.
 *
 * Every grid point has a random priority. A cell is cut by joining its first point to the faces
 * opposite, which are cut in the same way. Two cells therefore agree on the face between them. */
#include "catalog.h"
#include "internal.h"

typedef struct {
  mesh *m;
  int64_t made;
  catalog vertices;  /* a vertex is the centre of a set of grid points */
  int32_t points[8]; /* of the cell being cut */
  int32_t origin[3];
} cutter;

static bool is_right_handed(const int simplex[4], int dimension) {
  int edge[3][3] = {[2] = {0, 0, 1}};
  for (int e = 0; e < dimension; e++)
    for (int a = 0; a < 3; a++) edge[e][a] = (simplex[e + 1] >> a & 1) - (simplex[0] >> a & 1);
  int volume = 0;
  for (int a = 0; a < 3; a++) {
    int b = (a + 1) % 3, c = (a + 2) % 3;
    volume += edge[0][a] * (edge[1][b] * edge[2][c] - edge[1][c] * edge[2][b]);
  }
  return volume > 0;
}

/* The element at simplex[0], with an axis towards each other vertex. */
static void add_element(cutter *cut, const int simplex[4]) {
  int dimension = cut->m->dimension;
  int mirror = !is_right_handed(simplex, dimension);
  for (int a = 0; a < dimension; a++) {
    int sum = (dimension + 1) * (simplex[0] >> a & 1); /* halfway from the vertex to the middle */
    for (int v = 0; v <= dimension; v++) sum += simplex[v] >> a & 1;
    cut->m->centres[cut->made][a] = cut->origin[a] + sum / (2.0 * (dimension + 1));
  }
  int32_t *corners = mesh_element(cut->m, cut->made++);
  for (int c = 0; c < 1 << dimension; c++) {
    int32_t members[4] = {cut->points[simplex[0]]};
    int count = 1;
    for (int a = 0; a < dimension; a++)
      if (c >> a & 1) members[count++] = cut->points[simplex[a + 1]];
    corners[c ^ mirror] = catalog_add(&cut->vertices, catalog_set_key(members, count));
  }
}

/* The first corner among those that differ from `corner` only along `free_axes`. */
static int first_corner(const cutter *cut, int corner, int free_axes) {
  int first = corner;
  for (int c = 0; c < 1 << cut->m->dimension; c++)
    if (!((c ^ corner) & ~free_axes) &&
        mesh_hash((uint64_t)cut->points[c]) < mesh_hash((uint64_t)cut->points[first]))
      first = c;
  return first;
}

/* A cell has one simplex for each order in which its axes can be crossed. */
static void cut_simplex(cutter *cut, const int *axes) {
  int dimension = cut->m->dimension;
  int free_axes = (1 << dimension) - 1;
  int simplex[4] = {first_corner(cut, 0, free_axes)};
  for (int a = 0; a < dimension; a++) {
    free_axes ^= 1 << axes[a];
    simplex[a + 1] = first_corner(cut, simplex[a] ^ 1 << axes[a], free_axes);
  }
  for (int v = 0; v <= dimension && cut->made < cut->m->nelements; v++) {
    int from_vertex[4] = {0};
    for (int i = 0; i <= dimension; i++) from_vertex[i] = simplex[(v + i) % (dimension + 1)];
    add_element(cut, from_vertex);
  }
}

bool mesh_make_unstructured(mesh *m, int dimension, int64_t nelements, mesh_error *error) {
  static const int crossings[6][3] = {{0, 1, 2}, {1, 0, 2}, {1, 2, 0},
                                      {2, 1, 0}, {2, 0, 1}, {0, 2, 1}};
  if (!mesh_allocate(m, dimension, nelements, error)) return false;
  int nsimplices = dimension == 3 ? 6 : 2;
  int32_t side = 1;
  while ((dimension == 3 ? 24 * side : 6) * side * side < nelements) side++;

  cutter cut = {.m = m};
  for (int32_t cell = 0; cut.made < nelements; cell++) {
    int32_t x = cell % side, y = cell / side % side, z = cell / side / side;
    cut.origin[0] = x, cut.origin[1] = y, cut.origin[2] = z;
    for (int c = 0; c < 1 << dimension; c++)
      cut.points[c] = ((z + (c >> 2)) * (side + 1) + y + (c >> 1 & 1)) * (side + 1) + x + (c & 1);
    for (int s = 0; s < nsimplices; s++) cut_simplex(&cut, crossings[s]);
  }
  m->nvertices = cut.vertices.count;
  bool failed = cut.vertices.failed;
  catalog_free(&cut.vertices);
  return !failed || MESH_FAIL(error, "no memory for the vertices");
}
