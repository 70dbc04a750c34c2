#include "exchange/fetch.h"

#include "exchange/device_plan.h"

seam_status fetch_make_terms(fetch *x, int nfields, const seam_field *roots, size_t count) {
  TRY(buffer_reserve(&x->term_fields, (size_t)nfields * sizeof(seam_field)));
  seam_field *terms = x->term_fields.data;
  size_t bytes[] = {[SEAM_HOST] = 0, [SEAM_DEVICE] = 0};
  for (int i = 0; i < nfields; i++) {
    const seam_field *f = &roots[i];
    terms[i] = (seam_field){.type = f->type,
                            .components = f->components,
                            .space = f->space,
                            .size = f->size,
                            .offset = (int64_t)bytes[f->space]};
    bytes[f->space] += round_up(count * field_components(f) * field_value_size(f), 16);
  }
  if (!(x->terms = pool_take(x->reply.scratch_pool, bytes[SEAM_HOST]))) return SEAM_ERR_MEMORY;
  void *memory[] = {[SEAM_HOST] = x->terms, [SEAM_DEVICE] = NULL};
  if (bytes[SEAM_DEVICE] > 0)
    TRY(device_plan_terms(&x->reply, x->scanned.where.stream, bytes[SEAM_DEVICE],
                          &memory[SEAM_DEVICE]));
  for (int i = 0; i < nfields; i++) terms[i].data = memory[terms[i].space];
  return SEAM_OK;
}

static void scan_terms(const fetch *x) {
  for (int i = 0; i < x->scanned.count; i++) {
    const bound_field *f = bound_field_at(&x->scanned, i);
    fold_operands operands = {f->source.array, f->destination.array, f->width};
    for (size_t plane = 0; plane < f->host_planes[SIDE_DESTINATION]; plane++) {
      f->final.reference->scan(x->scan, &operands);
      operands.sources.base += f->source.plane;
      operands.entries.base += f->destination.plane;
    }
  }
}

static seam_status answer(fetch *x, bool *gathered) {
  exchange *e = &x->base;
  if (e->plan->status != SEAM_OK) return FAIL(e->plan->status, "%s", e->plan->cause);
  TRY(exchange_test(&e->request, gathered));
  if (!*gathered) return SEAM_OK;
  round_overlap(&e->round, NULL);
  TRY(round_unpack(&e->round));
  round_release(&e->round);
  if (x->scanned.where.on_device) TRY(device_plan_scan(&x->scanned, x->scan));
  scan_terms(x);
  if (e->plan->timed) exchange_count_bytes(e, &x->reply);
  return round_start(&x->reply);
}

static bool advance(seam_request *r) {
  bool gathered = false;
  return exchange_failed((exchange *)r, answer((fetch *)r, &gathered)) || gathered;
}

static seam_status test(seam_request *r, bool *ready) {
  return exchange_test_round((exchange *)r, &((fetch *)r)->reply, ready);
}

static void start_clock(seam_request *r) {
  if (((exchange *)r)->plan->timed) ((exchange *)r)->clock = clock_now();
}

static void release(exchange *e) {
  fetch *x = (fetch *)e;
  round_release(&e->round);
  round_release(&x->reply);
  pool_give(&e->plan->scratch, x->terms);
  x->terms = NULL;
}

static seam_status finish(seam_request *r, seam_status status) {
  fetch *x = (fetch *)r;
  if (status == SEAM_OK) round_overlap(&x->reply, NULL);
  return exchange_finish_with(&x->base, &x->reply, status, release);
}

static void free_fetch(void *e) {
  fetch *x = e;
  round_free(&x->base.round);
  round_free(&x->reply);
  free(x->scanned.memory.data);
  free(x->term_fields.data);
}

const exchange_kind fetch_kind = {{advance, test, start_clock, finish, exchange_describe},
                                  sizeof(fetch),
                                  true,
                                  release,
                                  free_fetch};
