/* A device channel as the pipeline sees it: its transfers, each with a gpu_transfer behind it, and
 * its opening and ending. */
#include "transport/gpu/channel.h"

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

static seam_status take_transfer(gpu_channel *c, device_stream stream, gpu_transfer **taken) {
  const size_t size =
      sizeof **taken + (size_t)c->npeers * (sizeof(gpu_pair) + sizeof(message_pair));
  gpu_transfer *g =
      c->last_reader && !stream.capturing ? c->last_reader : pool_take(&c->transfers, size);
  if (!g) return SEAM_ERR_MEMORY;
  if (g == c->last_reader) c->last_reader = NULL;
  g->channel = c;
  g->header.npairs = c->npeers;
  g->header.pairs = (message_pair *)(g->pairs + c->npeers);
  g->stage = ACQUIRED;
  g->error.status = SEAM_OK;
  g->stream = stream;
  g->released = g->is_packed = g->header.fault.found = false;
  g->has_started = g->in_slots = g->holds_packing = false;
  c->in_use++, c->pending++;
  c->captured += stream.capturing;
  if (stream.capturing) c->queue->main.in_graph = true;
  *taken = g;
  return SEAM_OK;
}

/* The last reader's workspace stays in use, so that no trim takes its event away. */
void transfer_recycle(gpu_transfer *g) {
  gpu_channel *c = g->channel;
  c->in_use--;
  c->captured -= g->stream.capturing;
  g->space.in_use = g == c->last_reader;
  if (g != c->last_reader && g != c->first_error) pool_give(&c->transfers, g);
}

static void transfer_clear(void *transfer) {
  gpu_transfer *g = transfer;
  const gpu_channel *c = g->channel;
  workspace_free(&g->space);
  device_drop_events(c->device, (void *[]){g->packed, g->arrived}, 2);
  for (gpu_pair *p = g->pairs; p < g->pairs + c->npeers; p++) {
    device_drop_events(c->device, &p->packed, 1);
    mpi_pair_free(&p->mpi);
  }
}

static gpu_payload next_payload(const signature *s, size_t bytes, size_t *end) {
  const size_t padded =
      bytes ? bytes / s->entry_bytes * round_up(s->entry_bytes, MESSAGE_ALIGNMENT) : 0;
  *end += padded;
  return (gpu_payload){*end - padded, bytes, padded, false};
}

static void lay_out(const gpu_channel *c, gpu_transfer *g, const transfer *x) {
  g->header.signature = x->signature;
  g->header.blocking = x->blocking;
  g->out_bytes = g->in_bytes = 0;
  for (int i = 0; i < c->npeers; i++) {
    gpu_pair *p = &g->pairs[i];
    p->out = next_payload(&x->signature, x->pairs[i].out_bytes, &g->out_bytes);
    p->in = next_payload(&x->signature, x->pairs[i].in_bytes, &g->in_bytes);
    p->mpi.posted = p->mpi.received = false;
  }
}

/* Running out of memory is harmless now, and would strand the peers later. */
static seam_status reserve(gpu_channel *c, gpu_transfer *g) {
  bool mirrored = g->on_host;
  for (gpu_pair *p = g->pairs; p < g->pairs + c->npeers; p++) {
    if (!p->out.by_mpi && !p->in.by_mpi) continue;
    REQUIRE(!g->stream.capturing,
            "the stream is recording a graph, which cannot hold this call: the host would send "
            "its message to rank %d",
            c->ranks[p - g->pairs]);
    TRY(mpi_pair_reserve(c, &p->mpi, p->out.bytes, p->in.bytes));
    mirrored = mirrored || !c->mpi_is_aware;
  }
  const size_t half = GREATER(g->out_bytes, g->in_bytes) + 1;
  TRY(workspace_claim(&c->pool, &g->space, g->stream, 2 * half,
                      mirrored ? IN_DEVICE | IN_PINNED : IN_DEVICE));
  for (int i = 0; i < c->npeers; i++) g->pairs[i].in.at += g->space.bytes / 2;
  return SEAM_OK;
}

