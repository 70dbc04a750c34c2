#include "device.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD = 0xa5, GUARD_BYTES = 32 };

static _Thread_local seam_ctx *in_use;

void oracle_use_device(seam_ctx *ctx) { in_use = ctx; }

static int64_t bytes_of(const seam_field *f) { return f->length * (int64_t)oracle_size(f); }

static bool needs_f64(seam_type type, seam_op op) {
  return op == SEAM_SUM_INVARIANT ||
         (op != SEAM_REPLACE &&
          (type == SEAM_F64 || type == SEAM_COMPLEX_F64 || type == SEAM_F64_I32));
}

const char *twin_create(device_twin *twin, const oracle_case *c, const seam_field *array,
                        uint64_t rank_seed, uint64_t array_seed) {
  *twin = (device_twin){0};
  seam_device_info device;
  if (!in_use) return NULL;
  if (seam_ctx_device(in_use, &device)) return seam_last_error();
  bool mixes = c->mixed_spaces && oracle_below(&rank_seed, 4) > 0;
  if ((mixes && oracle_below(&array_seed, 2)) || (!device.has_f64 && needs_f64(array->type, c->op)))
    return NULL;
  /* Only a copy may start anywhere. */
  int64_t offset = oracle_below(&array_seed, 5) * (c->op == SEAM_REPLACE ? 2 : 8);
  int64_t bytes = (offset + bytes_of(array) + GUARD_BYTES) / 4 * 4;
  if (seam_device_allocate(in_use, bytes, &twin->memory)) return seam_last_error();
  *twin = (device_twin){in_use, twin->memory, offset, bytes};
  return NULL;
}

void twin_free(device_twin *twin) {
  seam_device_free(twin->ctx, &twin->memory);
  twin->ctx = NULL;
}

const char *twin_write(const device_twin *twin, const seam_field *array) {
  if (!twin->ctx) return NULL;
  char *image = memset(oracle_alloc(twin->bytes, 1), GUARD, (size_t)twin->bytes);
  memcpy(image + twin->offset, array->data, (size_t)bytes_of(array));
  seam_status status = seam_device_write(twin->ctx, twin->memory, 0, image, twin->bytes, NULL);
  free(image);
  return status ? seam_last_error() : NULL;
}

const char *twin_read(const device_twin *twin, const seam_field *array) {
  if (!twin->ctx) return NULL;
  uint8_t *image = oracle_alloc(twin->bytes, 1);
  seam_status status = seam_device_read(twin->ctx, twin->memory, 0, image, twin->bytes, NULL);
  memcpy(array->data, image + twin->offset, (size_t)bytes_of(array));
  bool intact = true;
  for (int64_t i = 0; i < twin->offset; i++) intact &= image[i] == GUARD;
  for (int64_t i = twin->offset + bytes_of(array); i < twin->bytes; i++)
    intact &= image[i] == GUARD;
  free(image);
  return status ? seam_last_error() : intact ? NULL : "the device wrote outside an array";
}
