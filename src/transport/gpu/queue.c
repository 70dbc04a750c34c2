/* A transfer's way from its header to its end. Any wait of the process moves it. */
#include "transport/gpu/channel.h"

seam_status transfer_record(const gpu_transfer *g, void **event) {
  device *d = g->channel->device;
  return g->stream.capturing ? SEAM_OK : d->ops->record(d, g->stream.handle, event);
}

bool transfer_has_passed(gpu_transfer *g, void *event) {
  device *d = g->channel->device;
  bool passed = false;
  return !transfer_note(g, d->ops->query(d, event, &passed)) || passed;
}

static void set_unsent(gpu_transfer *g, bool unsent) {
  g->channel->queue->nunsent += (size_t)unsent - g->unsent;
  g->unsent = unsent;
}

seam_status transfer_pack_now(gpu_transfer *g) {
  g->holds_packing = false;
  set_unsent(g, false);
  TRY(fold_batch_launch(g->payloads->held));
  return g->channel->transport->after_packing(g->channel, g);
}

static gpu_transfer *first_of(const gpu_queue *q) {
  list *first = list_first(&q->transfers);
  return first ? ITEM_OF(first, gpu_transfer, queued) : NULL;
}

static void close_when_due(gpu_channel *c) {
  const gpu_transfer *first = first_of(c->queue);
  if (!c->closing || c->closed || (first && first->channel == c && first->stage > QUEUED)) return;
  c->closed = true;
  c->headers->ops->close(c->headers, c->last.cause);
}

static void finish(gpu_transfer *g) {
  gpu_channel *c = g->channel;
  list_remove(&g->queued);
  set_unsent(g, false);
  if (g->stage > QUEUED) channel_release(c->headers, &g->header);
  if (!c->first_error && (g->error.status != SEAM_OK || g->header.fault.found)) c->first_error = g;
  g->stage = DONE;
  c->pending--;
  if (g->released) transfer_recycle(g);
  close_when_due(c);
}

/* False if the transfer has failed instead. A header's payload is the size of the real one, for
 * ranks that forward it. */
static bool send_header(gpu_channel *c, gpu_transfer *g) {
  transfer *x = &g->header;
  if (c->first_error) {
    x->fault = c->first_error->header.fault;
    g->error = c->first_error->error;
    return false;
  }
  g->stage = HEADER_SENT;
  if (g->holds_packing) g->header_sent_at = clock_now();
  for (int i = 0; i < c->npeers; i++)
    x->pairs[i] = (message_pair){i, .out_bytes = sizeof(size_t), .in_bytes = sizeof(size_t)};
  if (!transfer_note(g, channel_acquire(c->headers, x))) return false;
  for (int i = 0; i < c->npeers; i++)
    memcpy(x->pairs[i].out, &g->pairs[i].out.padded, sizeof(size_t));
  return transfer_note(g, channel_start(c->headers, x));
}

/* The devices of the peers that have come may be waiting for held packing, and must not time out
 * because of another peer's late host. */
static seam_status test_headers(gpu_channel *c, gpu_transfer *g, bool *arrived) {
  if (!transfer_note(g, channel_test(c->headers, &g->header, arrived)))
    return error_raise(&g->error);
  const int64_t longest = LESSER((int64_t)c->timeout / 2, 2 * SECOND);
  if (!*arrived && g->holds_packing && clock_now() - g->header_sent_at > longest)
    transfer_note(g, transfer_pack_now(g));
  return SEAM_OK;
}

/* Once the headers have arrived. Returns whether the transfer is over. */
static bool move_payloads(gpu_channel *c, gpu_transfer *g) {
  if (g->stage == HEADER_SENT) {
    if (g->released && g->stream.capturing) return true; /* its stream may be gone */
    for (int i = 0; i < c->npeers; i++)
      g->pairs[i].matched = g->header.pairs[i].in && !(c->all_or_none && g->header.fault.found);
    if (c->queue->side_stream && g->stream.handle == c->queue->side_stream)
      transfer_note(
          g, c->device->ops->await(c->device, g->stream.handle = c->queue->main.stream, g->packed));
    g->stage = MOVING;
  }
  if (g->stage == MOVING) {
    if (!c->transport->move(c, g)) return false;
    if (g->on_host) transfer_note(g, transfer_copy(g, g->space.bytes / 2, g->in_bytes, false));
    if (!transfer_note(g, transfer_record(g, &g->arrived)) || !g->on_host) return true;
    g->stage = DOWNLOADING;
  }
  if (!transfer_has_passed(g, g->arrived)) return false;
  transfer_note(g, gpu_channel_health(&c->base));
  return true;
}

