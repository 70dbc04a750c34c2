/* Runs compiled maps on device memory, with the bits that the host's kernels give. */
#ifndef SEAM_DEVICE_FOLD_H
#define SEAM_DEVICE_FOLD_H

#include "device/slices.h"

/* As a fold_array, with its planes. On a packed side, it is all of a round's messages. */
typedef struct {
  void *handle;
  size_t offset, step, plane;
  seam_type storage;
} device_array;

typedef struct {
  uint8_t lane, op; /* as in a kernel */
  device_array sources, entries;
  uint32_t width, nplanes;
  size_t wire_offset;
} device_field;

/* One of the fold kernels. */
typedef struct {
  lane_type lane;
  fold_kind kind;
  bool may_signal; /* it can end by signalling and awaiting the peers, on CUDA and HIP */
} fold_variant;

/* The kind that runs an operation on any slices. */
fold_kind fold_kind_of(lane_type lane, int op);

/* For device_own_program. Memory to free, or NULL if there is none. */
char *source_of_fold(fold_variant v);

/* Fields that run one map. As many as share a kernel share a launch, up to FUSED_FIELDS. */
typedef struct {
  device *device;
  void *stream;
  device_map map;
  bool may_signal; /* its kernels must be able to end by signalling and awaiting the peers */
  void *program;   /* of the pending launch, which these describe: */
  int nfields;
  void *memory[MOST_KERNEL_MEMORY];
  fold_launch launch;
} fold_batch;

/* For a map with packed sides, go on to describe those in b->memory and b->launch. */
void fold_batch_start(fold_batch *b, device *d, void *stream, device_map map);

/* Compiles the field's kernel, and queues the pending launch if it cannot join that. */
seam_status fold_batch_add(fold_batch *b, const device_field *f);

/* Queues the pending launch, if there is one. */
seam_status fold_batch_launch(fold_batch *b);

/* SEAM_ERR_UNAVAILABLE, with the reason, unless the device gives this kernel the host's bits. */
seam_status device_check_kernel(const device *d, const kernel *k);

/* The bytes that a lane's address must be a multiple of. */
uint32_t device_alignment(lane_type lane, seam_type storage);

/* Folds known values by way of everything above, and fails unless they come out right. */
seam_status device_self_test(device *d);

#endif
