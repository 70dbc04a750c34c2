/* A plan's memory on the device, and what its rounds launch there. A pass runs where the field that
 * it reads or writes is. */
#include "exchange/device_round.h"

seam_status device_plan_create(device *d, const team *t, device_plan **made) {
  TRY(ALLOCATE(*made, 1));
  **made = (device_plan){.pool = {.device = d}, .team = t};
  return SEAM_OK;
}

void device_plan_free(device_plan *p) {
  if (!p) return;
  for (device_route *r = p->routes; r; r = p->routes) {
    p->routes = r->next;
    free(r);
  }
  device_pool_free(&p->pool);
  free(p);
}

size_t device_plan_bytes(const device_plan *p) {
  if (!p) return 0;
  size_t bytes = p->scan.bytes;
  for (const device_route *r = p->routes; r; r = r->next)
    for (const device_pass *pass = r->passes; pass < r->passes_end; pass++)
      bytes += pass->map.bytes;
  return bytes;
}

seam_status device_plan_health(const device_plan *p, const channel *c) {
  TRY(gpu_channel_health(c));
  return p && p->routes ? p->pool.device->ops->health(p->pool.device) : SEAM_OK;
}

void device_plan_trim(device_plan *p) {
  if (p) device_pool_trim(&p->pool);
}

static seam_status find_route(device_plan *p, const route *original, const device_route **found) {
  device_route *r = p->routes;
  while (r && r->original != original) r = r->next;
  if (!r) {
    TRY(device_route_create(&p->pool, original, &r));
    r->next = p->routes;
    p->routes = r;
  }
  *found = r;
  return SEAM_OK;
}

/* ---- Kernels ---- */

static device_array user_array(const bound_field *f, field_side side) {
  const planes *p = side == SIDE_SOURCE ? &f->source : &f->destination;
  return (device_array){f->given[side].data, (size_t)f->given[side].offset, p->array.step, p->plane,
                        p->array.storage};
}

static device_array array_at(const exchange_round *r, const bound_field *f, int place,
                             bool written) {
  if (place == PLACE_SOURCE) return user_array(f, SIDE_SOURCE);
  if (place == PLACE_DESTINATION) return user_array(f, SIDE_DESTINATION);
  const device_round *s = device_round_of(r);
  const device_payloads *payloads = r->transfer.resident;
  void *messages = !payloads ? s->space.handle
                   : written ? payloads->out.memory
                             : payloads->in.memory;
  return (device_array){messages, payloads || written ? 0 : s->received, f->wire.array.step,
                        f->wire.plane, f->wire.array.storage};
}

seam_status device_round_pass(const exchange_round *r, const device_pass *pass, void *stream) {
  const device_round *s = device_round_of(r);
  const bool holds = pass->when == PHASE_PACK && s->payloads.held;
  fold_batch own, *b = holds ? s->payloads.held : &own;
  if (holds) TRY(fold_batch_launch(b));
  fold_batch_start(b, s->device, stream, pass->map);
  void *read = pass->from == PLACE_PACKED ? s->payloads.in.slots : NULL;
  void *written = pass->to == PLACE_PACKED ? s->payloads.out.slots : NULL;
  b->may_signal = holds;
  b->memory[MEMORY_SCRATCH] = s->space.handle;
  b->memory[MEMORY_LINKS] = read ? read : written;
  b->launch.scratch_offset = s->scratch;
  b->launch.entry_bytes = (uint32_t)s->entry_bytes;
  b->launch.reads_slots = read != NULL;
  b->launch.writes_slots = written != NULL;
  for (int i = 0; i < r->fields.count; i++) {
    const bound_field *f = bound_field_at(&r->fields, i);
    if (!field_on_device(f, side_of_pass(pass->from))) continue;
    const kernel *k = pass->to == PLACE_DESTINATION ? &f->final : &f->partial;
    TRY(fold_batch_add(b, &(device_field){k->lane, k->op, array_at(r, f, pass->from, false),
                                          array_at(r, f, pass->to, true), f->width, f->nplanes,
                                          f->wire_offset}));
  }
  return holds ? SEAM_OK : fold_batch_launch(b);
}

seam_status device_round_phase(const exchange_round *r, phase when, void *stream) {
  const device_route *route = device_round_of(r)->route;
  for (const device_pass *p = route->passes; p < route->passes_end; p++)
    if (p->when == when) TRY(device_round_pass(r, p, stream));
  return SEAM_OK;
}

