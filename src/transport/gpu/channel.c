/* Opening and ending a device channel. */
#include "transport/gpu/channel.h"

const char *gpu_unavailable_reason(const team *t, const options *o) {
  (void)o;
  return device_is_gpu(team_device(t)) ? NULL : "it needs a context with device=cuda or device=hip";
}

void device_team_free(device_team *t) { nccl_context_free(t->nccl); }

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

seam_status gpu_channel_drain(channel *base) {
  gpu_channel *c = (gpu_channel *)base;
  TRY(team_poll_until_done(c->team, poll_transfers, c));
  TRY(c->headers->ops->drain(c->headers));
  gpu_drain(c->device); /* graphs too may use its memory; a device that has failed is idle */
  return disconnect(c);
}

void gpu_channel_destroy(channel *base) {
  gpu_channel *c = (gpu_channel *)base;
  queue_leave(c);
  pool_give(&c->transfers, c->last_reader);
  if (c->first_error != c->last_reader) pool_give(&c->transfers, c->first_error);
  pool_free(&c->transfers);
  device_pool_free(&c->pool);
  if (c->transport->destroy) c->transport->destroy(c);
  for (int i = 0; i < c->nstreams; i++)
    c->device->ops->destroy_stream(c->device, c->peer_streams[i]);
  if (c->headers) c->headers->ops->destroy(c->headers);
  tags_close(c->team, &c->tags);
  free(c);
}

static seam_status create(const gpu_transport *transport, team *t, const options *o,
                          const peer_layout *peers, gpu_channel **made) {
  gpu_channel *c = *made = allocate_zeroed(1, transport->size);
  if (!c) return SEAM_ERR_MEMORY;
  *c = (gpu_channel){.base = {.ops = &gpu_channel_ops, .uses_mpi = true},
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

static seam_status swap_known_words(gpu_channel *c, transfer *x, int pass) {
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
    status = swap_known_words(c, &x, pass);
    channel_release(&c->base, &x);
  }
  free(x.pairs);
  return channel_tell_peers(&c->base, status);
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  transport_id id = setup->blocking_only && !setup->shared_links ? TRANSPORT_MPI : TRANSPORT_AUTO;
  c->blocking_only = setup->blocking_only;
  TRY(c->transport->connect(c, setup));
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
    if (c) gpu_channel_destroy(&c->base);
    return refuse(transport, status);
  }
  status = team_agree_on_cause(t, self_test(c));
  if (status == SEAM_OK)
    *made = &c->base;
  else
    channel_discard(&c->base);
  return status;
}
