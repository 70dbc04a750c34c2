/* What the readers of mesh files share: numbers from bytes, and the corners of faces. */
#ifndef SEAM_TOOLS_MESH_FILE_H
#define SEAM_TOOLS_MESH_FILE_H

#include "internal.h"

#include <stdio.h>

typedef struct {
  FILE *handle;
  int64_t left; /* bytes not yet read */
  bool big_endian;
  mesh *m;
  mesh_error *error;
  position *positions; /* of each corner of each element, in tensor order */
} mesh_file;

/* Checks a count against the file's length, before anything is read or allocated for it. After
 * that a short read can only be an I/O error, which is checked last. */
bool file_holds(mesh_file *f, int64_t count, int64_t bytes_each, const char *what);
int32_t file_i32(mesh_file *f);
double file_real(mesh_file *f, int bytes);
void file_text(mesh_file *f, char *text, int bytes);
void file_skip(mesh_file *f, int64_t bytes); /* backwards if negative */

/* Checks the count of elements, and makes room for their corners and positions. */
bool file_allocate(mesh_file *f, int dimension, int64_t nelements, int64_t bytes_each);

bool read_nmsh(mesh_file *f);
bool read_re2(mesh_file *f);

/* Gives corners at one position one vertex, numbered in the file's order. */
bool join_corners(mesh_file *f);

/* Files go round a face, where tensor order goes row by row. This maps either to the other. */
static inline int reorder(int corner) { return corner ^ (corner >> 1 & 1); }

static inline double squared_distance(const position a, const position b) {
  return (a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1]) +
         (a[2] - b[2]) * (a[2] - b[2]);
}

/* Two periodic faces. Elements count from 0, and faces 0 to 5 are -r, +r, -s, +s, -t and +t. */
typedef struct {
  int32_t element[2], face[2];
} face_pair;

/* The index, among all elements' corners, of corner `c` of one of the faces. The second face is
 * taken under a symmetry: reversals in its low two bits, then a transpose. */
int64_t pair_corner(const mesh *m, const face_pair *pair, int side, int symmetry, int c);

static inline int count_symmetries(const mesh *m) { return m->dimension == 3 ? 8 : 2; }

/* How far the faces are from being translates under the symmetry. */
double pair_misfit(const mesh_file *f, const face_pair *pair, int symmetry);
mesh_join pair_join(const mesh *m, const face_pair *pair, int symmetry);

#endif
