/* A flight's way from its header to its landing. Any wait of the process moves it. */
#include "device/gpu.h"
#include "transport/gpu/channel.h"

#include <stdio.h>

bool flight_note(flight *f, seam_status status) {
  if (status != SEAM_OK && f->status == SEAM_OK) {
    f->status = status;
    snprintf(f->cause, sizeof f->cause, "%s", error_text());
  }
  return status == SEAM_OK;
}

seam_status flight_mark(const flight *f, void *stream, void **event) {
  device *d = f->channel->device;
  return f->stream.capturing ? SEAM_OK : d->ops->record(d, stream, event);
}

seam_status flight_copy(const flight *f, const workspace *w, size_t at, size_t bytes,
                        bool to_device) {
  device *d = f->channel->device;
  const device_copy c = {w->handle, at, w->mirror, at, bytes, to_device};
  return bytes ? d->ops->copy(d, f->stream.handle, &c) : SEAM_OK;
}

bool flight_passed(flight *f, void *event) {
  device *d = f->channel->device;
  bool passed = false;
  return !flight_note(f, d->ops->query(d, event, &passed)) || passed;
}

/* A header's payload is the size of the message, for ranks that forward it. */
static seam_status announce(gpu_channel *c, flight *f) {
  transfer *x = &f->header;
  for (int i = 0; i < c->npeers; i++)
    x->pairs[i] =
        (message_pair){.peer = i, .out_bytes = sizeof(size_t), .in_bytes = sizeof(size_t)};
  TRY(channel_acquire(c->headers, x));
  for (int i = 0; i < c->npeers; i++)
    memcpy(x->pairs[i].out, &f->hauls[i].out.padded, sizeof(size_t));
  return channel_start(c->headers, x);
}

static void find_matches(const gpu_channel *c, flight *f) {
  for (int i = 0; i < c->npeers; i++)
    f->hauls[i].matched = f->header.pairs[i].in && !(c->all_or_none && f->header.fault.found);
}

static void inherit(flight *f, const flight *ruin) {
  f->header.fault = ruin->header.fault;
  f->status = ruin->status;
  memcpy(f->cause, ruin->cause, sizeof f->cause);
}

static void close_when_due(gpu_channel *c) {
  const flight *first = c->queue->first;
  if (!c->closing || c->closed || (first && first->channel == c && first->stage > QUEUED)) return;
  c->closed = true;
  c->headers->ops->close(c->headers, c->last.cause);
}

static void land(flight **at) {
  flight *f = *at;
  gpu_channel *c = f->channel;
  *at = f->behind;
  if (f->stage > QUEUED) channel_release(c->headers, &f->header);
  if (!c->ruin && (f->status != SEAM_OK || f->header.fault.found)) c->ruin = f;
  f->stage = f->released ? SPARE : LANDED;
  c->aloft--;
  close_when_due(c);
}

/* False if the flight is over instead. */
static bool take_off(gpu_channel *c, flight *f) {
  if (c->ruin) return inherit(f, c->ruin), false;
  f->stage = ANNOUNCED;
  f->header_sent_at = clock_now();
  return flight_note(f, announce(c, f));
}

static void leave_aside(gpu_channel *c, flight *f) {
  if (!c->queue->aside || f->stream.handle != c->queue->aside) return;
  f->stream.handle = c->queue->stream;
  flight_note(f, c->device->ops->await(c->device, f->stream.handle, f->packed));
}

/* From the matching of the headers on. */
static bool move_payloads(gpu_channel *c, flight *f) {
  if (f->stage == ANNOUNCED) {
    if (f->released && f->stream.capturing) return true; /* its stream may be gone */
    find_matches(c, f);
    leave_aside(c, f);
    f->stage = CARRIED;
  }
  if (f->stage == CARRIED) {
    if (!c->carrier->carry(c, f)) return false;
    const bool downloads = f->on_host && f->in_bytes > 0;
    if (downloads) flight_note(f, flight_copy(f, &f->in, 0, f->in_bytes, false));
    if (!flight_note(f, flight_mark(f, f->stream.handle, &f->arrived)) || !f->on_host) return true;
    f->stage = DOWNLOADING;
  }
  if (!flight_passed(f, f->arrived)) return false;
  if (c->carrier->health) flight_note(f, c->carrier->health(c));
  return true;
}

