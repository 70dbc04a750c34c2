/* Pools and workspaces. Queued work may still use the memory that a workspace gives up, and freeing
 * may wait for the whole device. So that memory is first retired, and is freed only once it is most
 * of the pool's and the device has finished with it. Growing alone never leads to that. */
#include "device/device.h"

#include "base/pool.h"

typedef struct device_block {
  list node;
  device_memory memory, mirror;
  workspace *user;      /* NULL if it is retired, or stays as long as the pool */
  size_t bytes, needed; /* the second, since the last trim */
  void *idle;           /* an event after the last use, or NULL */
  bool oversized, retired;
} device_block;

static device_block *block_of(list *node) {
  return node ? ITEM_OF(node, device_block, node) : NULL;
}

static device_block *next_block(const device_pool *pool, const device_block *b) {
  return block_of(b ? list_next(&pool->blocks, &b->node) : list_first(&pool->blocks));
}

/* After a failure, the pool keeps what part of the block it got. */
static seam_status add_block(device_pool *pool, size_t bytes, int places, device_block **made) {
  device *d = pool->device;
  TRY(ALLOCATE_ZEROED(*made, 1));
  device_block *b = *made;
  list_append(&pool->blocks, &b->node);
  b->bytes = bytes;
  b->retired = true;
  if (places & IN_DEVICE) TRY(d->ops->allocate(d, bytes, false, &b->memory));
  if (places & IN_PINNED) TRY(d->ops->allocate(d, bytes, true, &b->mirror));
  b->retired = false;
  return SEAM_OK;
}

static void free_block(device *d, device_block *b) {
  if (b->memory.handle) d->ops->release(d, b->memory);
  if (b->mirror.handle) d->ops->release(d, b->mirror);
  device_drop_events(d, &b->idle, 1);
  list_remove(&b->node);
  free(b);
}

seam_status device_pool_take(device_pool *pool, size_t bytes, const void *contents, void **handle) {
  device *d = pool->device;
  device_block *b = NULL;
  TRY(add_block(pool, bytes, IN_DEVICE, &b));
  if (contents)
    TRY(device_transfer(d, d->own_stream, b->memory.handle, 0, (void *)contents, bytes, true));
  *handle = b->memory.handle;
  return SEAM_OK;
}

seam_status device_pool_pin(device_pool *pool, size_t bytes, device_memory *m) {
  device_block *b = NULL;
  TRY(add_block(pool, bytes, IN_PINNED, &b));
  memset(b->mirror.host, 0, bytes);
  *m = b->mirror;
  return SEAM_OK;
}

void device_pool_free(device_pool *pool) {
  device *d = pool->device;
  for (device_block *b = NULL; (b = next_block(pool, NULL)); free_block(d, b))
    if (b->idle && d->ops->await(d, d->own_stream, b->idle) == SEAM_OK)
      d->ops->finish(d, d->own_stream);
}

/* ---- Shrinking ---- */

static bool release_idle(device *d, device_memory *m) {
  if (!m->handle || !d->ops->release_idle) return true;
  if (!d->ops->release_idle(d, *m)) return false;
  m->handle = NULL;
  return true;
}

static bool is_idle(device *d, const device_block *b) {
  bool idle = !b->idle;
  return idle || (d->ops->query(d, b->idle, &idle) == SEAM_OK && idle);
}

/* Returns whether nothing is left for a later call to free. */
static bool free_retired(device_pool *pool) {
  device *d = pool->device;
  bool all = true;
  for (device_block *b = next_block(pool, NULL), *next = NULL; b; b = next) {
    next = next_block(pool, b);
    if (!b->retired || !is_idle(d, b)) {
      all &= !b->retired && !(b->user && b->oversized); /* which its next claim retires */
      continue;
    }
    if (!release_idle(d, &b->memory) || !release_idle(d, &b->mirror)) return false;
    free_block(d, b);
  }
  return all;
}

void device_pool_trim(device_pool *pool) {
  size_t wanted = 0, all = 0;
  for (device_block *b = NULL; (b = next_block(pool, b)); b->needed = 0) {
    b->oversized = is_oversized(b->bytes, b->needed);
    if (b->user && b->oversized && !b->user->in_use) workspace_free(b->user);
    if (b->user && !b->oversized) wanted += b->bytes;
    if (b->user || b->retired) all += b->bytes;
  }
  pool->has_excess = is_oversized(all, wanted);
  /* A claim is the better time, as it knows whether the caller is recording a graph. */
  if (pool->has_excess && !pool->has_claims) pool->has_excess = !free_retired(pool);
  pool->has_claims = false;
}

/* ---- Workspaces ---- */

void workspace_free(workspace *w) {
  if (w->block) w->block->retired = true, w->block->user = NULL;
  w->block = NULL;
}

static int places_of(const device_block *b) {
  return (b->memory.handle ? IN_DEVICE : 0) | (b->mirror.handle ? IN_PINNED : 0);
}

static bool can_hold(const device_block *b, size_t bytes, int places) {
  return bytes <= b->bytes && (places & ~places_of(b)) == 0;
}

/* Grows by doubling, so that all that was outgrown is less than what is in use. Retired memory is
 * used again, so that it cannot pile up while it may not be freed. */
static seam_status fit(device_pool *pool, workspace *w, size_t bytes, int places) {
  device_block *b = w->block;
  if (b && !b->oversized) {
    if (can_hold(b, bytes, places)) return SEAM_OK;
    bytes = bytes <= b->bytes ? b->bytes : GREATER(bytes, 2 * b->bytes);
    places |= places_of(b);
  }
  for (b = NULL; (b = next_block(pool, b));)
    if (b->retired && can_hold(b, bytes, places) && !is_oversized(b->bytes, bytes) &&
        is_idle(pool->device, b))
      break;
  if (!b) TRY(add_block(pool, bytes, places, &b));
  workspace_free(w);
  w->block = b;
  b->user = w;
  b->retired = b->oversized = false;
  return SEAM_OK;
}

seam_status workspace_claim(device_pool *pool, workspace *w, device_stream stream, size_t bytes,
                            int places) {
  device *d = pool->device;
  bytes = round_up(bytes, WORKSPACE_UNIT);
  *w = (workspace){w->block, .bytes = bytes};
  pool->has_claims = true;
  if (pool->has_excess && !stream.capturing) pool->has_excess = !free_retired(pool);
  if (bytes == 0) return SEAM_OK;
  if (stream.capturing) return device_pool_take(pool, bytes, NULL, &w->handle);
  if (w->block && w->block->idle) TRY(d->ops->await(d, stream.handle, w->block->idle));
  TRY(fit(pool, w, bytes, places));
  device_block *b = w->block;
  b->needed = GREATER(b->needed, bytes);
  *w = (workspace){b, b->memory.handle, b->mirror, b->bytes, true};
  return SEAM_OK;
}

seam_status workspace_copy(device *d, const workspace *w, void *stream, size_t at, size_t bytes,
                           bool to_device) {
  const device_copy c = {w->handle, at, w->mirror, at, bytes, to_device};
  return bytes ? d->ops->copy(d, stream, &c) : SEAM_OK;
}

seam_status workspace_yield(device *d, workspace *w, void *stream) {
  if (w->in_use) TRY(d->ops->record(d, stream, &w->block->idle));
  w->in_use = false;
  return SEAM_OK;
}
