/* Cuts a mesh into compact parts by recursive coordinate bisection. Each cut is made across the
 * axis where it parts the fewest vertices, which on a stretched mesh is not the longest one. */
#include "internal.h"

#include <math.h>
#include <stdlib.h>

static bool precedes(int32_t a, int32_t b, position *positions, int axis) {
  for (int i = 0; i < 3; i++, axis = axis == 2 ? 0 : axis + 1)
    if (positions[a][axis] != positions[b][axis]) return positions[a][axis] < positions[b][axis];
  return a < b;
}

void mesh_select(int32_t *items, int64_t count, int64_t k, position *positions, int axis) {
  uint64_t random = (uint64_t)count;
  for (int64_t low = 0, high = count - 1; low < high && k <= high;) {
    const int32_t pivot = items[low + (int64_t)(mesh_random(&random) % (uint64_t)(high - low + 1))];
    int64_t i = low, j = high;
    while (i <= j) {
      while (precedes(items[i], pivot, positions, axis)) i++;
      while (precedes(pivot, items[j], positions, axis)) j--;
      if (i > j) break;
      const int32_t item = items[i];
      items[i++] = items[j];
      items[j--] = item;
    }
    if (j < k) low = i;
    if (k < i) high = j;
  }
}

typedef struct {
  const mesh *m;
  int64_t nparts;
  int32_t *order; /* the elements */
  int64_t *marks; /* for each vertex, the last count that met it */
  int64_t mark;
} bisection;

/* Puts the centres on a fine grid, so that rounding does not roughen a cut through a layer. A
 * centre that is no number goes to the grid's edge. */
static void snap_centres(mesh *m) {
  for (int a = 0; a < 3; a++) {
    double low = INFINITY, high = -INFINITY;
    for (int64_t e = 0; e < m->nelements; e++) {
      low = fmin(low, m->centres[e][a]);
      high = fmax(high, m->centres[e][a]);
    }
    for (int64_t e = 0; e < m->nelements; e++)
      m->centres[e][a] = fmax(0, round((m->centres[e][a] - low) / (high - low) * 720720));
  }
}

/* Cuts the elements after the first `nlower`, and counts the vertices on both sides. */
static int64_t cut(bisection *b, int32_t *elements, int64_t count, int64_t nlower, int axis) {
  mesh_select(elements, count, nlower, b->m->centres, axis);
  const int64_t lower = ++b->mark, counted = ++b->mark;
  int64_t shared = 0;
  for (int64_t i = 0; i < count; i++)
    for (int c = 0; c < 1 << b->m->dimension; c++) {
      int64_t *mark = &b->marks[mesh_element(b->m, elements[i])[c]];
      shared += i >= nlower && *mark == lower;
      *mark = i < nlower ? lower : counted;
    }
  return shared;
}

static int ascending(const void *a, const void *b) {
  return *(const int32_t *)a - *(const int32_t *)b;
}

static void bisect(bisection *b, int64_t first_part, int64_t end_part) {
  const int64_t first = mesh_first_element(b->m, first_part, b->nparts);
  const int64_t count = mesh_first_element(b->m, end_part, b->nparts) - first;
  int32_t *elements = b->order + first;
  if (end_part - first_part == 1 || count <= 1) {
    qsort(elements, (size_t)count, sizeof *elements, ascending);
    return;
  }
  const int64_t middle = (first_part + end_part) / 2;
  const int64_t nlower = mesh_first_element(b->m, middle, b->nparts) - first;
  int best = 0;
  int64_t fewest = INT64_MAX;
  for (int axis = b->m->dimension - 1; axis >= 0; axis--) {
    const int64_t shared = cut(b, elements, count, nlower, axis);
    if (shared < fewest) best = axis, fewest = shared;
  }
  mesh_select(elements, count, nlower, b->m->centres, best);
  bisect(b, first_part, middle);
  bisect(b, middle, end_part);
}

/* Moves element order[e] to e, one cycle of the permutation at a time. */
static void permute(mesh *m, int32_t *order) {
  for (int32_t start = 0; start < m->nelements; start++)
    for (int32_t e = start, from; order[e] != e; e = from) {
      from = order[e];
      order[e] = e;
      if (from != start) mesh_swap_elements(m, e, from);
    }
}

bool mesh_partition(mesh *m, int64_t nparts, mesh_error *error) {
  bisection b = {.m = m,
                 .nparts = nparts,
                 .order = calloc((size_t)m->nelements, sizeof *b.order),
                 .marks = calloc((size_t)m->nvertices, sizeof *b.marks)};
  const bool done = b.order && b.marks;
  if (done) {
    for (int32_t e = 0; e < m->nelements; e++) b.order[e] = e;
    snap_centres(m);
    bisect(&b, 0, nparts);
    permute(m, b.order);
  }
  free(b.order);
  free(b.marks);
  return done || MESH_FAIL(error, "no memory to cut the mesh into parts");
}
