#include "transport/gpu/mailbox.h"

typedef uint64_t link_mask[MOST_LINKS / 64];

static bool uses_slots(const mailbox_channel *w, const gpu_transfer *g) {
  return !w->ops->blocking_only || !g->header.signature.split;
}

static seam_status launch(mailbox_channel *w, const gpu_transfer *g, seam_kernel *k) {
  device *d = w->base.device;
  k->memory[0] = w->table.handle;
  return device_launch(d, g->stream.handle, w->program, k);
}

seam_status mailbox_step(mailbox_channel *w, const gpu_transfer *g, int step, const uint64_t *mask,
                         void *word, uint64_t value) {
  seam_kernel k = {.blocks = 1,
                   .memory = {NULL, w->error_word.handle, word},
                   .numbers = {[SLOTS_STEP] = (uint64_t)step,
                               [SLOTS_LINKS] = (uint64_t)w->base.npeers,
                               [SLOTS_TIMEOUT] = w->base.timeout,
                               [SLOTS_OFFSET] = value}};
  memcpy(k.numbers + SLOTS_MASK, mask, sizeof(link_mask));
  return launch(w, g, &k);
}

/* Between the slots of the matched peers and the transfer's own buffers. */
static seam_status copy_slots(mailbox_channel *w, const gpu_transfer *g, int step) {
  enum { BLOCK_WORDS = 4 * SEAM_BLOCK_THREADS, MOST_BLOCKS = 256 };
  for (int i = 0; i < w->base.npeers; i++) {
    const gpu_payload *p = step == STEP_FILL ? &g->pairs[i].out : &g->pairs[i].in;
    if (!g->pairs[i].matched || p->by_mpi || p->bytes == 0) continue;
    const size_t count = p->padded / sizeof(uint64_t);
    const size_t blocks = LESSER(count / BLOCK_WORDS + 1, (size_t)MOST_BLOCKS);
    TRY(launch(w, g,
               &(seam_kernel){
                   .blocks = (int64_t)blocks,
                   .memory = {NULL, g->space.handle},
                   .numbers = {[SLOTS_STEP] = (uint64_t)step,
                               [SLOTS_LINKS] = (uint64_t)i,
                               [SLOTS_OFFSET] = p->at + (step == STEP_FILL ? 0 : received_at(g)),
                               [SLOTS_WORDS] = count,
                               [SLOTS_BLOCKS] = blocks}}));
  }
  return SEAM_OK;
}

/* The next signal lets the peers write over a call that has arrived, but has not been unpacked. */
static seam_status vacate_slots(mailbox_channel *w) {
  gpu_transfer *g = w->base.slot_reader;
  if (!g) return SEAM_OK;
  w->base.slot_reader = NULL;
  g->payloads->in.slots = NULL;
  TRY(copy_slots(w, g, STEP_EMPTY));
  return transfer_record(g, g->stream.handle, &g->arrived);
}

seam_status mailbox_prepare(gpu_channel *c, gpu_transfer *g) {
  mailbox_channel *w = (mailbox_channel *)c;
  REQUIRE(c->in_use == 1 || c->captured == 0,
          "in a graph, a plan with this transport has one call in flight at a time");
  const bool slotted = uses_slots(w, g);
  bool all_in_slots = true;
  for (int i = 0; i < c->npeers; i++) {
    gpu_pair *p = &g->pairs[i];
    p->out.by_mpi = p->out.bytes > 0 && !(slotted && fits_slot(w, i, &p->out));
    p->in.by_mpi = p->in.bytes > 0 && !(slotted && fits_slot(w, i, &p->in));
    all_in_slots &= w->links[i].is_near && !p->out.by_mpi && !p->in.by_mpi;
  }
  TRY(vacate_slots(w));
  g->in_slots =
      slotted && g->payloads && c->pending == 1 && !c->first_error && !queue_owes_peers(c->queue);
  if (!g->in_slots) return SEAM_OK;
  g->payloads->out.slots = w->table.handle;
  g->holds_packing = g->payloads->held && w->ops->in_kernel && all_in_slots &&
                     !g->header.signature.split && !list_first(&c->queue->transfers);
  return SEAM_OK;
}

