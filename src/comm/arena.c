#include "comm/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_SEGMENT = 18, SMALLEST_CLASS = 7, RETURNED_SIZE = 1 << 18 };

static void adopt(arena *a, int descriptor) {
  *a = (arena){.open = true, .descriptor = descriptor, .used = 1 << FIRST_SEGMENT};
  pthread_mutex_init(&a->lock, NULL);
}

seam_status arena_create(arena *a, arena_address *address) {
#ifdef __linux__
  const int descriptor = memfd_create("seam", MFD_CLOEXEC);
  if (descriptor < 0) return FAIL(SEAM_ERR_UNAVAILABLE, "memfd_create: %s", strerror(errno));
  adopt(a, descriptor);
  struct stat file;
  if (fstat(descriptor, &file) != 0)
    return FAIL(SEAM_ERR_UNAVAILABLE, "fstat: %s", strerror(errno));
  *address = (arena_address){getpid(), descriptor, (int64_t)file.st_ino, (int64_t)file.st_dev};
  return SEAM_OK;
#else
  (void)a, (void)address;
  return FAIL(SEAM_ERR_UNAVAILABLE, "shared memory needs Linux");
#endif
}

seam_status arena_open(arena *a, const arena_address *address) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%" PRId64 "/fd/%" PRId64, address->process,
           address->descriptor);
  /* In another PID namespace the path may name a stranger's file, which must not be opened. */
  struct stat file;
  if (stat(path, &file) == 0 &&
      ((int64_t)file.st_ino != address->inode || (int64_t)file.st_dev != address->device))
    return FAIL(SEAM_ERR_UNAVAILABLE, "the ranks of this node are in different PID namespaces");
  const int descriptor = open(path, O_RDWR | O_CLOEXEC);
  if (descriptor < 0)
    return FAIL(SEAM_ERR_UNAVAILABLE, "cannot open a peer's memory at %s: %s", path,
                strerror(errno));
  adopt(a, descriptor);
  return SEAM_OK;
}

void arena_close(arena *a) {
  if (!a->open) return;
  for (int k = 0; k < ARENA_SEGMENTS; k++)
    if (a->segments[k]) munmap(a->segments[k], (size_t)1 << k);
  close(a->descriptor);
  pthread_mutex_destroy(&a->lock);
  a->open = false;
}

char *arena_map_segment(arena *a, int segment) {
  const size_t size = (size_t)1 << segment;
  char *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, a->descriptor, (off_t)size);
  if (base == MAP_FAILED) {
    error_describe("cannot map %zu bytes of shared memory: %s", size, strerror(errno));
    return NULL;
  }
  char *earlier = NULL;
  if (atomic_compare_exchange_strong(&a->segments[segment], &earlier, base)) return base;
  munmap(base, size);
  return earlier;
}

/* The file is sparse: only the pages that are touched take memory. */
static seam_status extend(arena *a, uint64_t size) {
  if (size <= a->size) return SEAM_OK;
  /* Past this limit ftruncate would raise a fatal signal. */
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
    return FAIL(SEAM_ERR_UNAVAILABLE, "shared memory would pass the file size limit (ulimit -f); "
                                      "raise it, or use transport=mpi");
  if (ftruncate(a->descriptor, (off_t)size) != 0)
    return FAIL(SEAM_ERR_UNAVAILABLE, "cannot grow shared memory: %s", strerror(errno));
  a->size = size;
  return SEAM_OK;
}

/* Sizes are powers of two, and a block aligned to its size never spans two segments. */
static seam_status take_block(arena *a, int size_class, arena_block *block) {
  const uint64_t size = (uint64_t)1 << size_class, reused = a->free_blocks[size_class];
  const uint64_t offset = reused ? reused : (a->used + size - 1) & ~(size - 1);
  if (offset >> ARENA_SEGMENTS) return FAIL(SEAM_ERR_MEMORY, "shared memory is exhausted");
  TRY(extend(a, (uint64_t)2 << (63 - __builtin_clzll(offset))));
  char *data = arena_find(a, offset);
  if (!data) return SEAM_ERR_MEMORY;
  if (reused)
    memcpy(&a->free_blocks[size_class], data, sizeof reused);
  else
    a->used = offset + size;
  *block = (arena_block){data, offset, size};
  return SEAM_OK;
}

seam_status arena_allocate(arena *a, size_t bytes, arena_block *block) {
  int size_class = SMALLEST_CLASS;
  while (size_class < ARENA_SEGMENTS && (size_t)1 << size_class < bytes) size_class++;
  if (size_class == ARENA_SEGMENTS)
    return FAIL(SEAM_ERR_MEMORY, "out of memory: a message of %zu bytes", bytes);
  pthread_mutex_lock(&a->lock);
  const seam_status status = take_block(a, size_class, block);
  pthread_mutex_unlock(&a->lock);
  return status;
}

void arena_free(arena *a, arena_block *block) {
  if (block->size == 0) return;
#ifdef __linux__
  if (block->size >= RETURNED_SIZE) madvise(block->data, block->size, MADV_REMOVE);
#endif
  uint64_t *list = &a->free_blocks[__builtin_ctzll(block->size)];
  pthread_mutex_lock(&a->lock);
  memcpy(block->data, list, sizeof *list);
  *list = block->offset;
  pthread_mutex_unlock(&a->lock);
  *block = (arena_block){0};
}
