/* Cuts groups that have no sources into tiles (tile.h). */
#ifndef SEAM_DEVICE_TILES_H
#define SEAM_DEVICE_TILES_H

#include "device/tile.h"
#include "kernel/map.h"

/* Starts as {0}. A failure shows when it is finished. */
typedef struct {
  words groups, starts; /* a group is its number of entries, and then those */
  bool unfit;           /* it was given a group that no tile can hold */
} tile_builder;

void tiles_add(tile_builder *b, const fold_map *map);

/* Appends the tiles, or none if the builder is unfit, each with a pattern of its own. Frees the
 * builder. */
seam_status tiles_finish(tile_builder *b, words *tiles, words *patterns);

void tiles_free(tile_builder *b);

#endif
