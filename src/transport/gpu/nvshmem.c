/* The nvshmem transport: puts on a stream, between mailboxes on the program's symmetric heap. */
#include "transport/check.h"
#include "transport/gpu/mailbox.h"
#include "transport/gpu/nvshmem_api.h"
#include "transport/module.h"

typedef struct {
  mailbox_channel base;
  char *mailbox;
  uint64_t epoch; /* calls that have been sent */
} nvshmem_channel;

static struct { NVSHMEM_CALLS(LIBRARY_MEMBER) } nvshmem;

static module library = {.file = "libnvshmem_host.so.3",
                         .absence = "NVSHMEM does not load",
                         .names = NAMES(NVSHMEM_CALLS(LIBRARY_SYMBOL)),
                         .table = &nvshmem};

static const char *unavailable_reason(const team *t, const options *o) {
  (void)o;
  if (!team_device(t) || team_device(t)->kind != &cuda_device)
    return "it needs a context with device=cuda";
  const char *missing = module_load(&library);
  if (missing) return missing;
  if (nvshmem.nvshmemx_init_status() == HEAP_NOT_STARTED)
    return "the program has not started NVSHMEM (nvshmemx_init_attr)";
  return team_is_whole_job(t) && nvshmem.nvshmem_n_pes() == t->size ? NULL : NOT_THE_WHOLE_JOB;
}

static slot_header *header_of(const nvshmem_channel *n, int peer, const mailbox_address *a,
                              uint64_t slot) {
  return (slot_header *)(void *)(n->mailbox + slot_offset(&n->base, peer, a, slot)) - 1;
}

/* The word that says whether this rank has given up travels with every payload. */
static void put_slots(mailbox_channel *m, const gpu_transfer *g) {
  nvshmem_channel *n = (nvshmem_channel *)m;
  const gpu_scope scope = gpu_enter(m->base.device, true);
  n->epoch++;
  for (int i = 0; i < m->base.npeers; i++) {
    if (!bitset_has(m->served, (size_t)i)) continue;
    slot_header *to = header_of(n, i, &m->heard[i], n->epoch & 1);
    const slot_header *from = header_of(n, i, &m->told[i], SLOT_TO_SEND_FROM);
    const gpu_payload *p = &g->pairs[i].out;
    const size_t bytes = sizeof from->gave_up + (p->by_mpi ? 0 : p->bytes);
    const int peer = (int)m->heard[i].process;
    if (m->base.all_or_none)
      nvshmem.nvshmemx_putmem_nbi_on_stream(&to->gave_up, &from->gave_up, bytes, peer,
                                            g->stream.handle);
    else
      nvshmem.nvshmemx_putmem_signal_nbi_on_stream(&to->gave_up, &from->gave_up, bytes, &to->epoch,
                                                   n->epoch, HEAP_SIGNAL_SET, peer,
                                                   g->stream.handle);
  }
  nvshmem.nvshmemx_quiet_on_stream(g->stream.handle);
  gpu_leave(scope);
}

/* NVSHMEM's own wait has no bound, so Seam's kernel waits for the signals. That sets a word, and
 * NVSHMEM's wait for the word then makes what the network has written visible. */
static seam_status await_signals(mailbox_channel *m, const gpu_transfer *g) {
  const nvshmem_channel *n = (nvshmem_channel *)m;
  TRY(mailbox_step(m, g, STEP_AWAIT, n->mailbox, n->epoch));
  nvshmem.nvshmemx_signal_wait_until_on_stream((void *)n->mailbox, HEAP_AT_LEAST, n->epoch,
                                               g->stream.handle);
  return SEAM_OK;
}

/* A barrier has no bound either. By now all ranks are inside this same blocking call. */
static seam_status await_barrier(mailbox_channel *m, const gpu_transfer *g) {
  nvshmem.nvshmemx_barrier_all_on_stream(g->stream.handle);
  return mailbox_step(m, g, STEP_FLIP, NULL, 0);
}

static seam_status allocate_symmetric(nvshmem_channel *n, device *d, size_t bytes) {
  enum { LINE = 256 };
  n->mailbox = nvshmem.nvshmem_align(LINE, bytes);
  if (!n->mailbox)
    return FAIL(SEAM_ERR_UNAVAILABLE, "the symmetric heap is full; raise NVSHMEM_SYMMETRIC_SIZE");
  if (d->ops->locate(d, &(seam_field){.data = n->mailbox}, bytes, &(uintptr_t){0}) != SEAM_OK)
    return FAIL(SEAM_ERR_UNAVAILABLE, "the symmetric heap is unusable: %s", error_text());
  return gpu_clear(d, n->mailbox, bytes);
}

/* Where processes share a GPU that MPS does not divide among them, waiting for a signal ends the
 * process. NVSHMEM may know that only after its first allocation. */
static seam_status choose_mode(mailbox_channel *m, const options *o) {
  int64_t shared = nvshmem.nvshmemx_init_status() == HEAP_SHARES_GPUS;
  TRY(team_reduce(m->base.team, &shared, 1, MPI_MAX));
  const int64_t asked = o->value[OPTION_NVSHMEM_SYNC];
  if (shared && asked == NVSHMEM_SYNC_SIGNAL)
    return FAIL(SEAM_ERR_UNAVAILABLE, "ranks share a GPU, so only nvshmem_sync=barrier works, "
                                      "unless MPS gives each a part of it");
  m->base.all_or_none = shared || asked == NVSHMEM_SYNC_BARRIER;
  m->receive = m->base.all_or_none ? await_barrier : await_signals;
  return SEAM_OK;
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  nvshmem_channel *n = (nvshmem_channel *)c;
  mailbox_channel *m = &n->base;
  m->send = put_slots;
  /* Allocating holds a barrier, which may not overlap one that an exchange has queued. */
  const seam_status drained = gpu_drain(c->device);
  TRY(team_agree(c->team, drained == SEAM_OK ? mailbox_lay_out(m, setup) : drained));
  int64_t bytes = (int64_t)GREATER(m->bytes, sizeof n->epoch);
  TRY(team_reduce(c->team, &bytes, 1, MPI_MAX));
  TRY(mailbox_handshake(m, allocate_symmetric(n, c->device, (size_t)bytes),
                        (mailbox_address){.process = (uint64_t)nvshmem.nvshmem_my_pe()}));
  TRY(choose_mode(m, setup->options));
  TRY(team_agree(c->team, mailbox_publish(m, n->mailbox, NULL)));
  if (!c->all_or_none) return SEAM_OK;
  channel *pairwise = NULL;
  TRY(channel_open(setup, &(transport_id){TRANSPORT_AUTO}, &pairwise));
  return channel_check(c->team, pairwise, &c->headers);
}

static void destroy(gpu_channel *c) {
  nvshmem_channel *n = (nvshmem_channel *)c;
  mailbox_free(&n->base);
  if (!n->mailbox || mpi_has_ended || nvshmem.nvshmemx_init_status() == HEAP_NOT_STARTED) return;
  const gpu_scope scope = gpu_enter(c->device, true);
  nvshmem.nvshmem_free(n->mailbox);
  gpu_leave(scope);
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
