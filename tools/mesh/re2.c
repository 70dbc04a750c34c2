/* Reads Nek5000's .re2 files: a line of text, a number that shows the byte order, the elements'
 * coordinates, the curved sides, and a list of boundary faces for each field. A word has 4 bytes in
 * version 1. From version 2 it has 8, and whole numbers are stored as doubles. */
#include "catalog.h"
#include "file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = 80, RECORD_WORDS = 8, LAST_VERSION = 4 };

typedef struct {
  mesh_file *f;
  int word;       /* bytes */
  int64_t nlists; /* of boundary faces, that the file must have */
  int64_t nused;  /* those that decide what is periodic */
  catalog pairs;  /* the periodic records, as element, face, partner element and partner face */
} reader;

/* -1 for what is no whole number. */
static int64_t whole(double value) {
  return value >= 0 && value < 1e18 && value == floor(value) ? (int64_t)value : -1;
}

static int64_t read_whole(reader *r) {
  return r->word == 4 ? file_i32(r->f) : whole(file_real(r->f, 8));
}

static bool read_byte_order(mesh_file *f) {
  for (int big = 0; big < 2; big++, file_skip(f, -4)) {
    f->big_endian = big;
    if (fabs(file_real(f, 4) - 6.54321) < 1e-3) return true;
  }
  return MESH_FAIL(f->error, "damaged, or not a mesh: the number 6.54321, which shows the byte "
                             "order, does not follow the header");
}

/* Reads up to four whole numbers, and returns how many there were. */
static int parse_numbers(const char *text, int64_t numbers[4]) {
  int count = 0;
  for (char *end; count < 4; count++, text = end) {
    numbers[count] = strtoll(text, &end, 10);
    if (end == text) break;
  }
  return count;
}

static bool read_header(reader *r) {
  mesh_file *f = r->f;
  if (f->left < HEADER_BYTES + 4)
    return MESH_FAIL(f->error, "truncated: it ends within the header of a Nek5000 file");
  char header[HEADER_BYTES + 1] = "";
  file_text(f, header, HEADER_BYTES);
  const int version = header[3] == '0' ? header[4] - '0' : 0;
  if (version < 1 || version > LAST_VERSION)
    return MESH_FAIL(f->error, "its .re2 version is not one of #v001 to #v00%d", LAST_VERSION);
  r->word = version == 1 ? 4 : 8;
  int64_t numbers[4] = {0};
  const int count = parse_numbers(header + 5, numbers);
  const int64_t nelements = numbers[0], dimension = numbers[1], nfluid = numbers[2];
  /* Maps and connectivity files start alike, with a second count of elements. */
  if (count >= 3 && dimension > 3 && nelements >= dimension)
    return MESH_FAIL(f->error, "damaged, or a .ma2 or .co2 file in place of the case's .re2 file: "
                               "its dimension is not 2 or 3");
  if (count < (version == 4 ? 4 : 3))
    return MESH_FAIL(f->error, "damaged: its header lacks a count");
  if (dimension != 2 && dimension != 3)
    return MESH_FAIL(f->error, "damaged: its dimension reads %" PRId64 ", not 2 or 3", dimension);
  if (!read_byte_order(f) ||
      !file_allocate(f, (int)dimension, nelements, (1 + (dimension << dimension)) * r->word))
    return false;
  if (nfluid < 1 || nfluid > nelements)
    return MESH_FAIL(f->error, "damaged: it claims %" PRId64 " fluid elements among %" PRId64,
                     nfluid, nelements);
  /* Solid elements have boundaries only in the second list, which is the temperature's. */
  r->nlists = r->nused = nfluid < nelements ? 2 : 1;
  if (version == 4) r->nlists = (int64_t)fmin(fabs((double)numbers[3]), INT32_MAX);
  return true;
}

static bool read_elements(reader *r) {
  mesh_file *f = r->f;
  const int dimension = f->m->dimension;
  for (int64_t e = 0; e < f->m->nelements; e++) {
    read_whole(r); /* its group */
    for (int a = 0; a < dimension; a++)
      for (int i = 0; i < 1 << dimension; i++) {
        const double value = file_real(f, r->word);
        if (!(fabs(value) < 1e100))
          return MESH_FAIL(f->error, "damaged: element %" PRId64 " has the coordinate %g", e + 1,
                           value);
        f->positions[(e << dimension) + reorder(i)][a] = value;
      }
  }
  return true;
}

static bool read_count(reader *r, const char *what, int64_t *count) {
  if (r->f->left < r->word)
    return MESH_FAIL(r->f->error, "truncated: it ends before the count of %s", what);
  *count = read_whole(r);
  if (*count < 0) return MESH_FAIL(r->f->error, "damaged: its count of %s is no count", what);
  return file_holds(r->f, *count, (int64_t)RECORD_WORDS * r->word, what);
}

static bool skip_records(reader *r, const char *what) {
  int64_t count;
  if (!read_count(r, what, &count)) return false;
  file_skip(r->f, count * RECORD_WORDS * r->word);
  return true;
}

static bool check_face(const mesh_file *f, int64_t record, int64_t element, int64_t face) {
  if (element < 1 || element > f->m->nelements)
    return MESH_FAIL(f->error,
                     "damaged: boundary record %" PRId64 " names an element outside 1 to %" PRId64,
                     record, f->m->nelements);
  return (face >= 1 && face <= 2 * (int64_t)f->m->dimension) ||
         MESH_FAIL(f->error, "damaged: boundary record %" PRId64 " names a face outside 1 to %d",
                   record, 2 * f->m->dimension);
}

