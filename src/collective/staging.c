#include "collective/staging.h"

typedef struct {
  void *handle; /* NULL for a work on the host */
  size_t offset;
} destination;

static seam_status check_on_host(const device *d, const bound_work *w) {
  REQUIRE(!d->ops->hides || (!d->ops->hides(w->in) && !d->ops->hides(w->out)),
          "works[%d] is in %s device memory; set .space to SEAM_DEVICE", w->given, d->interface);
  return SEAM_OK;
}

static seam_status check_on_device(device *d, int i, const void *data, int64_t offset,
                                   size_t bytes) {
  const seam_field f = {.data = (void *)data, .space = SEAM_DEVICE, .offset = offset};
  uintptr_t address = 0;
  const seam_status status = d->ops->locate(d, &f, bytes, &address);
  return status == SEAM_OK
             ? SEAM_OK
             : FAIL(status, "works[%d].space is SEAM_DEVICE, but %s", i, error_text());
}

static seam_status choose_stream(device_staging *s, device *d, const seam_call *call) {
  device_stream stream;
  TRY(device_use(d, call ? call->stream : NULL, &stream));
  if (stream.capturing)
    return FAIL(SEAM_ERR_UNAVAILABLE,
                "collectives pass through the host, so they cannot be recorded in a graph");
  s->device = d;
  s->stream = stream.handle;
  return SEAM_OK;
}

static seam_status download(device_staging *s, work_list *list, const team *t,
                            const seam_work *works) {
  destination *to = s->memory.data;
  char *copy = (char *)(to + (list->end - list->at));
  for (bound_work *w = list->at; w < list->end; w++, to++) {
    const seam_work *given = &works[w->given];
    *to = (destination){given->space == SEAM_DEVICE ? given->out : NULL, (size_t)given->out_offset};
    if (!to->handle) continue;
    const size_t in = work_in_bytes(list, w, t), out = work_out_bytes(list, w, t);
    TRY(device_transfer(s->device, s->stream, (void *)given->in, (size_t)given->in_offset, copy, in,
                        false));
    w->in = w->out = copy;
    copy += GREATER(in, out);
  }
  return SEAM_OK;
}

seam_status staging_download(device_staging *s, work_list *list, const team *t, device *d,
                             const collective_arguments *a) {
  s->device = NULL;
  size_t bytes = (size_t)(list->end - list->at) * sizeof(destination);
  for (const bound_work *w = list->at; w < list->end; w++) {
    const seam_work *given = &a->works[w->given];
    if (given->space == SEAM_HOST) {
      if (d) TRY(check_on_host(d, w));
      continue;
    }
    REQUIRE(d,
            "works[%d] is not in host memory, and the context has no device; create it with an "
            "option such as device=cuda",
            w->given);
    if (!s->device) TRY(choose_stream(s, d, a->call));
    const size_t in = work_in_bytes(list, w, t), out = work_out_bytes(list, w, t);
    TRY(check_on_device(d, w->given, given->in, given->in_offset, in));
    TRY(check_on_device(d, w->given, given->out, given->out_offset, out));
    bytes += GREATER(in, out);
  }
  if (!s->device) return SEAM_OK;
  TRY(buffer_reserve(&s->memory, bytes));
  return download(s, list, t, a->works);
}

seam_status staging_upload(const device_staging *s, const work_list *list, const team *t) {
  const destination *to = s->memory.data;
  for (const bound_work *w = list->at; w < list->end; w++, to++)
    if (to->handle)
      TRY(device_transfer(s->device, s->stream, to->handle, to->offset, w->out,
                          work_out_bytes(list, w, t), true));
  return SEAM_OK;
}
