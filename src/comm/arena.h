/* A rank's shared memory: an anonymous file that its owner hands out alone, and that the other
 * ranks of the node map as they meet new offsets. It has no name, so it dies with the last process.
 * Once they have opened it, nobody holds a descriptor for it. */
#ifndef SEAM_COMM_ARENA_H
#define SEAM_COMM_ARENA_H

#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>

/* Segment k holds the offsets from 2^k to 2^(k+1), and is mapped whole. */
enum { ARENA_SEGMENTS = 48 };

/* What another process needs to open the arena, and to know that it found the right file. */
typedef struct {
  int64_t process, descriptor, inode, device;
} arena_address;

typedef struct {
  bool open;
  _Atomic(char *) segments[ARENA_SEGMENTS];
  pthread_mutex_t lock;
  uint64_t used, size, kept;
  uint64_t free_blocks[ARENA_SEGMENTS]; /* by size, each a list linked through the blocks */
} arena;

typedef struct {
  char *data;
  uint64_t offset;
  size_t size; /* 0 for no block */
} arena_block;

/* The address, which starts zeroed, can be opened until it is withdrawn. */
seam_status arena_create(arena *a, arena_address *address);
void arena_withdraw(const arena_address *address);
seam_status arena_open(arena *a, const arena_address *address);
void arena_close(arena *a);

/* For the owner; thread-safe. Blocks are aligned to cache lines, and hold anything at first. */
seam_status arena_allocate(arena *a, size_t bytes, arena_block *block);
void arena_free(arena *a, arena_block *block);

char *arena_map_segment(arena *a, int segment);

/* Where an offset is in this process; thread-safe. NULL, described, if it cannot be mapped. */
static inline void *arena_find(arena *a, uint64_t offset) {
  const int segment = 63 - __builtin_clzll(offset);
  char *base = atomic_load_explicit(&a->segments[segment], memory_order_acquire);
  if (!base) base = arena_map_segment(a, segment);
  return base ? base + (offset - ((uint64_t)1 << segment)) : NULL;
}

#endif
