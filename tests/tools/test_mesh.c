/* The built-in meshes and the numbering of their points. */
#include "mesh_checks.h"

#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static int *count_copies(const mesh_points *points) {
  int *copies = calloc((size_t)points->id_limit, sizeof *copies);
  for (int64_t i = 0; i < points->n; i++) copies[points->ids[i]]++;
  return copies;
}

static void boxes_have_the_counts_of_a_lattice(void **state) {
  (void)state;
  static const struct {
    const char *spec;
    int64_t x, y, z; /* z is 0 in 2-D */
  } boxes[] = {{"box:1", 1, 1, 1},
               {"box:4x3x2", 4, 3, 2},
               {"turned:3", 3, 3, 3},
               {"box:5x2", 5, 2, 0},
               {"turned2d:4", 4, 4, 0},
               {"box", 8, 8, 8},
               {"shuffled:box2d:3", 3, 3, 0},
               {" Turned : 2 X 1x3\r\n", 2, 1, 3}};
  for (int b = 0; b < COUNT(boxes); b++) {
    int64_t x = boxes[b].x, y = boxes[b].y, z = boxes[b].z;
    mesh m = open_mesh(boxes[b].spec);
    for (int p = 1; p <= 11; p++) {
      mesh_points points = number_all(&m, p);
      assert_int_equal(points.n, x * y * (p + 1) * (p + 1) * (z ? z * (p + 1) : 1));
      assert_int_equal(points.distinct, (x * p + 1) * (y * p + 1) * (z * p + 1));
      mesh_points_free(&points);
    }
    mesh_free(&m);
  }
}

/* With the vertices at random places, two points coincide only if they are the same point. */
static void points_share_an_id_exactly_when_they_coincide(void **state) {
  (void)state;
  static const char *const specs[] = {"box:3x2x2",
                                      "turned:4",
                                      "turned:5x4",
                                      "unstructured:211",
                                      "unstructured2d:100",
                                      "unstructured:1",
                                      "shuffled:unstructured:96"};
  for (int s = 0; s < COUNT(specs); s++) {
    mesh m = open_mesh(specs[s]);
    for (int order = 1; order <= 6; order++) {
      mesh_points points = number_all(&m, order);
      uint64_t *places = calloc((size_t)points.n, sizeof *places), corners[8];
      int64_t each = points.n / m.nelements;
      for (int64_t i = 0; i < points.n; i++) {
        for (int c = 0; c < 1 << m.dimension; c++)
          corners[c] = mesh_hash((uint64_t)m.corners[(i / each << m.dimension) + c]);
        places[i] = interpolate(corners, m.dimension, order, i % each);
      }
      assert_ids_match_places(&points, places);
      mesh_points_free(&points);
    }
    mesh_free(&m);
  }
}

/* In a box, each of an element's axes steps the vertex number by 1, a row or a layer. */
static void turned_boxes_use_all_24_rotations_and_no_mirror(void **state) {
  (void)state;
  enum { ROW = 9, LAYER = 81 };
  mesh m = open_mesh("turned:8");
  bool seen[6][6] = {{false}};
  int rotations = 0;
  for (int64_t e = 0; e < m.nelements; e++) {
    int axis[3], sign = 1, direction[3];
    for (int a = 0; a < 3; a++) {
      int step = m.corners[8 * e + (1 << a)] - m.corners[8 * e];
      axis[a] = abs(step) == 1 ? 0 : abs(step) == ROW ? 1 : 2;
      if (axis[a] == 2) assert_int_equal(abs(step), LAYER);
      direction[a] = 2 * axis[a] + (step < 0);
      sign *= step < 0 ? -1 : 1;
    }
    assert_int_equal(sign, axis[1] == (axis[0] + 1) % 3 ? 1 : -1);
    rotations += !seen[direction[0]][direction[1]];
    seen[direction[0]][direction[1]] = true;
  }
  assert_int_equal(rotations, 24);
  mesh_free(&m);
}

/* A cube of 4 x 4 x 4 cells has 6 * 16 squares outside, each cut into 6 faces. Any other face that
 * one element alone has would be a crack. */
static void the_unstructured_mesh_is_irregular_and_has_no_cracks(void **state) {
  (void)state;
  static const int face_centres[] = {4, 10, 12, 14, 16, 22};
  mesh m = open_mesh("unstructured:1536");
  mesh_points points = number_all(&m, 2);
  int *copies = count_copies(&points), outer_faces = 0, valences = 0;
  bool seen[64] = {false};
  for (int64_t e = 0; e < m.nelements; e++) {
    for (int f = 0; f < 6; f++) {
      int count = copies[points.ids[27 * e + face_centres[f]]];
      assert_in_range(count, 1, 2);
      outer_faces += count == 1;
    }
    for (int corner = 0; corner <= 2; corner += 2) {
      int valence = copies[points.ids[27 * e + corner]];
      assert_in_range(valence, 1, 48);
      valences += !seen[valence];
      seen[valence] = true;
    }
  }
  assert_int_equal(outer_faces, 6 * 16 * 6);
  assert_true(valences > 12);
  free(copies);
  mesh_points_free(&points);
  mesh_free(&m);
}

static void shuffling_moves_most_elements(void **state) {
  (void)state;
  mesh plain = open_mesh("box:5"), shuffled = open_mesh("shuffled:box:5");
  int unmoved = 0;
  for (int e = 0; e < 125; e++) unmoved += plain.corners[8 * e] == shuffled.corners[8 * e];
  assert_in_range(unmoved, 0, 10);
  mesh_free(&plain);
  mesh_free(&shuffled);
}

