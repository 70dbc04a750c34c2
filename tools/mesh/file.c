/* Opens a mesh file, and tells its format from its first bytes. Its name only explains a failure.
 */
#include "file.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

bool file_holds(mesh_file *f, int64_t count, int64_t bytes_each, const char *what) {
  if (count < 0) return MESH_FAIL(f->error, "damaged: it claims %" PRId64 " %s", count, what);
  if (count <= f->left / bytes_each) return true;
  return MESH_FAIL(f->error,
                   "truncated: its %" PRId64 " %s need %.0f bytes, and %" PRId64 " are left", count,
                   what, (double)count * (double)bytes_each, f->left);
}

static uint64_t read_bits(mesh_file *f, int bytes) {
  uint64_t value = 0;
  for (int i = 0; i < bytes; i++)
    value |= (uint64_t)(getc_unlocked(f->handle) & 0xff) << 8 * (f->big_endian ? bytes - 1 - i : i);
  f->left -= bytes;
  return value;
}

int32_t file_i32(mesh_file *f) { return (int32_t)read_bits(f, 4); }

double file_real(mesh_file *f, int bytes) {
  union {
    uint32_t bits32;
    float f32;
    uint64_t bits64;
    double f64;
  } word;
  if (bytes == 4) {
    word.bits32 = (uint32_t)read_bits(f, 4);
    return word.f32;
  }
  word.bits64 = read_bits(f, 8);
  return word.f64;
}

void file_text(mesh_file *f, char *text, int bytes) {
  for (int i = 0; i < bytes; i++) text[i] = (char)read_bits(f, 1);
}

void file_skip(mesh_file *f, int64_t bytes) {
  (void)fseeko(f->handle, bytes, SEEK_CUR);
  f->left -= bytes;
}

bool file_allocate(mesh_file *f, int dimension, int64_t nelements, int64_t bytes_each) {
  enum { BYTES_PER_CORNER = 56 };
  if (nelements == 0) return MESH_FAIL(f->error, "it has no elements");
  if (!file_holds(f, nelements, bytes_each, "elements") ||
      !mesh_check_memory((double)nelements * (BYTES_PER_CORNER << dimension), "reading it",
                         f->error) ||
      !mesh_allocate(f->m, dimension, nelements, f->error))
    return false;
  f->positions = calloc((size_t)nelements << dimension, sizeof *f->positions);
  return f->positions || MESH_FAIL(f->error, "no memory for its coordinates");
}

int64_t pair_corner(const mesh *m, const face_pair *pair, int side, int symmetry, int c) {
  if (side == 1) c = (symmetry & 4 ? c >> 1 | (c & 1) << 1 : c) ^ (symmetry & 3);
  const int face = pair->face[side], axis = face / 2, below = c & ((1 << axis) - 1);
  return ((int64_t)pair->element[side] << m->dimension) +
         ((c - below) << 1 | (face & 1) << axis | below);
}

double pair_misfit(const mesh_file *f, const face_pair *pair, int symmetry) {
  double shift[3], sum = 0;
  for (int c = 0; c < 1 << (f->m->dimension - 1); c++)
    for (int a = 0; a < 3; a++) {
      const double distance = f->positions[pair_corner(f->m, pair, 1, symmetry, c)][a] -
                              f->positions[pair_corner(f->m, pair, 0, symmetry, c)][a];
      if (c == 0) shift[a] = distance;
      sum += fabs(distance - shift[a]);
    }
  return sum;
}

mesh_join pair_join(const mesh *m, const face_pair *pair, int symmetry) {
  mesh_join join = {{{0}}};
  for (int side = 0; side < 2; side++)
    for (int c = 0; c < 1 << (m->dimension - 1); c++)
      join.vertices[side][c] = m->corners[pair_corner(m, pair, side, symmetry, c)];
  return join;
}

static const char gmsh[] = "a Gmsh mesh; convert it with Nek5000's gmsh2nek";
static const char rea[] = "a Nek5000 .rea file; convert it with Nek5000's reatore2";

/* What the file is, if it is of a kind that people may take for a readable mesh; else NULL. */
static const char *foreign_format(const char *start) {
  static const struct {
    const char *mark;
    bool anywhere; /* in the first lines */
    const char *name;
  } formats[] = {
      {"\x1f\x8b\x08", false, "compressed with gzip; unpack it with gunzip"},
      {"\3757zXZ", false, "compressed with xz; unpack it with unxz"},
      {"PK\x03\x04", false, "a zip archive; unpack it with unzip"},
      {"version https://git-lfs", false, "a Git LFS pointer; get the mesh with git lfs pull"},
      {"CDF\x01", false, "an Exodus mesh; convert it with Nek5000's exo2nek"},
      {"CDF\x02", false, "an Exodus mesh; convert it with Nek5000's exo2nek"},
      {"\x89HDF", false, "an Exodus or CGNS mesh; convert it with Nek5000's exo2nek or cgns2nek"},
      {"#std", false, "a Nek5000 field file; name the case's .re2 file"},
      {"$MeshFormat", true, gmsh},
      {"PARAMETERS", true, rea},
      {"NEKTON", true, rea}};
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    const char *found = strstr(start, formats[i].mark);
    if (found && (found == start || formats[i].anywhere)) return formats[i].name;
  }
  return NULL;
}

static bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

static bool read_any_format(mesh_file *f, const char *path) {
  if (f->left == 0) return MESH_FAIL(f->error, "the file is empty");
  char start[256] = "";
  const int length = f->left < (int64_t)sizeof start ? (int)f->left : (int)sizeof start - 1;
  file_text(f, start, length);
  file_skip(f, -length);
  if (strncmp(start, "#v0", 3) == 0) return read_re2(f);
  const char *foreign = foreign_format(start);
  if (!foreign && read_nmsh(f)) return true;
  /* A .nmsh file has no mark, so whatever is unknown fails as one. */
  if (!foreign && has_extension(path, ".re2"))
    return MESH_FAIL(f->error, "truncated, damaged or not a .re2 file: it does not start with #v0");
  if (!foreign && has_extension(path, ".rea")) foreign = rea;
  if (!foreign && has_extension(path, ".msh")) foreign = gmsh;
  return foreign && MESH_FAIL(f->error, "not a .nmsh or .re2 file: it seems to be %s", foreign);
}

static void find_centres(mesh_file *f) {
  const int dimension = f->m->dimension;
  for (int64_t corner = 0; corner < f->m->nelements << dimension; corner++)
    for (int a = 0; a < 3; a++)
      f->m->centres[corner >> dimension][a] += f->positions[corner][a] / (1 << dimension);
}

bool mesh_read_file(mesh *m, const char *path, mesh_error *error) {
  struct stat status;
  if (stat(path, &status) != 0) return MESH_FAIL(error, "%s", strerror(errno));
  if (!S_ISREG(status.st_mode))
    return MESH_FAIL(error, "%s", S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a file");
  mesh_file f = {.handle = fopen(path, "rb"), .left = status.st_size, .m = m, .error = error};
  if (!f.handle) return MESH_FAIL(error, "%s", strerror(errno));
  bool done = read_any_format(&f, path);
  if (done) find_centres(&f);
  if (ferror(f.handle) || feof(f.handle))
    done = MESH_FAIL(error, "it could not be read to its end");
  (void)fclose(f.handle);
  free(f.positions);
  return done;
}
