#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

static void *checked(void *memory, size_t count, size_t size) {
  if (!memory)
    error_describe("out of memory: cannot allocate %.0f bytes", (double)count * (double)size);
  return memory;
}

/* Faulting in small pages is most of the time that set-up takes on a large mesh. */
static void *on_huge_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (memory && bytes >= (size_t)8 << 20) {
    const size_t before = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)memory - before, before + bytes, MADV_HUGEPAGE);
  }
#else
  (void)bytes;
#endif
  return memory;
}

void *allocate(size_t count, size_t size) {
  size_t bytes = 0;
  const bool overflows = __builtin_mul_overflow(count, size, &bytes);
  return on_huge_pages(checked(overflows ? NULL : malloc(GREATER(bytes, 1)), count, size), bytes);
}

/* glibc's calloc passes by its fast path for small blocks, of which a short-lived plan has many. */
void *allocate_zeroed(size_t count, size_t size) {
  enum { SMALL = 1024 };
  if (count <= SMALL && size <= SMALL && count * size <= SMALL) {
    void *volatile memory = allocate(count, size); /* or the compiler would call calloc */
    return memory ? memset(memory, 0, count * size) : NULL;
  }
  return on_huge_pages(checked(calloc(GREATER(count, 1), size), count, size), count * size);
}

void *allocate_pages(size_t bytes) {
  void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return on_huge_pages(checked(pages == MAP_FAILED ? NULL : pages, bytes, 1), bytes);
}

seam_status buffer_resize(buffer *b, size_t bytes) {
  void *data = checked(realloc(b->data, GREATER(bytes, 1)), bytes, 1);
  if (!data) return SEAM_ERR_MEMORY;
  *b = (buffer){on_huge_pages(data, bytes), bytes};
  return SEAM_OK;
}

static bool words_resize(words *w, size_t capacity) {
  buffer b = {w->at, 0};
  w->failed = w->failed || buffer_resize(&b, capacity * sizeof *w->at) != SEAM_OK;
  if (!w->failed) *w = (words){b.data, w->count, capacity, false};
  return !w->failed;
}

/* The first block is hardly larger than asked. A large one that is later trimmed would never be
 * reused by malloc, and so be faulted in anew each time. */
bool words_grow(words *w, size_t more) {
  const size_t needed = w->count + more;
  return needed <= w->capacity ? !w->failed : words_resize(w, needed + w->count / 2 + 16);
}

seam_status words_trim(words *w) {
  if (w->capacity - w->count > 256 + w->count / 16) words_resize(w, w->count);
  return words_status(w);
}

void words_free(words *w) {
  free(w->at);
  *w = (words){0};
}
