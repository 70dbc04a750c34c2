/* The weakest window that the one-sided protocol allows: a put is ordered only by its signal. */
#include "machine.h"

static char *place(const delivery *d, size_t offset) {
  return (char *)(uintptr_t)d->region.address + offset;
}

static seam_status put(window *w, const delivery *d) {
  (void)w;
  memcpy(place(d, d->offset), d->data, d->bytes);
  return SEAM_OK;
}

static seam_status set_flag(window *w, const delivery *d) {
  (void)w;
  atomic_store_explicit((_Atomic uint64_t *)(void *)place(d, flag_offset(d->slot)), d->count,
                        memory_order_release);
  return SEAM_OK;
}

static seam_status signalled(window *w, size_t offset, int slot, uint64_t count, bool *reached) {
  *reached = flag_reached(w, offset, slot, count);
  return SEAM_OK;
}

static void destroy(window *w) { free(w->base); }

static seam_status create(window *w, const options *o, const window_request *request) {
  (void)o;
  static const window_ops ops = {
      .put = put, .signal = set_flag, .signalled = signalled, .destroy = destroy};
  w->ops = &ops;
  TRY(ALLOCATE(w->base, request->bytes));
  w->start.address = (uintptr_t)w->base;
  return SEAM_OK;
}

const window_kind plain_window = {.id = TRANSPORT_RMA, .size = sizeof(window), .create = create};
