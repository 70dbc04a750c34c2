/* The .re2 reader, on boxes of turned elements that the test writes as Nek5000's tools would. */
#include "box_file.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int version;
  bool big_endian;
  bool solid;     /* the last element is, so only the second list has all the faces */
  double noise;   /* on each coordinate, as a part of the local spacing */
  double grading; /* of the spacing along y, from one layer to the next */
  double sector;  /* bends x round the z axis, through this angle */
} style;

static void put_real(box_file *b, const style *s, double value) {
  const float narrow = (float)value;
  uint32_t bits;
  memcpy(&bits, &narrow, sizeof bits);
  if (s->version == 1)
    put(b, bits, 4);
  else
    put_f64(b, value);
}

static void put_whole(box_file *b, const style *s, int value) {
  if (s->version == 1)
    put_i32(b, value);
  else
    put_f64(b, value);
}

static void put_record(box_file *b, const style *s, const int numbers[4], const char *type) {
  put_whole(b, s, numbers[0]);
  put_whole(b, s, numbers[1]);
  for (int i = 0; i < 5; i++) put_real(b, s, i < 2 ? numbers[2 + i] : 0);
  b->length += (size_t)sprintf((char *)b->bytes + b->length, "%-*s", s->version == 1 ? 4 : 8, type);
}

static double place(const box_file *b, const style *s, int32_t vertex, int axis) {
  if (s->sector && axis < 2) {
    const double angle = -s->sector * coordinate(b, vertex, 0) / b->size[0];
    return (1 + position_of(b, vertex, 1)) * (axis ? sin(angle) : cos(angle));
  }
  const double spacing = s->grading ? pow(s->grading, coordinate(b, vertex, 1)) : 1;
  uint64_t random = b->length;
  return (s->grading && axis == 1 ? spacing : position_of(b, vertex, axis)) +
         s->noise * fmin(spacing, 0.1) * ((double)(mesh_random(&random) % 201) / 100 - 1);
}

static void put_boundaries(box_file *b, const style *s) {
  static const int file_face[] = {4, 2, 1, 3, 5, 6};
  int count = 0;
  for (int a = 0; a < b->elements.dimension; a++) count += (int)b->elements.nelements / b->size[a];
  b->zones_at = b->length;
  put_whole(b, s, 2 * count);
  for (int a = 0, step = 1; a < b->elements.dimension; step *= b->size[a++])
    for (int e = 0; e < b->elements.nelements; e++) {
      if (e / step % b->size[a] != 0) continue;
      const int last = e + step * (b->size[a] - 1);
      const int low = file_face[face_at(b, e, a, 0)],
                high = file_face[face_at(b, last, a, b->size[a])];
      const char *type = b->periodic >> a & 1 ? "P" : "W";
      put_record(b, s, (int[]){e + 1, low, last + 1, high}, type);
      put_record(b, s, (int[]){last + 1, high, e + 1, low}, type);
    }
}

static box_file *make_box(int x, int y, int z, int periodic, style s) {
  box_file *b = new_box(x, y, z, periodic);
  const int count = (int)b->elements.nelements, dimension = b->elements.dimension;
  char header[80];
  if (s.version == 4)
    sprintf(header, "#v004%16d%3d%16d%4d hdr", count, dimension, count - s.solid, 1 + s.solid);
  else
    sprintf(header, "#v00%d%9d%3d%9d this is the hdr", s.version, count, dimension,
            count - s.solid);
  b->length = (size_t)sprintf((char *)b->bytes, "%-80s", header);
  b->big_endian = s.big_endian;
  put_real(b, &(style){.version = 1}, 6.54321);
  for (int e = 0; e < count; e++) {
    put_whole(b, &s, 0);
    for (int a = 0; a < dimension; a++)
      for (int i = 0; i < 1 << dimension; i++) put_real(b, &s, place(b, &s, vertex_at(b, e, i), a));
  }
  put_whole(b, &s, 1);
  put_record(b, &s, (int[]){1, 1, 7, 0}, "C");
  if (s.solid) put_whole(b, &s, 0);
  put_boundaries(b, &s);
  return b;
}

static void assert_reads(int x, int y, int z, int periodic, style s) {
  box_file *b = make_box(x, y, z, periodic, s);
  assert_reads_as_its_lattice(b, 1);
  assert_reads_as_its_lattice(b, 3);
  free_box(b);
}

static void every_version_and_byte_order_reads_as_its_lattice(void **state) {
  (void)state;
  for (int form = 0; form < 8; form++)
    for (int shape = 0; shape < 3 * 3 * 4; shape++)
      for (int z = shape / 9, periodic = 0; periodic < (z ? 8 : 4); periodic++)
        assert_reads(1 + shape % 3, 1 + shape / 3 % 3, z, periodic,
                     (style){.version = 1 + form / 2, .big_endian = form % 2});
}

static void a_solid_takes_its_periodic_faces_from_the_second_list(void **state) {
  (void)state;
  for (int version = 1; version <= 4; version++)
    assert_reads(3, 2, 2, 5, (style){.version = version, .solid = true});
}

