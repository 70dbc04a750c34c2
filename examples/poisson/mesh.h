/* This rank's run of the curved elements that fill the box [0, 1] x [0, 1] x [0, 2].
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

/* The whole box has `across` x `across` x 2 `across` elements. */
mesh mesh_create(int across, int order, int rank, int size);
void mesh_destroy(mesh *m);

#endif