/* Returns whether it has any. */
static bool find_near(const mailbox_channel *w, const gpu_transfer *matched_in, link_mask mask) {
  bool any = false;
  memset(mask, 0, sizeof(link_mask));
  for (int i = 0; i < w->base.npeers; i++) {
    if (!w->links[i].is_near || (matched_in && !matched_in->pairs[i].matched)) continue;
    bitset_add(mask, (size_t)i);
    any = true;
  }
  return any;
}

/* A slot is safe to fill before the headers are compared: only a peer that matches reads it. */
seam_status mailbox_send(gpu_channel *c, gpu_transfer *g) {
  mailbox_channel *w = (mailbox_channel *)c;
  link_mask mask;
  return g->in_slots && find_near(w, NULL, mask) ? w->ops->send(w, g, mask) : SEAM_OK;
}

static bool all_match(const gpu_channel *c, const gpu_transfer *g) {
  for (int i = 0; i < c->npeers; i++)
    if (!g->pairs[i].matched) return false;
  return true;
}

/* One kernel packs, signals and waits. */
static seam_status pack_and_swap(mailbox_channel *w, gpu_transfer *g, const uint64_t *mask) {
  fold_batch *b = g->payloads->held;
  g->holds_packing = false;
  if (b->nfields == 0) return mailbox_step(w, g, STEP_SIGNAL | STEP_AWAIT, mask, NULL, 0);
  b->memory[MEMORY_ERROR] = w->error_word.handle;
  b->launch.swapped_links = (uint32_t)w->base.npeers;
  b->launch.timeout = w->base.timeout;
  return fold_batch_launch(b);
}

static seam_status swap_slots(mailbox_channel *w, gpu_transfer *g) {
  link_mask mask;
  const bool any = find_near(w, g, mask);
  if (g->holds_packing) {
    if (all_match(&w->base, g)) return pack_and_swap(w, g, mask);
    TRY(transfer_pack_now(g));
  }
  if (w->base.all_or_none ? g->header.fault.found : !any) return SEAM_OK;
  if (!g->in_slots) {
    TRY(copy_slots(w, g, STEP_FILL));
    TRY(w->ops->send(w, g, mask));
  }
  return w->ops->receive(w, g, mask);
}

bool mailbox_move(gpu_channel *c, gpu_transfer *g) {
  mailbox_channel *w = (mailbox_channel *)c;
  if (!uses_slots(w, g)) return move_by_mpi(c, g);
  if (!g->has_started) transfer_note(g, swap_slots(w, g));
  g->has_started = true;
  if (!move_by_mpi(c, g)) return false;
  if (g->payloads && c->pending == 1) {
    g->payloads->in.slots = w->table.handle;
    c->slot_reader = g;
  } else if (!g->released) {
    transfer_note(g, copy_slots(w, g, STEP_EMPTY));
  }
  return true;
}

seam_status mailbox_health(gpu_channel *c) {
  const uint64_t error_word = *(_Atomic uint64_t *)(void *)((mailbox_channel *)c)->error_word.host;
  if (error_word == 0) return SEAM_OK;
  const int rank = c->ranks[error_word / ERROR_LINK];
  char time[OPTION_TEXT_SIZE];
  if (error_word % ERROR_LINK == ERROR_PEER_GAVE_UP)
    return FAIL(SEAM_ERR_PEER, "the device of rank %d gave up waiting for a peer", rank);
  return FAIL(SEAM_ERR_TIMEOUT, "device_timeout: the device waited %s for that of rank %d",
              option_spell(OPTION_DEVICE_TIMEOUT, (int64_t)c->timeout, time), rank);
}
