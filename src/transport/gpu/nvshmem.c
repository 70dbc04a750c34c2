/* The nvshmem transport: puts on a stream, from and to a mailbox on the program's symmetric heap.
 */
#include "device/library.h"
#include "transport/check.h"
#include "transport/gpu/mailbox.h"
#include "transport/gpu/nvshmem_api.h"

typedef struct {
  mailbox_channel base;
  char *mailbox;
  uint64_t epoch; /* calls that have been sent */
} nvshmem_channel;

static struct { NVSHMEM_CALLS(LIBRARY_MEMBER) } nvshmem;

static char library_reason[REASON_SIZE];

static void load(void) {
  library_load(NAMES("libnvshmem_host.so.3", ), NAMES(NVSHMEM_CALLS(LIBRARY_SYMBOL)), &nvshmem,
               library_reason);
}

static const char *unavailable_reason(const team *t, const options *o) {
  (void)o;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!team_device(t) || team_device(t)->kind != &cuda_device)
    return "it needs a context with device=cuda";
  pthread_once(&once, load);
  if (*library_reason) return library_reason;
  if (nvshmem.nvshmemx_init_status() == HEAP_NOT_STARTED)
    return "the program has not started NVSHMEM (nvshmemx_init_attr)";
  return team_is_whole_job(t) && nvshmem.nvshmem_n_pes() == t->size ? NULL : NOT_THE_WHOLE_JOB;
}

typedef struct {
  nvshmem_channel *channel;
  const gpu_transfer *transfer;
  const uint64_t *mask;
} sending;

/* The word that says whether this rank has given up travels with every payload. */
static seam_status put_all(void *argument) {
  const sending *s = argument;
  nvshmem_channel *n = s->channel;
  const mailbox_channel *w = &n->base;
  void *stream = s->transfer->stream.handle;
  n->epoch++;
  for (int i = 0; i < w->base.npeers; i++) {
    if (!mask_has(s->mask, i)) continue;
    const mailbox_address *peer = address_from(w, i);
    slot_header *to =
        (slot_header *)(void *)(n->mailbox + slot_offset(w, i, peer, n->epoch & 1)) - 1;
    slot_header *from =
        (slot_header *)(void *)(n->mailbox + slot_offset(w, i, &w->addresses[i], 2)) - 1;
    const gpu_payload *p = &s->transfer->pairs[i].out;
    const size_t bytes = sizeof from->gave_up + (p->by_mpi ? 0 : p->bytes);
    if (w->ops->blocking_only)
      nvshmem.nvshmemx_putmem_nbi_on_stream(&to->gave_up, &from->gave_up, bytes, (int)peer->process,
                                            stream);
    else
      nvshmem.nvshmemx_putmem_signal_nbi_on_stream(&to->gave_up, &from->gave_up, bytes, &to->epoch,
                                                   n->epoch, HEAP_SIGNAL_SET, (int)peer->process,
                                                   stream);
  }
  nvshmem.nvshmemx_quiet_on_stream(stream);
  return SEAM_OK;
}

static seam_status send(mailbox_channel *w, gpu_transfer *g, const uint64_t *mask) {
  return gpu_call_library(w->base.device, put_all, &(sending){(nvshmem_channel *)w, g, mask});
}

/* NVSHMEM's own wait has no bound, so Seam's kernel waits for the signals. That sets a word, and
 * NVSHMEM's wait for the word then makes what the network has written visible. */
static seam_status await_signals(mailbox_channel *w, gpu_transfer *g, const uint64_t *mask) {
  const nvshmem_channel *n = (nvshmem_channel *)w;
  TRY(mailbox_step(w, g, STEP_AWAIT, mask, n->mailbox, n->epoch));
  nvshmem.nvshmemx_signal_wait_until_on_stream((void *)n->mailbox, HEAP_AT_LEAST, n->epoch,
                                               g->stream.handle);
  return SEAM_OK;
}

/* A barrier has no bound either. By now all ranks are inside this same blocking call. */
static seam_status await_barrier(mailbox_channel *w, gpu_transfer *g, const uint64_t *mask) {
  nvshmem.nvshmemx_barrier_all_on_stream(g->stream.handle);
  return mailbox_step(w, g, STEP_TURN, mask, NULL, 0);
}

