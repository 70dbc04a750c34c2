/* Windows: memory that the user allocates, and of which the node's other ranks map what they use.
 */
#ifndef SEAM_COLLECTIVE_WINDOW_H
#define SEAM_COLLECTIVE_WINDOW_H

#include "collective/node_buffer.h"
#include "comm/arena.h"

/* What this rank has mapped of the others' windows for one call, should that be repeated. All ranks
 * keep the same keys, so they know without asking whether all have mapped. */
typedef struct {
  uint64_t key; /* of the call, and of where its works lie on all ranks */
  uint64_t last_call;
  bool mapped;
  shared_block *blocks;
  size_t nblocks;
} call_mapping;

enum { KEPT_MAPPINGS = 16 };

typedef struct {
  buffer blocks; /* a shared_block for each window; no extent marks private memory */
  size_t count;
  uint64_t nfreed; /* windows. It is part of every key, as freeing one unmaps everything. */
  call_mapping mappings[KEPT_MAPPINGS];
} windows;

/* Collective; fails on all ranks or none, `mine` included. */
seam_status windows_allocate(windows *w, const node_buffer *b, seam_status mine, size_t bytes,
                             void **memory);
seam_status windows_free(windows *w, void *memory);
void windows_close(windows *w);

/* The offset in this rank's shared memory of an array that lies within one window, or else 0. */
uint64_t windows_locate(const windows *w, const void *array, size_t bytes);

void mapping_release(call_mapping *m);

/* Forgets the mappings that no call from this number on has used. For all ranks alike. */
void windows_trim(windows *w, uint64_t first_call);

#endif
