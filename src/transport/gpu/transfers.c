/* A device channel as the pipeline sees it: transfers, each with a flight behind it. */
#include "transport/gpu/transfers.h"

static gpu_channel *enter(channel *base) {
  gpu_channel *c = (gpu_channel *)base;
  hook_lock(&c->queue->hook);
  return c;
}

static seam_status leave(gpu_channel *c, seam_status status) {
  hook_unlock(&c->queue->hook);
  return status;
}

static bool is_for_host(const gpu_channel *c, const transfer *x) {
  return c->blocking_only && !x->blocking;
}

static seam_status take_flight(gpu_channel *c, flight **taken) {
  flight *f = c->made;
  while (f && (f->stage != SPARE || f == c->ruin)) f = f->next_made;
  if (!f) {
    f = allocate_zeroed(1, sizeof *f + (size_t)c->npeers * (sizeof(haul) + sizeof(message_pair)));
    if (!f) return SEAM_ERR_MEMORY;
    f->channel = c;
    f->header.npairs = c->npeers;
    f->header.pairs = (message_pair *)(f->hauls + c->npeers);
    f->next_made = c->made;
    c->made = f;
  }
  f->stage = ACQUIRED;
  f->status = SEAM_OK;
  f->steps = 0;
  f->released = f->in_slots = f->packs_late = f->is_packed = f->is_sent = f->header.fault.found =
      false;
  c->aloft++;
  *taken = f;
  return SEAM_OK;
}

static portion next_portion(const signature *s, size_t bytes, size_t *end) {
  const size_t padded =
      bytes ? bytes / s->entry_bytes * round_up(s->entry_bytes, MESSAGE_ALIGNMENT) : 0;
  *end += padded;
  return (portion){*end - padded, bytes, padded, false};
}

static void lay_out(const gpu_channel *c, flight *f, const transfer *x) {
  f->header.signature = x->signature;
  f->header.blocking = x->blocking;
  f->out_bytes = f->in_bytes = 0;
  for (int i = 0; i < c->npeers; i++) {
    haul *h = &f->hauls[i];
    h->out = next_portion(&x->signature, x->pairs[i].out_bytes, &f->out_bytes);
    h->in = next_portion(&x->signature, x->pairs[i].in_bytes, &f->in_bytes);
    h->leg.posted = h->leg.received = false;
  }
}

/* Running out of memory is harmless now, and would strand the peers later. */
static seam_status reserve(gpu_channel *c, flight *f) {
  bool mirrored = f->on_host;
  for (haul *h = f->hauls; h < f->hauls + c->npeers; h++) {
    if (!h->out.by_mpi && !h->in.by_mpi) continue;
    REQUIRE(!f->stream.capturing,
            "the stream is recording a graph, which cannot hold this call: the host would send "
            "its message to rank %d",
            c->ranks[h - f->hauls]);
    TRY(leg_reserve(c, &h->leg, h->out.bytes, h->in.bytes));
    mirrored = mirrored || !c->mpi_is_aware;
  }
  TRY(workspace_claim(&c->pool, &f->out, f->stream, f->out_bytes, mirrored ? f->out_bytes : 0));
  return workspace_claim(&c->pool, &f->in, f->stream, f->in_bytes, mirrored ? f->in_bytes : 0);
}

/* Buffers and slots are written again only once the last calls have unpacked from them. */
static seam_status follow_unpacking(const gpu_channel *c, const flight *next) {
  const bool is_aside = next->stream.handle == c->queue->aside;
  for (flight *f = c->made; f; f = f->next_made) {
    if (f->being_unpacked || (is_aside && f == next && f->unpacked))
      TRY(c->device->ops->await(c->device, next->stream.handle, f->unpacked));
    f->being_unpacked = false;
  }
  return SEAM_OK;
}

static seam_status fork_streams(gpu_channel *c, flight *f) {
  device *d = c->device;
  if (f->stream.capturing) return SEAM_OK;
  TRY(follow_unpacking(c, f));
  if (f->on_host) return SEAM_OK;
  TRY(device_order(d, f->face->caller.handle, &f->packed, f->stream.handle));
  if (f->packs_apart) TRY(d->ops->record(d, f->stream.handle, &f->packed));
  for (int i = 0; f->packs_apart && i < c->nstreams; i++)
    TRY(d->ops->await(d, c->peer_streams[i], f->packed));
  return SEAM_OK;
}

/* A graph holds one chain of work, so that nothing of Seam's is left recording. Otherwise packing
 * waits for the caller's stream, which may wait for a peer, so it must not get in front of what an
 * earlier flight has yet to send. */
static device_stream packing_stream(const flight_queue *q, const device_face *face) {
  if (face && face->caller.capturing) return face->caller;
  return (device_stream){queue_owes_peers(q) ? q->aside : q->stream, false};
}

static seam_status acquire_locked(gpu_channel *c, transfer *x) {
  flight *f = x->state = NULL;
  if (c->carrier->health) TRY(c->carrier->health(c));
  TRY(take_flight(c, &f));
  x->state = f;
  device_face *face = f->face = x->resident;
  f->on_host = !face;
  f->packs_apart = face && c->packs_apart;
  f->stream = packing_stream(c->queue, face);
  fold_batch *offered = face ? face->held : NULL;
  if (face)
    *face = (device_face){face->caller,
                          NULL,
                          f->stream.handle,
                          c->peer_streams,
                          c->nstreams,
                          .out.apart = f->packs_apart,
                          .in.apart = c->unpacks_apart};
  lay_out(c, f, x);
  TRY(fork_streams(c, f));
  if (c->carrier->prepare) TRY(c->carrier->prepare(c, f));
  TRY(reserve(c, f));
  if (f->packs_late && offered) face->held = offered;
  f->packs_late = face && face->held;
  if (face) face->out.memory = f->out.handle, face->in.memory = f->in.handle;
  for (int i = 0; !face && f->out_bytes > 0 && i < c->npeers; i++)
    x->pairs[i].out = f->out.mirror.host + f->hauls[i].out.at;
  return SEAM_OK;
}

