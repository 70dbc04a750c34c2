#include "torus.h"

#include <stdlib.h>

static int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static point point_at(const int ranks[3], int rank, int entry) {
  point p = {.nholders = 1};
  int64_t id_step = 1, index_step = 1;
  for (int axis = 0, rank_step = 1; axis < 3; axis++, entry /= SIDE) {
    const int count = ranks[axis], period = count * (SIDE - 1);
    const int place = (rank / rank_step % count * (SIDE - 1) + entry % SIDE) % period;
    const int owner = place / (SIDE - 1), within = place % (SIDE - 1), before = p.nholders;
    p.id += place * id_step;
    p.root.rank += owner * rank_step;
    p.root.index += within * index_step;
    for (int i = 0; i < before; i++) {
      if (within == 0)
        p.holders[p.nholders++] = p.holders[i] + (owner + count - 1) % count * rank_step;
      p.holders[i] += owner * rank_step;
    }
    id_step *= period;
    index_step *= SIDE - 1;
    rank_step *= count;
  }
  qsort(p.holders, (size_t)p.nholders, sizeof *p.holders, ascending);
  return p;
}

bool torus_points(int rank, int size, point points[POINTS]) {
  int ranks[3] = {1, 1, size};
  for (int x = 1; x * x * x <= size; x++)
    for (int y = x; x * y * y <= size; y++)
      if (size % (x * y) == 0) ranks[0] = x, ranks[1] = y, ranks[2] = size / (x * y);
  for (int i = 0; i < POINTS; i++) points[i] = point_at(ranks, rank, i);
  return ranks[0] >= 3;
}
