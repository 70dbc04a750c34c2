/* A box of turned elements, which a test writes as a mesh file and expects to read back. */
#ifndef SEAM_TESTS_BOX_FILE_H
#define SEAM_TESTS_BOX_FILE_H

#include "mesh_checks.h"

typedef struct {
  int size[3];  /* size[2] is 0 in 2-D */
  int periodic; /* a bit for each axis */
  mesh elements;
  bool big_endian;
  size_t length, zones_at; /* where the boundary faces start */
  unsigned char bytes[1 << 15];
} box_file;

/* In 2-D and 3-D, the corners of the faces -r, +r, -s, +s, -t and +t, in file order from 1. */
extern const int face_corners[2][6][4];

box_file *new_box(int x, int y, int z, int periodic);
void free_box(box_file *b);

int32_t vertex_at(const box_file *b, int element, int file_corner);
int coordinate(const box_file *b, int32_t vertex, int axis);
double position_of(const box_file *b, int32_t vertex, int axis);

/* The element's face that lies where `axis` is `level`. */
int face_at(const box_file *b, int element, int axis, int level);

void put(box_file *b, uint64_t value, int bytes);
void put_i32(box_file *b, int64_t value);
void put_f64(box_file *b, double value);
void overwrite_i32(box_file *b, size_t at, int32_t value);

/* Both return the path. */
const char *save(const void *bytes, size_t length);
const char *saved_path(void);

void assert_reads_as_its_lattice(const box_file *b, int order);

/* Random changes, to all but the last bytes, must be refused or give consistent ids. */
void assert_mutations_are_safe(box_file *const originals[2], size_t spared);

#endif
