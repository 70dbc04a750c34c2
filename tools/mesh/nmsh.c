/* Reads Neko's .nmsh files: packed little-endian lists of elements, zones and curves. */
#include "catalog.h"
#include "file.h"

#include <inttypes.h>
#include <stdlib.h>

enum { VERTEX_BYTES = 28, ZONE_BYTES = 36, CURVE_BYTES = 532, PERIODIC_ZONE = 5, LAST_ZONE = 7 };
enum { OLD_ZONE_BYTES = 20, OLD_CURVE_BYTES = 356 };

#define OLDER_LAYOUT(how)                                                                          \
  "in an older layout of Neko's, " how "; make it again with a current rea2nbin, or name the "     \
  ".re2 file that it came from"

typedef struct {
  mesh_file *f;
  mesh *m;
  mesh_error *error;
  catalog elements; /* the file's ids */
  catalog vertices;
  catalog replaced; /* the file's vertex ids, in the classes that periodic zones make */
  face_pair *pairs;
} reader;

/* Which corner of a face a zone's i-th id belongs to. The r faces are listed t first. */
static int zone_corner(int dimension, int face, int i) {
  int c = reorder(i);
  return dimension == 3 && face < 2 ? (c >> 1 | (c & 1) << 1) : c;
}

static bool read_count(reader *r, const char *what, int32_t *count) {
  if (r->f->left == 0)
    return MESH_FAIL(r->error, "either truncated or " OLDER_LAYOUT("with no count of %s"), what);
  if (r->f->left < 4) return MESH_FAIL(r->error, "truncated: it ends within the count of %s", what);
  *count = file_i32(r->f);
  return true;
}

static bool read_header(reader *r) {
  if (r->f->left < 8) return MESH_FAIL(r->error, "truncated: it ends within the header");
  int32_t count = file_i32(r->f);
  int32_t dimension = file_i32(r->f);
  if (dimension == 2 << 24 || dimension == 3 << 24)
    return MESH_FAIL(r->error, "big-endian, where a .nmsh file is little-endian");
  if (dimension != 2 && dimension != 3)
    return MESH_FAIL(r->error,
                     "not a .nmsh file, as its dimension reads %" PRId32
                     ", and not a .re2 file, which starts with #v",
                     dimension);
  return file_allocate(r->f, dimension, count, 4 + (VERTEX_BYTES << dimension));
}

static bool check_catalogs(reader *r) {
  return !(r->elements.failed || r->vertices.failed || r->replaced.failed) ||
         MESH_FAIL(r->error, "no memory for its ids");
}

static bool read_element(reader *r, int32_t e) {
  int32_t id = file_i32(r->f);
  bool is_new = catalog_add(&r->elements, catalog_integer_key(id)) == e;
  if (!check_catalogs(r)) return false;
  if (!is_new) return MESH_FAIL(r->error, "damaged: two elements have the id %d", id);
  int32_t *corners = mesh_element(r->m, e);
  for (int i = 0; i < 1 << r->m->dimension; i++) {
    int32_t vertex = file_i32(r->f);
    if (vertex < 1)
      return MESH_FAIL(r->error, "damaged: element %d has the vertex id %d, and ids start at 1", id,
                       vertex);
    corners[reorder(i)] = catalog_add(&r->vertices, catalog_integer_key(vertex));
    if (!check_catalogs(r)) return false;
    for (int j = 0; j < i; j++)
      if (corners[reorder(j)] == corners[reorder(i)])
        return MESH_FAIL(r->error, "element %d has vertex %d at two corners", id, vertex);
    for (int a = 0; a < 3; a++)
      r->f->positions[(e << r->m->dimension) + reorder(i)][a] = file_real(r->f, 8);
  }
  return true;
}

