/* Windows: memory that the user allocates, and that the other ranks of the node map. */
#ifndef SEAM_COLLECTIVE_WINDOW_H
#define SEAM_COLLECTIVE_WINDOW_H

#include "collective/board.h"
#include "comm/arena.h"

typedef struct {
  buffer blocks; /* for each window, a shared_block for each rank; no extent marks private memory */
  size_t count;
  int size, index; /* of the ranks that map each other's */
  bool shared;
} windows;

/* Collective; fails on all ranks or none, `mine` included. */
seam_status windows_allocate(windows *w, const board *b, seam_status mine, size_t bytes,
                             void **memory);
seam_status windows_free(windows *w, void *memory);
void windows_close(windows *w);

/* Names an array that lies within one window, or else returns 0. */
uint64_t windows_locate(const windows *w, const void *array, size_t bytes);

/* An array that the board's rank `index` has named. */
char *windows_find(const windows *w, int index, uint64_t name);

#endif