seam_status peer_streams_fork(device *d, const peer_streams *s, void *stream, void **event) {
  TRY(d->ops->record(d, stream, event));
  for (int i = 0; i < s->count; i++) TRY(d->ops->await(d, s->at[i], *event));
  return SEAM_OK;
}

/* A graph holds one chain of work, so that nothing of Seam's is left recording. Otherwise packing
 * waits for the caller's stream, which may wait for a peer, so it must not get in front of what an
 * earlier transfer has yet to send. */
static device_stream packing_stream(const gpu_queue *q, const device_payloads *payloads) {
  if (payloads && payloads->caller.capturing) return payloads->caller;
  return (device_stream){queue_has_unsent(q) ? q->side_stream : q->main.stream, false};
}

static seam_status acquire_locked(gpu_channel *c, transfer *x) {
  gpu_transfer *g = x->state = NULL;
  device_payloads *payloads = x->resident;
  TRY(gpu_channel_health(&c->base));
  TRY(take_transfer(c, packing_stream(c->queue, payloads), &g));
  x->state = g;
  g->payloads = payloads;
  g->on_host = !payloads;
  g->packs_apart = payloads && c->packs_apart;
  lay_out(c, g, x);
  if (c->transport->prepare) TRY(c->transport->prepare(c, g));
  TRY(reserve(c, g));
  for (int i = 0; g->on_host && i < c->npeers; i++)
    x->pairs[i].out = g->space.mirror.host + g->pairs[i].out.at;
  if (g->on_host) return SEAM_OK;
  if (!g->holds_packing) payloads->held = NULL;
  payloads->stream = g->stream.handle;
  payloads->streams = &c->streams;
  payloads->out.memory = g->space.handle;
  payloads->in.memory = (char *)g->space.handle + g->space.bytes / 2;
  payloads->out.apart = c->packs_apart;
  payloads->in.apart = c->unpacks_apart;
  TRY(device_order(c->device, payloads->caller.handle, &g->packed, g->stream.handle));
  return g->packs_apart ? peer_streams_fork(c->device, &c->streams, g->stream.handle, &g->packed)
                        : SEAM_OK;
}

static seam_status acquire(channel *base, transfer *x) {
  gpu_channel *c = enter(base);
  return leave(c, is_for_host(c, x) ? channel_acquire(c->headers, x) : acquire_locked(c, x));
}

static seam_status send_part(channel *base, message_pair *p, size_t ready) {
  gpu_channel *c = enter(base);
  return leave(c, c->headers->ops->send_part(c->headers, p, ready));
}

static seam_status start_locked(gpu_channel *c, gpu_transfer *g) {
  if (g->on_host) TRY(transfer_copy(g, 0, g->out_bytes, true));
  for (int i = 0; g->packs_apart && i < c->npeers; i++)
    TRY(device_order(c->device, peer_stream(&c->streams, i), &g->pairs[i].packed,
                     g->stream.handle));
  if (c->transport->after_packing && !g->holds_packing) TRY(c->transport->after_packing(c, g));
  for (const gpu_pair *p = g->pairs; p < g->pairs + c->npeers && !c->mpi_is_aware; p++)
    if (p->out.by_mpi && !g->on_host) TRY(transfer_copy(g, p->out.at, p->out.bytes, false));
  TRY(transfer_record(g, &g->packed));
  if (g->payloads && !g->stream.capturing) g->payloads->packed = g->packed;
  queue_push(g);
  /* The caller of `begin` may go on to wait for its whole device, while a peer is away from Seam. A
   * failure comes again in the test. */
  if (!g->header.signature.split || !c->transport->shares_queue) queue_advance(c->queue);
  return SEAM_OK;
}

static seam_status start(channel *base, transfer *x) {
  gpu_channel *c = enter(base);
  return leave(c, is_for_host(c, x) ? channel_start(c->headers, x) : start_locked(c, x->state));
}

