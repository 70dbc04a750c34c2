#include "transport/gpu/window.h"

typedef uint64_t link_mask[MOST_LINKS / 64];

static bool uses_slots(const window_channel *w, const flight *f) {
  return !w->ops->blocking_only || !f->header.signature.split;
}

static seam_status launch(window_channel *w, const flight *f, seam_kernel *k) {
  device *d = w->base.device;
  k->memory[0] = w->table.handle;
  return device_launch(d, f->stream.handle, w->program, k);
}

seam_status window_step(window_channel *w, const flight *f, int step, const uint64_t *mask,
                        void *word, uint64_t value) {
  seam_kernel k = {.blocks = 1,
                   .memory = {NULL, w->alarm.handle, word},
                   .numbers = {[SLOTS_STEP] = (uint64_t)step,
                               [SLOTS_LINKS] = (uint64_t)w->base.npeers,
                               [SLOTS_TIMEOUT] = w->base.patience,
                               [SLOTS_OFFSET] = value}};
  memcpy(k.numbers + SLOTS_MASK, mask, sizeof(link_mask));
  return launch(w, f, &k);
}

/* Between the slots of the matched peers and the flight's own buffers. */
static seam_status copy_slots(window_channel *w, const flight *f, int step) {
  enum { BLOCK_WORDS = 4 * SEAM_BLOCK_THREADS, MOST_BLOCKS = 256 };
  for (int i = 0; i < w->base.npeers; i++) {
    const portion *p = step == STEP_FILL ? &f->hauls[i].out : &f->hauls[i].in;
    if (!f->hauls[i].matched || p->by_mpi || p->bytes == 0) continue;
    const size_t count = p->padded / sizeof(uint64_t);
    const size_t blocks = LESSER(count / BLOCK_WORDS + 1, (size_t)MOST_BLOCKS);
    TRY(launch(w, f,
               &(seam_kernel){.blocks = (int64_t)blocks,
                              .memory = {NULL, step == STEP_FILL ? f->out.handle : f->in.handle},
                              .numbers = {[SLOTS_STEP] = (uint64_t)step,
                                          [SLOTS_LINKS] = (uint64_t)i,
                                          [SLOTS_OFFSET] = p->at,
                                          [SLOTS_WORDS] = count,
                                          [SLOTS_BLOCKS] = blocks}}));
  }
  return SEAM_OK;
}

/* The next signal lets the peers write over a call that has arrived, but has not been unpacked. */
static seam_status vacate_slots(window_channel *w, const flight *next) {
  for (flight *f = w->base.made; f; f = f->next_made) {
    if (f == next || f->stage == SPARE) continue;
    REQUIRE(!f->stream.capturing && !next->stream.capturing,
            "in a graph, a plan with this transport has one call in flight at a time");
    if (f->stage != LANDED || !f->face || !f->face->in.slots) continue;
    f->face->in.slots = NULL;
    TRY(copy_slots(w, f, STEP_EMPTY));
    TRY(flight_mark(f, f->stream.handle, &f->arrived));
  }
  return SEAM_OK;
}

seam_status window_prepare(gpu_channel *c, flight *f) {
  window_channel *w = (window_channel *)c;
  const bool slotted = uses_slots(w, f);
  for (int i = 0; i < c->npeers; i++) {
    haul *h = &f->hauls[i];
    h->out.by_mpi = h->out.bytes > 0 && !(slotted && fits_slot(w, i, &h->out));
    h->in.by_mpi = h->in.bytes > 0 && !(slotted && fits_slot(w, i, &h->in));
  }
  TRY(vacate_slots(w, f));
  f->in_slots = slotted && f->face && c->aloft == 1 && !c->ruin && !queue_owes_peers(c->queue);
  if (f->in_slots) f->face->out.slots = w->table.handle;
  f->packs_late =
      f->in_slots && w->ops->in_kernel && !f->header.signature.split && !c->queue->first;
  for (int i = 0; i < c->npeers; i++)
    f->packs_late &= w->links[i].is_near && !f->hauls[i].out.by_mpi && !f->hauls[i].in.by_mpi;
  return SEAM_OK;
}

