#include "comm/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  FIRST_SEGMENT = 18,
  FIRST_OFFSET = 1 << FIRST_SEGMENT,
  SMALLEST_CLASS = 7,
  RETURNED_SIZE = 1 << 18,
  POPULATED_SIZE = 1 << 20,
  MOST_KEPT = 16 << 20 /* bytes of large blocks that keep their pages, for the next plan */
};

/* The start of a block that is free. */
typedef struct {
  uint64_t next;
  bool has_pages;
} free_block;

/* Maps a later part of the file that `first` begins, which needs no descriptor. */
static char *map_beyond(char *first, size_t skipped, size_t bytes) {
#ifdef __linux__
  char *all = mremap(first, 0, skipped + bytes, MREMAP_MAYMOVE);
  if (all == MAP_FAILED) return NULL;
  if (skipped) munmap(all, skipped);
  return all + skipped;
#else
  (void)first, (void)skipped, (void)bytes;
  return NULL;
#endif
}

/* The first segment is mapped as the later ones will be, in case that is not allowed here. */
static seam_status adopt(arena *a, int descriptor, uint64_t size) {
  char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, FIRST_OFFSET);
  char *first = page == MAP_FAILED ? NULL : map_beyond(page, 0, FIRST_OFFSET);
  const int cause = errno;
  if (page != MAP_FAILED) munmap(page, 1);
  if (!first) return FAIL(SEAM_ERR_UNAVAILABLE, "cannot map shared memory: %s", strerror(cause));
  *a = (arena){.open = true, .segments[FIRST_SEGMENT] = first, .used = FIRST_OFFSET, .size = size};
  pthread_mutex_init(&a->lock, NULL);
  return SEAM_OK;
}

seam_status arena_create(arena *a, arena_address *address) {
#ifdef __linux__
  const int descriptor = memfd_create("seam", MFD_CLOEXEC);
  if (descriptor < 0) return FAIL(SEAM_ERR_UNAVAILABLE, "memfd_create: %s", strerror(errno));
  /* Only the pages that are touched take memory. Passing the limit would raise a fatal signal. */
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  const uint64_t size = LESSER((uint64_t)1 << ARENA_SEGMENTS, (uint64_t)limit.rlim_cur);
  struct stat file = {0};
  const seam_status status =
      ftruncate(descriptor, (off_t)size) == 0 && fstat(descriptor, &file) == 0
          ? adopt(a, descriptor, size)
          : FAIL(SEAM_ERR_UNAVAILABLE, "cannot size shared memory: %s", strerror(errno));
  if (status == SEAM_OK)
    *address = (arena_address){getpid(), descriptor, (int64_t)file.st_ino, (int64_t)file.st_dev};
  else
    close(descriptor);
  return status;
#else
  (void)a, (void)address;
  return FAIL(SEAM_ERR_UNAVAILABLE, "shared memory needs Linux");
#endif
}

void arena_withdraw(const arena_address *address) {
  if (address->process) close((int)address->descriptor);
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
  const seam_status status = adopt(a, descriptor, 0);
  close(descriptor);
  return status;
}

void arena_close(arena *a) {
  if (!a->open) return;
  for (int k = 0; k < ARENA_SEGMENTS; k++)
    if (a->segments[k]) munmap(a->segments[k], (size_t)1 << k);
  pthread_mutex_destroy(&a->lock);
  a->open = false;
}

char *arena_map_segment(arena *a, int segment) {
  const size_t size = (size_t)1 << segment;
  char *base = map_beyond(a->segments[FIRST_SEGMENT], size - FIRST_OFFSET, size);
  if (!base) {
    error_describe("cannot map %zu bytes of shared memory: %s", size, strerror(errno));
    return NULL;
  }
  char *earlier = NULL;
  if (atomic_compare_exchange_strong(&a->segments[segment], &earlier, base)) return base;
  munmap(base, size);
  return earlier;
}

/* Sizes are powers of two, and a block aligned to its size never spans two segments. */
static seam_status take_block(arena *a, int size_class, arena_block *block, bool *has_pages) {
  const uint64_t size = (uint64_t)1 << size_class, reused = a->free_blocks[size_class];
  const uint64_t offset = reused ? reused : (a->used + size - 1) & ~(size - 1);
  if (offset >> ARENA_SEGMENTS) return FAIL(SEAM_ERR_MEMORY, "shared memory is exhausted");
  if (offset + size > a->size)
    return FAIL(SEAM_ERR_UNAVAILABLE, "shared memory would pass the file size limit (ulimit -f); "
                                      "raise it, or use transport=mpi");
  char *data = arena_find(a, offset);
  if (!data) return SEAM_ERR_MEMORY;
  free_block was = {0};
  if (reused)
    memcpy(&was, data, sizeof was);
  else
    a->used = offset + size;
  a->free_blocks[size_class] = was.next;
  a->kept -= was.has_pages ? size : 0;
  *has_pages = was.has_pages;
  *block = (arena_block){data, offset, size};
  return SEAM_OK;
}

seam_status arena_allocate(arena *a, size_t bytes, arena_block *block) {
  int size_class = SMALLEST_CLASS;
  while (size_class < ARENA_SEGMENTS && (size_t)1 << size_class < bytes) size_class++;
  if (size_class == ARENA_SEGMENTS)
    return FAIL(SEAM_ERR_MEMORY, "out of memory: a message of %zu bytes", bytes);
  bool has_pages = false;
  pthread_mutex_lock(&a->lock);
  const seam_status status = take_block(a, size_class, block, &has_pages);
  pthread_mutex_unlock(&a->lock);
#ifdef MADV_POPULATE_WRITE
  /* One call costs half as much as a fault on each page. */
  if (status == SEAM_OK && block->size >= POPULATED_SIZE && !has_pages)
    madvise(block->data, bytes, MADV_POPULATE_WRITE);
#endif
  return status;
}

void arena_free(arena *a, arena_block *block) {
  if (block->size == 0) return;
  uint64_t *list = &a->free_blocks[__builtin_ctzll(block->size)];
  pthread_mutex_lock(&a->lock);
  const bool large = block->size >= RETURNED_SIZE;
  const free_block now = {*list, large && a->kept + block->size <= MOST_KEPT};
  a->kept += now.has_pages ? block->size : 0;
#ifdef __linux__
  if (large && !now.has_pages) madvise(block->data, block->size, MADV_REMOVE);
#endif
  memcpy(block->data, &now, sizeof now);
  *list = block->offset;
  pthread_mutex_unlock(&a->lock);
  *block = (arena_block){0};
}