static seam_status test_locked(gpu_channel *c, transfer *x, bool *done) {
  const gpu_transfer *g = x->state;
  if (g->stage != DONE) TRY(queue_advance(c->queue));
  *done = g->stage == DONE;
  const bool is_well = g->error.status == SEAM_OK && !g->header.fault.found;
  for (int i = 0; i < c->npeers; i++) {
    const gpu_pair *p = &g->pairs[i];
    x->pairs[i].done = *done || (is_well && p->mpi.received);
    if (g->on_host) x->pairs[i].in = g->space.mirror.host + p->in.at;
  }
  if (!*done) return SEAM_OK;
  x->fault = g->header.fault;
  if (g->payloads && !g->stream.capturing) g->payloads->arrived = g->arrived;
  return error_raise(&g->error);
}

static seam_status test(channel *base, transfer *x, bool *done) {
  gpu_channel *c = enter(base);
  return leave(c, is_for_host(c, x) ? channel_test(c->headers, x, done) : test_locked(c, x, done));
}

/* Peers may yet match the header of a call that is dropped, so it must pack. Whatever the caller
 * queues next must follow that. */
static void detach_from_caller(gpu_channel *c, gpu_transfer *g) {
  const device_payloads *p = g->payloads;
  if (p->held && g->stage != ACQUIRED && !p->unpacked) {
    if (g->holds_packing) transfer_note(g, transfer_pack_now(g));
    transfer_note(g, device_order(c->device, g->stream.handle, &g->packed, p->caller.handle));
  }
  if (p->unpacked && workspace_yield(c->device, &g->space, p->caller.handle) == SEAM_OK &&
      c->slot_reader == g && !g->stream.capturing)
    c->last_reader = g;
  if (c->slot_reader == g) c->slot_reader = NULL;
  g->payloads = NULL;
}

