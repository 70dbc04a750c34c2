/* Windows: memory that the user allocates, and that the other ranks of the node map. */
#ifndef SEAM_COLLECTIVE_WINDOW_H
#define SEAM_COLLECTIVE_WINDOW_H

#include "collective/board.h"
#include "comm/arena.h"

typedef struct {
  buffer blocks; /* arena_block; an offset of 0 marks private memory */
  size_t count;
  arena **arenas; /* of the board's ranks, once they have windows in shared memory */
  arena *own;
} windows;

/* Collective; fails on all ranks or none, `mine` included. */
seam_status windows_allocate(windows *w, const board *b, seam_status mine, size_t bytes,
                             void **memory);
seam_status windows_free(windows *w, void *memory);
void windows_close(windows *w);

/* The offset in this rank's arena of an array that lies within one window, or else 0. */
uint64_t windows_locate(const windows *w, const void *array, size_t bytes);

#endif
