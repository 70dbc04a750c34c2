#include "base/memory.h"

static void *checked(void *memory, size_t count, size_t size) {
  if (!memory)
    error_describe("out of memory: cannot allocate %.0f bytes", (double)count * (double)size);
  return memory;
}

void *allocate(size_t count, size_t size) {
  size_t bytes = 0;
  const bool overflows = __builtin_mul_overflow(count, size, &bytes);
  return checked(overflows ? NULL : malloc(GREATER(bytes, 1)), count, size);
}

void *allocate_zeroed(size_t count, size_t size) {
  return checked(calloc(GREATER(count, 1), size), count, size);
}

seam_status buffer_resize(buffer *b, size_t bytes) {
  void *data = checked(realloc(b->data, GREATER(bytes, 1)), bytes, 1);
  if (!data) return SEAM_ERR_MEMORY;
  *b = (buffer){data, bytes};
  return SEAM_OK;
}

bool words_grow(words *w, size_t more) {
  buffer b = {w->at, w->capacity * sizeof *w->at};
  w->failed = w->failed || buffer_grow(&b, (w->count + more) * sizeof *w->at) != SEAM_OK;
  w->at = b.data;
  w->capacity = b.capacity / sizeof *w->at;
  return !w->failed;
}

void words_free(words *w) {
  free(w->at);
  *w = (words){0};
}
