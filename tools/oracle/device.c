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

const char *device_copy_create(device_copy *copy, const oracle_case *c, const seam_field *array,
                               uint64_t rank_seed, uint64_t array_seed) {
  *copy = (device_copy){0};
  seam_device_info device;
  if (!in_use) return NULL;
  if (seam_ctx_device(in_use, &device)) return seam_last_error();
  bool mixes = c->mixed_spaces && oracle_below(&rank_seed, 4) > 0;
  if ((mixes && oracle_below(&array_seed, 2)) || (!device.has_f64 && needs_f64(array->type, c->op)))
    return NULL;
  /* Only a copy may start anywhere. */
  int64_t offset = oracle_below(&array_seed, 5) * (c->op == SEAM_REPLACE ? 2 : 8);
  int64_t bytes = (offset + bytes_of(array) + GUARD_BYTES) / 4 * 4;
  if (seam_device_allocate(in_use, bytes, &copy->memory)) return seam_last_error();
  *copy = (device_copy){in_use, copy->memory, offset, bytes};
  return NULL;
}

void device_copy_free(device_copy *copy) {
  seam_device_free(copy->ctx, &copy->memory);
  copy->ctx = NULL;
}

const char *device_copy_write(const device_copy *copy, const seam_field *array) {
  if (!copy->ctx) return NULL;
  char *image = memset(oracle_alloc(copy->bytes, 1), GUARD, (size_t)copy->bytes);
  memcpy(image + copy->offset, array->data, (size_t)bytes_of(array));
  seam_status status = seam_device_write(copy->ctx, copy->memory, 0, image, copy->bytes, NULL);
  free(image);
  return status ? seam_last_error() : NULL;
}

const char *device_copy_read(const device_copy *copy, const seam_field *array) {
  if (!copy->ctx) return NULL;
  uint8_t *image = oracle_alloc(copy->bytes, 1);
  seam_status status = seam_device_read(copy->ctx, copy->memory, 0, image, copy->bytes, NULL);
  memcpy(array->data, image + copy->offset, (size_t)bytes_of(array));
  bool intact = true;
  for (int64_t i = 0; i < copy->offset; i++) intact &= image[i] == GUARD;
  for (int64_t i = copy->offset + bytes_of(array); i < copy->bytes; i++)
    intact &= image[i] == GUARD;
  free(image);
  return status ? seam_last_error() : intact ? NULL : "the device wrote outside an array";
}