static seam_status allocate_symmetric(void *argument) {
  enum { LINE = 256 };
  nvshmem_channel *n = argument;
  device *d = n->base.base.device;
  n->mailbox = nvshmem.nvshmem_align(LINE, n->base.bytes);
  if (!n->mailbox)
    return FAIL(SEAM_ERR_UNAVAILABLE, "the symmetric heap is full; raise NVSHMEM_SYMMETRIC_SIZE");
  uintptr_t address = 0;
  if (d->ops->locate(d, &(seam_field){.data = n->mailbox}, n->base.bytes, &address) != SEAM_OK)
    return FAIL(SEAM_ERR_UNAVAILABLE, "the symmetric heap is unusable: %s", error_text());
  return gpu_clear(d, n->mailbox, n->base.bytes);
}

/* Where processes share a GPU without MPS, waiting for a signal ends the process. */
static seam_status choose_mode(nvshmem_channel *n, const options *o) {
  static const slot_ops by_signal = {send, await_signals, false, false},
                        by_barrier = {send, await_barrier, true, false};
  int64_t shared = nvshmem.nvshmemx_init_status() == HEAP_SHARES_GPUS;
  TRY(team_reduce(n->base.base.team, &shared, 1, MPI_MAX));
  const int64_t asked = o->value[OPTION_NVSHMEM_SYNC];
  if (shared && asked == NVSHMEM_SYNC_SIGNAL)
    return FAIL(SEAM_ERR_UNAVAILABLE, "ranks share a GPU without MPS, where only "
                                      "nvshmem_sync=barrier works");
  n->base.base.all_or_none = shared || asked == NVSHMEM_SYNC_BARRIER;
  n->base.ops = n->base.base.all_or_none ? &by_barrier : &by_signal;
  return SEAM_OK;
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  nvshmem_channel *n = (nvshmem_channel *)c;
  mailbox_channel *w = &n->base;
  /* Allocating holds a barrier, which may not overlap one that an exchange has queued. */
  const seam_status drained = gpu_drain(c->device);
  TRY(team_agree(c->team, drained == SEAM_OK
                              ? mailbox_lay_out(w, setup->options, setup->peers, true)
                              : drained));
  int64_t bytes = (int64_t)w->bytes;
  TRY(team_reduce(c->team, &bytes, 1, MPI_MAX));
  w->bytes = (size_t)bytes;
  TRY(mailbox_handshake(w, gpu_call_library(c->device, allocate_symmetric, n), (ipc_handle){{0}},
                        (uint64_t)nvshmem.nvshmem_my_pe()));
  TRY(choose_mode(n, setup->options));
  TRY(team_agree(c->team, mailbox_publish(w, n->mailbox, NULL)));
  if (!c->all_or_none) return SEAM_OK;
  channel *pairwise = NULL;
  TRY(channel_open(setup, &(transport_id){TRANSPORT_AUTO}, &pairwise));
  return channel_check(c->team, pairwise, &c->headers);
}

static seam_status free_symmetric(void *mailbox) {
  nvshmem.nvshmem_free(mailbox);
  return SEAM_OK;
}

static void destroy(gpu_channel *c) {
  nvshmem_channel *n = (nvshmem_channel *)c;
  if (n->mailbox && !mpi_has_ended && nvshmem.nvshmemx_init_status() != HEAP_NOT_STARTED)
    gpu_call_library(c->device, free_symmetric, n->mailbox);
  mailbox_free(&n->base);
}

static seam_status open_nvshmem(const channel_setup *setup, channel **c) {
  static const gpu_transport ops = {
      TRANSPORT_NVSHMEM,    sizeof(nvshmem_channel),    .shares_queue = true,
      .connect = connect,   .prepare = mailbox_prepare, .after_packing = mailbox_send,
      .move = mailbox_move, .health = mailbox_health,   .destroy = destroy};
  return gpu_channel_open(&ops, setup, c);
}

const transport nvshmem_transport = {.help = "NVSHMEM puts on streams, with signals or a barrier",
                                     .unavailable_reason = unavailable_reason,
                                     .open_channel = open_nvshmem,
                                     .space = SEAM_DEVICE,
                                     .variant_option = OPTION_NVSHMEM_SYNC};
