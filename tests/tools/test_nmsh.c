/* The .nmsh reader, on boxes of turned elements that the test writes as Neko would. */
#include "mesh_checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATH "./test_nmsh.nmsh"

static const int tensor_corner[8] = {0, 1, 3, 2, 4, 5, 7, 6};
static const int face_corners[2][6][4] = {
    {{1, 4}, {2, 3}, {1, 2}, {4, 3}},
    {{1, 5, 8, 4}, {2, 6, 7, 3}, {1, 2, 6, 5}, {4, 3, 7, 8}, {1, 2, 3, 4}, {5, 6, 7, 8}}};

typedef struct {
  int size[3];  /* size[2] is 0 in 2-D */
  int periodic; /* a bit for each axis */
  mesh elements;
  size_t length, zones_at;
  unsigned char bytes[1 << 15];
} box_file;

static int coordinate(const box_file *b, int32_t vertex, int axis) {
  for (int a = 0; a < axis; a++) vertex /= b->size[a] + 1;
  return vertex % (b->size[axis] + 1);
}

/* Sparse, as nothing promises that a file's ids are not. */
static int32_t file_id(int32_t vertex) { return 1 + 1000003 * vertex; }

static int32_t periodic_id(const box_file *b, int32_t vertex) {
  int32_t image = vertex;
  for (int a = 0, step = 1; a < 3; step *= b->size[a++] + 1)
    if (b->periodic >> a & 1 && coordinate(b, vertex, a) == b->size[a]) image -= step * b->size[a];
  return file_id(image);
}

static int32_t vertex_at(const box_file *b, int element, int file_corner) {
  return b->elements.corners[(element << b->elements.dimension) + tensor_corner[file_corner]];
}

static void put(box_file *b, uint64_t value, int bytes) {
  assert_true(b->length + 8 <= sizeof b->bytes);
  for (int i = 0; i < bytes; i++) b->bytes[b->length++] = (unsigned char)(value >> 8 * i);
}

static void put_i32(box_file *b, int64_t value) { put(b, (uint64_t)value, 4); }

static void overwrite_i32(box_file *b, size_t at, int32_t value) {
  size_t length = b->length;
  b->length = at;
  put_i32(b, value);
  b->length = length;
}

/* The element's face that lies where `axis` is `level`. */
static int face_at(const box_file *b, int element, int axis, int level) {
  int dimension = b->elements.dimension;
  for (int face = 0;; face++) {
    bool all = true;
    for (int i = 0; i < 1 << (dimension - 1); i++) {
      int32_t vertex = vertex_at(b, element, face_corners[dimension - 2][face][i] - 1);
      all = all && coordinate(b, vertex, axis) == level;
    }
    if (all) return face;
  }
}

static void put_zone(box_file *b, int element, int partner, int axis, int level) {
  int dimension = b->elements.dimension, face = face_at(b, element, axis, level);
  put_i32(b, element + 1);
  put_i32(b, face + 1);
  put_i32(b, partner + 1);
  put_i32(b, face_at(b, partner, axis, b->size[axis] - level) + 1);
  for (int i = 0; i < 4; i++) {
    int corner = face_corners[dimension - 2][face][i];
    put_i32(b, corner ? periodic_id(b, vertex_at(b, element, corner - 1)) : 0);
  }
  put_i32(b, b->periodic >> axis & 1 ? 5 : 7);
}

static void put_zones(box_file *b) {
  int count = 0;
  b->zones_at = b->length;
  put_i32(b, 0);
  for (int a = 0, step = 1; a < b->elements.dimension; step *= b->size[a++])
    for (int e = 0; e < b->elements.nelements; e++) {
      if (e / step % b->size[a] != 0) continue;
      put_zone(b, e, e + step * (b->size[a] - 1), a, 0);
      put_zone(b, e + step * (b->size[a] - 1), e, a, b->size[a]);
      count += 2;
    }
  overwrite_i32(b, b->zones_at, count);
}

