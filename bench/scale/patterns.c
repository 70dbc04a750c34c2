/* The ids of all ranks, for each pattern. No MPI is called here. */
#include "scale.h"

#include <stdio.h>
#include <stdlib.h>

static bool fail(mesh_error *error, const char *cause) {
  (void)snprintf(error->text, sizeof error->text, "%s", cause);
  return false;
}

static bool allocate(all_ids *all, int nranks, double each, mesh_error *error) {
  if (nranks * each > INT32_MAX)
    return fail(error, "over 2^31 entries on all ranks; lower --size or --order");
  if (!mesh_check_memory(64 * nranks * each, "the pattern", error)) return false;
  all->counts = calloc((size_t)nranks, sizeof *all->counts);
  all->ids = calloc((size_t)(nranks * each), sizeof *all->ids);
  if (!all->counts || !all->ids) return fail(error, "no memory for the pattern");
  for (int rank = 0; rank < nranks; rank++) all->counts[rank] = (int)each;
  return true;
}

typedef struct {
  int64_t size[3], place[3];
} grid;

/* A periodic grid of ranks. The prime factors of their count go to the shortest axis in turn, so
 * that a run of ranks, such as a node, is a compact block. */
static grid grid_of(int rank, int nranks) {
  grid g = {.size = {1, 1, 1}};
  for (int factor = 2; nranks > 1; nranks /= factor, rank /= factor) {
    while (nranks % factor) factor++;
    int axis = 0;
    for (int a = 1; a < 3; a++)
      if (g.size[a] < g.size[axis]) axis = a;
    g.place[axis] += rank % factor * g.size[axis];
    g.size[axis] *= factor;
  }
  return g;
}

/* The id of the i-th point of a cube of `side` points that starts `margin` before the rank's own
 * block of `step` points. Says whether the point is outside that block. */
static int64_t id_in_cube(const grid *g, int64_t i, int64_t side, int step, int margin,
                          bool *outside) {
  int64_t id = 0;
  *outside = false;
  for (int a = 0; a < 3; a++, i /= side) {
    const int64_t within = i % side - margin, period = g->size[a] * step;
    *outside = *outside || within < 0 || within >= step;
    id = id * period + (g->place[a] * step + within + period) % period;
  }
  return id + 1;
}

static bool make_halo(const pattern_settings *s, int nranks, all_ids *all, mesh_error *error) {
  const int64_t side = s->order + 1, each = side * side * side;
  if (!allocate(all, nranks, (double)each, error)) return false;
  for (int rank = 0; rank < nranks; rank++) {
    const grid g = grid_of(rank, nranks);
    for (int64_t i = 0; i < each; i++)
      all->ids[rank * each + i] = id_in_cube(&g, i, side, s->order, 0, &(bool){false});
  }
  return true;
}

static bool make_ghosts(const pattern_settings *s, int nranks, all_ids *all, mesh_error *error) {
  const int64_t side = s->order + 2, each = side * side * side;
  if (!allocate(all, nranks, (double)each, error)) return false;
  for (int rank = 0; rank < nranks; rank++) {
    const grid g = grid_of(rank, nranks);
    int64_t *owned = all->ids + rank * each, *ghost = owned + s->order * s->order * s->order;
    for (int64_t i = 0; i < each; i++) {
      bool outside;
      const int64_t id = id_in_cube(&g, i, side, s->order, 1, &outside);
      *(outside ? ghost++ : owned++) = outside ? -id : id;
    }
  }
  return true;
}

static bool make_planes(const pattern_settings *s, int nranks, all_ids *all, mesh_error *error) {
  if (!allocate(all, nranks, s->size, error)) return false;
  for (int i = 0; i < nranks * s->size; i++) all->ids[i] = 1 + i % s->size;
  return true;
}

static bool make_flagged(const pattern_settings *s, int nranks, all_ids *all, mesh_error *error) {
  if (!make_planes(s, nranks, all, error)) return false;
  for (int i = s->size; i < nranks * s->size; i++) all->ids[i] = -all->ids[i];
  return true;
}

/* With `most` elements a rank, the ranks take the first parts of a larger mesh; 0 for all of it. */
static bool cut_mesh(const pattern_settings *s, int64_t most, int nranks, all_ids *all,
                     mesh_error *error) {
  char built_in[64];
  (void)snprintf(built_in, sizeof built_in, "unstructured:%.0f",
                 (most ? (double)most : 8) * nranks);
  mesh m;
  if (!mesh_open(s->mesh ? s->mesh : built_in, &m, error)) return false;
  const int64_t nparts =
      most && m.nelements > most * nranks ? (m.nelements + most - 1) / most : nranks;
  mesh_points points = {0};
  all->counts = calloc((size_t)nranks, sizeof *all->counts);
  const bool done = all->counts ? mesh_partition(&m, nparts, error) &&
                                      mesh_number(&m, s->order, 0, 1, &points, error)
                                : fail(error, "no memory for the pattern");
  all->ids = points.ids;
  for (int rank = 0; done && rank < nranks; rank++)
    all->counts[rank] =
        (int)((mesh_first_element(&m, rank + 1, nparts) - mesh_first_element(&m, rank, nparts)) *
              (points.n / m.nelements));
  mesh_free(&m);
  return done;
}

static bool make_mesh(const pattern_settings *s, int nranks, all_ids *all, mesh_error *error) {
  return cut_mesh(s, s->size, nranks, all, error);
}

const pattern patterns[] = {
    {"halo", SUM, 2, 0, make_halo, "one element a rank of a periodic box: 26 neighbours"},
    {"mesh", SUM, 7, 0, make_mesh, "a mesh, cut into compact parts"},
    {"element", SUM, 7, 1, make_mesh, "the same, with one element a rank"},
    {"coarse", SUM, 1, 0, make_mesh, "the mesh's coarse grid: its vertices"},
    {"planes", SUM, 0, 500, make_planes, "the same ids on every rank, as in averages over planes"},
    {"flagged", FLAGGED, 0, 10, make_flagged, "ids of rank 0, with flagged copies on all others"},
    {"ghosts", GHOSTS, 4, 0, make_ghosts, "a forest: a cube of cells with one layer of ghosts"},
    {"allreduce", ALL_REDUCE, 0, 1, make_planes, "a sum of doubles over all ranks"}};
const int npatterns = COUNT(patterns);
