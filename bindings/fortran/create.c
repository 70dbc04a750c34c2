/* The module's creations. They copy their integers, which may be of either kind and any layout. */
#include "fields.h"
#include "fortran_comm.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COPIES = 8 };

/* The copies that one creation makes, and its first fault. After a fault, reading does nothing. */
typedef struct {
  void *copies[MOST_COPIES];
  int ncopies;
  char cause[CAUSE_SIZE];
} reader;

typedef struct {
  int64_t count;
  int64_t *values;
} integers;

__attribute__((format(printf, 2, 3))) static void refuse(reader *r, const char *format, ...) {
  if (r->cause[0]) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(r->cause, sizeof r->cause, format, arguments);
  va_end(arguments);
}

static void *reserve(reader *r, int64_t count, size_t size) {
  if (r->cause[0]) return NULL;
  void *copy = r->copies[r->ncopies++] = calloc((size_t)count + 1, size);
  if (!copy) refuse(r, "there is no memory to copy %" PRId64 " items", count);
  return copy;
}

static const char *read_text(reader *r, descriptor *text) {
  char *copy = text ? reserve(r, (int64_t)text->elem_len, 1) : NULL;
  if (copy && text->elem_len > 0) memcpy(copy, text->base_addr, text->elem_len);
  return copy;
}

/* Copies dimensions 0 to d in array element order, and returns the end of the copy. */
static int64_t *copy_integers(descriptor *a, int d, const char *from, int64_t *to) {
  if (d < 0) {
    *to = a->elem_len == 4 ? *(const int32_t *)from : *(const int64_t *)from;
    return to + 1;
  }
  for (int64_t i = 0; i < extent_of(a, d); i++)
    to = copy_integers(a, d - 1, from + i * a->dim[d].sm, to);
  return to;
}

static integers read_integers(reader *r, descriptor *a, const char *name) {
  int64_t count = 1;
  for (int d = 0; d < a->rank; d++) count *= extent_of(a, d);
  if (!holds_integers(a)) refuse(r, "%s is not an integer of 32 or 64 bits", name);
  if (is_assumed_size(a)) refuse(r, "%s " NO_KNOWN_SIZE, name);
  if (count > 0 && !a->base_addr) refuse(r, "%s is not allocated", name);
  if (count - 1 > SEAM_MAX_ENTRIES)
    refuse(r, "%s has %" PRId64 " elements; a rank holds at most %d", name, count,
           SEAM_MAX_ENTRIES);
  int64_t *values = reserve(r, count, sizeof *values);
  if (!values) return (integers){0};
  copy_integers(a, a->rank - 1, a->base_addr, values);
  return (integers){count, values};
}

static int64_t read_count(reader *r, descriptor *a, const char *name) {
  if (a->rank != 0) refuse(r, "%s is an array, not a number", name);
  const integers count = read_integers(r, a, name);
  return count.values ? count.values[0] : 0;
}

/* From Fortran's numbering to C's. */
static integers read_indices(reader *r, descriptor *a, const char *name) {
  const integers indices = a ? read_integers(r, a, name) : (integers){0};
  for (int64_t i = 0; i < indices.count; i++) {
    if (indices.values[i] < 1)
      refuse(r, "element %" PRId64 " of %s is %" PRId64 ", but in Fortran these count from 1",
             i + 1, name, indices.values[i]);
    else
      indices.values[i]--;
  }
  return indices;
}

static void match(reader *r, integers list, const char *name, int64_t count, const char *what) {
  if (list.values && list.count != count)
    refuse(r, "%s has %" PRId64 " elements, but needs %" PRId64 ": %s", name, list.count, count,
           what);
}

/* If true, the creation must still be called, so that it fails on every rank. */
static bool refused(const reader *r) {
  if (r->cause[0]) seam_explain_next_failure(r->cause);
  return r->cause[0];
}

static void finish(reader *r, seam_status status, int *stat) {
  while (r->ncopies > 0) free(r->copies[--r->ncopies]);
  const char *words = seam_last_error();
  if (status == SEAM_ERR_ARGUMENT && (strstr(words, ": leaf ") || strstr(words, ": entry ") ||
                                      strstr(words, ": root ") || strstr(words, "root_offsets[")))
    fail_alone("%s (this message counts from 0)", words);
  seam_fortran_report(status, stat);
}

/* Converting a handle aborts unless MPI runs, so Seam then gets a null one, and reports the cause.
 */
