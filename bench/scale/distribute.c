/* Rank 0 works out a pattern's sums and its forest, and hands each rank its share. */
#include "scale.h"

#include <stdlib.h>

typedef struct {
  int64_t id, sum;
  seam_remote root;
} entry;

typedef struct {
  int64_t sum, copies;
  seam_remote root;
  bool shared;
} id_summary;

/* Returns the most copies of an id. */
static int64_t solve(const all_ids *all, entry *entries, id_summary *summaries) {
  int64_t most = 1;
  for (int64_t rank = 0, k = 0; rank < job_size(); rank++)
    for (int64_t i = 0; i < all->counts[rank]; i++, k++) {
      if (all->ids[k] < 0) continue;
      id_summary *s = &summaries[all->ids[k]];
      if (s->copies++ == 0) s->root = (seam_remote){(int32_t)rank, i};
      s->sum += (int64_t)test_value_on((int)rank, i);
      if (s->copies > most) most = s->copies;
    }
  for (int64_t rank = 0, k = 0; rank < job_size(); rank++)
    for (int64_t i = 0; i < all->counts[rank]; i++, k++) {
      id_summary *s = &summaries[llabs(all->ids[k])];
      s->shared = s->shared || s->root.rank != rank;
      entries[k] = (entry){all->ids[k], s->sum, s->root};
    }
  return most;
}

static entry *scatter(const all_ids *all, problem *p, int64_t *shared_ids) {
  const bool first = job_rank() == 0;
  int *offsets = job_allocate(first ? job_size() + 1 : 0, sizeof *offsets), count = 0;
  for (int rank = 0; first && rank < job_size(); rank++)
    offsets[rank + 1] = offsets[rank] + all->counts[rank];
  const int64_t total = first ? offsets[job_size()] : 0;
  int64_t id_limit = 1;
  for (int64_t k = 0; k < total; k++)
    if (all->ids[k] >= id_limit) id_limit = all->ids[k] + 1;
  entry *entries = job_allocate(total, sizeof *entries);
  id_summary *summaries = job_allocate(id_limit, sizeof *summaries);
  p->max_multiplicity = job_sum(first ? solve(all, entries, summaries) : 0);
  int64_t shared = 0;
  for (int64_t id = 0; id < id_limit; id++) shared += summaries[id].shared;
  *shared_ids = job_sum(shared);
  p->total_points = job_sum(total);

  MPI_Scatter(all->counts, 1, MPI_INT, &count, 1, MPI_INT, 0, MPI_COMM_WORLD);
  p->points.n = count;
  entry *mine = job_allocate(count, sizeof *mine);
  MPI_Datatype type;
  MPI_Type_contiguous(sizeof(entry), MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Scatterv(entries, all->counts, offsets, type, mine, count, type, 0, MPI_COMM_WORLD);
  MPI_Type_free(&type);
  free(summaries);
  free(entries);
  free(offsets);
  return mine;
}

static graph forest_of(const entry *entries, int64_t n, bool packed) {
  graph g = {.leaves = job_allocate(n, sizeof *g.leaves),
             .roots = job_allocate(n, sizeof *g.roots)};
  for (int64_t i = 0; i < n; i++) {
    if (entries[i].root.rank == job_rank() && entries[i].root.index == i) continue;
    g.leaves[g.nleaves] = i;
    g.roots[g.nleaves++] = entries[i].root;
  }
  g.nroots = packed ? n - g.nleaves : n;
  g.leaf_span = packed ? g.nleaves : n;
  if (packed) {
    free(g.leaves);
    g.leaves = NULL;
  }
  return g;
}

share distribute(const pattern *p, pattern_settings s) {
  if (!s.order) s.order = p->order;
  if (!s.size) s.size = p->size;
  all_ids all = {0};
  mesh_error error = {""};
  job_require(job_rank() > 0 || p->make(&s, job_size(), &all, &error), "%s", error.text);
  problem mine = {.nfields = 1};
  int64_t shared_ids;
  entry *entries = scatter(&all, &mine, &shared_ids);
  const int64_t n = mine.points.n;
  mine.points.ids = job_allocate(n, sizeof *mine.points.ids);
  mine.sums = job_allocate(n, sizeof *mine.sums);
  mine.values = mine.memory = job_allocate(n, sizeof *mine.values);
  for (int64_t i = 0; i < n; i++) {
    mine.points.ids[i] = entries[i].id;
    mine.sums[i] = entries[i].sum;
  }
  const share result = {p->kind, mine,
                        forest_of(entries, n, p->kind == FLAGGED || p->kind == GHOSTS), shared_ids};
  free(entries);
  free(all.counts);
  free(all.ids);
  return result;
}

void share_free(share *s) {
  problem_close(&s->problem);
  free(s->forest.leaves);
  free(s->forest.roots);
}