/* A GPU-aware MPI needs the device to be current, as the vendors' libraries do. Waiting for the
 * headers of any other transport calls no driver. */
static seam_status fly(gpu_channel *c, flight *f, bool *over) {
  *over = true;
  if (f->stage == QUEUED && !take_off(c, f)) return SEAM_OK;
  gpu_scope scope = c->mpi_is_aware ? gpu_enter(c->device->state, true) : (gpu_scope){.error = 1};
  const bool sound =
      f->stage != ANNOUNCED || flight_note(f, channel_test(c->headers, &f->header, over));
  /* The devices of the peers that have come may be waiting, and must not wait for a late host. */
  const int64_t longest = LESSER((int64_t)c->patience / 2, 2 * SECOND);
  if (!*over && f->packs_late && !f->is_sent && clock_now() - f->header_sent_at > longest)
    flight_note(f, c->carrier->pack_now(c, f));
  if (sound && *over && !c->mpi_is_aware) scope = gpu_enter(c->device->state, true);
  if (sound && *over) *over = move_payloads(c, f);
  gpu_leave(c->device->state, scope);
  return sound ? SEAM_OK : FAIL(f->status, "%s", f->cause);
}

seam_status queue_advance(flight_queue *q) {
  seam_status status = SEAM_OK;
  for (bool over = true; q->first; land(&q->first))
    if ((status = fly(q->first->channel, q->first, &over)) != SEAM_OK || !over) break;
  return status;
}

void queue_push(flight *f) {
  flight **end = &f->channel->queue->first;
  while (*end) end = &(*end)->behind;
  *end = f;
  f->behind = NULL;
  f->stage = QUEUED;
}

void queue_announce(flight *f) {
  flight_queue *q = f->channel->queue;
  if (q->first == f && !take_off(f->channel, f)) land(&q->first);
}

bool queue_owes_peers(const flight_queue *q) {
  for (const flight *f = q->first; f && q->aside; f = f->behind)
    if (!f->in_slots || (f->packs_late && !f->is_sent)) return true;
  return false;
}

void queue_close(gpu_channel *c) {
  for (flight **at = &c->queue->first, *f = NULL; (f = *at);) {
    if (f->channel != c || f->stage != QUEUED) {
      at = &f->behind;
      continue;
    }
    transfer_blame(&f->header, c->team->rank, &c->last.header);
    land(at);
  }
  close_when_due(c);
}

static void run_hook(void *queue) { queue_advance(queue); }

seam_status queue_join(gpu_channel *c) {
  flight_queue **shared = &device_team_of(c->team)->commons->queue;
  flight_queue *q = c->carrier->shares_queue ? *shared : NULL;
  if (!q) {
    TRY(ALLOCATE_ZEROED(q, 1));
    q->team = c->team;
    q->hook = (progress_hook){.run = run_hook, .owner = q};
  }
  if (c->carrier->shares_queue) *shared = q;
  c->queue = q;
  hook_enable(&q->hook);
  if (c->carrier->shares_queue && !q->aside)
    TRY(c->device->ops->create_stream(c->device, &q->aside));
  return q->stream ? SEAM_OK : c->device->ops->create_stream(c->device, &q->stream);
}

void queue_leave(gpu_channel *c) {
  flight_queue *q = c->queue;
  if (!q) return;
  hook_disable(&q->hook);
  if (q->hook.uses > 0) return;
  if (c->carrier->shares_queue) device_team_of(c->team)->commons->queue = NULL;
  if (q->stream) c->device->ops->destroy_stream(c->device, q->stream);
  if (q->aside) c->device->ops->destroy_stream(c->device, q->aside);
  free(q);
}
