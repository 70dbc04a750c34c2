#include "collective/staging.h"

static seam_status check_on_host(const device *d, const bound_work *w) {
  REQUIRE(!device_holds(d, w->in) && !device_holds(d, w->out),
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

static seam_status check_work(device_staging *s, const work_list *list, const bound_work *w,
                              const team *t, device *d, const collective_arguments *a) {
  const seam_work *given = &a->works[w->given];
  if (given->space == SEAM_HOST) {
    s->mixed = true;
    return d ? check_on_host(d, w) : SEAM_OK;
  }
  REQUIRE(d,
          "works[%d] is not in host memory, and the context has no device; create it with an "
          "option such as device=cuda",
          w->given);
  if (!s->device) TRY(device_use(d, a->call ? a->call->stream : NULL, &s->stream));
  s->device = d;
  TRY(check_on_device(d, w->given, given->in, given->in_offset, work_in_bytes(list, w, t)));
  return check_on_device(d, w->given, given->out, given->out_offset, work_out_bytes(list, w, t));
}

seam_status staging_check(device_staging *s, const work_list *list, const team *t, device *d,
                          const collective_arguments *a) {
  s->device = NULL;
  s->mixed = false;
  for (const bound_work *w = list->at; w < list->end; w++) TRY(check_work(s, list, w, t, d, a));
  if (!s->device) return SEAM_OK;
  TRY(buffer_reserve(&s->given, (size_t)(list->end - list->at) * sizeof(seam_work)));
  seam_work *given = s->given.data;
  for (const bound_work *w = list->at; w < list->end; w++) *given++ = a->works[w->given];
  return SEAM_OK;
}

/* A copy is in place. */
static size_t copy_bytes(const work_list *list, const bound_work *w, const team *t) {
  return GREATER(work_in_bytes(list, w, t), work_out_bytes(list, w, t));
}

seam_status staging_download(device_staging *s, work_list *list, const team *t, void *stream) {
  const seam_work *given = s->given.data;
  size_t bytes = 0;
  for (const bound_work *w = list->at; w < list->end; w++)
    if (given[w - list->at].space == SEAM_DEVICE) bytes += copy_bytes(list, w, t);
  TRY(scratch_reserve(&s->copies, bytes));
  char *copy = s->copies.data;
  for (bound_work *w = list->at; w < list->end; w++, given++) {
    if (given->space != SEAM_DEVICE) continue;
    TRY(device_transfer(s->device, stream, (void *)given->in, (size_t)given->in_offset, copy,
                        work_in_bytes(list, w, t), false));
    w->in = w->out = copy;
    copy += copy_bytes(list, w, t);
  }
  return SEAM_OK;
}

seam_status staging_upload(const device_staging *s, const work_list *list, const team *t) {
  const seam_work *given = s->given.data;
  for (const bound_work *w = list->at; w < list->end; w++, given++)
    if (given->space == SEAM_DEVICE)
      TRY(device_transfer(s->device, s->stream.handle, given->out, (size_t)given->out_offset,
                          w->out, work_out_bytes(list, w, t), true));
  return SEAM_OK;
}