static void rounded_corners_join_and_thin_layers_do_not(void **state) {
  (void)state;
  assert_reads(3, 3, 3, 7, (style){.version = 2, .noise = 3e-3});
  assert_reads(2, 12, 2, 5, (style){.version = 2, .noise = 1e-3, .grading = 8});
  assert_reads(2, 12, 2, 0, (style){.version = 2, .noise = 1e-3, .grading = 0.125});
}

static void the_sides_of_a_sector_are_periodic(void **state) {
  (void)state;
  for (int z = 0; z <= 2; z++)
    for (int sixths = 1; sixths < 6; sixths++)
      assert_reads(4, 2, z, z ? 5 : 1, (style){.version = 4, .sector = sixths * M_PI / 6});
}

static void further_lists_and_trailing_bytes_are_ignored(void **state) {
  (void)state;
  const style s = {.version = 2};
  box_file *b = make_box(2, 2, 2, 1, s);
  b->periodic = 7;
  put_boundaries(b, &s);
  b->periodic = 1;
  assert_reads_as_its_lattice(b, 3);
  assert_refused(save(b->bytes, b->length - 1), "truncated");
  memset(b->bytes + b->length, '\n', 99);
  b->length += 99;
  assert_reads_as_its_lattice(b, 3);
  free_box(b);
}

static void a_file_cut_anywhere_is_called_truncated(void **state) {
  (void)state;
  for (int version = 1; version <= 4; version += 3) {
    box_file *b = make_box(2, 1, 1, 1, (style){.version = version, .solid = true});
    for (size_t length = 1; length < b->length; length++)
      assert_refused(save(b->bytes, length), "truncated");
    free_box(b);
  }
}

static void a_damaged_header_is_named(void **state) {
  (void)state;
  static const char *const cases[][2] = {{"#v005 8 3 8", "version is not one of"},
                                         {"#v002 8 3", "lacks a count"},
                                         {"#v004 8 3 8 hdr", "lacks a count"},
                                         {"#v002 8 1 8", "dimension reads 1"},
                                         {"#v002 8 8 8", ".co2"},
                                         {"#v002 0 3 0", "no elements"},
                                         {"#v002 -8 3 8", "claims -8 elements"},
                                         {"#v002 8 3 9", "9 fluid elements among 8"},
                                         {"#v002 16000000 3 8", "its 16000000 elements need"},
                                         {"#v004 99999999999999999999 3 8 1", "elements need"},
                                         {"#v004 8 3 8 2", "before the count of boundary faces"}};
  box_file *b = make_box(2, 2, 2, 1, (style){.version = 2});
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    memset(b->bytes, ' ', 80);
    memcpy(b->bytes, cases[i][0], strlen(cases[i][0]));
    assert_refused(save(b->bytes, b->length), cases[i][1]);
  }
  free_box(b);
}

static void damage_is_named(void **state) {
  (void)state;
  box_file *b = make_box(3, 3, 3, 1, (style){.version = 2});
  const size_t record = b->zones_at + 8;
  const struct {
    size_t at;
    double value;
    const char *cause;
  } cases[] = {{76, 0, "byte order"},
               {92, NAN, "element 1 has the coordinate nan"},
               {92, -INFINITY, "element 1 has the coordinate -inf"},
               {b->zones_at - 72, 1e15, "curved sides need"},
               {b->zones_at - 72, 0.5, "count of curved sides is no count"},
               {b->zones_at, -1, "count of boundary faces is no count"},
               {record, 28, "record 1 names an element outside 1 to 27"},
               {record + 8, 7, "record 1 names a face outside 1 to 6"},
               {record + 16, NAN, "record 1 names an element outside"},
               {record + 16, 2, "does not name it in return"},
               {record + 24, 0, "record 1 names a face outside"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    box_file damaged = *b;
    damaged.length = cases[i].at;
    put_f64(&damaged, cases[i].value);
    assert_refused(save(damaged.bytes, b->length), cases[i].cause);
  }
  memset(b->bytes + 84 + 200, 0, 200);
  assert_refused(save(b->bytes, b->length), "element 2 has two corners at one position");
  free_box(b);
  b = make_box(2, 2, 2, 1, (style){.version = 2, .noise = 0.9});
  assert_refused(save(b->bytes, b->length), "has another shape");
  free_box(b);
}

static void mutated_files_are_refused_or_give_consistent_ids(void **state) {
  (void)state;
  box_file *originals[] = {make_box(2, 1, 2, 7, (style){.version = 4}),
                           make_box(2, 3, 0, 3, (style){.version = 1, .big_endian = true})};
  assert_mutations_are_safe(originals, 0);
  free_box(originals[0]);
  free_box(originals[1]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_version_and_byte_order_reads_as_its_lattice),
      cmocka_unit_test(a_solid_takes_its_periodic_faces_from_the_second_list),
      cmocka_unit_test(rounded_corners_join_and_thin_layers_do_not),
      cmocka_unit_test(the_sides_of_a_sector_are_periodic),
      cmocka_unit_test(further_lists_and_trailing_bytes_are_ignored),
      cmocka_unit_test(a_file_cut_anywhere_is_called_truncated),
      cmocka_unit_test(a_damaged_header_is_named),
      cmocka_unit_test(damage_is_named),
      cmocka_unit_test(mutated_files_are_refused_or_give_consistent_ids),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  remove(saved_path());
  return failures;
}
