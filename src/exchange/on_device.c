/* A round whose messages stay on the device. The host waits for no stream here. */
#include "exchange/device_round.h"

static seam_status follow(const device_round *s, void *event) {
  return event ? s->device->ops->await(s->device, s->stream, event) : SEAM_OK;
}

static seam_status prepare(const exchange_round *r) {
  device_round *s = device_round_of(r);
  const device_stream caller = r->fields.where.stream;
  s->payloads = (device_payloads){.caller = caller, .held = may_overlap(r) ? &s->held : NULL};
  s->held.nfields = 0;
  s->overlapped = s->has_forked = false;
  return workspace_claim(&r->fields.device->pool, &s->space, caller, s->end, IN_DEVICE);
}

static seam_status pack(const exchange_round *r) {
  device_round *s = device_round_of(r);
  if (s->payloads.in.apart) {
    TRY(buffer_reserve(&s->unpacked, (size_t)r->route->npeers * sizeof(bool)));
    memset(s->unpacked.data, false, (size_t)r->route->npeers * sizeof(bool));
  }
  if (!s->payloads.out.apart) return device_round_phase(r, PHASE_PACK, s->payloads.stream);
  for (const device_pass *p = s->route->parts; p < s->route->parts_end; p++)
    if (p->when == PHASE_PACK)
      TRY(device_round_pass(
          r, p, p->peer < 0 ? s->payloads.stream : peer_stream(s->payloads.streams, p->peer)));
  return SEAM_OK;
}

/* A graph is one chain, so it must send in the same order on all ranks: that of the beginning. */
static bool begin_waits(const exchange_round *r) {
  const device_payloads *p = &device_round_of(r)->payloads;
  return p->caller.capturing && !p->out.slots;
}

/* Whatever becomes of the call, what the caller queues after it follows the packing. */
static void overlap(const exchange_round *r) {
  device_round *s = device_round_of(r);
  s->overlapped = true;
  s->status = may_overlap(r) ? SEAM_OK : follow(s, s->payloads.packed);
  if (s->status == SEAM_OK) s->status = device_round_phase(r, PHASE_OVERLAP, s->stream);
  if (s->status == SEAM_OK && may_overlap(r)) s->status = follow(s, s->payloads.packed);
}

/* The transport may unpack peer by peer: queues that for the messages that have come. */
static seam_status unpack_arrivals(const exchange_round *r) {
  device_round *s = device_round_of(r);
  if (!s->payloads.in.apart || !s->overlapped || s->status != SEAM_OK) return SEAM_OK;
  bool *unpacked = s->unpacked.data;
  const message_pair *pairs = r->transfer.pairs;
  for (const device_pass *p = s->route->parts; p < s->route->parts_end; p++) {
    if (!p->is_early || p->peer < 0 || unpacked[p->peer] || !pairs[p->peer].done) continue;
    if (!s->has_forked)
      TRY(peer_streams_fork(s->device, s->payloads.streams, s->stream, &s->forked));
    s->has_forked = true;
    TRY(device_round_pass(r, p, peer_stream(s->payloads.streams, p->peer)));
  }
  for (int i = 0; i < r->route->npeers; i++) unpacked[i] = pairs[i].done;
  return SEAM_OK;
}

/* Also when the call fails, the caller's stream waits for that. */
static seam_status join_streams(const exchange_round *r) {
  device_round *s = device_round_of(r);
  for (int i = 0; s->has_forked && i < s->payloads.streams->count; i++)
    TRY(device_order(s->device, s->payloads.streams->at[i], &s->arrived, s->stream));
  s->has_forked = false;
  return SEAM_OK;
}

static seam_status unpack(const exchange_round *r) {
  device_round *s = device_round_of(r);
  const bool apart = s->payloads.in.apart;
  TRY(s->status);
  TRY(unpack_arrivals(r));
  TRY(join_streams(r));
  TRY(follow(s, s->payloads.arrived));
  s->payloads.unpacked = true;
  for (const device_pass *p = s->route->parts; apart && p < s->route->parts_end; p++)
    if (p->is_early && p->peer < 0) TRY(device_round_pass(r, p, s->stream));
  for (const device_pass *p = s->route->passes; p < s->route->passes_end; p++)
    if (p->when == PHASE_UNPACK && !(p->is_early && apart)) TRY(device_round_pass(r, p, s->stream));
  return device_round_end(s);
}

const pipeline on_device_pipeline = {prepare,         pack,         overlap,    unpack,
                                     unpack_arrivals, join_streams, begin_waits};
