#include "box_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const int tensor_corner[8] = {0, 1, 3, 2, 4, 5, 7, 6};
const int face_corners[2][6][4] = {
    {{1, 4}, {2, 3}, {1, 2}, {4, 3}},
    {{1, 5, 8, 4}, {2, 6, 7, 3}, {1, 2, 6, 5}, {4, 3, 7, 8}, {1, 2, 3, 4}, {5, 6, 7, 8}}};

box_file *new_box(int x, int y, int z, int periodic) {
  box_file *b = calloc(1, sizeof *b);
  char spec[64];
  snprintf(spec, sizeof spec, z ? "turned:%dx%dx%d" : "turned:%dx%d", x, y, z);
  *b = (box_file){.size = {x, y, z}, .periodic = periodic, .elements = open_mesh(spec)};
  return b;
}

int coordinate(const box_file *b, int32_t vertex, int axis) {
  for (int a = 0; a < axis; a++) vertex /= b->size[a] + 1;
  return vertex % (b->size[axis] + 1);
}

double position_of(const box_file *b, int32_t vertex, int axis) {
  return 0.1 * (axis + 1) * coordinate(b, vertex, axis);
}

int32_t vertex_at(const box_file *b, int element, int file_corner) {
  return b->elements.corners[(element << b->elements.dimension) + tensor_corner[file_corner]];
}

void put(box_file *b, uint64_t value, int bytes) {
  assert_true(b->length + 8 <= sizeof b->bytes);
  for (int i = 0; i < bytes; i++)
    b->bytes[b->length++] = (unsigned char)(value >> 8 * (b->big_endian ? bytes - 1 - i : i));
}

void put_i32(box_file *b, int64_t value) { put(b, (uint64_t)value, 4); }

void put_f64(box_file *b, double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  put(b, bits, 8);
}

void overwrite_i32(box_file *b, size_t at, int32_t value) {
  size_t length = b->length;
  b->length = at;
  put_i32(b, value);
  b->length = length;
}

int face_at(const box_file *b, int element, int axis, int level) {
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

void free_box(box_file *b) {
  mesh_free(&b->elements);
  free(b);
}

/* Neither the name nor its ending tells the reader the format. */
const char *saved_path(void) {
  static char path[64];
  snprintf(path, sizeof path, "./box %ld.MESH", (long)getpid());
  return path;
}

const char *save(const void *bytes, size_t length) {
  remove(saved_path()); /* truncating would make some file systems flush */
  FILE *file = fopen(saved_path(), "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(bytes, 1, length, file), length);
  assert_int_equal(fclose(file), 0);
  return saved_path();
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

void assert_reads_as_its_lattice(const box_file *b, int order) {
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

static void mutate(box_file *b, size_t spared, uint64_t *random) {
  static const int32_t edges[] = {0, -1, 1, 2, 3, 5, 6, 1000004, INT32_MAX, INT32_MIN, 0x7ff80000};
  uint64_t choice = mesh_random(random);
  size_t at = 4 * (size_t)(mesh_random(random) % ((b->length - spared) / 4));
  if (choice & 1)
    overwrite_i32(b, at, edges[(choice >> 1) % (sizeof edges / sizeof *edges)]);
  else
    b->bytes[at + (choice >> 1 & 3)] ^= (unsigned char)(1 << (choice >> 3 & 7));
}

void assert_mutations_are_safe(box_file *const originals[2], size_t spared) {
  uint64_t random = 2026;
  int accepted = 0, rounds = 4000;
  for (int round = 0; round < rounds; round++) {
    box_file b = *originals[round % 2];
    for (int count = 0; count <= round % 5; count++) mutate(&b, spared, &random);
    mesh m;
    mesh_error error;
    if (!mesh_open(save(b.bytes, b.length), &m, &error)) {
      assert_true(strlen(error.text) > strlen("mesh '': ") + strlen(saved_path()));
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
}
