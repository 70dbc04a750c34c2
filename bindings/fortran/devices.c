/* The module's calls on device memory. */
#include "fields.h"

#include <stdlib.h>
#include <string.h>

#define ON(stream) (&(seam_call){.stream = (stream) ? *(stream) : NULL})

fortran_field seam_fortran_device_field(void *memory, int type, int entries, const int *components,
                                        const int64_t *stride, const int64_t *offset,
                                        const int *size) {
  const int64_t width = components && *components ? *components : 1, given = stride ? *stride : 0;
  /* Unsigned, since a stride that would overflow is refused later. */
  const uint64_t before_last = (uint64_t)(width - 1) * (uint64_t)(given ? given : entries);
  return (fortran_field){.data = entries > 0 ? memory : NULL,
                         .entries = entries,
                         .length = (int64_t)(before_last + (uint64_t)entries),
                         .stride = given,
                         .offset = offset ? *offset : 0,
                         .components = (int32_t)width,
                         .size = size ? *size : 0,
                         .tag = tag_of((seam_type)type, SEAM_DEVICE, false)};
}

void seam_fortran_set_stream(seam_ctx *const *ctx, void *stream, int *stat) {
  seam_fortran_report(seam_ctx_set_stream(*ctx, stream), stat);
}

void seam_fortran_allocate(seam_ctx *const *ctx, int64_t bytes, void **memory, int *stat) {
  seam_fortran_report(seam_device_allocate(*ctx, bytes, memory), stat);
}

void seam_fortran_free(seam_ctx *const *ctx, void **memory, int *stat) {
  seam_fortran_report(seam_device_free(*ctx, memory), stat);
}

static void copy(seam_ctx *ctx, void *memory, descriptor *array, bool to_device,
                 const int64_t *offset, void *const *stream, int *stat) {
  const fortran_field f = field_of_any_array(array, NULL, SEAM_OPAQUE, SEAM_HOST);
  const int64_t at = offset ? *offset : 0, bytes = f.length * f.size;
  seam_status status;
  if (f.fault)
    status = fail_alone("the array %s", f.fault);
  else if (to_device)
    status = seam_device_write(ctx, memory, at, f.data, bytes, ON(stream));
  else
    status = seam_device_read(ctx, memory, at, f.data, bytes, ON(stream));
  seam_fortran_report(status, stat);
}

void seam_fortran_write(seam_ctx *const *ctx, void *memory, descriptor *from, const int64_t *offset,
                        void *const *stream, int *stat) {
  copy(*ctx, memory, from, true, offset, stream, stat);
}

void seam_fortran_read(seam_ctx *const *ctx, void *memory, descriptor *to, const int64_t *offset,
                       void *const *stream, int *stat) {
  copy(*ctx, memory, to, false, offset, stream, stat);
}

void seam_fortran_synchronize(seam_ctx *const *ctx, void *const *stream, int *stat) {
  seam_fortran_report(seam_device_synchronize(*ctx, ON(stream)), stat);
}

/* Copies a list of one dimension, if it fits in `room` bytes. */
static bool copy_list(descriptor *list, void *to, size_t room) {
  const int64_t count = list ? extent_of(list, 0) : 0;
  if (count > 0 && (size_t)count * list->elem_len > room) return false;
  for (int64_t i = 0; i < count; i++)
    memcpy((char *)to + (size_t)i * list->elem_len, (char *)list->base_addr + i * list->dim[0].sm,
           list->elem_len);
  return true;
}

void seam_fortran_launch(seam_ctx *const *ctx, descriptor *source, int blocks, descriptor *memory,
                         descriptor *numbers, void *const *stream, int *stat) {
  char *text = calloc(source->elem_len + 1, 1);
  seam_kernel k = {.source = text ? memcpy(text, source->base_addr, source->elem_len) : NULL,
                   .blocks = blocks};
  const bool fits = copy_list(memory, k.memory, sizeof k.memory) &&
                    copy_list(numbers, k.numbers, sizeof k.numbers);
  const seam_status status = fits ? seam_device_launch(*ctx, &k, ON(stream))
                                  : fail_alone("a kernel takes at most 4 memories and 16 numbers");
  free(text);
  seam_fortran_report(status, stat);
}
