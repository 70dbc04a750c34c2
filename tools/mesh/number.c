/* Gives each point an id: vertices first, then the insides of edges, faces and elements.
 *
 * An edge or face is known by its vertices before periodicity, and periodic faces are then merged
 * point by point. Merging the vertices first would confuse different edges of a mesh that is only
 * one or two elements wide. */
#include "catalog.h"
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
  const mesh *m;
  int order;
  catalog shared[3];   /* edges at [1] and faces at [2] */
  int64_t first_id[5]; /* of the parts with 0 to 3 dimensions; then the end */
  catalog periodic;    /* ids that periodicity merges */
} numberer;

/* A vertex, edge, face or inside of a cell: `free_axes` run along it from the corner `origin`. */
typedef struct {
  int origin;
  int free_axes;
} part;

static int64_t power(int64_t base, int exponent) {
  int64_t result = 1;
  while (exponent-- > 0) result *= base;
  return result;
}

static int dimension_of(part p) { return __builtin_popcount((unsigned)p.free_axes); }

static bool contains(part p, int corner) { return (corner & ~p.free_axes) == p.origin; }

static catalog_key key_of(const int32_t *corners, part p) {
  int32_t members[4];
  int count = 0;
  for (int c = p.origin; c <= (p.origin | p.free_axes); c++)
    if (contains(p, c)) members[count++] = corners[c];
  return catalog_set_key(members, count);
}

static void list_edges_and_faces(numberer *nb) {
  int ncorners = 1 << nb->m->dimension;
  for (int64_t e = 0; e < nb->m->nelements; e++)
    for (part p = {.free_axes = 1}; p.free_axes < ncorners - 1; p.free_axes++)
      for (p.origin = 0; p.origin < ncorners; p.origin++)
        if (!(p.origin & p.free_axes))
          catalog_add(&nb->shared[dimension_of(p)], key_of(mesh_element(nb->m, e), p));
}

/* The id of the part's first point, and the steps from it along the cell's axes. All who share an
 * edge or face count from its lowest vertex, and first towards that vertex's lower neighbour. */
static int64_t lay_out(const numberer *nb, const int32_t *corners, int64_t element, part p,
                       int64_t steps[3]) {
  int dimension = dimension_of(p);
  if (dimension == 0) return nb->first_id[0] + corners[p.origin];
  int64_t inner = nb->order - 1;
  bool inside = dimension == nb->m->dimension;
  int64_t number = inside ? element : catalog_find(&nb->shared[dimension], key_of(corners, p));
  int64_t id = nb->first_id[dimension] + number * power(inner, dimension);

  int lowest = p.origin;
  for (int c = p.origin; !inside && c <= (p.origin | p.free_axes); c++)
    if (contains(p, c) && corners[c] < corners[lowest]) lowest = c;
  for (int a = 0; a < 3; a++) {
    if (!(p.free_axes >> a & 1)) continue;
    steps[a] = 1;
    for (int b = 0; b < 3; b++)
      if (p.free_axes >> b & 1 &&
          (inside ? b < a : corners[lowest ^ 1 << b] < corners[lowest ^ 1 << a]))
        steps[a] *= inner;
    if (lowest >> a & 1) {
      id += (inner - 1) * steps[a];
      steps[a] = -steps[a];
    }
  }
  return id;
}

static void number_part(const numberer *nb, const int32_t *corners, int64_t element, part p,
                        int64_t *ids) {
  int64_t steps[3] = {0}, counts[3];
  int64_t id = lay_out(nb, corners, element, p, steps);
  int64_t side = nb->order + 1;
  for (int a = 0; a < 3; a++) {
    int is_free = p.free_axes >> a & 1;
    counts[a] = is_free ? nb->order - 1 : 1;
    ids += (is_free + (p.origin >> a & 1) * nb->order) * power(side, a);
  }
  for (int64_t k = 0; k < counts[2]; k++)
    for (int64_t j = 0; j < counts[1]; j++)
      for (int64_t i = 0; i < counts[0]; i++)
        ids[(k * side + j) * side + i] = id + k * steps[2] + j * steps[1] + i * steps[0];
}

/* A cell is an element or, with one dimension fewer, a face of one. */
static void number_cell(const numberer *nb, int dimension, const int32_t *corners, int64_t element,
                        int64_t *ids) {
  int ncorners = 1 << dimension;
  for (part p = {0}; p.free_axes < (nb->order > 1 ? ncorners : 1); p.free_axes++)
    for (p.origin = 0; p.origin < ncorners; p.origin++)
      if (!(p.origin & p.free_axes)) number_part(nb, corners, element, p, ids);
}