static box_file *make_box(int x, int y, int z, int periodic) {
  box_file *b = calloc(1, sizeof *b);
  char spec[64];
  snprintf(spec, sizeof spec, z ? "turned:%dx%dx%d" : "turned:%dx%d", x, y, z);
  *b = (box_file){.size = {x, y, z}, .periodic = periodic, .elements = open_mesh(spec)};
  put_i32(b, b->elements.nelements);
  put_i32(b, b->elements.dimension);
  for (int e = 0; e < b->elements.nelements; e++) {
    put_i32(b, e + 1);
    for (int i = 0; i < 1 << b->elements.dimension; i++) {
      put_i32(b, file_id(vertex_at(b, e, i)));
      for (int a = 0; a < 3; a++) {
        double position = 0.1 * (a + 1) * coordinate(b, vertex_at(b, e, i), a);
        uint64_t bits;
        memcpy(&bits, &position, sizeof bits);
        put(b, bits, 8);
      }
    }
  }
  put_zones(b);
  put_i32(b, 1); /* one curve, of zeros */
  b->length += 532;
  return b;
}

static void free_box(box_file *b) {
  mesh_free(&b->elements);
  free(b);
}

static const char *save(const void *bytes, size_t length) {
  remove(PATH); /* truncating would make some file systems flush */
  FILE *file = fopen(PATH, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(bytes, 1, length, file), length);
  assert_int_equal(fclose(file), 0);
  return PATH;
}

static uint64_t place_of(const box_file *b, int order, int element, int64_t point) {
  int dimension = b->elements.dimension;
  uint64_t place = 0, corners[8];
  for (int a = 0; a < dimension; a++) {
    for (int c = 0; c < 1 << dimension; c++)
      corners[c] = (uint64_t)coordinate(b, b->elements.corners[(element << dimension) + c], a);
    uint64_t position = interpolate(corners, dimension, order, point);
    uint64_t period = (uint64_t)b->size[a] * order * order * (dimension == 3 ? order : 1);
    place = place << 20 | (b->periodic >> a & 1 ? position % period : position);
  }
  return place;
}

static void assert_reads_as_its_lattice(const box_file *b, int order) {
  mesh m = open_mesh(save(b->bytes, b->length));
  mesh_points points = number_all(&m, order);
  int64_t expected = 1, each = points.n / m.nelements;
  for (int a = 0; a < 3; a++) expected *= b->size[a] * order + !(b->periodic >> a & 1);
  assert_int_equal(points.distinct, expected);
  uint64_t *places = calloc((size_t)points.n, sizeof *places);
  for (int64_t i = 0; i < points.n; i++) places[i] = place_of(b, order, (int)(i / each), i % each);
  assert_ids_match_places(&points, places);
  mesh_points_free(&points);
  mesh_free(&m);
}

static void boxes_of_any_width_and_periodicity_read_as_their_lattice(void **state) {
  (void)state;
  for (int shape = 0; shape < 3 * 3 * 4; shape++) {
    int z = shape / 9;
    for (int periodic = 0; periodic < (z ? 8 : 4); periodic++) {
      box_file *b = make_box(1 + shape % 3, 1 + shape / 3 % 3, z, periodic);
      assert_reads_as_its_lattice(b, 1);
      assert_reads_as_its_lattice(b, 4);
      free_box(b);
    }
  }
}

static void trailing_bytes_are_ignored(void **state) {
  (void)state;
  box_file *b = make_box(2, 2, 2, 1);
  memset(b->bytes + b->length, 0xff, 999);
  b->length += 999;
  assert_reads_as_its_lattice(b, 3);
  free_box(b);
}

static void a_file_cut_anywhere_is_called_truncated(void **state) {
  (void)state;
  box_file *b = make_box(2, 1, 1, 1);
  assert_refused(save(b->bytes, 0), "empty");
  for (size_t length = 1; length < b->length; length++)
    assert_refused(save(b->bytes, length), "truncated");
  free_box(b);
}

