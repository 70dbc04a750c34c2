/* A round whose packed messages cross to the host, through pinned memory, so that any transport
 * carries them. A field whose two arrays are in different spaces takes a route that passes through
 * the scratch, which then crosses too. */
#include "exchange/device_round.h"

static bool anything_crosses(const device_round *s) {
  return s->scratch_crosses || s->route->sent > 0 || s->route->received > 0;
}

static void *side_stream(const device_round *s) {
  return s->side_stream ? s->side_stream : s->stream;
}

static void overlap(const exchange_round *r) {
  device_round *s = device_round_of(r);
  if (!s->overlapped) s->status = device_round_phase(r, PHASE_OVERLAP, s->stream);
  s->overlapped = true;
}

/* Packs what has to reach the host, and waits for that, and so for the caller's stream. A rank that
 * only receives waits too: the last call's upload may still be reading the mirror. */
static seam_status prepare(const exchange_round *r) {
  device_round *s = device_round_of(r);
  device *d = s->device;
  s->overlapped = false;
  TRY(workspace_claim(&r->fields.device->pool, &s->space, r->fields.where.stream, s->end,
                      anything_crosses(s) ? IN_DEVICE | IN_PINNED : IN_DEVICE));
  if (!anything_crosses(s)) return device_round_phase(r, PHASE_PACK, s->stream);
  if (d->streams_share_memory && !s->side_stream) TRY(d->ops->create_stream(d, &s->side_stream));
  TRY(device_order(d, s->stream, &s->forked, side_stream(s)));
  TRY(device_round_phase(r, PHASE_PACK, side_stream(s)));
  TRY(workspace_copy(d, &s->space, side_stream(s), 0, s->scratch_crosses ? s->received : s->scratch,
                     false));
  TRY(d->ops->record(d, side_stream(s), &s->packed));
  if (!r->transfer.signature.split && (!s->side_stream || may_overlap(r))) overlap(r);
  for (waiter idle = {.team = r->fields.device->team};; waiter_pause(&idle)) {
    bool done = false;
    TRY(d->ops->query(d, s->packed, &done));
    if (done) return SEAM_OK;
  }
}

/* Copies a field's part of a message, or of the scratch, between the mirror and the host's. */
static void copy_part(const bound_field *f, char *mirrored, char *on_host, size_t entries,
                      bool to_host) {
  const size_t at = entries * f->wire_offset;
  if (entries > 0)
    memcpy((to_host ? on_host : mirrored) + at, (to_host ? mirrored : on_host) + at,
           entries * f->wire.array.step);
}

static void copy_messages(const exchange_round *r, bool sent) {
  const device_round *s = device_round_of(r);
  char *mirrored = s->space.mirror.host + (sent ? 0 : s->received);
  for (int p = 0; p < r->route->npeers; p++) {
    const size_t entries = sent ? r->route->peers[p].sent : r->route->peers[p].received;
    char *message = sent ? r->transfer.pairs[p].out : r->transfer.pairs[p].in;
    for (int i = 0; i < r->fields.count; i++) {
      const bound_field *f = bound_field_at(&r->fields, i);
      if (field_on_device(f, sent ? SIDE_SOURCE : SIDE_DESTINATION))
        copy_part(f, mirrored, message, entries, sent);
    }
    mirrored += entries * s->entry_bytes;
  }
}

static seam_status pack(const exchange_round *r) {
  const device_round *s = device_round_of(r);
  if (anything_crosses(s)) copy_messages(r, true);
  for (int i = 0; i < r->fields.count && s->scratch_crosses; i++) {
    const bound_field *f = bound_field_at(&r->fields, i);
    const bool to_host = field_on_device(f, SIDE_SOURCE);
    if (to_host != field_on_device(f, SIDE_DESTINATION))
      copy_part(f, s->space.mirror.host + s->scratch, r->scratch, r->route->scratch, to_host);
  }
  return SEAM_OK;
}

static seam_status unpack(const exchange_round *r) {
  device_round *s = device_round_of(r);
  TRY(s->status);
  if (anything_crosses(s)) {
    const size_t first = s->scratch_crosses ? s->scratch : s->received;
    copy_messages(r, false);
    TRY(workspace_copy(s->device, &s->space, side_stream(s), first, s->end - first, true));
    TRY(device_order(s->device, side_stream(s), &s->arrived, s->stream));
  }
  TRY(device_round_phase(r, PHASE_UNPACK, s->stream));
  return device_round_end(s);
}

const pipeline through_host_pipeline = {prepare, pack, overlap, .unpack = unpack};
