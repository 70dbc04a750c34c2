/* A copy of one of a trial's arrays on a device, between guard bytes. */
#ifndef SEAM_ORACLE_DEVICE_H
#define SEAM_ORACLE_DEVICE_H

#include "oracle.h"

typedef struct {
  seam_ctx *ctx; /* NULL if the array stays on the host */
  void *memory;
  int64_t offset, bytes; /* of the array, and of the memory */
} device_twin;

/* Decides from the seeds whether the array goes to the device that oracle_use_device named, and if
 * so makes room. Each call returns NULL, or why it failed. */
const char *twin_create(device_twin *twin, const oracle_case *c, const seam_field *array,
                        uint64_t rank_seed, uint64_t array_seed);
void twin_free(device_twin *twin);

const char *twin_write(const device_twin *twin, const seam_field *array);
const char *twin_read(const device_twin *twin, const seam_field *array);

#endif