static void foreign_files_are_named(void **state) {
  (void)state;
  assert_refused(save("$MeshFormat\n2.2 0 8\n", 20), "Gmsh");
  assert_refused(save("#v002      512  3", 17), "Nek5000");
  assert_refused(save("\x1f\x8b\x08\0\0\0\0\0\0\3", 10), "gzip");
  assert_refused(save("\0\0\0\1\0\0\0\3", 8), "big-endian");
  assert_refused(save("x,y,z\r\n1,2,3\r\n", 14), "not a .nmsh file");
  assert_refused("./", "a folder");
  assert_refused("/dev/null", "not a file");
  assert_refused("./absent.nmsh", "No such file");
}

static void damage_is_named(void **state) {
  (void)state;
  box_file *b = make_box(3, 3, 3, 1);
  size_t zone = b->zones_at + 4, second_element = 8 + 4 + 8 * 28;
  const struct {
    size_t at;
    int32_t value;
    const char *cause;
  } cases[] = {{0, INT32_MAX, "its 2147483647 elements need"},
               {0, -5, "claims -5 elements"},
               {0, 0, "no elements"},
               {4, 4, "dimension reads 4"},
               {12, 0, "vertex id 0"},
               {12, file_id(vertex_at(b, 0, 5)), "at two corners"},
               {second_element, 1, "two elements have the id 1"},
               {b->zones_at, INT32_MAX, "zones need"},
               {b->zones_at, INT32_MIN, "claims -2147483648 zones"},
               {zone, 28, "names element 28"},
               {zone + 4, 7, "names face 7"},
               {zone + 8, 14, "different vertex ids"},
               {zone + 12, 0, "names face 0"},
               {b->length - 536, 2, "curves need"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    box_file damaged = *b;
    overwrite_i32(&damaged, cases[i].at, cases[i].value);
    assert_refused(save(damaged.bytes, damaged.length), cases[i].cause);
  }
  free_box(b);
}

static void mutate(box_file *b, uint64_t *random) {
  static const int32_t edges[] = {0, -1, 1, 2, 3, 5, 6, 1000004, INT32_MAX, INT32_MIN, 0x7ff80000};
  uint64_t choice = mesh_random(random);
  size_t at = 4 * (size_t)(mesh_random(random) % ((b->length - 532) / 4));
  if (choice & 1)
    overwrite_i32(b, at, edges[(choice >> 1) % (sizeof edges / sizeof *edges)]);
  else
    b->bytes[at + (choice >> 1 & 3)] ^= (unsigned char)(1 << (choice >> 3 & 7));
}

static void mutated_files_are_refused_or_give_consistent_ids(void **state) {
  (void)state;
  box_file *originals[] = {make_box(2, 1, 2, 7), make_box(2, 3, 0, 3)};
  uint64_t random = 2026;
  int accepted = 0, rounds = 4000;
  for (int round = 0; round < rounds; round++) {
    box_file b = *originals[round % 2];
    for (int count = 0; count <= round % 5; count++) mutate(&b, &random);
    mesh m;
    mesh_error error;
    if (!mesh_open(save(b.bytes, b.length), &m, &error)) {
      assert_true(strlen(error.text) > strlen("mesh '" PATH "': "));
      continue;
    }
    accepted++;
    mesh_points points = number_all(&m, 3);
    uint64_t *places = calloc((size_t)points.n, sizeof *places);
    memcpy(places, points.ids, (size_t)points.n * sizeof *places);
    assert_ids_match_places(&points, places); /* in range, and as many as `distinct` says */
    mesh_points_free(&points);
    mesh_free(&m);
  }
  assert_in_range(accepted, rounds / 10, rounds - rounds / 10);
  free_box(originals[0]);
  free_box(originals[1]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(boxes_of_any_width_and_periodicity_read_as_their_lattice),
      cmocka_unit_test(trailing_bytes_are_ignored),
      cmocka_unit_test(a_file_cut_anywhere_is_called_truncated),
      cmocka_unit_test(foreign_files_are_named),
      cmocka_unit_test(damage_is_named),
      cmocka_unit_test(mutated_files_are_refused_or_give_consistent_ids),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  remove(PATH);
  return failures;
}
