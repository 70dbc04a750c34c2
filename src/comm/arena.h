/* A rank's shared memory: a sparse, anonymous file from which it alone allocates, and of which the
 * other ranks of its machine map the parts that they read. The file has no name, so it goes with
 * the last process. Once all have opened it, nobody holds a descriptor for it. */
#ifndef SEAM_COMM_ARENA_H
#define SEAM_COMM_ARENA_H

#include "base/memory.h"

typedef struct arena arena;

/* A rank's file as some process has opened it: a mapping of its first page, which holds no block.
 */
typedef struct {
  char *first_page;
} arena_file;

/* A block, as its owner names it to other ranks. */
typedef struct {
  uint64_t extent_offset, extent_size, position;
} shared_address;

/* A block, in the process that owns it or in one that has mapped it. Zeroed for none. */
typedef struct {
  char *data;
  size_t size; /* for the owner; at least what it asked for */
  struct extent *extent;
} shared_block;

/* Opens *file, which must outlive the arena, and sets *descriptor, which the caller closes once the
 * others have opened the file too. */
seam_status arena_create(arena **made, arena_file *file, int *descriptor);
void arena_destroy(arena *a);

seam_status arena_file_open(arena_file *file, int descriptor);
void arena_file_close(arena_file *file);

/* The rest are thread-safe. Blocks are aligned to 512 bytes, and hold anything at first. Blocks
 * with the same `reader`, which may be any number, lie together, so that a rank maps little else.
 */
seam_status arena_allocate(arena *a, int reader, size_t bytes, shared_block *block);
shared_address shared_address_of(const shared_block *block);

/* Names only part of a large block, by its offset in the file: `extent_offset` plus `position`. */
shared_address shared_address_of_range(uint64_t offset, size_t bytes);

/* Maps a block of any rank's. */
seam_status arena_map(arena *a, const arena_file *file, shared_address address,
                      shared_block *block);

/* Says that a large block is no longer needed, so that its arena keeps less idle memory again. */
void shared_end_demand(const shared_block *block);

/* Frees or unmaps a block, and zeroes it. The owner frees one only when nobody uses it. */
void shared_release(shared_block *block);

#endif