/* Returns whether it has any. */
static bool find_near(const window_channel *w, const flight *matched_in, link_mask mask) {
  bool any = false;
  memset(mask, 0, sizeof(link_mask));
  for (int i = 0; i < w->base.npeers; i++) {
    if (!w->links[i].is_near || (matched_in && !matched_in->hauls[i].matched)) continue;
    bitset_add(mask, (size_t)i);
    any = true;
  }
  return any;
}

/* A slot is safe to fill before the headers are compared: only a peer that matches reads it. */
seam_status window_depart(gpu_channel *c, flight *f) {
  window_channel *w = (window_channel *)c;
  link_mask mask;
  const bool is_packed = f->in_slots && (!f->packs_late || f->is_sent);
  return is_packed && find_near(w, NULL, mask) ? w->ops->send(w, f, mask) : SEAM_OK;
}

seam_status window_pack_now(gpu_channel *c, flight *f) {
  f->is_sent = true;
  TRY(fold_batch_launch(f->face->held));
  return window_depart(c, f);
}

static bool all_match(const gpu_channel *c, const flight *f) {
  for (int i = 0; i < c->npeers; i++)
    if (!f->hauls[i].matched) return false;
  return true;
}

/* One kernel packs, signals and waits. */
static seam_status pack_and_swap(window_channel *w, flight *f, const uint64_t *mask) {
  fold_batch *b = f->face->held;
  f->is_sent = true;
  if (b->nfields == 0) return window_step(w, f, STEP_SIGNAL | STEP_AWAIT, mask, NULL, 0);
  b->memory[MEMORY_ALARM] = w->alarm.handle;
  b->launch.swapped_links = (uint32_t)w->base.npeers;
  b->launch.timeout = w->base.patience;
  return fold_batch_launch(b);
}

static seam_status swap_slots(window_channel *w, flight *f) {
  link_mask mask;
  const bool any = find_near(w, f, mask);
  if (f->packs_late && !f->is_sent) {
    if (all_match(&w->base, f)) return pack_and_swap(w, f, mask);
    TRY(window_pack_now(&w->base, f));
  }
  if (w->base.all_or_none ? f->header.fault.found : !any) return SEAM_OK;
  if (!f->in_slots) {
    TRY(copy_slots(w, f, STEP_FILL));
    TRY(w->ops->send(w, f, mask));
  }
  return w->ops->receive(w, f, mask);
}

bool window_carry(gpu_channel *c, flight *f) {
  window_channel *w = (window_channel *)c;
  if (!uses_slots(w, f)) return legs_carry(c, f);
  if (f->steps == 0) flight_note(f, swap_slots(w, f));
  f->steps = 1;
  if (!legs_carry(c, f)) return false;
  if (f->face && c->aloft == 1)
    f->face->in.slots = w->table.handle;
  else if (!f->released)
    flight_note(f, copy_slots(w, f, STEP_EMPTY));
  return true;
}

seam_status window_health(gpu_channel *c) {
  const uint64_t alarm = *(_Atomic uint64_t *)(void *)((window_channel *)c)->alarm.host;
  if (alarm == 0) return SEAM_OK;
  const int rank = c->ranks[alarm / ALARM_LINK];
  char time[OPTION_TEXT_SIZE];
  if (alarm % ALARM_LINK == ALARM_POISONED)
    return FAIL(SEAM_ERR_PEER, "the device of rank %d gave up waiting for a peer", rank);
  return FAIL(SEAM_ERR_TIMEOUT, "device_timeout: the device waited %s for that of rank %d",
              option_spell(OPTION_DEVICE_TIMEOUT, (int64_t)c->patience, time), rank);
}
