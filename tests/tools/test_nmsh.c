/* The .nmsh reader, on boxes of turned elements that the test writes as Neko would. */
#include "box_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Sparse, as nothing promises that a file's ids are not. */
static int32_t file_id(int32_t vertex) { return 1 + 1000003 * vertex; }

static int32_t periodic_id(const box_file *b, int32_t vertex) {
  int32_t image = vertex;
  for (int a = 0, step = 1; a < 3; step *= b->size[a++] + 1)
    if (b->periodic >> a & 1 && coordinate(b, vertex, a) == b->size[a]) image -= step * b->size[a];
  return file_id(image);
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
  box_file *b = new_box(x, y, z, periodic);
  put_i32(b, b->elements.nelements);
  put_i32(b, b->elements.dimension);
  for (int e = 0; e < b->elements.nelements; e++) {
    put_i32(b, e + 1);
    for (int i = 0; i < 1 << b->elements.dimension; i++) {
      put_i32(b, file_id(vertex_at(b, e, i)));
      for (int a = 0; a < 3; a++) put_f64(b, position_of(b, vertex_at(b, e, i), a));
    }
  }
  put_zones(b);
  put_i32(b, 1); /* one curve, of zeros */
  b->length += 532;
  return b;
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

static void older_layouts_are_named(void **state) {
  (void)state;
  box_file *b = make_box(2, 1, 1, 1);
  const size_t curves_at = b->length - 536, nzones = (curves_at - b->zones_at) / 36;
  assert_refused(save(b->bytes, b->zones_at), "older layout of Neko's, with no count of zones");
  assert_refused(save(b->bytes, curves_at), "older layout of Neko's, with no count of curves");
  assert_refused(save(b->bytes, curves_at + 4 + 356), "older layout of Neko's, with curves of 8");
  unsigned char *zones = b->bytes + b->zones_at + 4;
  for (size_t z = 0; z < nzones; z++) {
    memmove(zones + 20 * z, zones + 36 * z, 16);
    memmove(zones + 20 * z + 16, zones + 36 * z + 32, 4);
  }
  assert_refused(save(b->bytes, b->zones_at + 4 + 20 * nzones),
                 "': in an older layout of Neko's, with zones of 20 bytes");
  b->length = b->zones_at;
  static const int32_t walls_inlets_outlets[] = {2, 1, 0, 1, 3, 2, 3, 1, 1};
  for (int i = 0; i < 9; i++) put_i32(b, walls_inlets_outlets[i]);
  assert_refused(save(b->bytes, b->length), "older layout of Neko's, with zones of 8 bytes");
  free_box(b);
}

static void foreign_files_are_named(void **state) {
  (void)state;
  assert_refused(save("$MeshFormat\n2.2 0 8\n", 20), "Gmsh");
  assert_refused(save("\xef\xbb\xbf$MeshFormat\r\n4.1 1 8\r\n", 25), "gmsh2nek");
  assert_refused(save(" ****** PARAMETERS *****\n 2.6\n", 30), "reatore2");
  assert_refused(save("#v002      512  3", 17), "Nek5000");
  assert_refused(save("\x1f\x8b\x08\0\0\0\0\0\0\3", 10), "gzip");
  assert_refused(save("\0\0\0\1\0\0\0\3", 8), "big-endian");
  assert_refused(save("x,y,z\r\n1,2,3\r\n", 14), "not a .nmsh file");
  assert_refused("./", "a folder");
  assert_refused("/dev/null", "not a file");
  assert_refused("./absent.nmsh", "No such file");
}

static void a_name_explains_a_file_that_has_no_mark(void **state) {
  (void)state;
  static const char *const cases[][2] = {{"rea", "reatore2"},
                                         {"REA", "reatore2"},
                                         {"msh", "gmsh2nek"},
                                         {"re2", "does not start with #v0"},
                                         {"nmsh", "its dimension reads"}};
  box_file *b = make_box(1, 1, 1, 0);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    char path[100];
    snprintf(path, sizeof path, "%s.%s", saved_path(), cases[i][0]);
    assert_int_equal(rename(save("my own title\n 2.6\n", 18), path), 0);
    assert_refused(path, cases[i][1]);
    assert_int_equal(rename(save(b->bytes, b->length), path), 0);
    mesh m = open_mesh(path);
    assert_int_equal(m.nelements, 1);
    mesh_free(&m);
    remove(path);
  }
  free_box(b);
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

static void mutated_files_are_refused_or_give_consistent_ids(void **state) {
  (void)state;
  box_file *originals[] = {make_box(2, 1, 2, 7), make_box(2, 3, 0, 3)};
  assert_mutations_are_safe(originals, 532);
  free_box(originals[0]);
  free_box(originals[1]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(boxes_of_any_width_and_periodicity_read_as_their_lattice),
      cmocka_unit_test(trailing_bytes_are_ignored),
      cmocka_unit_test(a_file_cut_anywhere_is_called_truncated),
      cmocka_unit_test(older_layouts_are_named),
      cmocka_unit_test(foreign_files_are_named),
      cmocka_unit_test(a_name_explains_a_file_that_has_no_mark),
      cmocka_unit_test(damage_is_named),
      cmocka_unit_test(mutated_files_are_refused_or_give_consistent_ids),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  remove(saved_path());
  return failures;
}