/* A record is an element, a face, five parameters and a type. */
static bool read_boundary_face(reader *r, int64_t record) {
  mesh_file *f = r->f;
  const int64_t element = read_whole(r), face = read_whole(r);
  /* Version 1 stores the partner as an integer where a float might not hold it. */
  const int64_t partner =
      r->word == 4 && f->m->nelements >= 1000000 ? file_i32(f) : whole(fabs(file_real(f, r->word)));
  const int64_t partner_face = whole(file_real(f, r->word));
  for (int i = 0; i < 3; i++) file_real(f, r->word);
  char type[8];
  file_text(f, type, r->word);
  if (!check_face(f, record, element, face)) return false;
  if (type[0] != 'P' || (type[1] != ' ' && type[1] != '\0')) return true;
  if (!check_face(f, record, partner, partner_face)) return false;
  catalog_add(&r->pairs, (catalog_key){{(int32_t)element, (int32_t)face, (int32_t)partner,
                                        (int32_t)partner_face}});
  return !r->pairs.failed || MESH_FAIL(f->error, "no memory for its periodic faces");
}

/* Before version 4 the header does not count the lists, and other bytes may follow the last. */
static bool another_list_follows(reader *r) {
  if (r->f->left < r->word) return false;
  const int64_t count = read_whole(r);
  file_skip(r->f, -r->word);
  return count >= 0 && count <= 6 * r->f->m->nelements;
}

static bool read_boundaries(reader *r) {
  for (int64_t list = 0; list < r->nlists || another_list_follows(r); list++) {
    int64_t count = 0;
    if (!(list < r->nused ? read_count(r, "boundary faces", &count)
                          : skip_records(r, "boundary faces")))
      return false;
    for (int64_t record = 1; record <= count; record++)
      if (!read_boundary_face(r, record)) return false;
  }
  return true;
}

/* Allows for rounding in the coordinates, and for a tenth of the face's size. */
static double tolerance_of(const mesh_file *f, const face_pair *pair) {
  const double *first = f->positions[pair_corner(f->m, pair, 0, 0, 0)];
  const double *last = f->positions[pair_corner(f->m, pair, 0, 0, f->m->dimension == 3 ? 3 : 1)];
  double sum = 0;
  for (int a = 0; a < 3; a++) sum += 0.1 * fabs(last[a] - first[a]) + 1e-3 * fabs(first[a]);
  return sum;
}

/* Whether the faces meet as those of two right-handed elements do, and have one shape. */
static bool are_congruent(const mesh_file *f, const face_pair *pair, int symmetry) {
  int flips = __builtin_popcount((unsigned)symmetry);
  for (int side = 0; side < 2; side++) flips += pair->face[side] + (pair->face[side] / 2 == 1);
  double difference = 0;
  for (int c = 1; c < 1 << (f->m->dimension - 1); c++)
    for (int other = 0; other < c; other++) {
      double lengths[2];
      for (int side = 0; side < 2; side++)
        lengths[side] =
            sqrt(squared_distance(f->positions[pair_corner(f->m, pair, side, symmetry, c)],
                                  f->positions[pair_corner(f->m, pair, side, symmetry, other)]));
      difference += fabs(lengths[0] - lengths[1]);
    }
  return flips % 2 == 1 && difference <= tolerance_of(f, pair);
}

/* The symmetry under which one face is a shifted copy of the other or, as at the sides of a sector,
 * the copy that is rotated least; or -1. */
static int find_symmetry(const mesh_file *f, const face_pair *pair) {
  int best = -1;
  for (int symmetry = 0; symmetry < count_symmetries(f->m); symmetry++)
    if (are_congruent(f, pair, symmetry) &&
        (best < 0 || pair_misfit(f, pair, symmetry) < pair_misfit(f, pair, best)))
      best = symmetry;
  return best;
}

static bool join_faces(reader *r, const int32_t record[4], mesh_join *join) {
  static const int32_t tensor_face[] = {2, 1, 3, 0, 4, 5}; /* the file goes round the element */
  const face_pair pair = {{record[0] - 1, record[2] - 1},
                          {tensor_face[record[1] - 1], tensor_face[record[3] - 1]}};
  const int symmetry = find_symmetry(r->f, &pair);
  const catalog_key reverse = {{record[2], record[3], record[0], record[1]}};
  const bool mutual = catalog_find(&r->pairs, reverse) >= 0;
  if (!mutual || symmetry < 0)
    return MESH_FAIL(
        r->f->error,
        "damaged: face %d of element %d is periodic with face %d of element %d, which %s",
        record[1], record[0], record[3], record[2],
        mutual ? "has another shape" : "does not name it in return");
  *join = pair_join(r->f->m, &pair, symmetry);
  return true;
}

static bool join_periodic_faces(reader *r) {
  mesh *m = r->f->m;
  if (r->pairs.count == 0) return true;
  m->joins = calloc((size_t)r->pairs.count, sizeof *m->joins);
  if (!m->joins) return MESH_FAIL(r->f->error, "no memory for its periodic faces");
  for (; m->njoins < r->pairs.count; m->njoins++)
    if (!join_faces(r, r->pairs.keys[m->njoins].part, &m->joins[m->njoins])) return false;
  return true;
}

bool read_re2(mesh_file *f) {
  reader r = {.f = f};
  const bool done = read_header(&r) && read_elements(&r) && skip_records(&r, "curved sides") &&
                    read_boundaries(&r) && join_corners(f) && join_periodic_faces(&r);
  catalog_free(&r.pairs);
  return done;
}
