#include "device/device.h"

#include "base/sort.h"
#include "device/fold.h"
#include "device/program.h"

enum { BOUNCE_BYTES = 4 << 20 };

const device_kind *device_find(int id) {
#define ADDRESS(name) &name##_device,
  static const device_kind *const kinds[DEVICE_COUNT] = {NULL, FOR_EACH_DEVICE(ADDRESS)};
  return kinds[id];
}

const char *device_unavailable(int id) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static struct {
    bool tried, loaded;
    char reason[REASON_SIZE];
  } kinds[DEVICE_COUNT];
  pthread_mutex_lock(&lock);
  if (!kinds[id].tried) kinds[id].loaded = device_find(id)->load(kinds[id].reason);
  kinds[id].tried = true;
  pthread_mutex_unlock(&lock);
  return kinds[id].loaded ? NULL : kinds[id].reason;
}

seam_status device_create(int id, device **made) {
  const char *interface = option_table[OPTION_DEVICE].words[id], *reason = device_unavailable(id);
  if (reason) return FAIL(SEAM_ERR_UNAVAILABLE, "device %s cannot run: %s", interface, reason);
  TRY(ALLOCATE_ZEROED(*made, 1));
  device *d = *made;
  d->kind = device_find(id);
  d->ops = d->kind->ops;
  d->interface = interface;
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
  device_discard_programs(d);
  device_drop_stream(d, d->own_stream);
  if (d->state) d->ops->detach(d);
  d->state = d->stream = d->own_stream = NULL;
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
  TRY(d->ops->create_stream(d, &d->own_stream));
  TRY(device_pool_pin(&d->own, BOUNCE_BYTES, &d->bounce));
  return device_self_test(d);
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

seam_status device_order(device *d, void *first, void **event, void *then) {
  if (first == then) return SEAM_OK;
  TRY(d->ops->record(d, first, event));
  return d->ops->await(d, then, *event);
}

void device_drop_events(device *d, void *const *events, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (events[i]) d->ops->destroy_event(d, events[i]);
}

void device_drop_stream(device *d, void *stream) {
  if (stream) d->ops->destroy_stream(d, stream);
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

/* The address is far from the host's and, but by chance, from other buffers'. A false overlap only
 * costs a slower route. */
seam_status locate_in_buffer(const seam_field *f, size_t bytes, size_t size, const void *whole,
                             size_t start, uintptr_t *address) {
  const size_t end = (size_t)f->offset + bytes;
  REQUIRE(end <= size, "its buffer has %zu bytes, but %zu are needed", size, end);
  *address =
      (scramble((uintptr_t)whole) >> 10 << 8 | (uint64_t)1 << 62) + start + (size_t)f->offset;
  return SEAM_OK;
}