/* The vendors' libraries need the device to be current, and a GPU-aware MPI does in any call.
 * Otherwise, waiting for the headers calls no driver. */
static seam_status advance(gpu_channel *c, gpu_transfer *g, bool *over) {
  *over = true;
  if (g->stage == QUEUED && !send_header(c, g)) return SEAM_OK;
  gpu_scope scope = c->mpi_is_aware ? gpu_enter(c->device, true) : (gpu_scope){0};
  const seam_status status = g->stage == HEADER_SENT ? test_headers(c, g, over) : SEAM_OK;
  if (status == SEAM_OK && *over) {
    if (!c->mpi_is_aware) scope = gpu_enter(c->device, true);
    *over = move_payloads(c, g);
  }
  gpu_leave(scope);
  return status;
}

seam_status queue_advance(gpu_queue *q) {
  for (gpu_transfer *g = first_of(q); g; g = first_of(q)) {
    bool over = false;
    TRY(advance(g->channel, g, &over));
    if (!over) break;
    finish(g);
  }
  return SEAM_OK;
}

void queue_push(gpu_transfer *g) {
  gpu_queue *q = g->channel->queue;
  list_append(&q->transfers, &g->queued);
  g->stage = QUEUED;
  set_unsent(g, !g->in_slots || g->holds_packing);
  if (first_of(q) == g && !send_header(g->channel, g)) finish(g);
}

void queue_close(gpu_channel *c) {
  list *all = &c->queue->transfers;
  for (list *node = list_first(all); node;) {
    gpu_transfer *g = ITEM_OF(node, gpu_transfer, queued);
    node = list_next(all, node);
    if (g->channel != c || g->stage != QUEUED) continue;
    transfer_blame(&g->header, c->team->rank, &c->last.header);
    finish(g);
  }
  close_when_due(c);
}

static void run_hook(void *queue) { queue_advance(queue); }

seam_status queue_join(gpu_channel *c) {
  const bool shares = c->transport->shares_queue;
  gpu_queue *q = shares ? device_team_of(c->team)->queue : NULL;
  if (!q) {
    TRY(ALLOCATE_ZEROED(q, 1));
    q->hook = (progress_hook){.run = run_hook, .owner = q};
  }
  if (shares) device_team_of(c->team)->queue = q;
  c->queue = q;
  hook_enable(&q->hook);
  if (shares && !q->side_stream) TRY(c->device->ops->create_stream(c->device, &q->side_stream));
  if (q->main.stream) return SEAM_OK;
  q->main.device = c->device;
  TRY(c->device->ops->create_stream(c->device, &q->main.stream));
  gpu_watch(&q->main, shares);
  return SEAM_OK;
}

void queue_leave(gpu_channel *c) {
  gpu_queue *q = c->queue;
  if (!q) return;
  hook_disable(&q->hook);
  /* Transfers are left only if MPI ended before them. */
  for (list *node = list_first(&q->transfers); node && mpi_has_ended;) {
    gpu_transfer *g = ITEM_OF(node, gpu_transfer, queued);
    node = list_next(&q->transfers, node);
    if (g->channel != c) continue;
    list_remove(&g->queued);
    transfer_recycle(g);
  }
  if (q->hook.uses > 0) return;
  if (c->transport->shares_queue) device_team_of(c->team)->queue = NULL;
  gpu_watch(&q->main, false);
  device_drop_stream(c->device, q->main.stream);
  device_drop_stream(c->device, q->side_stream);
  free(q);
}
