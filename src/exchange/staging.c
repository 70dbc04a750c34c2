#include "exchange/stage.h"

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

device *device_plan_device(const device_plan *p) { return p->pool.device; }

size_t device_plan_bytes(const device_plan *p) {
  if (!p) return 0;
  size_t bytes = p->scan.bytes;
  for (const device_route *r = p->routes; r; r = r->next)
    for (size_t i = 0; i < r->count; i++) bytes += r->passes[i].map.bytes;
  return bytes;
}

seam_status device_plan_health(const device_plan *p, const channel *c) {
  TRY(gpu_channel_health(c));
  return p && p->routes ? p->pool.device->ops->health(p->pool.device) : SEAM_OK;
}

void device_plan_trim(device_plan *p) {
  if (p) device_pool_trim(&p->pool);
}

static seam_status find_stage(exchange_round *r) {
  if (!r->pipeline_state) r->pipeline_state = allocate_zeroed(1, sizeof(device_stage));
  return r->pipeline_state ? SEAM_OK : SEAM_ERR_MEMORY;
}

void pipeline_free(exchange_round *r) {
  device *d = r->fields.device->pool.device;
  device_stage *s = stage_of(r);
  workspace_free(&s->space);
  workspace_free(&s->terms);
  device_drop_events(d, (void *[]){s->forked, s->packed, s->arrived}, 3);
  device_drop_stream(d, s->side);
  free(s->unpacked.data);
  free(s);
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
  const device_stage *s = stage_of(r);
  const device_payloads *payloads = r->transfer.resident;
  void *messages = !payloads ? s->space.handle
                   : written ? payloads->out.memory
                             : payloads->in.memory;
  return (device_array){messages, payloads || written ? 0 : s->received, f->wire.array.step,
                        f->wire.plane, f->wire.array.storage};
}

seam_status stage_prepare(const exchange_round *r, const device_pass *pass, const device_part *part,
                          void *stream, fold_batch *b) {
  const device_stage *s = stage_of(r);
  device_map map = pass->map;
  if (part) map.first = part->first, map.nslices = part->nslices;
  fold_batch_start(b, r->fields.device->pool.device, stream, map);
  const device_payloads *payloads = r->transfer.resident;
  void *read = payloads && pass->from == PLACE_PACKED ? payloads->in.slots : NULL;
  void *written = payloads && pass->to == PLACE_PACKED ? payloads->out.slots : NULL;
  b->may_swap = payloads && b == payloads->held;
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
  return SEAM_OK;
}

seam_status stage_pass(const exchange_round *r, const device_pass *pass, const device_part *part,
                       void *stream) {
  fold_batch b;
  TRY(stage_prepare(r, pass, part, stream, &b));
  return fold_batch_launch(&b);
}

seam_status stage_phase(const exchange_round *r, phase when, void *stream) {
  const device_route *route = stage_of(r)->route;
  for (size_t i = 0; i < route->count; i++)
    if (route->passes[i].when == when) TRY(stage_pass(r, &route->passes[i], NULL, stream));
  return SEAM_OK;
}

/* ---- Choosing the pipeline ---- */

static void lay_out(const exchange_round *r, device_stage *s) {
  enum { LINE = 256 };
  const size_t entry_bytes = r->transfer.signature.entry_bytes;
  s->entry_bytes =
      round_up(entry_bytes, r->transfer.resident ? MESSAGE_ALIGNMENT : r->fields.alignment);
  const size_t staged = r->transfer.resident ? 0 : s->entry_bytes;
  s->scratch = round_up(s->route->sent * staged, LINE);
  s->received = s->scratch + round_up(r->route->scratch * entry_bytes, LINE);
  s->end = s->received + round_up(s->route->received * staged, LINE);
  s->crossing = r->fields.crosses && s->route->fills_scratch;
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
  TRY(find_stage(r));
  device_stage *s = stage_of(r);
  TRY(find_route(p, r->route, &s->route));
  r->transfer.resident =
      gpu && !r->fields.where.on_host && r->route->npeers > 0 ? &s->payloads : NULL;
  lay_out(r, s);
  r->pipeline = r->transfer.resident ? &on_device_pipeline : &through_host_pipeline;
  return SEAM_OK;
}

seam_status stage_yield(const exchange_round *r) {
  device *d = r->fields.device->pool.device;
  TRY(workspace_yield(d, &stage_of(r)->space, r->fields.where.stream.handle));
  return workspace_yield(d, &stage_of(r)->terms, r->fields.where.stream.handle);
}

/* ---- Fetch-and-op ---- */

seam_status staging_terms(exchange_round *reply, device_stream stream, size_t bytes,
                          void **handle) {
  TRY(find_stage(reply));
  TRY(workspace_claim(&reply->fields.device->pool, &stage_of(reply)->terms, stream, bytes,
                      IN_DEVICE));
  *handle = stage_of(reply)->terms.handle;
  return SEAM_OK;
}

seam_status staging_scan(const bound_fields *scanned, const scan_plan *scan) {
  device_plan *p = scanned->device;
  if (!p->scan.memory) {
    slice_builder b = {0};
    seam_status status = slices_add_scan(&b, scan);
    if (status == SEAM_OK) status = slices_upload(&b, &p->pool, &p->scan);
    slices_free(&b);
    TRY(status);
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