static void release(channel *base, transfer *x) {
  gpu_channel *c = enter(base);
  gpu_transfer *g = x->state;
  if (is_for_host(c, x)) {
    channel_release(c->headers, x);
  } else if (g) {
    if (g->payloads) detach_from_caller(c, g);
    g->released = true;
    c->pending -= g->stage == ACQUIRED;
    if (g->stage == ACQUIRED || g->stage == DONE) transfer_recycle(g);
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
  pool_trim(&c->transfers);
  device_pool_trim(&c->pool);
  leave(c, SEAM_OK);
}

/* ---- Ending and opening ---- */

static seam_status poll_transfers(void *work, bool *done) {
  gpu_channel *c = work;
  hook_lock(&c->queue->hook);
  const seam_status status = queue_advance(c->queue);
  *done = c->pending == 0;
  hook_unlock(&c->queue->hook);
  return status;
}

static seam_status disconnect(gpu_channel *c) {
  if (!c->transport->disconnect) return SEAM_OK;
  c->transport->disconnect(c);
  return team_agree(c->team, SEAM_OK);
}

static seam_status drain(channel *base) {
  gpu_channel *c = (gpu_channel *)base;
  TRY(team_poll_until_done(c->team, poll_transfers, c));
  TRY(c->headers->ops->drain(c->headers));
  gpu_drain(c->device); /* graphs too may use its memory; a device that has failed is idle */
  return disconnect(c);
}

static void destroy(channel *base) {
  gpu_channel *c = (gpu_channel *)base;
  queue_leave(c);
  pool_give(&c->transfers, c->last_reader);
  pool_give(&c->transfers, c->first_error);
  pool_free(&c->transfers);
  device_pool_free(&c->pool);
  if (c->transport->destroy) c->transport->destroy(c);
  for (int i = 0; i < c->streams.count; i++) device_drop_stream(c->device, c->streams.at[i]);
  if (c->headers) c->headers->ops->destroy(c->headers);
  tags_close(c->team, &c->tags);
  free(c);
}

static const channel_ops ops = {acquire,       send_part, start, test,   release,
                                close_channel, trim,      drain, destroy};

gpu_channel *gpu_channel_of(const channel *c, bool split) {
  while (c->inner) c = c->inner;
  gpu_channel *found = c->ops == &ops ? (gpu_channel *)c : NULL;
  return found && split && found->blocking_only ? NULL : found;
}

bool gpu_channel_records_graphs(const gpu_channel *c) { return c->transport->records_graphs; }

seam_status gpu_channel_health(const channel *base) {
  gpu_channel *c = gpu_channel_of(base, false);
  return c && c->transport->health ? c->transport->health(c) : SEAM_OK;
}

const char *gpu_unavailable_reason(const team *t, const options *o) {
  (void)o;
  return device_is_gpu(team_device(t)) ? NULL : "it needs a context with device=cuda or device=hip";
}

static seam_status create(const gpu_transport *transport, team *t, const options *o,
                          const peer_layout *peers, gpu_channel **made) {
  gpu_channel *c = *made = allocate_zeroed(1, transport->size);
  if (!c) return SEAM_ERR_MEMORY;
  *c = (gpu_channel){.base = {.ops = &ops, .uses_mpi = true},
                     .transport = transport,
                     .team = t,
                     .device = team_device(t),
                     .pool.device = team_device(t),
                     .transfers.clear = transfer_clear,
                     .message_limit = (size_t)o->value[OPTION_MESSAGE_LIMIT],
                     .timeout = (uint64_t)o->value[OPTION_DEVICE_TIMEOUT],
                     .mpi_is_aware = !gpu_mpi_unavailable_reason(t, o),
                     .npeers = peers->count,
                     .ranks = peers->ranks};
  TRY(device_ready(c->device, NULL));
  return queue_join(c);
}

static seam_status exchange_known_words(gpu_channel *c, transfer *x, int pass) {
  const int me = c->team->rank;
  for (int i = 0; i < c->npeers; i++)
    x->pairs[i] =
        (message_pair){.peer = i, .out_bytes = sizeof(uint64_t), .in_bytes = sizeof(uint64_t)};
  TRY(channel_acquire(&c->base, x));
  for (int i = 0; i < c->npeers; i++)
    *(uint64_t *)x->pairs[i].out = known_word(pass, me, c->ranks[i]);
  TRY(channel_complete(c->team, &c->base, x));
  for (int i = 0; i < c->npeers; i++)
    if (*(const uint64_t *)x->pairs[i].in != known_word(pass, c->ranks[i], me))
      return FAIL(SEAM_ERR_DEVICE, "transport %s failed its first check: wrong data from rank %d",
                  transport_name(c->transport->id), c->ranks[i]);
  return SEAM_OK;
}

/* Uses each of two slots twice, since a stale cache line shows only then. Also makes the libraries
 * connect to every peer now, rather than in the first exchange. */
static seam_status self_test(gpu_channel *c) {
  transfer x = {.signature.entry_bytes = sizeof(uint64_t), .npairs = c->npeers, .blocking = true};
  seam_status status = ALLOCATE(x.pairs, c->npeers);
  for (int pass = 0; pass < 4 && status == SEAM_OK; pass++) {
    status = exchange_known_words(c, &x, pass);
    channel_release(&c->base, &x);
  }
  free(x.pairs);
  return channel_tell_peers(&c->base, status);
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  transport_id id = setup->blocking_only && !setup->shared_links ? TRANSPORT_MPI : TRANSPORT_AUTO;
  c->blocking_only = setup->blocking_only;
  const gpu_scope scope = gpu_enter(c->device, true);
  const seam_status status = c->transport->connect(c, setup);
  gpu_leave(scope);
  TRY(status);
  if (!c->headers) TRY(channel_open(setup, &id, &c->headers));
  c->base.idle = c->headers->idle;
  return SEAM_OK;
}

static seam_status refuse(const gpu_transport *transport, seam_status status) {
  const bool is_refusal = status == SEAM_ERR_DEVICE || status == SEAM_ERR_UNAVAILABLE;
  return is_refusal ? transport_refuse(transport->id, error_text()) : status;
}

seam_status gpu_channel_open(const gpu_transport *transport, const channel_setup *setup,
                             channel **made) {
  team *t = setup->team;
  gpu_channel *c = NULL;
  seam_status status = create(transport, t, setup->options, setup->peers, &c);
  status = tags_open(t, status, c ? &c->tags : NULL);
  if (status == SEAM_OK && c && (status = connect(c, setup)) != SEAM_OK) disconnect(c);
  if (status != SEAM_OK || !c) {
    if (c) destroy(&c->base);
    return refuse(transport, status);
  }
  status = team_agree_on_cause(t, self_test(c));
  if (status == SEAM_OK)
    *made = &c->base;
  else
    channel_discard(&c->base);
  return status;
}
