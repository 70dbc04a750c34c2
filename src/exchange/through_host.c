/* A round whose packed messages cross to the host, through pinned memory, so that any transport
 * carries them. A field whose two arrays are in different spaces takes a route that passes through
 * the scratch, which then crosses too. */
#include "comm/progress.h"
#include "exchange/stage.h"

static bool is_staged(const device_stage *s) {
  return s->crossing || s->route->sent > 0 || s->route->received > 0;
}

static void *side_stream(const exchange_round *r) {
  return stage_of(r)->side ? stage_of(r)->side : r->fields.where.stream.handle;
}

static seam_status queue_copy(const exchange_round *r, size_t first, size_t end, bool to_device) {
  return workspace_copy(r->fields.device->pool.device, &stage_of(r)->space, side_stream(r), first,
                        end - first, to_device);
}

static void overlap(const exchange_round *r) {
  device_stage *s = stage_of(r);
  if (!s->overlapped) s->status = stage_phase(r, PHASE_OVERLAP, r->fields.where.stream.handle);
  s->overlapped = true;
}

/* A rank that only receives waits too: the last call's upload may still be reading the mirror. */
static seam_status pack_for_host(const exchange_round *r, device *d, device_stage *s) {
  if (d->streams_share_memory && !s->side) TRY(d->ops->create_stream(d, &s->side));
  TRY(device_order(d, r->fields.where.stream.handle, &s->forked, side_stream(r)));
  TRY(stage_phase(r, PHASE_PACK, side_stream(r)));
  TRY(queue_copy(r, 0, s->crossing ? s->received : s->scratch, false));
  TRY(d->ops->record(d, side_stream(r), &s->packed));
  if (!r->transfer.signature.split && (!s->side || overlaps_packing(r))) overlap(r);
  for (waiter idle = {.team = r->fields.device->team};; waiter_pause(&idle)) {
    bool done = false;
    TRY(d->ops->query(d, s->packed, &done));
    if (done) return SEAM_OK;
  }
}

/* Packs what has to reach the host, and waits for that, and so for the caller's stream. */
static seam_status prepare(const exchange_round *r) {
  device_plan *p = r->fields.device;
  device_stage *s = stage_of(r);
  const device_stream stream = r->fields.where.stream;
  s->overlapped = false;
  TRY(workspace_claim(&p->pool, &s->space, stream, s->end,
                      is_staged(s) ? IN_DEVICE | IN_PINNED : IN_DEVICE));
  return is_staged(s) ? pack_for_host(r, p->pool.device, s)
                      : stage_phase(r, PHASE_PACK, stream.handle);
}

/* Copies a field's part of a message, or of the scratch. */
static void copy_part(const bound_field *f, void *to, const void *from, size_t entries) {
  const size_t at = entries * f->wire_offset;
  if (entries) memcpy((char *)to + at, (const char *)from + at, entries * f->wire.array.step);
}

static void cross_scratch(const exchange_round *r, const bound_field *f) {
  char *mirrored = stage_of(r)->space.mirror.host + stage_of(r)->scratch;
  if (field_on_device(f, SIDE_SOURCE))
    copy_part(f, r->scratch, mirrored, r->route->scratch);
  else
    copy_part(f, mirrored, r->scratch, r->route->scratch);
}

/* Moves one side's messages between the mirror and the transport. */
static void cross_messages(const exchange_round *r, field_side side) {
  const device_stage *s = stage_of(r);
  char *mirrored = s->space.mirror.host + (side == SIDE_SOURCE ? 0 : s->received);
  for (int p = 0; p < r->route->npeers; p++) {
    const size_t entries =
        side == SIDE_SOURCE ? r->route->peers[p].sent : r->route->peers[p].received;
    for (int i = 0; i < r->fields.count && entries > 0; i++) {
      const bound_field *f = bound_field_at(&r->fields, i);
      if (!field_on_device(f, side)) continue;
      if (side == SIDE_SOURCE)
        copy_part(f, r->transfer.pairs[p].out, mirrored, entries);
      else
        copy_part(f, mirrored, r->transfer.pairs[p].in, entries);
    }
    mirrored += entries * s->entry_bytes;
  }
}

static seam_status complete_messages(const exchange_round *r) {
  if (!is_staged(stage_of(r))) return SEAM_OK;
  cross_messages(r, SIDE_SOURCE);
  for (int i = 0; i < r->fields.count && stage_of(r)->crossing; i++) {
    const bound_field *f = bound_field_at(&r->fields, i);
    if (f->given[SIDE_SOURCE].space != f->given[SIDE_DESTINATION].space) cross_scratch(r, f);
  }
  return SEAM_OK;
}

static seam_status unpack(const exchange_round *r) {
  device_stage *s = stage_of(r);
  void *stream = r->fields.where.stream.handle;
  TRY(s->status);
  if (is_staged(s)) {
    cross_messages(r, SIDE_DESTINATION);
    TRY(queue_copy(r, s->crossing ? s->scratch : s->received, s->end, true));
    TRY(device_order(r->fields.device->pool.device, side_stream(r), &s->arrived, stream));
  }
  TRY(stage_phase(r, PHASE_UNPACK, stream));
  return stage_yield(r);
}

const pipeline through_host_pipeline = {prepare, complete_messages, overlap, .unpack = unpack};