static MPI_Comm read_comm(int handle) {
  enum { LAST_PREDEFINED = 2 }; /* in Open MPI; the other MPIs can always convert theirs */
  const bool of_session = MPI_VERSION >= 4 && (unsigned)handle > LAST_PREDEFINED;
  MPI_Comm comm = mpi_is_running() || of_session ? comm_from_fortran(handle) : MPI_COMM_NULL;
  return comm == (MPI_Comm)0 ? MPI_COMM_NULL : comm; /* Open MPI, for no such handle */
}

void seam_fortran_ctx_create(const int *comm, fortran_plan *ctx, descriptor *options, int *stat) {
  reader r = {0};
  const char *text = read_text(&r, options);
  seam_ctx *made = NULL;
  MPI_Comm converted = read_comm(*comm);
  const seam_status status = seam_ctx_create(converted, text, refused(&r) ? NULL : &made);
  int ranks = 0;
  if (made) MPI_Comm_size(converted, &ranks);
  *ctx = (fortran_plan){made, ranks};
  finish(&r, status, stat);
}

void seam_fortran_ctx_create_f08(const int *comm, fortran_plan *ctx, descriptor *options,
                                 int *stat) {
  seam_fortran_ctx_create(comm, ctx, options, stat);
}

void seam_fortran_gs_create(seam_ctx *const *ctx, descriptor *ids, fortran_plan *gs,
                            descriptor *options, int *stat) {
  reader r = {0};
  const integers list = read_integers(&r, ids, "ids");
  const char *text = read_text(&r, options);
  seam_gs *made = NULL;
  const seam_status status =
      seam_gs_create(*ctx, list.count, list.values, text, refused(&r) ? NULL : &made);
  *gs = (fortran_plan){made, list.count};
  finish(&r, status, stat);
}

void seam_fortran_gs_forest(const fortran_plan *gs, fortran_plan *sf, descriptor *options,
                            int *stat) {
  reader r = {0};
  const char *text = read_text(&r, options);
  seam_sf *made = NULL;
  const seam_status status = seam_gs_forest(gs->handle, text, refused(&r) ? NULL : &made);
  *sf = (fortran_plan){.handle = made};
  finish(&r, status, stat);
}

static const seam_remote *pair_up(reader *r, integers ranks, integers indices) {
  match(r, ranks, "ranks", indices.count, "one for each of the indices");
  seam_remote *roots = reserve(r, indices.count, sizeof *roots);
  for (int64_t i = 0; roots && i < indices.count; i++) {
    roots[i] = (seam_remote){(int32_t)ranks.values[i], indices.values[i]};
    if (roots[i].rank != ranks.values[i])
      refuse(r, "element %" PRId64 " of ranks is %" PRId64 ", which is no rank", i + 1,
             ranks.values[i]);
  }
  return roots;
}

/* Without `ranks`, the indices are global. */
static void create_forest(seam_ctx *ctx, descriptor *nroots, descriptor *ranks, descriptor *indices,
                          fortran_plan *sf, descriptor *leaves, descriptor *options, int *stat) {
  reader r = {0};
  const int64_t count = read_count(&r, nroots, "nroots");
  const integers roots = read_indices(&r, indices, ranks ? "indices" : "global_roots");
  const integers positions = read_indices(&r, leaves, "leaves");
  match(&r, positions, "leaves", roots.count, "a position for each leaf");
  const seam_remote *remotes = ranks ? pair_up(&r, read_integers(&r, ranks, "ranks"), roots) : NULL;
  const char *text = read_text(&r, options);
  seam_sf *made = NULL;
  seam_status status;
  if (refused(&r))
    status = ranks ? seam_sf_create(ctx, 0, 0, NULL, NULL, NULL, NULL)
                   : seam_sf_create_global(ctx, -1, 0, NULL, NULL, NULL, NULL);
  else if (ranks)
    status = seam_sf_create(ctx, count, roots.count, positions.values, remotes, text, &made);
  else
    status =
        seam_sf_create_global(ctx, count, roots.count, positions.values, roots.values, text, &made);
  *sf = (fortran_plan){.handle = made};
  finish(&r, status, stat);
}

void seam_fortran_sf_create(seam_ctx *const *ctx, descriptor *nroots, descriptor *ranks,
                            descriptor *indices, fortran_plan *sf, descriptor *leaves,
                            descriptor *options, int *stat) {
  create_forest(*ctx, nroots, ranks, indices, sf, leaves, options, stat);
}

