/* A copy of one of a trial's arrays on a device, between guard bytes. */
#ifndef SEAM_ORACLE_DEVICE_H
#define SEAM_ORACLE_DEVICE_H

#include "oracle.h"

typedef struct {
  seam_ctx *ctx; /* NULL if the array stays on the host */
  void *memory;
  int64_t offset, bytes; /* of the array, and of the memory */
} device_copy;

/* Decides from the seeds whether the array goes to the device that oracle_use_device named, and if
 * so makes room. Each call returns NULL, or why it failed. */
const char *device_copy_create(device_copy *copy, const oracle_case *c, const seam_field *array,
                               uint64_t rank_seed, uint64_t array_seed);
void device_copy_free(device_copy *copy);

const char *device_copy_write(const device_copy *copy, const seam_field *array);
const char *device_copy_read(const device_copy *copy, const seam_field *array);

#endif
