/* Compiles fold maps into slices (slice.h), which one launch runs whatever their shapes. */
#ifndef SEAM_DEVICE_SLICES_H
#define SEAM_DEVICE_SLICES_H

#include "device/device.h"
#include "device/slice.h"

typedef struct {
  void *memory;            /* the slices, then their patterns */
  uint32_t first, nslices; /* those to run */
  size_t bytes;
} device_map;

/* Starts as {0}. */
typedef struct {
  words slices, patterns;
  uint32_t *known; /* a hash table of the patterns' offsets, none of which is 0 */
  size_t nknown, room;
} slice_builder;

/* Where a map's message lies among all of them, in entries; zero if it has none. */
typedef struct {
  uint32_t before, count, peer;
} message_place;

static inline uint32_t slices_count(const slice_builder *b) {
  return (uint32_t)(b->slices.count * sizeof(uint32_t) / sizeof(slice));
}

/* The maps of one builder must write no entry twice, nor one that another reads. */
seam_status slices_add(slice_builder *b, const fold_map *map, message_place message);
seam_status slices_add_scan(slice_builder *b, const scan_plan *scan);

/* Waits until the map is on the device, but for no stream of the caller's. */
seam_status slices_upload(slice_builder *b, device_pool *pool, device_map *map);
void slices_free(slice_builder *b);

#endif
