#include "mesh_checks.h"

#include <stdlib.h>
#include <string.h>

mesh open_mesh(const char *spec) {
  mesh m;
  mesh_error error;
  if (!mesh_open(spec, &m, &error)) fail_msg("%s", error.text);
  return m;
}

mesh_points number_all(const mesh *m, int order) {
  mesh_points points;
  mesh_error error;
  if (!mesh_number(m, order, 0, 1, &points, &error)) fail_msg("%s", error.text);
  return points;
}

void assert_refused(const char *spec, const char *cause) {
  mesh m;
  mesh_error error;
  if (mesh_open(spec, &m, &error)) fail_msg("'%s' was accepted; expected '%s'", spec, cause);
  if (!strstr(error.text, cause)) fail_msg("'%s' lacks '%s'", error.text, cause);
  assert_null(m.corners);
}

uint64_t interpolate(const uint64_t *corner_values, int dimension, int order, int64_t i) {
  uint64_t sum = 0;
  for (int c = 0; c < 1 << dimension; c++) {
    uint64_t term = corner_values[c];
    int64_t rest = i;
    for (int a = 0; a < dimension; a++, rest /= order + 1)
      term *= (uint64_t)(c >> a & 1 ? rest % (order + 1) : order - rest % (order + 1));
    sum += term;
  }
  return sum;
}

static int compare_places(const void *a, const void *b) {
  uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
  return (x > y) - (x < y);
}

void assert_ids_match_places(const mesh_points *points, uint64_t *places) {
  int64_t *holder = calloc((size_t)points->id_limit, sizeof *holder); /* a point's index plus 1 */
  int64_t nids = 0, nplaces = 0;
  for (int64_t i = 0; i < points->n; i++) {
    int64_t id = points->ids[i];
    assert_in_range(id, 1, points->id_limit - 1);
    if (holder[id]) assert_int_equal(places[i], places[holder[id] - 1]);
    nids += !holder[id];
    holder[id] = i + 1;
  }
  qsort(places, (size_t)points->n, sizeof *places, compare_places);
  for (int64_t i = 0; i < points->n; i++) nplaces += i == 0 || places[i] != places[i - 1];
  assert_int_equal(nids, nplaces);
  assert_int_equal(nids, points->distinct);
  free(holder);
  free(places);
}
