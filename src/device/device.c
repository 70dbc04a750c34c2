#include "device/device.h"

#include "base/sort.h"
#include "device/fold.h"
#include "device/source.h"

enum { BOUNCE_BYTES = 4 << 20 };

typedef struct program {
  struct program *next;
  void *handle;
  char source[];
} program;

const device_ops *device_find(int id) {
  static const device_ops *const list[DEVICE_COUNT] = {[DEVICE_CUDA] = &cuda_device,
                                                       [DEVICE_HIP] = &hip_device,
                                                       [DEVICE_OPENCL] = &opencl_device,
                                                       [DEVICE_METAL] = &metal_device};
  return list[id];
}

seam_status device_create(int id, int place, device **made) {
  const char *interface = option_table[OPTION_DEVICE].words[id];
  const char *obstacle = device_find(id)->obstacle();
  if (obstacle) return FAIL(SEAM_ERR_UNAVAILABLE, "device %s cannot run: %s", interface, obstacle);
  TRY(ALLOCATE_ZEROED(*made, 1));
  device *d = *made;
  d->ops = device_find(id);
  d->interface = interface;
  d->place = place;
  d->own.device = d;
  pthread_mutexattr_t recursive;
  pthread_mutexattr_init(&recursive);
  pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&d->lock, &recursive);
  pthread_mutexattr_destroy(&recursive);
  return SEAM_OK;
}

static void detach(device *d) {
  /* This waits for any kernel that still runs, so it comes before the programs go. */
  device_pool_free(&d->own);
  for (program *p = d->programs; p; p = d->programs) {
    d->programs = p->next;
    d->ops->discard(d, p->handle);
    free(p);
  }
  if (d->service) d->ops->destroy_stream(d, d->service);
  if (d->state) d->ops->detach(d);
  d->state = d->stream = d->service = NULL;
  memset(d->folds, 0, sizeof d->folds);
}

void device_destroy(device *d) {
  if (!d) return;
  detach(d);
  pthread_mutex_destroy(&d->lock);
  free(d);
}

static seam_status attach(device *d, void *stream) {
  TRY(d->ops->attach(d, stream));
  TRY(d->ops->create_stream(d, &d->service));
  TRY(device_pool_take(&d->own, BOUNCE_BYTES, true, &d->bounce));
  return device_prove(d);
}

seam_status device_ready(device *d, void *stream) {
  if (d->ready) return SEAM_OK;
  pthread_mutex_lock(&d->lock);
  const seam_status status = d->ready ? SEAM_OK : attach(d, stream);
  if (status != SEAM_OK) detach(d);
  d->ready = status == SEAM_OK;
  pthread_mutex_unlock(&d->lock);
  return status;
}

seam_status device_use(device *d, void *given, device_stream *stream) {
  TRY(device_ready(d, given));
  if (!given) given = d->chosen;
  *stream = (device_stream){given ? given : d->stream, false};
  return d->ops->inspect_stream(d, stream->handle, &stream->capturing);
}

static seam_status find_program(device *d, const char *source, void **handle) {
  program *p = d->programs;
  while (p && strcmp(p->source, source) != 0) p = p->next;
  if (!p) {
    char *text = source_with_prelude(source);
    const size_t size = strlen(source) + 1;
    p = text ? allocate(1, sizeof *p + size) : NULL;
    const seam_status status = p ? d->ops->compile(d, text, &p->handle) : SEAM_ERR_MEMORY;
    free(text);
    if (status != SEAM_OK) {
      free(p);
      return status;
    }
    memcpy(p->source, source, size);
    p->next = d->programs;
    d->programs = p;
  }
  *handle = p->handle;
  return SEAM_OK;
}

seam_status device_program(device *d, const char *source, void **handle) {
  pthread_mutex_lock(&d->lock);
  const seam_status status = find_program(d, source, handle);
  pthread_mutex_unlock(&d->lock);
  return status;
}

seam_status device_order(device *d, void *first, void **event, void *then) {
  if (first == then) return SEAM_OK;
  TRY(d->ops->record(d, first, event));
  return d->ops->await(d, then, *event);
}