void seam_fortran_sf_create_global(seam_ctx *const *ctx, descriptor *nroots,
                                   descriptor *global_roots, fortran_plan *sf, descriptor *leaves,
                                   descriptor *options, int *stat) {
  create_forest(*ctx, nroots, NULL, global_roots, sf, leaves, options, stat);
}

void seam_fortran_sf_expand(const fortran_plan *sf, descriptor *root_offsets,
                            CFI_cdesc_t *leaf_offsets, fortran_plan *expanded, descriptor *options,
                            int *stat) {
  reader r = {0};
  int64_t nroots = 0, nleaves = 0;
  seam_sf_graph(sf->handle, &nroots, &nleaves, NULL, NULL);
  const integers offsets = read_indices(&r, root_offsets, "root_offsets");
  match(&r, offsets, "root_offsets", nroots + 1, "one for each root, and the end");
  const char *text = read_text(&r, options);
  if (CFI_allocate(leaf_offsets, (CFI_index_t[]){1}, (CFI_index_t[]){nleaves + 1}, 0))
    refuse(&r, "there is no memory for leaf_offsets");
  const int64_t negative = -1, *given = sf->handle && refused(&r) ? &negative : offsets.values;
  int64_t *found = leaf_offsets->base_addr;
  seam_sf *made = NULL;
  const seam_status status = seam_sf_expand(sf->handle, given, found, text, &made);
  for (int64_t i = 0; found && i <= nleaves; i++) found[i] = made ? found[i] + 1 : 1;
  *expanded = (fortran_plan){.handle = made};
  finish(&r, status, stat);
}

void seam_fortran_sf_compose(const fortran_plan *a, const fortran_plan *b, fortran_plan *ba,
                             descriptor *options, int *stat) {
  reader r = {0};
  const char *text = read_text(&r, options);
  seam_sf *made = NULL;
  const seam_status status =
      seam_sf_compose(a->handle, b->handle, text, refused(&r) ? NULL : &made);
  *ba = (fortran_plan){.handle = made};
  finish(&r, status, stat);
}

void seam_fortran_sf_invert(const fortran_plan *sf, fortran_plan *inverse, descriptor *options,
                            int *stat) {
  reader r = {0};
  const char *text = read_text(&r, options);
  seam_sf *made = NULL;
  const seam_status status = seam_sf_invert(sf->handle, text, refused(&r) ? NULL : &made);
  *inverse = (fortran_plan){.handle = made};
  finish(&r, status, stat);
}

/* The first `count` of a list of logicals of any kind. NULL for no list. */
static const bool *read_marks(reader *r, descriptor *a, const char *name, int64_t count) {
  if (!a) return NULL;
  if (!holds_truth(a) || a->rank != 1)
    refuse(r, "%s is not a logical array of one dimension", name);
  else if (is_assumed_size(a))
    refuse(r, "%s " NO_KNOWN_SIZE, name);
  else if (count > 0 && !a->base_addr)
    refuse(r, "%s is not allocated", name);
  else if (extent_of(a, 0) < count)
    refuse(r, "%s has %" PRId64 " elements, but needs %" PRId64, name, extent_of(a, 0), count);
  bool *marks = reserve(r, count, sizeof *marks);
  for (int64_t i = 0; marks && i < count; i++)
    for (size_t byte = 0; byte < a->elem_len; byte++)
      marks[i] |= ((const char *)a->base_addr + i * a->dim[0].sm)[byte] != 0;
  return marks;
}

void seam_fortran_sf_restrict(const fortran_plan *sf, fortran_plan *part, descriptor *roots,
                              descriptor *leaves, descriptor *options, int *stat) {
  reader r = {0};
  int64_t nroots = 0, nleaves = 0, npositions = 0;
  seam_sf_graph(sf->handle, &nroots, &nleaves, NULL, NULL);
  int64_t *positions = reserve(&r, nleaves, sizeof *positions);
  seam_sf_graph(sf->handle, NULL, NULL, positions, NULL);
  for (int64_t i = 0; positions && i < nleaves; i++)
    if (positions[i] >= npositions) npositions = positions[i] + 1;
  const bool *root_marks = read_marks(&r, roots, "roots", nroots);
  const bool *leaf_marks = read_marks(&r, leaves, "leaves", npositions);
  const char *text = read_text(&r, options);
  seam_sf *made = NULL;
  const seam_status status =
      refused(&r) ? seam_sf_restrict(sf->handle, NULL, NULL, NULL, NULL)
                  : seam_sf_restrict(sf->handle, root_marks, leaf_marks, text, &made);
  *part = (fortran_plan){.handle = made};
  finish(&r, status, stat);
}