static seam_status acquire(channel *base, transfer *x) {
  gpu_channel *c = enter(base);
  return leave(c, is_for_host(c, x) ? channel_acquire(c->headers, x) : acquire_locked(c, x));
}

static seam_status send_part(channel *base, message_pair *p, size_t ready) {
  gpu_channel *c = enter(base);
  return leave(c, c->headers->ops->send_part(c->headers, p, ready));
}

static seam_status start_locked(gpu_channel *c, flight *f) {
  if (f->on_host) TRY(flight_copy(f, &f->out, 0, f->out_bytes, true));
  for (int i = 0; f->packs_apart && i < c->npeers; i++)
    TRY(device_order(c->device, peer_stream(f->face, i), &f->hauls[i].packed, f->stream.handle));
  if (c->carrier->depart) TRY(c->carrier->depart(c, f));
  TRY(legs_depart(c, f));
  TRY(flight_mark(f, f->stream.handle, &f->packed));
  if (f->face && !f->stream.capturing) f->face->packed = f->packed;
  queue_push(f);
  /* The caller of `begin` may go on to wait for its whole device, while a peer is away from Seam.
   */
  if (f->header.signature.split && c->carrier->shares_queue)
    queue_announce(f);
  else
    queue_advance(c->queue); /* a failure comes again in the test */
  return SEAM_OK;
}

static seam_status start(channel *base, transfer *x) {
  gpu_channel *c = enter(base);
  return leave(c, is_for_host(c, x) ? channel_start(c->headers, x) : start_locked(c, x->state));
}

static seam_status test_locked(gpu_channel *c, transfer *x, bool *done) {
  const flight *f = x->state;
  if (f->stage != LANDED) TRY(queue_advance(c->queue));
  *done = f->stage == LANDED;
  const bool sound = f->status == SEAM_OK && !f->header.fault.found;
  for (int i = 0; i < c->npeers; i++) {
    const haul *h = &f->hauls[i];
    x->pairs[i].done = *done || (sound && h->leg.received);
    if (f->on_host && f->in_bytes > 0) x->pairs[i].in = f->in.mirror.host + h->in.at;
  }
  if (!*done) return SEAM_OK;
  x->fault = f->header.fault;
  if (f->face && !f->stream.capturing) f->face->arrived = f->arrived;
  return f->status == SEAM_OK ? SEAM_OK : FAIL(f->status, "%s", f->cause);
}

static seam_status test(channel *base, transfer *x, bool *done) {
  gpu_channel *c = enter(base);
  return leave(c, is_for_host(c, x) ? channel_test(c->headers, x, done) : test_locked(c, x, done));
}

static void release(channel *base, transfer *x) {
  gpu_channel *c = enter(base);
  flight *f = x->state;
  if (is_for_host(c, x)) {
    channel_release(c->headers, x);
  } else if (f) {
    /* Peers may yet match the header of a call that is dropped, and its arrays are the caller's. */
    if (f->packs_late && f->stage != ACQUIRED && !f->face->unpacked) {
      if (!f->is_sent) flight_note(f, c->carrier->pack_now(c, f));
      flight_note(f, device_order(c->device, f->stream.handle, &f->packed, f->face->caller.handle));
    }
    if (f->face && f->face->unpacked && !f->stream.capturing)
      f->being_unpacked = flight_mark(f, f->face->caller.handle, &f->unpacked) == SEAM_OK;
    c->aloft -= f->stage == ACQUIRED;
    if (f->stage == ACQUIRED || f->stage == LANDED) f->stage = SPARE;
    f->released = true;
    f->face = NULL;
  }
  x->state = NULL;
  leave(c, SEAM_OK);
}

static void close_channel(channel *base, const char *cause) {
  gpu_channel *c = enter(base);
  if (!c->closing) c->last = close_message_of(0, cause);
  c->closing = true;
  queue_close(c);
  leave(c, SEAM_OK);
}

static void trim(channel *base) {
  gpu_channel *c = enter(base);
  c->headers->ops->trim(c->headers);
  leave(c, SEAM_OK);
}

const channel_ops gpu_channel_ops = {acquire, send_part,         start,
                                     test,    release,           close_channel,
                                     trim,    gpu_channel_drain, gpu_channel_destroy};

gpu_channel *gpu_channel_of(const channel *c, bool split) {
  while (c->inner) c = c->inner;
  gpu_channel *found = c->ops == &gpu_channel_ops ? (gpu_channel *)c : NULL;
  return found && split && found->blocking_only ? NULL : found;
}

bool gpu_channel_records_graphs(const gpu_channel *c) { return c->carrier->records_graphs; }

seam_status gpu_channel_health(gpu_channel *c) {
  return c && c->carrier->health ? c->carrier->health(c) : SEAM_OK;
}

void flights_free(gpu_channel *c) {
  for (flight *f = c->made; f; f = c->made) {
    c->made = f->next_made;
    device_drop_events(c->device, (void *[]){f->packed, f->arrived, f->unpacked}, 3);
    for (haul *h = f->hauls; h < f->hauls + c->npeers; h++) {
      device_drop_events(c->device, &h->packed, 1);
      leg_free(&h->leg);
    }
    free(f);
  }
}
