#include "collective/window.h"

#include "comm/node.h"

#include <unistd.h>

enum { ALIGNMENT = 64, OFFSET_BITS = 44 };

static shared_block *block_at(const windows *w, size_t i, int index) {
  return (shared_block *)w->blocks.data + i * (size_t)w->size + (size_t)index;
}

/* Peers use windows only where one node's shared memory holds all ranks. */
static seam_status take_block(windows *w, const board *b, size_t bytes) {
  w->shared = b->shared && b->size == b->team->size;
  w->size = w->shared ? b->size : 1;
  w->index = w->shared ? b->index : 0;
  const size_t row = (size_t)w->size * sizeof(shared_block);
  TRY(buffer_grow(&w->blocks, (w->count + 1) * row));
  memset(block_at(w, w->count++, 0), 0, row);
  shared_block *block = block_at(w, w->count - 1, w->index);
  if (bytes == 0) return SEAM_OK;
  /* An arena is sparse, and would grant any size. */
  if (bytes / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES))
    return FAIL(SEAM_ERR_MEMORY, "out of memory: a window of %zu bytes is more than this node has",
                bytes);
  if (w->shared) return shared_allocate(b->team, b->team->rank, bytes, block);
  if (posix_memalign((void **)&block->data, ALIGNMENT, bytes) == 0) return SEAM_OK;
  return FAIL(SEAM_ERR_MEMORY, "out of memory: a window of %zu bytes", bytes);
}

static void release(windows *w, size_t i) {
  for (shared_block *block = block_at(w, i, 0); block < block_at(w, i, w->size); block++) {
    if (!w->shared) free(block->data);
    shared_release(block);
    block->data = NULL;
  }
}

static seam_status map_blocks(windows *w, const board *b) {
  seam_status status = SEAM_OK;
  for (int i = 0; w->shared && i < w->size; i++) {
    shared_block *block = block_at(w, w->count - 1, i);
    shared_address address = block->extent ? shared_address_of(block) : (shared_address){0};
    TRY(team_reduce(b->team, (int64_t *)&address, 3, MPI_BOR));
    if (i != w->index && address.extent_size && status == SEAM_OK)
      status = shared_map(b->team, b->ranks[i], address, block);
  }
  return status;
}

seam_status windows_allocate(windows *w, const board *b, seam_status mine, size_t bytes,
                             void **memory) {
  const size_t before = w->count;
  seam_status status = team_agree(b->team, mine == SEAM_OK ? take_block(w, b, bytes) : mine);
  if (status == SEAM_OK) status = team_agree(b->team, map_blocks(w, b));
  if (status == SEAM_OK) *memory = block_at(w, before, w->index)->data;
  if (status != SEAM_OK && w->count > before) release(w, --w->count);
  return status;
}

seam_status windows_free(windows *w, void *memory) {
  for (size_t i = 0; i < w->count; i++) {
    if (block_at(w, i, w->index)->data != memory) continue;
    release(w, i);
    return SEAM_OK;
  }
  return FAIL(SEAM_ERR_ARGUMENT, "%p did not come from seam_window_allocate on this context",
              memory);
}

void windows_close(windows *w) {
  for (size_t i = 0; i < w->count; i++) release(w, i);
  free(w->blocks.data);
}

uint64_t windows_locate(const windows *w, const void *array, size_t bytes) {
  for (size_t i = 0; i < w->count; i++) {
    const shared_block *block = block_at(w, i, w->index);
    const size_t at = (uintptr_t)array - (uintptr_t)block->data;
    if (at < block->size && bytes <= block->size - at) return (i + 1) << OFFSET_BITS | at;
  }
  return 0;
}

char *windows_find(const windows *w, int index, uint64_t name) {
  return block_at(w, (name >> OFFSET_BITS) - 1, index)->data + name % (UINT64_C(1) << OFFSET_BITS);
}
