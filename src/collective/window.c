#include "collective/window.h"

#include "comm/node.h"

#include <unistd.h>

enum { ALIGNMENT = 64 };

static shared_block *block_at(const windows *w, size_t i) {
  return (shared_block *)w->blocks.data + i;
}

static seam_status take_block(windows *w, const node_buffer *b, size_t bytes, shared_block *block) {
  TRY(buffer_grow(&w->blocks, (w->count + 1) * sizeof *block));
  if (bytes == 0) return SEAM_OK;
  /* An arena is sparse, and would grant any size. */
  if (bytes / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES))
    return FAIL(SEAM_ERR_MEMORY, "out of memory: a window of %zu bytes is more than this node has",
                bytes);
  /* Peers use windows only where one node's shared memory holds all ranks. */
  if (b->shared && b->size == b->team->size)
    return shared_allocate(b->team, b->team->rank, bytes, block);
  if (posix_memalign((void **)&block->data, ALIGNMENT, bytes) == 0) return SEAM_OK;
  return FAIL(SEAM_ERR_MEMORY, "out of memory: a window of %zu bytes", bytes);
}

static void release(shared_block *block) {
  if (!block->extent) free(block->data);
  shared_release(block);
}

seam_status windows_allocate(windows *w, const node_buffer *b, seam_status mine, size_t bytes,
                             void **memory) {
  shared_block block = {0};
  const seam_status status =
      team_agree(b->team, mine == SEAM_OK ? take_block(w, b, bytes, &block) : mine);
  if (status != SEAM_OK) return release(&block), status;
  if (block.data) *block_at(w, w->count++) = block;
  *memory = block.data;
  return SEAM_OK;
}

void mapping_release(call_mapping *m) {
  for (; m->nblocks > 0; m->nblocks--) shared_release(&m->blocks[m->nblocks - 1]);
  free(m->blocks);
  m->blocks = NULL;
  m->mapped = false;
}

void windows_trim(windows *w, uint64_t first_call) {
  for (call_mapping *m = w->mappings; m < w->mappings + KEPT_MAPPINGS; m++)
    if (m->last_call < first_call) mapping_release(m);
}

seam_status windows_free(windows *w, void *memory) {
  for (size_t i = 0; i < w->count; i++) {
    if (block_at(w, i)->data != memory) continue;
    release(block_at(w, i));
    *block_at(w, i) = *block_at(w, --w->count);
    w->nfreed++;
    windows_trim(w, UINT64_MAX);
    return SEAM_OK;
  }
  return FAIL(SEAM_ERR_ARGUMENT, "%p did not come from seam_window_allocate on this context",
              memory);
}

void windows_close(windows *w) {
  windows_trim(w, UINT64_MAX);
  for (size_t i = 0; i < w->count; i++) release(block_at(w, i));
  free(w->blocks.data);
}

uint64_t windows_locate(const windows *w, const void *array, size_t bytes) {
  for (size_t i = 0; i < w->count; i++) {
    const shared_block *block = block_at(w, i);
    const size_t at = (uintptr_t)array - (uintptr_t)block->data;
    if (at >= block->size || bytes > block->size - at) continue;
    const shared_address start = shared_address_of(block);
    return start.extent_offset + start.position + at;
  }
  return 0;
}
