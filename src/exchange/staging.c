#include "exchange/staging.h"

#include "comm/progress.h"
#include "device/fold.h"
#include "exchange/device_route.h"

/* One round's. Its workspace, and the mirror of that, hold what is sent, the scratch and what is
 * received, in this order, so that one copy serves each direction. */
struct device_stage {
  device_stage *next;
  workspace space, terms;
  void *side; /* the stream that packs and copies beside the caller's */
  void *forked, *packed, *arrived;

  const device_route *route;
  size_t entry_bytes; /* of all messages together: padded, so that each starts aligned */
  size_t scratch, received, end;
  bool crossing, overlapped;
  seam_status status; /* of the overlap */
};

struct device_plan {
  device_pool pool;
  const team *team;
  device_route *routes;
  device_stage *stages;
  device_map scan;
};

seam_status device_plan_create(device *d, const team *t, device_plan **made) {
  TRY(ALLOCATE(*made, 1));
  **made = (device_plan){.pool = {.device = d}, .team = t};
  return SEAM_OK;
}

void device_plan_free(device_plan *p) {
  if (!p) return;
  device *d = p->pool.device;
  for (device_stage *s = p->stages; s; s = p->stages) {
    p->stages = s->next;
    workspace_free(d, &s->space);
    workspace_free(d, &s->terms);
    void *const events[] = {s->forked, s->packed, s->arrived};
    for (size_t i = 0; i < COUNT_OF(events); i++)
      if (events[i]) d->ops->destroy_event(d, events[i]);
    if (s->side) d->ops->destroy_stream(d, s->side);
    free(s);
  }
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

seam_status device_plan_health(const device_plan *p) {
  return p && p->stages ? p->pool.device->ops->health(p->pool.device) : SEAM_OK;
}

static seam_status find_stage(exchange_round *r) {
  if (r->on_device) return SEAM_OK;
  TRY(ALLOCATE_ZEROED(r->on_device, 1));
  r->on_device->next = r->fields.device->stages;
  r->fields.device->stages = r->on_device;
  return SEAM_OK;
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
  const device_stage *s = r->on_device;
  size_t offset = written ? 0 : s->received;
  if (place == PLACE_SCRATCH) offset = s->scratch + r->route->scratch * f->wire_offset;
  return (device_array){s->space.handle, offset, f->wire.array.step, f->wire.plane,
                        f->wire.array.storage};
}

static seam_status queue_pass(const exchange_round *r, const device_pass *pass, void *stream) {
  int messages = pass->to == PLACE_MESSAGES ? MESSAGES_WRITTEN : MESSAGES_NEITHER;
  if (pass->from == PLACE_MESSAGES) messages = MESSAGES_READ;
  for (int i = 0; i < r->fields.count; i++) {
    const bound_field *f = bound_field_at(&r->fields, i);
    if (!field_on_device(f, side_of_pass(pass->from))) continue;
    const kernel *k = pass->to == PLACE_DESTINATION ? &f->final : &f->partial;
    TRY(device_run(r->fields.device->pool.device, stream, &pass->map,
                   &(device_fold){k->lane, k->op, array_at(r, f, pass->from, false),
                                  array_at(r, f, pass->to, true), f->width, f->nplanes, messages,
                                  r->on_device->entry_bytes, f->wire_offset, false}));
  }
  return SEAM_OK;
}

static seam_status queue_phase(const exchange_round *r, phase when, void *stream) {
  const device_route *route = r->on_device->route;
  for (size_t i = 0; i < route->count; i++)
    if (route->passes[i].when == when) TRY(queue_pass(r, &route->passes[i], stream));
  return SEAM_OK;
}

void staging_overlap(const exchange_round *r) {
  device_stage *s = r->on_device;
  if (!s->overlapped) s->status = queue_phase(r, PHASE_OVERLAP, r->fields.stream.handle);
  s->overlapped = true;
}

/* ---- Crossing ---- */

static void lay_out(const exchange_round *r, device_stage *s) {
  enum { LINE = 256 };
  const size_t entry_bytes = r->transfer.signature.entry_bytes;
  s->entry_bytes = round_up(entry_bytes, r->fields.alignment);
  s->scratch = round_up(s->route->sent * s->entry_bytes, LINE);
  s->received = s->scratch + round_up(r->route->scratch * entry_bytes, LINE);
  s->end = s->received + round_up(s->route->received * s->entry_bytes, LINE);
  s->crossing = r->fields.crosses && s->route->parks_own;
  s->overlapped = false;
}

static bool is_staged(const device_stage *s) {
  return s->crossing || s->route->sent > 0 || s->route->received > 0;
}

static void *side_stream(const exchange_round *r) {
  return r->on_device->side ? r->on_device->side : r->fields.stream.handle;
}

static seam_status order(device *d, void *first, void **event, void *then) {
  if (first == then) return SEAM_OK;
  TRY(d->ops->record(d, first, event));
  return d->ops->await(d, then, *event);
}

static seam_status queue_copy(const exchange_round *r, size_t first, size_t end, bool to_device) {
  device *d = r->fields.device->pool.device;
  const workspace *w = &r->on_device->space;
  const device_copy c = {w->handle, first, w->mirror, first, end - first, to_device};
  return first < end ? d->ops->copy(d, side_stream(r), &c) : SEAM_OK;
}

/* A rank that only receives waits too: the last call's upload may still be reading the mirror. */
static seam_status pack_for_host(const exchange_round *r, device *d, device_stage *s) {
  if (d->streams_share_memory && !s->side) TRY(d->ops->create_stream(d, &s->side));
  TRY(order(d, r->fields.stream.handle, &s->forked, side_stream(r)));
  TRY(queue_phase(r, PHASE_PACK, side_stream(r)));
  TRY(queue_copy(r, 0, s->crossing ? s->received : s->scratch, false));
  TRY(d->ops->record(d, side_stream(r), &s->packed));
  if (!r->transfer.signature.split && (!s->side || r->isolated || s->route->overlap_is_private))
    staging_overlap(r);
  for (waiter idle = {.team = r->fields.device->team};; waiter_pause(&idle)) {
    bool done = false;
    TRY(d->ops->query(d, s->packed, &done));
    if (done) return SEAM_OK;
  }
}

seam_status staging_pack(exchange_round *r) {
  device_plan *p = r->fields.device;
  const device_stream stream = r->fields.stream;
  REQUIRE(!stream.capturing || (r->route->npeers == 0 && !r->fields.on_host),
          "the stream is recording a graph, which cannot hold a call that has %s",
          r->fields.on_host ? "a host field" : "peers, since the host sends their messages");
  TRY(find_stage(r));
  device_stage *s = r->on_device;
  TRY(find_route(p, r->route, &s->route));
  lay_out(r, s);
  TRY(workspace_claim(&p->pool, &s->space, stream, s->end, is_staged(s) ? s->end : 0));
  return is_staged(s) ? pack_for_host(r, p->pool.device, s)
                      : queue_phase(r, PHASE_PACK, stream.handle);
}

/* Copies a field's part of a message, or of the scratch. */
static void copy_part(const bound_field *f, void *to, const void *from, size_t entries) {
  const size_t at = entries * f->wire_offset;
  if (entries) memcpy((char *)to + at, (const char *)from + at, entries * f->wire.array.step);
}

static void cross_scratch(const exchange_round *r, const bound_field *f) {
  char *mirrored = r->on_device->space.mirror.host + r->on_device->scratch;
  if (field_on_device(f, SIDE_SOURCE))
    copy_part(f, r->scratch.data, mirrored, r->route->scratch);
  else
    copy_part(f, mirrored, r->scratch.data, r->route->scratch);
}

/* Moves one side's messages between the mirror and the transport. */
static void cross_messages(const exchange_round *r, field_side side) {
  const device_stage *s = r->on_device;
  char *mirrored = s->space.mirror.host + (side == SIDE_SOURCE ? 0 : s->received);
  for (int p = 0; p < r->route->npeers; p++) {
    const size_t entries =
        side == SIDE_SOURCE ? r->route->legs[p].sent : r->route->legs[p].received;
    for (int i = 0; i < r->fields.count && entries > 0; i++) {
      const bound_field *f = bound_field_at(&r->fields, i);
      if (!field_on_device(f, side)) continue;
      if (side == SIDE_SOURCE)
        copy_part(f, r->transfer.parcels[p].out, mirrored, entries);
      else
        copy_part(f, mirrored, r->transfer.parcels[p].in, entries);
    }
    mirrored += entries * s->entry_bytes;
  }
}

void staging_send(const exchange_round *r) {
  if (!is_staged(r->on_device)) return;
  cross_messages(r, SIDE_SOURCE);
  for (int i = 0; i < r->fields.count && r->on_device->crossing; i++) {
    const bound_field *f = bound_field_at(&r->fields, i);
    if (f->given[SIDE_SOURCE].space != f->given[SIDE_DESTINATION].space) cross_scratch(r, f);
  }
}

seam_status staging_unpack(const exchange_round *r) {
  device *d = r->fields.device->pool.device;
  device_stage *s = r->on_device;
  const device_stream stream = r->fields.stream;
  TRY(s->status);
  if (is_staged(s)) {
    cross_messages(r, SIDE_DESTINATION);
    TRY(queue_copy(r, s->crossing ? s->scratch : s->received, s->end, true));
    TRY(order(d, side_stream(r), &s->arrived, stream.handle));
  }
  TRY(queue_phase(r, PHASE_UNPACK, stream.handle));
  TRY(workspace_yield(d, &s->space, stream));
  return workspace_yield(d, &s->terms, stream);
}

/* ---- Fetch-and-op ---- */

seam_status staging_terms(exchange_round *reply, device_stream stream, size_t bytes,
                          void **handle) {
  TRY(find_stage(reply));
  TRY(workspace_claim(&reply->fields.device->pool, &reply->on_device->terms, stream, bytes, 0));
  *handle = reply->on_device->terms.handle;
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
  for (int i = 0; i < scanned->count; i++) {
    const bound_field *f = bound_field_at(scanned, i);
    if (!field_on_device(f, SIDE_DESTINATION)) continue;
    TRY(device_run(p->pool.device, scanned->stream.handle, &p->scan,
                   &(device_fold){f->final.lane, f->final.op, user_array(f, SIDE_SOURCE),
                                  user_array(f, SIDE_DESTINATION), f->width, f->nplanes,
                                  .scans = true}));
  }
  return SEAM_OK;
}
