/* A round whose messages stay on the device. The host waits for no stream here. */
#include "exchange/stage.h"

static device *device_of(const exchange_round *r) { return r->fields.device->pool.device; }

static seam_status follow(const exchange_round *r, void *event) {
  device *d = device_of(r);
  return event ? d->ops->await(d, r->fields.where.stream.handle, event) : SEAM_OK;
}

static seam_status pack_but_hold_last(const exchange_round *r, device_stage *s) {
  s->held.nfields = 0;
  for (const device_pass *p = s->route->passes; p < s->route->passes + s->route->count; p++) {
    if (p->when != PHASE_PACK) continue;
    TRY(fold_batch_launch(&s->held));
    TRY(stage_prepare(r, p, NULL, s->payloads.stream, &s->held));
  }
  return SEAM_OK;
}

static seam_status prepare(const exchange_round *r) {
  device_stage *s = stage_of(r);
  s->payloads = (device_payloads){.caller = r->fields.where.stream,
                                  .held = overlaps_packing(r) ? &s->held : NULL};
  s->overlapped = false;
  return workspace_claim(&r->fields.device->pool, &s->space, r->fields.where.stream, s->end,
                         IN_DEVICE);
}

static seam_status pack(const exchange_round *r) {
  device_stage *s = stage_of(r);
  const device_route *route = s->route;
  if (s->payloads.in.apart) {
    TRY(buffer_reserve(&s->unpacked, (size_t)r->route->npeers * sizeof(bool)));
    memset(s->unpacked.data, false, (size_t)r->route->npeers * sizeof(bool));
    s->has_forked = false;
  }
  if (s->payloads.held) return pack_but_hold_last(r, s);
  if (!s->payloads.out.apart) return stage_phase(r, PHASE_PACK, s->payloads.stream);
  for (const device_part *p = route->parts; p < route->parts + route->nparts; p++)
    if (p->pass->when == PHASE_PACK)
      TRY(stage_pass(r, p->pass, p,
                     p->peer < 0 ? s->payloads.stream : peer_stream(s->payloads.streams, p->peer)));
  return SEAM_OK;
}

/* A graph is one chain, so it must send in the same order on all ranks: that of the beginning. */
static bool owes_graph(const exchange_round *r) {
  return stage_of(r)->payloads.caller.capturing && !stage_of(r)->payloads.out.slots;
}

/* Whatever becomes of the call, what the caller queues after it follows the packing. */
static seam_status queue_overlap(const exchange_round *r) {
  void *packed = stage_of(r)->payloads.packed;
  if (!overlaps_packing(r)) TRY(follow(r, packed));
  TRY(stage_phase(r, PHASE_OVERLAP, r->fields.where.stream.handle));
  return overlaps_packing(r) ? follow(r, packed) : SEAM_OK;
}

static void overlap(const exchange_round *r) {
  stage_of(r)->status = queue_overlap(r);
  stage_of(r)->overlapped = true;
}

/* The transport may unpack peer by peer: queues that for the messages that have come. */
static seam_status unpack_arrivals(const exchange_round *r) {
  device_stage *s = stage_of(r);
  if (!s->payloads.in.apart || !s->overlapped || s->status != SEAM_OK) return SEAM_OK;
  bool *unpacked = s->unpacked.data;
  const message_pair *pairs = r->transfer.pairs;
  for (const device_part *p = s->route->parts; p < s->route->parts + s->route->nparts; p++) {
    if (!p->pass->is_early || p->peer < 0 || unpacked[p->peer] || !pairs[p->peer].done) continue;
    if (!s->has_forked)
      TRY(peer_streams_fork(device_of(r), s->payloads.streams, r->fields.where.stream.handle,
                            &s->forked));
    s->has_forked = true;
    TRY(stage_pass(r, p->pass, p, peer_stream(s->payloads.streams, p->peer)));
  }
  for (int i = 0; i < r->route->npeers; i++) unpacked[i] = pairs[i].done;
  return SEAM_OK;
}

/* Also when the call fails, the caller's stream waits for that. */
static seam_status join_streams(const exchange_round *r) {
  device_stage *s = stage_of(r);
  for (int i = 0; s->payloads.in.apart && s->has_forked && i < s->payloads.streams->count; i++)
    TRY(device_order(device_of(r), s->payloads.streams->at[i], &s->arrived,
                     r->fields.where.stream.handle));
  s->has_forked = false;
  return SEAM_OK;
}

static seam_status unpack(const exchange_round *r) {
  device_stage *s = stage_of(r);
  TRY(s->status);
  TRY(unpack_arrivals(r));
  TRY(join_streams(r));
  TRY(follow(r, s->payloads.arrived));
  s->payloads.unpacked = true;
  for (const device_part *p = s->route->parts; p < s->route->parts + s->route->nparts; p++)
    if (s->payloads.in.apart && p->pass->is_early && p->peer < 0)
      TRY(stage_pass(r, p->pass, p, r->fields.where.stream.handle));
  for (const device_pass *p = s->route->passes; p < s->route->passes + s->route->count; p++)
    if (p->when == PHASE_UNPACK && !(p->is_early && s->payloads.in.apart))
      TRY(stage_pass(r, p, NULL, r->fields.where.stream.handle));
  return stage_yield(r);
}

const pipeline on_device_pipeline = {prepare,         pack,         overlap,   unpack,
                                     unpack_arrivals, join_streams, owes_graph};
