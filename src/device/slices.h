/* Compiles fold maps into slices (slice.h), which one launch runs whatever their shapes. */
#ifndef SEAM_DEVICE_SLICES_H
#define SEAM_DEVICE_SLICES_H

#include "device/device.h"
#include "device/slice.h"
#include "device/tiles.h"

#define PLAN_TOO_LARGE "the plan is too large for a device; use more ranks"

typedef struct {
  void *memory;            /* the slices, the tiles, and then the patterns of both */
  uint32_t first, nslices; /* those to run */
  uint32_t ntiles;         /* if all its groups fit tiles, it has them in that form too */
  size_t bytes;
  bool scans;
} device_map;

/* Starts as {0}. A failure shows when it is finished. */
typedef struct {
  words slices, patterns; /* until then, each slice has its own pattern */
  tile_builder tiles;
  bool scans;
  seam_status status;
} slice_builder;

typedef struct {
  const packed_place *place;
  uint32_t index;
} packed_entry;

/* Where a map's sides are; NULL for the user's array. */
typedef struct {
  const packed_place *sources, *entries;
  const packed_entry *copied_from; /* optional: for each source, a place to read instead, if any */
} map_places;

static inline uint32_t slices_count(const slice_builder *b) {
  return (uint32_t)(b->slices.count * sizeof(uint32_t) / sizeof(slice));
}

/* The maps of one builder must write no entry twice, nor one that another reads. */
void slices_add(slice_builder *b, const fold_map *map, map_places places);
void slices_add_scan(slice_builder *b, const scan_plan *scan);

/* Frees the builder. Waits until the map is on the device, but for no stream of the caller's. */
seam_status slices_finish(slice_builder *b, device_pool *pool, device_map *map);

#endif
