/* Creating, describing and freeing handles. */
#include "handle.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void seam_gslib_fail(const char *format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  int started = 0, ended = 0, rank = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  fflush(stdout);
  if (started && !ended) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fprintf(stderr, "Seam's gslib drop-in, on rank %d: %s\n", rank, text);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
  fprintf(stderr, "Seam's gslib drop-in, %s: %s\n",
          ended ? "after MPI_Finalize" : "before MPI_Init", text);
  exit(EXIT_FAILURE);
}

void seam_gslib_grow(scratch *r, size_t bytes) {
  if (bytes < 2 * r->bytes) bytes = 2 * r->bytes;
  char *data = realloc(r->data, bytes);
  REQUIRE(data, "out of memory: %zu bytes", bytes);
  memset(data + r->bytes, 0, bytes - r->bytes);
  *r = (scratch){data, bytes};
}

static void *allocate(size_t count, size_t size) { return reserve(&(scratch){0}, count + 1, size); }

static void check_ids(const int64_t *ids, unsigned n, const gslib_comm *comm) {
  REQUIRE(comm, "the communicator is NULL");
  REQUIRE(n <= SEAM_MAX_ENTRIES, "there are %u ids on this rank; the limit is %d", n,
          SEAM_MAX_ENTRIES);
  REQUIRE(ids || n == 0, "the ids are NULL, but n is %u", n);
}

static void create_plan(const int64_t *ids, unsigned n, MPI_Comm comm, int method,
                        registered_plan *p) {
  const char *options = method == GS_AUTO             ? "ids=gslib"
                        : method == GS_CRYSTAL_ROUTER ? "ids=gslib transport=crystal"
                                                      : "ids=gslib tune=off";
  CHECK(seam_registry_add(comm, p));
  CHECK(seam_gs_create(p->ctx, n, ids, options, &p->gs));
}

static seam_field integers(int32_t *values) {
  return (seam_field){.data = values, .type = SEAM_I32};
}

/* Gives each id's first unflagged entry on this rank its id, and all other entries none. */
static int64_t *find_candidates(const int64_t *ids, unsigned n) {
  int32_t *first = allocate(n, sizeof *first);
  for (unsigned i = 0; i < n; i++) first[i] = (int32_t)i;
  registered_plan local = {0};
  create_plan(ids, n, MPI_COMM_SELF, GS_PAIRWISE, &local);
  const seam_field field = integers(first);
  CHECK(seam_gs_apply(local.gs, SEAM_MIN, 1, &field, NULL));
  seam_registry_release(&local);
  int64_t *candidates = allocate(n, sizeof *candidates);
  for (unsigned i = 0; i < n; i++)
    if (ids[i] > 0 && first[i] == (int32_t)i) candidates[i] = ids[i];
  free(first);
  return candidates;
}

/* Makes gslib's own choice, on which clients' load balance and saved files may rest: of an id's k
 * candidates, by ascending rank, number (id mod k) stays unflagged. */
void gslib_gs_unique(int64_t *ids, unsigned n, const gslib_comm *comm) {
  check_ids(ids, n, comm);
  int64_t *candidates = find_candidates(ids, n);
  registered_plan p = {0};
  create_plan(candidates, n, comm->c, GS_PAIRWISE, &p);
  CHECK(seam_gs_forest(p.gs, "tune=off", &p.sf));
  int32_t *counts = allocate(n, sizeof *counts), *places = allocate(n, sizeof *places);
  int32_t *totals = allocate(n, sizeof *totals);
  for (unsigned i = 0; i < n; i++) counts[i] = 1;
  const seam_field leaves = integers(counts), roots = integers(totals), fetched = integers(places);
  CHECK(seam_sf_fetch_and_op(p.sf, SEAM_SUM, 1, &leaves, &roots, &fetched, NULL));
  CHECK(seam_sf_bcast(p.sf, SEAM_REPLACE, 1, &roots, &leaves, NULL));
  for (unsigned i = 0; i < n; i++)
    if (ids[i] > 0 && (!candidates[i] || ids[i] % counts[i] != places[i])) ids[i] = -ids[i];
  CHECK(seam_sf_destroy(&p.sf));
  CHECK(seam_gs_destroy(&p.gs));
  seam_registry_release(&p);
  free(candidates);
  free(counts);
  free(places);
  free(totals);
}

gs_data *gslib_gs_setup(const int64_t *ids, unsigned n, const gslib_comm *comm, int unique,
                        int method, int verbose) {
  check_ids(ids, n, comm);
  REQUIRE(method >= 0 && method < GS_METHODS, "the method is %d; gslib's run from 0 to %d", method,
          GS_METHODS - 1);
  /* gslib never touches the entries after the last id, so a client's arrays may lack them. */
  while (n > 0 && ids[n - 1] == 0) n--;
  int64_t *flagged = NULL;
  if (unique) {
    flagged = allocate(n, sizeof *flagged);
    if (n > 0) memcpy(flagged, ids, n * sizeof *flagged);
    gslib_gs_unique(flagged, n, comm);
  }
  gs_data *handle = reserve(&(scratch){0}, 1, sizeof *handle);
  create_plan(unique ? flagged : ids, n, comm->c, method, &handle->plan);
  free(flagged);
  handle->comm = (gslib_comm){comm->id, comm->np, handle->plan.comm};
  handle->n = n;
  if (verbose && comm->id == 0) {
    printf("gs_setup: Seam %s, transport %s\n", seam_version(), seam_gs_transport(handle->plan.gs));
    fflush(stdout);
  }
  return handle;
}

void gslib_gs_free(gs_data *handle) {
  REQUIRE_HANDLE(handle);
  seam_registry_release(&handle->plan);
  free(handle->fields.data);
  free(handle->pointers.data);
  free(handle->copies.data);
  free(handle);
}

/* The messages that an untransposed exchange receives. `sizes` may be NULL. */
static int list_messages(const gs_data *handle, int *sizes) {
  REQUIRE_HANDLE(handle);
  seam_plan_info info;
  CHECK(seam_gs_info(handle->plan.gs, &info));
  int count = 0;
  for (int i = 0; i < info.npeers; i++) {
    if (info.received[i] == 0) continue;
    if (sizes) sizes[count] = (int)info.received[i];
    count++;
  }
  return count;
}

void gslib_pw_data_nmsg(gs_data *handle, int *count) { *count = list_messages(handle, NULL); }

void gslib_pw_data_size(gs_data *handle, int *sizes) { list_messages(handle, sizes); }
