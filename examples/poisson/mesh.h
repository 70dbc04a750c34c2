/* This rank's share of the curved elements that fill the box [0, 1] x [0, 1] x [0, 2].
 * Arrays hold one entry for each point of each element, so a point between elements has copies. */
#ifndef MESH_H
#define MESH_H

#include "element.h"

#include <stdint.h>

typedef struct {
  basis basis;
  int64_t elements, entries;
  int64_t *ids; /* equal for the copies of a point; SEAM_NO_ID on the walls, where u is 0 */
  double (*x)[3];
  geometry *geometry;
} mesh;

typedef struct {
  int rank, size;
  uint64_t seed; /* deals the elements at random; 0 gives each rank a run of them */
} partition;

static inline uint64_t mix(uint64_t x) {
  x *= UINT64_C(0x9e3779b97f4a7c15);
  return x ^ x >> 29;
}

/* The whole box has `across` x `across` x 2 `across` elements. */
mesh mesh_create(int across, int order, partition part);
void mesh_destroy(mesh *m);

#endif
