/* Reads Neko's .nmsh files: packed little-endian lists of elements, zones and curves.
 * Every count is checked against the file's length before anything is allocated for it. */
#include "catalog.h"
#include "internal.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { VERTEX_BYTES = 28, ZONE_BYTES = 36, CURVE_BYTES = 532, PERIODIC_ZONE = 5 };

typedef struct {
  int32_t element[2]; /* this one and its partner, as positions in the mesh */
  int32_t face[2];    /* from 0 */
} periodic_pair;

typedef struct {
  FILE *file;
  int64_t left; /* bytes not yet read */
  mesh *m;
  mesh_error *error;
  catalog elements; /* the file's ids */
  catalog vertices;
  catalog replaced;       /* the file's vertex ids, in the classes that periodic zones make */
  double (*positions)[3]; /* of each corner of each element */
  periodic_pair *pairs;
} reader;

/* The file goes round a face, where tensor order goes row by row. This maps either to the other. */
static int reorder(int corner) { return corner ^ (corner >> 1 & 1); }

/* The element's corner at corner `c` of a face, both in tensor order. */
static int face_corner(int face, int c) {
  int axis = face / 2, below = c & ((1 << axis) - 1);
  return (c - below) << 1 | (face & 1) << axis | below;
}

/* Which corner of a face a zone's i-th id belongs to. The r faces are listed t first. */
static int zone_corner(int dimension, int face, int i) {
  int c = reorder(i);
  return dimension == 3 && face < 2 ? (c >> 1 | (c & 1) << 1) : c;
}

/* Call need() first. Afterwards a short read can only be an I/O error, which is checked last. */
static uint64_t read_bytes(reader *r, int count) {
  uint64_t value = 0;
  for (int i = 0; i < count; i++) value |= (uint64_t)(getc_unlocked(r->file) & 0xff) << 8 * i;
  r->left -= count;
  return value;
}

static int32_t read_i32(reader *r) { return (int32_t)read_bytes(r, 4); }

