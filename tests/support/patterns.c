#include "patterns.h"

#include "harness.h"

#include <mesh.h>

void free_pattern(pattern *p) {
  free(p->ids);
  free(p->leaves);
  free(p->roots);
  *p = (pattern){0};
}

uint64_t rank_seed(uint64_t seed) { return oracle_mix(seed, (uint64_t)world_rank); }

int *shuffled(int count, uint64_t seed) {
  int *order = NEW(int, count);
  for (int i = 0; i < count; i++) {
    int64_t j = oracle_below(&seed, i + 1);
    order[i] = order[j];
    order[j] = i;
  }
  return order;
}

/* From half of n to one and a half times n, the same whichever rank asks. */
static int64_t about(int64_t n, uint64_t seed, int rank) {
  return n / 2 + (int64_t)(oracle_mix(~seed, (uint64_t)rank) % (uint64_t)(n + 1));
}

pattern blank_ids(int64_t n) { return (pattern){.n = n, .ids = n ? NEW(int64_t, n) : NULL}; }

pattern blank_forest(int64_t nroots, int64_t nleaves) {
  return (pattern){.is_forest = true,
                   .n = nleaves,
                   .nroots = nroots,
                   .roots = nleaves ? NEW(seam_remote, nleaves) : NULL};
}

/* Ids that differ only in their high bits, ids that crowd the upper limit, and ids anywhere. */
static int64_t spread_out(int64_t id) {
  if (id % 3 == 0) return id << 40;
  if (id % 3 == 1) return INT64_MAX - id / 3;
  return (int64_t)(oracle_mix(0, (uint64_t)id) >> 1);
}

pattern random_ids(uint64_t seed, int64_t n, int copies, bool sparse) {
  pattern p = blank_ids(about(n, seed, world_rank));
  uint64_t state = rank_seed(seed);
  for (int64_t i = 0; i < p.n; i++) {
    int64_t id = oracle_below(&state, n * world_size / copies + 1);
    p.ids[i] = oracle_below(&state, 10) == 0 ? SEAM_NO_ID : sparse ? spread_out(id) : id;
  }
  return p;
}

pattern mesh_ids(const char *spec, int order) {
  mesh m;
  mesh_points points;
  mesh_error error;
  assert_true(mesh_open(spec, &m, &error));
  assert_true(mesh_number(&m, order, world_rank, world_size, &points, &error));
  pattern p = blank_ids(points.n);
  for (int64_t i = 0; i < p.n; i++) p.ids[i] = points.ids[i];
  mesh_points_free(&points);
  mesh_free(&m);
  return p;
}

pattern common_ids(int64_t n) {
  pattern p = blank_ids(n);
  for (int64_t i = 0; i < n; i++) p.ids[i] = i;
  return p;
}

pattern ring_ids(int64_t n, int rank, int nranks) {
  pattern p = blank_ids(2 * n);
  for (int64_t i = 0; i < p.n; i++) p.ids[i] = (rank * n + i) % (nranks * n);
  return p;
}

void flag_ids(pattern *p, uint64_t seed, int percent) {
  uint64_t state = rank_seed(seed);
  p->gslib = true;
  for (int64_t i = 0; i < p->n; i++) {
    if (p->ids[i] < INT64_MAX) p->ids[i]++;
    if (oracle_below(&state, 100) < percent) p->ids[i] = -p->ids[i];
  }
}

pattern random_forest(uint64_t seed, int64_t nroots, int64_t nleaves, leaf_style style) {
  pattern p = blank_forest(1 + about(nroots, seed, world_rank), about(nleaves, ~seed, world_rank));
  uint64_t state = rank_seed(seed);
  for (int64_t i = 0; i < p.n; i++) {
    int rank = (int)oracle_below(&state, world_size);
    p.roots[i] = (seam_remote){rank, oracle_below(&state, 1 + about(nroots, seed, rank))};
  }
  if (style == IMPLICIT_LEAVES) return p;
  p.leaves = NEW(int64_t, p.n);
  for (int64_t i = 0, next = 0; i < p.n; i++) {
    next += oracle_below(&state, 3);
    int64_t place = style == SHUFFLED_LEAVES ? oracle_below(&state, i + 1) : i;
    p.leaves[i] = p.leaves[place];
    p.leaves[place] = style == REPEATED_LEAVES ? oracle_below(&state, p.n / 2 + 1) : next++;
  }
  return p;
}

pattern one_to_one_forest(uint64_t seed, int n, leaf_style style) {
  pattern p = random_forest(seed, n, n / 2, style);
  int *order = shuffled(n * world_size, seed);
  p.nroots = n;
  for (int64_t i = 0; i < p.n; i++) {
    const int root = order[i * world_size + world_rank];
    p.roots[i] = (seam_remote){root / n, root % n};
  }
  free(order);
  return p;
}

pattern line_forest(int64_t n, int from) {
  pattern p = blank_forest(n, from < 0 ? 0 : n);
  for (int64_t i = 0; i < p.n; i++) p.roots[i] = (seam_remote){from, i};
  return p;
}

pattern halo_forest(int x, int y, int z, int halo, int axis) {
  const int inner[] = {x, y, z}, outer[] = {x + 2 * halo, y + 2 * halo, z + 2 * halo};
  int64_t points = (int64_t)outer[0] * outer[1] * outer[2];
  pattern p = blank_forest(points, points - (int64_t)x * y * z);
  p.leaves = NEW(int64_t, p.n);
  for (int64_t position = 0, i = 0; position < points; position++) {
    seam_remote root = {world_rank, position};
    for (int64_t d = 0, step = 1; d < 3; step *= outer[d++]) {
      int64_t at = position / step % outer[d];
      int side = at < halo ? -1 : at >= halo + inner[d];
      root.index -= step * side * inner[d];
      if (d == axis) root.rank = (world_rank + side + world_size) % world_size;
    }
    if (root.index == position) continue;
    p.leaves[i] = position;
    p.roots[i++] = root;
  }
  return p;
}

int64_t leaf_span(const pattern *p) {
  int64_t span = p->leaves ? 0 : p->n;
  for (int64_t i = 0; p->leaves && i < p->n; i++)
    if (p->leaves[i] >= span) span = p->leaves[i] + 1;
  return span;
}
