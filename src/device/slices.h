/* Compiles fold maps into slices (slice.h), which one launch runs whatever their shapes. */
#ifndef SEAM_DEVICE_SLICES_H
#define SEAM_DEVICE_SLICES_H

#include "device/device.h"
#include "device/slice.h"

typedef struct {
  void *memory;            /* the slices, then their patterns */
  uint32_t first, nslices; /* those to run */
  size_t bytes;
  bool in_place; /* every group folds its entries into each other, and has no source */
  bool scans;
} device_map;

/* Starts as {0}. */
typedef struct {
  words slices, patterns;
  uint32_t *known; /* a hash table of the patterns' offsets, none of which is 0 */
  size_t nknown, room;
  bool has_sources, scans;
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
seam_status slices_add(slice_builder *b, const fold_map *map, map_places places);
seam_status slices_add_scan(slice_builder *b, const scan_plan *scan);

/* Waits until the map is on the device, but for no stream of the caller's. */
seam_status slices_upload(slice_builder *b, device_pool *pool, device_map *map);
void slices_free(slice_builder *b);

#endif
