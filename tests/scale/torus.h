/* A periodic grid of ranks, each with a cube of points whose faces it shares with 26 others. Who
 * holds a point follows from its place, so a rank checks its results without the whole graph. */
#ifndef SEAM_TEST_TORUS_H
#define SEAM_TEST_TORUS_H

#include <seam.h>

enum { SIDE = 8, POINTS = SIDE * SIDE * SIDE, OWNED = (SIDE - 1) * (SIDE - 1) * (SIDE - 1) };

typedef struct {
  int64_t id;
  seam_remote root; /* a rank owns its points but for those on its upper faces */
  int nholders;
  int holders[8]; /* ascending */
} point;

/* False if the ranks make no grid of at least three each way. */
bool torus_points(int rank, int size, point points[POINTS]);

#endif