/* ---- A round's state ---- */

static seam_status find_state(exchange_round *r) {
  if (!r->pipeline_state) r->pipeline_state = allocate_zeroed(1, sizeof(device_round));
  return r->pipeline_state ? SEAM_OK : SEAM_ERR_MEMORY;
}

void pipeline_free(exchange_round *r) {
  device_round *s = device_round_of(r);
  workspace_free(&s->space);
  workspace_free(&s->terms);
  device_drop_events(s->device, (void *[]){s->forked, s->packed, s->arrived}, 3);
  device_drop_stream(s->device, s->side_stream);
  free(s->unpacked.data);
  free(s);
}

static void lay_out(const exchange_round *r, device_round *s, bool on_device) {
  enum { LINE = 256 };
  const size_t entry_bytes = r->transfer.signature.entry_bytes;
  s->entry_bytes = round_up(entry_bytes, on_device ? MESSAGE_ALIGNMENT : r->fields.alignment);
  const size_t staged = on_device ? 0 : s->entry_bytes;
  s->scratch = round_up(s->route->sent * staged, LINE);
  s->received = s->scratch + round_up(r->route->scratch * entry_bytes, LINE);
  s->end = s->received + round_up(s->route->received * staged, LINE);
}

static seam_status check_capture(const exchange_round *r, const gpu_channel *gpu) {
  REQUIRE(!r->fields.where.on_host,
          "the stream is recording a graph, which cannot hold a call that has a host field");
  REQUIRE(r->route->npeers == 0 || (gpu && gpu_channel_records_graphs(gpu)),
          "the stream is recording a graph, which holds a call with peers only if its transport is "
          "nccl or ipc, and never a fetch-and-op");
  return SEAM_OK;
}

seam_status pipeline_choose(exchange_round *r) {
  device_plan *p = r->fields.device;
  const gpu_channel *gpu = gpu_channel_of(r->channel, r->transfer.signature.split);
  if (r->fields.where.stream.capturing)
    TRY(check_capture(r, r->transfer.signature.kind == KIND_FETCH ? NULL : gpu));
  TRY(find_state(r));
  device_round *s = device_round_of(r);
  TRY(find_route(p, r->route, &s->route));
  s->device = p->pool.device;
  s->stream = r->fields.where.stream.handle;
  s->scratch_crosses = r->fields.crosses && s->route->fills_scratch;
  s->payloads = (device_payloads){0};
  const bool on_device = gpu && !r->fields.where.on_host && r->route->npeers > 0;
  lay_out(r, s, on_device);
  r->transfer.resident = on_device ? &s->payloads : NULL;
  r->pipeline = on_device ? &on_device_pipeline : &through_host_pipeline;
  return SEAM_OK;
}

seam_status device_round_end(device_round *s) {
  TRY(workspace_yield(s->device, &s->space, s->stream));
  return workspace_yield(s->device, &s->terms, s->stream);
}

/* ---- Fetch-and-op ---- */

seam_status device_plan_terms(exchange_round *reply, device_stream stream, size_t bytes,
                              void **handle) {
  TRY(find_state(reply));
  workspace *terms = &device_round_of(reply)->terms;
  TRY(workspace_claim(&reply->fields.device->pool, terms, stream, bytes, IN_DEVICE));
  *handle = terms->handle;
  return SEAM_OK;
}

seam_status device_plan_scan(const bound_fields *scanned, const scan_plan *scan) {
  device_plan *p = scanned->device;
  if (!p->scan.memory) {
    slice_builder b = {0};
    slices_add_scan(&b, scan);
    TRY(slices_finish(&b, &p->pool, &p->scan));
  }
  fold_batch batch;
  fold_batch_start(&batch, p->pool.device, scanned->where.stream.handle, p->scan);
  for (int i = 0; i < scanned->count; i++) {
    const bound_field *f = bound_field_at(scanned, i);
    if (!field_on_device(f, SIDE_DESTINATION)) continue;
    TRY(fold_batch_add(&batch,
                       &(device_field){f->final.lane, f->final.op, user_array(f, SIDE_SOURCE),
                                       user_array(f, SIDE_DESTINATION), f->width, f->nplanes, 0}));
  }
  return fold_batch_launch(&batch);
}
