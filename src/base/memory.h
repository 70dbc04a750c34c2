/* Allocation that reports failure, and the few containers that set-up needs. */
#ifndef SEAM_BASE_MEMORY_H
#define SEAM_BASE_MEMORY_H

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

static inline size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

/* Each returns NULL only on failure, which it describes. Release with free(). */
void *allocate(size_t count, size_t size);
void *allocate_zeroed(size_t count, size_t size);

/* Zeroed pages, outside the heap. Release with munmap(). */
void *allocate_pages(size_t bytes);

#define ALLOCATE(pointer, count)                                                                   \
  (((pointer) = allocate((size_t)(count), sizeof *(pointer))) ? SEAM_OK : SEAM_ERR_MEMORY)
#define ALLOCATE_ZEROED(pointer, count)                                                            \
  (((pointer) = allocate_zeroed((size_t)(count), sizeof *(pointer))) ? SEAM_OK : SEAM_ERR_MEMORY)

/* As memcpy, for bytes that another core will read or has written. The string instruction does not
 * fetch the lines that it overwrites, which is up to three times as fast; the C library avoids it
 * on some sizes and addresses. It is only slow where the two lie just apart within their pages. */
static inline void copy_lines(void *to, const void *from, size_t bytes) {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  if (bytes >= 4096 && ((uintptr_t)to - (uintptr_t)from - 1) % 4096 >= 31) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    return;
  }
#endif
  memcpy(to, from, bytes);
}

/* Bytes that only grow. */
typedef struct {
  void *data;
  size_t capacity;
} buffer;

/* Makes room for exactly `bytes`, keeping the contents, also on failure. */
seam_status buffer_resize(buffer *b, size_t bytes);

static inline seam_status buffer_reserve(buffer *b, size_t bytes) {
  return bytes <= b->capacity ? SEAM_OK : buffer_resize(b, bytes);
}

/* For appending: makes room for `bytes` and some more. */
static inline seam_status buffer_grow(buffer *b, size_t bytes) {
  return bytes <= b->capacity ? SEAM_OK : buffer_resize(b, bytes + bytes / 2 + 64);
}

/* A failed append is dropped and remembered, so that loops need one check, at their end. */
typedef struct {
  uint32_t *at;
  size_t count, capacity;
  bool failed;
} words;

/* Makes room for `more`. False after any failure. */
bool words_grow(words *w, size_t more);
void words_free(words *w);

/* Gives back the unused room if that is much, and returns words_status. */
seam_status words_trim(words *w);

static inline void words_push(words *w, uint32_t word) {
  if (w->count < w->capacity || words_grow(w, 1)) w->at[w->count++] = word;
}

static inline void words_append(words *w, const void *from, size_t count) {
  if (count == 0 || (w->count + count > w->capacity && !words_grow(w, count))) return;
  memcpy(w->at + w->count, from, count * sizeof *w->at);
  w->count += count;
}

static inline seam_status words_status(const words *w) {
  return w->failed ? SEAM_ERR_MEMORY : SEAM_OK;
}

/* Release with free(). */
typedef uint64_t *bitset;

static inline seam_status bitset_create(bitset *set, size_t size) {
  return ALLOCATE_ZEROED(*set, size / 64 + 1);
}

static inline bool bitset_has(bitset set, size_t i) { return set[i / 64] >> i % 64 & 1; }

/* Returns whether it was there already. */
static inline bool bitset_add(bitset set, size_t i) {
  const bool had = bitset_has(set, i);
  set[i / 64] |= (uint64_t)1 << i % 64;
  return had;
}

#endif