static bool read_face(reader *r, int32_t zone, const int32_t words[2], face_pair *pair, int side) {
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

static catalog_key file_id(const reader *r, int64_t corner) {
  return r->vertices.keys[r->m->corners[corner]];
}

static bool read_zone(reader *r, int32_t zone) {
  int32_t words[ZONE_BYTES / 4];
  for (int i = 0; i < ZONE_BYTES / 4; i++) words[i] = file_i32(r->f);
  if (words[8] != PERIODIC_ZONE) return true;
  face_pair *pair = &r->pairs[r->m->njoins++];
  if (!read_face(r, zone, words, pair, 0) || !read_face(r, zone, words + 2, pair, 1)) return false;
  for (int i = 0; i < 1 << (r->m->dimension - 1); i++) {
    int64_t corner = pair_corner(r->m, pair, 0, 0, zone_corner(r->m->dimension, pair->face[0], i));
    catalog_merge(&r->replaced, file_id(r, corner), catalog_integer_key(words[4 + i]));
  }
  return check_catalogs(r);
}

static bool ids_match(reader *r, const face_pair *pair, int symmetry) {
  for (int c = 0; c < 1 << (r->m->dimension - 1); c++) {
    int64_t ids[2];
    for (int side = 0; side < 2; side++)
      ids[side] = catalog_key_integer(
          catalog_class(&r->replaced, file_id(r, pair_corner(r->m, pair, side, symmetry, c))));
    if (ids[0] != ids[1]) return false;
  }
  return true;
}

/* The ids say how two faces meet, unless the mesh is one element wide and repeats an id within a
 * face. The coordinates then decide. */
static bool join_faces(reader *r, const face_pair *pair, mesh_join *join) {
  int best = -1;
  for (int symmetry = 0; symmetry < count_symmetries(r->m); symmetry++)
    if (ids_match(r, pair, symmetry) &&
        (best < 0 || pair_misfit(r->f, pair, symmetry) < pair_misfit(r->f, pair, best)))
      best = symmetry;
  if (best < 0)
    return MESH_FAIL(r->error,
                     "damaged: periodic face %d of element %" PRId64
                     " and its partner have different vertex ids",
                     pair->face[0] + 1, catalog_key_integer(r->elements.keys[pair->element[0]]));
  *join = pair_join(r->m, pair, best);
  return true;
}

/* Whether the zones are too short for today's layout, and all make sense as element, face, partner
 * element, partner face and type. */
static bool has_old_zones(reader *r, int32_t count) {
  const int64_t left = r->f->left;
  bool sensible = left / OLD_ZONE_BYTES >= count && left / ZONE_BYTES < count;
  for (int32_t zone = 0; sensible && zone < count; zone++) {
    int32_t words[OLD_ZONE_BYTES / 4];
    for (int i = 0; i < OLD_ZONE_BYTES / 4; i++) words[i] = file_i32(r->f);
    sensible = catalog_find(&r->elements, catalog_integer_key(words[0])) >= 0 && words[1] >= 1 &&
               words[1] <= 2 * r->m->dimension && words[4] >= 1 && words[4] <= LAST_ZONE;
  }
  file_skip(r->f, r->f->left - left);
  return sensible;
}

/* The oldest zones are up to four counts, then pairs of an element and a face. */
static bool has_oldest_zones(reader *r, int64_t count) {
  const int64_t left = r->f->left;
  for (int i = 0; i < 3 && r->f->left >= 4 && r->f->left != 8 * count; i++) count += file_i32(r->f);
  const bool fits = r->f->left < left && r->f->left == 8 * count;
  file_skip(r->f, r->f->left - left);
  return fits;
}

static bool read_zones(reader *r) {
  int32_t count;
  if (!read_count(r, "zones", &count)) return false;
  if (has_old_zones(r, count)) return MESH_FAIL(r->error, OLDER_LAYOUT("with zones of 20 bytes"));
  if (r->f->left / ZONE_BYTES < count && has_oldest_zones(r, count))
    return MESH_FAIL(r->error, "either truncated or " OLDER_LAYOUT("with zones of 8 bytes"));
  if (!file_holds(r->f, count, ZONE_BYTES, "zones")) return false;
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

/* Curves bend elements and leave the ids alone, so only their length is checked. */
static bool check_curves(reader *r) {
  int32_t count;
  if (!read_count(r, "curves", &count)) return false;
  if (count > 0 && r->f->left == (int64_t)count * OLD_CURVE_BYTES)
    return MESH_FAIL(r->error, "either truncated or " OLDER_LAYOUT("with curves of 8 edges"));
  return file_holds(r->f, count, CURVE_BYTES, "curves");
}

bool read_nmsh(mesh_file *f) {
  reader r = {.f = f, .m = f->m, .error = f->error};
  bool done = read_header(&r);
  for (int32_t e = 0; done && e < r.m->nelements; e++) done = read_element(&r, e);
  r.m->nvertices = r.vertices.count;
  done = done && read_zones(&r) && check_curves(&r);
  catalog_free(&r.elements);
  catalog_free(&r.vertices);
  catalog_free(&r.replaced);
  free(r.pairs);
  return done;
}