/* Returns how many ids are merged away. */
static int64_t merge_periodic_faces(numberer *nb) {
  int dimension = nb->m->dimension - 1;
  int64_t count = power(nb->order + 1, dimension), merged = 0;
  int64_t *ids = calloc(2 * (size_t)count, sizeof *ids);
  nb->periodic.failed = !ids;
  for (int64_t j = 0; ids && j < nb->m->njoins; j++) {
    number_cell(nb, dimension, nb->m->joins[j].vertices[0], 0, ids);
    number_cell(nb, dimension, nb->m->joins[j].vertices[1], 0, ids + count);
    for (int64_t i = 0; i < count; i++)
      merged += catalog_merge(&nb->periodic, catalog_integer_key(ids[i]),
                              catalog_integer_key(ids[count + i]));
  }
  free(ids);
  return merged;
}

static bool number_points(numberer *nb, mesh_points *points) {
  const mesh *m = nb->m;
  if (nb->order > 1) list_edges_and_faces(nb);
  if (nb->shared[1].failed || nb->shared[2].failed) return false;
  int64_t counts[4] = {m->nvertices, nb->shared[1].count, nb->shared[2].count, 0};
  counts[m->dimension] = m->nelements;
  nb->first_id[0] = 1;
  for (int d = 0; d < 4; d++)
    nb->first_id[d + 1] = nb->first_id[d] + counts[d] * power(nb->order - 1, d);
  points->id_limit = nb->first_id[4];
  points->distinct = points->id_limit - 1 - merge_periodic_faces(nb);
  if (nb->periodic.failed) return false;
  if (points->n == 0) return true;

  points->ids = calloc((size_t)points->n, sizeof *points->ids);
  if (!points->ids) return false;
  int64_t each = points->n / points->nelements;
  for (int64_t e = 0; e < points->nelements; e++) {
    int64_t element = points->first_element + e;
    number_cell(nb, m->dimension, mesh_element(m, element), element, points->ids + e * each);
  }
  for (int64_t i = 0; m->njoins > 0 && i < points->n; i++)
    points->ids[i] =
        catalog_key_integer(catalog_class(&nb->periodic, catalog_integer_key(points->ids[i])));
  return true;
}

static bool check_size(const mesh *m, int order, int nranks, mesh_error *error) {
  enum { BYTES_PER_KEY = 56, KEYS_PER_ELEMENT = 6 };
  if (order < 1 || order > MESH_MAX_ORDER)
    return MESH_FAIL(error, "order %d is outside 1 to %d", order, MESH_MAX_ORDER);
  int64_t most = (m->nelements + nranks - 1) / nranks * power(order + 1, m->dimension);
  if (most > INT32_MAX)
    return MESH_FAIL(error,
                     "%" PRId64 " elements of order %d put %" PRId64 " points on a rank, and the "
                     "limit is %d; use more ranks, fewer elements or a lower order",
                     m->nelements, order, most, INT32_MAX);
  int64_t keys = (order > 1 ? KEYS_PER_ELEMENT * m->nelements : 0) +
                 m->njoins * power(order + 1, m->dimension - 1);
  return mesh_check_memory((double)(most * (int64_t)sizeof(int64_t) + keys * BYTES_PER_KEY),
                           "numbering the points", error);
}

bool mesh_number(const mesh *m, int order, int rank, int nranks, mesh_points *points,
                 mesh_error *error) {
  *points = (mesh_points){0};
  if (rank < 0 || rank >= nranks) return MESH_FAIL(error, "no rank %d among %d", rank, nranks);
  if (!check_size(m, order, nranks, error)) return false;
  points->first_element = mesh_first_element(m, rank, nranks);
  points->nelements = mesh_first_element(m, rank + 1, nranks) - points->first_element;
  points->n = points->nelements * power(order + 1, m->dimension);

  numberer nb = {.m = m, .order = order};
  bool done = number_points(&nb, points);
  catalog_free(&nb.shared[1]);
  catalog_free(&nb.shared[2]);
  catalog_free(&nb.periodic);
  if (!done) mesh_points_free(points);
  return done || MESH_FAIL(error, "no memory to number the points at order %d", order);
}

void mesh_points_free(mesh_points *points) {
  free(points->ids);
  *points = (mesh_points){0};
}
