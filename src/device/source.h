/* The text that devices compile. Each call returns memory to free, or NULL if there is none. */
#ifndef SEAM_DEVICE_SOURCE_H
#define SEAM_DEVICE_SOURCE_H

#include "device/device.h"

/* Kernels for CUDA and HIP, from the files of these names. */
extern const char moves_text[], slots_text[], tick_text[];

char *source_with_prelude(const device *d, const char *source);

typedef struct {
  lane_type lane;
  fold_kind kind;
  bool may_swap; /* it can end by swapping slots with the peers, on CUDA and HIP */
} fold_variant;

/* The kind that runs an operation on any slices. */
fold_kind source_kind(lane_type lane, int op);

/* All without the prelude. */
char *source_of_fold(fold_variant v);
char *source_of_collective(void);
char *source_of_dot(void);

#endif
