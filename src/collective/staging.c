#include "collective/staging.h"

#include "exchange/fields.h"

/* Checks an array as a field of bytes. */
static seam_status check_array(device *d, const seam_work *w, int i, const void *data,
                               int64_t offset, size_t bytes) {
  const seam_field f = {(void *)data, SEAM_U8, .space = w->space, .offset = offset};
  return field_locate(d, &f, (int64_t)bytes, "works", i, &(uintptr_t){0});
}

static seam_status check_work(device_staging *s, const work_list *list, const bound_work *w,
                              const team *t, device *d, const collective_arguments *a) {
  const seam_work *given = &a->works[w->given];
  s->mixed |= given->space == SEAM_HOST;
  REQUIRE(d || given->space == SEAM_HOST,
          "works[%d] is not in host memory, and the context has no device; create it with an "
          "option such as device=cuda",
          w->given);
  if (!d) return SEAM_OK;
  if (given->space == SEAM_DEVICE && !s->device)
    TRY(device_use(s->device = d, a->call ? a->call->stream : NULL, &s->stream));
  TRY(check_array(d, given, w->given, given->in, given->in_offset, work_in_bytes(list, w, t)));
  return check_array(d, given, w->given, given->out, given->out_offset, work_out_bytes(list, w, t));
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
