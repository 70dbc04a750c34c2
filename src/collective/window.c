#include "collective/window.h"

#include "comm/node.h"

#include <unistd.h>

enum { ALIGNMENT = 64 };

static arena_block *block_at(const windows *w, size_t i) {
  return (arena_block *)w->blocks.data + i;
}

static seam_status open_arenas(windows *w, const board *b) {
  if (w->arenas) return SEAM_OK;
  arena **all = allocate((size_t)b->size, sizeof(arena *));
  if (!all) return SEAM_ERR_MEMORY;
  for (int i = 0; i < b->size; i++) all[i] = node_arena(b->team, b->ranks[i]);
  w->arenas = all;
  w->own = all[b->index];
  return SEAM_OK;
}

/* Peers use windows only where one node's shared memory holds all ranks. */
static seam_status take_block(windows *w, const board *b, size_t bytes, arena_block *block) {
  TRY(buffer_grow(&w->blocks, (w->count + 1) * sizeof *block));
  const bool shared = b->shared && b->size == b->team->size;
  if (shared) TRY(open_arenas(w, b));
  if (bytes == 0) return SEAM_OK;
  /* An arena is sparse, and would grant any size. */
  if (bytes / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES))
    return FAIL(SEAM_ERR_MEMORY, "out of memory: a window of %zu bytes is more than this node has",
                bytes);
  if (shared) return arena_allocate(w->own, bytes, block);
  void *data = NULL;
  if (posix_memalign(&data, ALIGNMENT, bytes) != 0)
    return FAIL(SEAM_ERR_MEMORY, "out of memory: a window of %zu bytes", bytes);
  *block = (arena_block){data, 0, bytes};
  return SEAM_OK;
}

static void release(windows *w, arena_block *block) {
  if (block->offset)
    arena_free(w->own, block);
  else
    free(block->data);
}

/* Maps, in every arena, the segments that hold any rank's block. */
static seam_status map_segments(windows *w, const board *b, const arena_block *block) {
  int64_t segments = block->offset ? INT64_C(1) << (63 - __builtin_clzll(block->offset)) : 0;
  TRY(team_reduce(b->team, &segments, 1, MPI_BOR));
  for (; segments; segments &= segments - 1)
    for (int i = 0; i < b->size; i++)
      if (!arena_find(w->arenas[i], (uint64_t)(segments & -segments))) return SEAM_ERR_MEMORY;
  return SEAM_OK;
}

seam_status windows_allocate(windows *w, const board *b, seam_status mine, size_t bytes,
                             void **memory) {
  arena_block block = {0};
  seam_status status =
      team_agree(b->team, mine == SEAM_OK ? take_block(w, b, bytes, &block) : mine);
  if (status == SEAM_OK) status = team_agree(b->team, map_segments(w, b, &block));
  if (status != SEAM_OK) {
    release(w, &block);
    return status;
  }
  if (block.data) *block_at(w, w->count++) = block;
  *memory = block.data;
  return SEAM_OK;
}

seam_status windows_free(windows *w, void *memory) {
  for (size_t i = 0; i < w->count; i++) {
    if (block_at(w, i)->data != memory) continue;
    release(w, block_at(w, i));
    *block_at(w, i) = *block_at(w, --w->count);
    return SEAM_OK;
  }
  return FAIL(SEAM_ERR_ARGUMENT, "%p did not come from seam_window_allocate on this context",
              memory);
}

void windows_close(windows *w) {
  for (size_t i = 0; i < w->count; i++) release(w, block_at(w, i));
  free(w->blocks.data);
  free(w->arenas);
}

uint64_t windows_locate(const windows *w, const void *array, size_t bytes) {
  for (size_t i = 0; i < w->count; i++) {
    const arena_block *block = block_at(w, i);
    const size_t at = (uintptr_t)array - (uintptr_t)block->data;
    if (block->offset && at < block->size && bytes <= block->size - at) return block->offset + at;
  }
  return 0;
}