static void ranks_get_consecutive_pieces_of_one_numbering(void **state) {
  (void)state;
  mesh m = open_mesh("turned:3x2x2");
  mesh_points whole = number_all(&m, 3), piece;
  mesh_error error;
  for (int nranks = 2; nranks < 20; nranks += 3) {
    int64_t done = 0;
    for (int rank = 0; rank < nranks; rank++) {
      assert_true(mesh_number(&m, 3, rank, nranks, &piece, &error));
      assert_in_range(piece.nelements, 12 / nranks, 12 / nranks + 1);
      if (piece.n) assert_memory_equal(piece.ids, whole.ids + done, (size_t)piece.n * 8);
      done += piece.n;
      mesh_points_free(&piece);
    }
    assert_int_equal(done, whole.n);
  }
  mesh_points_free(&whole);
  mesh_free(&m);
}

static int64_t count_ids(const mesh *m, int part, int nparts) {
  mesh_points points;
  mesh_error error;
  assert_true(mesh_number(m, 1, part, nparts, &points, &error));
  int *copies = count_copies(&points);
  int64_t count = 0;
  for (int64_t id = 0; id < points.id_limit; id++) count += copies[id] > 0;
  free(copies);
  mesh_points_free(&points);
  return count;
}

static void a_shuffled_box_is_cut_into_cubes_and_runs_of_parts_too(void **state) {
  (void)state;
  mesh m = open_mesh("shuffled:turned:16x8x4");
  assert_true(mesh_partition(&m, 64, &(mesh_error){""}));
  for (int part = 0; part < 64; part++) assert_int_equal(count_ids(&m, part, 64), 3 * 3 * 3);
  for (int part = 0; part < 8; part++) assert_int_equal(count_ids(&m, part, 8), 5 * 5 * 5);
  mesh_free(&m);
}

static uint64_t hash_elements(const mesh *m) {
  uint64_t sum = 0;
  for (int64_t e = 0; e < m->nelements; e++) {
    uint64_t hash = 0;
    for (int c = 0; c < 1 << m->dimension; c++)
      hash = mesh_hash(hash + (uint64_t)m->corners[(e << m->dimension) + c]);
    sum += hash;
  }
  return sum;
}

/* Without the cut, the parts of a shuffled mesh would share nearly all their vertices. */
static void any_count_of_parts_keeps_the_elements_and_shares_few_vertices(void **state) {
  (void)state;
  static const int counts[] = {1, 3, 7, 12, 1500, 4000};
  for (int i = 0; i < COUNT(counts); i++) {
    mesh m = open_mesh(i % 2 ? "shuffled:unstructured:1500" : "shuffled:unstructured2d:1500");
    const uint64_t before = hash_elements(&m);
    assert_true(mesh_partition(&m, counts[i], &(mesh_error){""}));
    assert_int_equal(hash_elements(&m), before);
    const int nparts = counts[i] <= 12 ? counts[i] : 8;
    int64_t listed = 0;
    for (int part = 0; part < nparts; part++) listed += count_ids(&m, part, nparts);
    assert_in_range(listed, m.nvertices, m.nvertices * 3 / 2);
    mesh_free(&m);
  }
}

static void bad_specs_are_refused_with_their_cause(void **state) {
  (void)state;
  static const char *const malformed[] = {"box:0",       "box:-1",          "box:2x",
                                          "box:1.5",     "box:4,4",         "box:2x2x2x2",
                                          "box2d:2x2x2", "unstructured:2x2"};
  for (int i = 0; i < COUNT(malformed); i++) assert_refused(malformed[i], "the size must be");
  static const char *const absurd[] = {"box:257", "box:4294967296x4294967296x4294967296",
                                       "turned2d:99999999999999999999999", "unstructured:16777217"};
  for (int i = 0; i < COUNT(absurd); i++) assert_refused(absurd[i], "limit of 16777216 elements");
  assert_refused("sphere:3", "no such file or built-in mesh");
  assert_refused("", "no such file or built-in mesh");
}

static void absurd_orders_are_refused_with_their_cause(void **state) {
  (void)state;
  static const struct {
    int order;
    const char *cause;
  } cases[] = {{0, "outside 1 to 127"}, {INT32_MAX, "outside 1 to 127"}, {127, "points on a rank"}};
  mesh m = open_mesh("box:16");
  for (int i = 0; i < COUNT(cases); i++) {
    mesh_points points;
    mesh_error error;
    assert_false(mesh_number(&m, cases[i].order, 0, 1, &points, &error));
    assert_non_null(strstr(error.text, cases[i].cause));
  }
  mesh_free(&m);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(boxes_have_the_counts_of_a_lattice),
      cmocka_unit_test(points_share_an_id_exactly_when_they_coincide),
      cmocka_unit_test(turned_boxes_use_all_24_rotations_and_no_mirror),
      cmocka_unit_test(the_unstructured_mesh_is_irregular_and_has_no_cracks),
      cmocka_unit_test(shuffling_moves_most_elements),
      cmocka_unit_test(ranks_get_consecutive_pieces_of_one_numbering),
      cmocka_unit_test(a_shuffled_box_is_cut_into_cubes_and_runs_of_parts_too),
      cmocka_unit_test(any_count_of_parts_keeps_the_elements_and_shares_few_vertices),
      cmocka_unit_test(bad_specs_are_refused_with_their_cause),
      cmocka_unit_test(absurd_orders_are_refused_with_their_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
