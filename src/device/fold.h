/* Runs compiled maps on device memory, with the bits that the host's kernels give. */
#ifndef SEAM_DEVICE_FOLD_H
#define SEAM_DEVICE_FOLD_H

#include "device/slices.h"

/* As a fold_array, with its planes. */
typedef struct {
  void *handle;
  size_t offset, step, plane;
  seam_type storage;
} device_array;

typedef struct {
  uint8_t lane, op; /* as in a kernel */
  device_array sources, entries;
  uint32_t width, nplanes;
  int messages; /* MESSAGES_READ or MESSAGES_WRITTEN, if one array is all of a round's messages */
  size_t entry_bytes, wire_offset; /* of those */
  bool scans;
  void *slots; /* if not NULL, the messages that fit these (slots.h) are there */
} device_fold;

/* SEAM_ERR_UNAVAILABLE, with the reason, unless the device gives this kernel the host's bits. */
seam_status device_check_kernel(const device *d, const kernel *k);

/* The bytes that a lane's address must be a multiple of. */
uint32_t device_alignment(lane_type lane, seam_type storage);

/* Queues one launch. */
seam_status device_run(device *d, void *stream, const device_map *map, const device_fold *fold);

/* Folds known values by way of everything above, and fails unless they come out right. */
seam_status device_prove(device *d);

#endif