void device_drop_events(device *d, void *const *events, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (events[i]) d->ops->destroy_event(d, events[i]);
}

static seam_status bounce(device *d, void *stream, const device_copy *c, char *host) {
  if (c->to_device) memcpy(c->pinned.host, host, c->bytes);
  TRY(d->ops->copy(d, stream, c));
  TRY(d->ops->finish(d, stream));
  if (!c->to_device) memcpy(host, c->pinned.host, c->bytes);
  return SEAM_OK;
}

seam_status device_transfer(device *d, void *stream, void *handle, size_t offset, void *host,
                            size_t bytes, bool to_device) {
  /* Other threads should not wait for the lock while this stream works off its queue. */
  seam_status status = d->ops->finish(d, stream);
  pthread_mutex_lock(&d->lock);
  for (size_t at = 0; at < bytes && status == SEAM_OK; at += BOUNCE_BYTES) {
    const size_t piece = LESSER(bytes - at, (size_t)BOUNCE_BYTES);
    status = bounce(d, stream, &(device_copy){handle, offset + at, d->bounce, 0, piece, to_device},
                    (char *)host + at);
  }
  pthread_mutex_unlock(&d->lock);
  return status;
}

seam_status device_pool_take(device_pool *pool, size_t bytes, bool pinned, device_memory *m) {
  TRY(buffer_grow(&pool->items, (pool->count + 1) * sizeof *m));
  device_memory *item = (device_memory *)pool->items.data + pool->count;
  TRY(pool->device->ops->allocate(pool->device, bytes, pinned, item));
  pool->count++;
  *m = *item;
  return SEAM_OK;
}

void device_pool_free(device_pool *pool) {
  for (size_t i = 0; i < pool->count; i++)
    pool->device->ops->release(pool->device, ((device_memory *)pool->items.data)[i]);
  free(pool->items.data);
  *pool = (device_pool){.device = pool->device};
}

/* Doubles, so that all that was outgrown is less than what is in use. */
static seam_status grow(device_pool *pool, size_t bytes, bool pinned, device_memory *m,
                        size_t *capacity) {
  if (bytes <= *capacity) return SEAM_OK;
  bytes = GREATER(bytes, 2 * *capacity);
  TRY(device_pool_take(pool, bytes, pinned, m));
  *capacity = bytes;
  return SEAM_OK;
}

seam_status workspace_claim(device_pool *pool, workspace *w, device_stream stream, size_t bytes,
                            size_t mirrored) {
  w->handle = NULL;
  if (bytes == 0) return SEAM_OK;
  device_memory own;
  if (stream.capturing) {
    TRY(device_pool_take(pool, bytes, false, &own));
    w->handle = own.handle;
    return SEAM_OK;
  }
  TRY(grow(pool, bytes, false, &w->memory, &w->capacity));
  TRY(grow(pool, mirrored, true, &w->mirror, &w->mirrored));
  if (w->idle) TRY(pool->device->ops->await(pool->device, stream.handle, w->idle));
  w->handle = w->memory.handle;
  return SEAM_OK;
}

seam_status workspace_yield(device *d, workspace *w, device_stream stream) {
  const bool shared = w->handle && !stream.capturing;
  w->handle = NULL;
  return shared ? d->ops->record(d, stream.handle, &w->idle) : SEAM_OK;
}

void workspace_free(device *d, workspace *w) {
  if (!w->idle) return;
  if (d->ops->await(d, d->service, w->idle) == SEAM_OK) d->ops->finish(d, d->service);
  d->ops->destroy_event(d, w->idle);
}

seam_status device_compile_failure(int error, char *log) {
  const char *first = strstr(log, "error");
  while (first && first > log && first[-1] != '\n') first--;
  error_describe("a kernel did not compile (error %d): %s", error, first ? first : log);
  free(log);
  return SEAM_ERR_DEVICE;
}

/* Far from the host's addresses and, but by chance, from other handles'. A false overlap only
 * costs a slower route. */
uintptr_t address_of_handle(const void *handle, size_t offset) {
  return (uintptr_t)((scramble((uintptr_t)handle) >> 10 << 8 | (uint64_t)1 << 62) + offset);
}