static double read_f64(reader *r) {
  uint64_t bits = read_bytes(r, 8);
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static bool need(reader *r, int64_t count, int64_t bytes_each, const char *what) {
  if (count < 0) return MESH_FAIL(r->error, "damaged: it claims %" PRId64 " %s", count, what);
  if (count * bytes_each <= r->left) return true;
  return MESH_FAIL(r->error,
                   "truncated: its %" PRId64 " %s need %" PRId64 " bytes, and %" PRId64 " are left",
                   count, what, count * bytes_each, r->left);
}

static bool read_count(reader *r, int64_t bytes_each, const char *what, int32_t *count) {
  if (r->left < 4) return MESH_FAIL(r->error, "truncated: it ends before the count of %s", what);
  *count = read_i32(r);
  return need(r, *count, bytes_each, what);
}

static bool refuse_foreign(reader *r, uint32_t first, uint32_t dimension) {
  static const struct {
    const char *start, *name;
  } formats[] = {{"\x1f\x8b", "compressed with gzip"},
                 {"PK\x03\x04", "a zip archive"},
                 {"#v00", "a Nek5000 .re2 mesh; convert it with rea2nbin"},
                 {"$Mes", "a Gmsh mesh"},
                 {"vers", "a Git LFS pointer"}};
  char start[4];
  for (int i = 0; i < 4; i++) start[i] = (char)(first >> 8 * i);
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
    if (memcmp(start, formats[i].start, strlen(formats[i].start)) == 0)
      return MESH_FAIL(r->error, "not a .nmsh file: it seems to be %s", formats[i].name);
  if (dimension == 2U << 24 || dimension == 3U << 24)
    return MESH_FAIL(r->error, "big-endian, where a .nmsh file is little-endian");
  return MESH_FAIL(r->error, "not a .nmsh file: its dimension reads %" PRId32 ", not 2 or 3",
                   (int32_t)dimension);
}

static bool read_header(reader *r) {
  if (r->left == 0) return MESH_FAIL(r->error, "the file is empty");
  if (r->left < 8) return MESH_FAIL(r->error, "truncated: it ends within the 8-byte header");
  int32_t count = read_i32(r);
  int32_t dimension = read_i32(r);
  if (dimension != 2 && dimension != 3)
    return refuse_foreign(r, (uint32_t)count, (uint32_t)dimension);
  if (count == 0) return MESH_FAIL(r->error, "it has no elements");
  if (!need(r, count, 4 + (VERTEX_BYTES << dimension), "elements") ||
      !mesh_check_memory(2.0 * count * (VERTEX_BYTES << dimension), "reading it", r->error) ||
      !mesh_allocate(r->m, dimension, count, r->error))
    return false;
  r->positions = calloc((size_t)count << dimension, sizeof *r->positions);
  return r->positions || MESH_FAIL(r->error, "no memory for its coordinates");
}

static bool check_catalogs(reader *r) {
  return !(r->elements.failed || r->vertices.failed || r->replaced.failed) ||
         MESH_FAIL(r->error, "no memory for its ids");
}

static bool read_element(reader *r, int32_t e) {
  int32_t id = read_i32(r);
  bool is_new = catalog_add(&r->elements, catalog_integer_key(id)) == e;
  if (!check_catalogs(r)) return false;
  if (!is_new) return MESH_FAIL(r->error, "damaged: two elements have the id %d", id);
  int32_t *corners = mesh_element(r->m, e);
  for (int i = 0; i < 1 << r->m->dimension; i++) {
    int32_t vertex = read_i32(r);
    if (vertex < 1)
      return MESH_FAIL(r->error, "damaged: element %d has the vertex id %d, and ids start at 1", id,
                       vertex);
    corners[reorder(i)] = catalog_add(&r->vertices, catalog_integer_key(vertex));
    if (!check_catalogs(r)) return false;
    for (int j = 0; j < i; j++)
      if (corners[reorder(j)] == corners[reorder(i)])
        return MESH_FAIL(r->error, "element %d has vertex %d at two corners", id, vertex);
    for (int a = 0; a < 3; a++) r->positions[(e << r->m->dimension) + reorder(i)][a] = read_f64(r);
  }
  return true;
}

static bool read_face(reader *r, int32_t zone, const int32_t words[2], periodic_pair *pair,
                      int side) {
  pair->element[side] = catalog_find(&r->elements, catalog_integer_key(words[0]));
  if (pair->element[side] < 0)
    return MESH_FAIL(r->error, "damaged: zone %d names element %d, which is not in the file", zone,
                     words[0]);
  if (words[1] < 1 || words[1] > 2 * r->m->dimension)
    return MESH_FAIL(r->error, "damaged: zone %d names face %d, and faces run from 1 to %d", zone,
                     words[1], 2 * r->m->dimension);
  pair->face[side] = words[1] - 1;
  return true;
}

/* The index, among all elements' corners, of corner `c` of one of the pair's faces. */
static int64_t corner_of(const reader *r, const periodic_pair *pair, int side, int c) {
  return ((int64_t)pair->element[side] << r->m->dimension) + face_corner(pair->face[side], c);
}

static catalog_key file_id(const reader *r, int64_t corner) {
  return r->vertices.keys[r->m->corners[corner]];
}

static bool read_zone(reader *r, int32_t zone) {
  int32_t words[ZONE_BYTES / 4];
  for (int i = 0; i < ZONE_BYTES / 4; i++) words[i] = read_i32(r);
  if (words[8] != PERIODIC_ZONE) return true;
  periodic_pair *pair = &r->pairs[r->m->njoins++];
  if (!read_face(r, zone, words, pair, 0) || !read_face(r, zone, words + 2, pair, 1)) return false;
  for (int i = 0; i < 1 << (r->m->dimension - 1); i++) {
    int64_t corner = corner_of(r, pair, 0, zone_corner(r->m->dimension, pair->face[0], i));
    catalog_merge(&r->replaced, file_id(r, corner), catalog_integer_key(words[4 + i]));
  }
  return check_catalogs(r);
}

/* Corner `c` of a face under one of its symmetries: reversals in the low bits, then a transpose. */
static int transform(int symmetry, int c) {
  return (symmetry & 4 ? c >> 1 | (c & 1) << 1 : c) ^ (symmetry & 3);
}

/* How far the faces are from being translates under this symmetry; -1 if their ids forbid it. */
static double misfit(reader *r, const periodic_pair *pair, int symmetry) {
  double shift[3], sum = 0;
  for (int c = 0; c < 1 << (r->m->dimension - 1); c++) {
    int64_t here = corner_of(r, pair, 0, c), there = corner_of(r, pair, 1, transform(symmetry, c));
    if (catalog_key_integer(catalog_class(&r->replaced, file_id(r, here))) !=
        catalog_key_integer(catalog_class(&r->replaced, file_id(r, there))))
      return -1;
    for (int a = 0; a < 3; a++) {
      double distance = r->positions[there][a] - r->positions[here][a];
      if (c == 0) shift[a] = distance;
      sum += fabs(distance - shift[a]);
    }
  }
  return sum;
}

/* The ids say how two faces meet, unless the mesh is one element wide and repeats an id within a
 * face. The coordinates then decide. */
static bool join_faces(reader *r, const periodic_pair *pair, mesh_join *join) {
  int best = -1;
  double least = 0;
  for (int symmetry = 0; symmetry < (r->m->dimension == 3 ? 8 : 2); symmetry++) {
    double distance = misfit(r, pair, symmetry);
    if (distance < 0 || (best >= 0 && !(distance < least))) continue;
    best = symmetry;
    least = distance;
  }
  if (best < 0)
    return MESH_FAIL(r->error,
                     "damaged: periodic face %d of element %" PRId64
                     " and its partner have different vertex ids",
                     pair->face[0] + 1, catalog_key_integer(r->elements.keys[pair->element[0]]));
  for (int c = 0; c < 1 << (r->m->dimension - 1); c++) {
    join->vertices[0][c] = r->m->corners[corner_of(r, pair, 0, c)];
    join->vertices[1][c] = r->m->corners[corner_of(r, pair, 1, transform(best, c))];
  }
  return true;
}

static bool read_zones(reader *r) {
  int32_t count;
  if (!read_count(r, ZONE_BYTES, "zones", &count)) return false;
  if (count == 0) return true;
  r->pairs = calloc((size_t)count, sizeof *r->pairs);
  r->m->joins = calloc((size_t)count, sizeof *r->m->joins);
  if (!r->pairs || !r->m->joins) return MESH_FAIL(r->error, "no memory for its zones");
  for (int32_t zone = 0; zone < count; zone++)
    if (!read_zone(r, zone + 1)) return false;
  for (int64_t j = 0; j < r->m->njoins; j++)
    if (!join_faces(r, &r->pairs[j], &r->m->joins[j])) return false;
  return true;
}

static bool read_file(reader *r) {
  if (!read_header(r)) return false;
  for (int32_t e = 0; e < r->m->nelements; e++)
    if (!read_element(r, e)) return false;
  r->m->nvertices = r->vertices.count;
  int32_t ncurves; /* they bend elements and leave the ids alone */
  return read_zones(r) && read_count(r, CURVE_BYTES, "curves", &ncurves);
}

bool mesh_read_nmsh(mesh *m, const char *path, mesh_error *error) {
  struct stat status;
  if (stat(path, &status) != 0) return MESH_FAIL(error, "%s", strerror(errno));
  if (!S_ISREG(status.st_mode))
    return MESH_FAIL(error, "%s", S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a file");
  reader r = {.file = fopen(path, "rb"), .left = status.st_size, .m = m, .error = error};
  if (!r.file) return MESH_FAIL(error, "%s", strerror(errno));
  bool done = read_file(&r);
  if (ferror(r.file) || feof(r.file)) done = MESH_FAIL(error, "it could not be read to its end");
  (void)fclose(r.file);
  catalog_free(&r.elements);
  catalog_free(&r.vertices);
  catalog_free(&r.replaced);
  free(r.positions);
  free(r.pairs);
  return done;
}
