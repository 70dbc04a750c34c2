#include "transport/gpu/mailbox.h"

#include "comm/node.h"
#include "device/program.h"

enum { LINE = 256, ENTRY_ROOM = 64, LEAST_ROOM = 4096, USUAL_MOST_ROOM = 16 << 20 };

/* ---- Where the slots are, and how the peers learn of them ---- */

/* Equal at both ends. */
static size_t room_for(const peer_layout *peers, int i) {
  const size_t entries = (size_t)GREATER(peers->sent[i], peers->received[i]);
  const size_t most = GREATER(entries * sizeof(double), (size_t)USUAL_MOST_ROOM);
  return round_up(GREATER(LESSER(entries * ENTRY_ROOM, most), (size_t)LEAST_ROOM), LINE);
}

size_t slot_offset(const mailbox_channel *m, int peer, const mailbox_address *a, uint64_t slot) {
  return a->slots + LINE + slot * (LINE + m->links[peer].in.room);
}

seam_status mailbox_lay_out(mailbox_channel *m, const channel_setup *setup) {
  const peer_layout *peers = setup->peers;
  if (peers->count > MOST_LINKS)
    return FAIL(SEAM_ERR_UNAVAILABLE, "a rank has %d peers, and may have %d", peers->count,
                MOST_LINKS);
  TRY(ALLOCATE_ZEROED(m->links, peers->count + 1)); /* the kernels keep a counter behind them */
  TRY(ALLOCATE_ZEROED(m->told, 2 * peers->count));
  m->heard = m->told + peers->count;
  for (int i = 0; i < peers->count; i++) {
    slot_link *l = &m->links[i];
    l->has_slots = m->send || node_holds(setup->team, setup->options, peers->ranks[i]);
    if (!l->has_slots) continue;
    l->out.room = l->in.room = room_for(peers, i);
    m->told[i].slots = m->bytes;
    m->bytes += (m->send ? 3 : 2) * (LINE + l->in.room);
  }
  return SEAM_OK;
}

seam_status mailbox_handshake(mailbox_channel *m, seam_status mine, mailbox_address own) {
  const gpu_channel *c = &m->base;
  TRY(team_agree(c->team, mine));
  for (int i = 0; i < c->npeers; i++)
    m->told[i] = (mailbox_address){own.handle, own.process, m->told[i].slots};
  return team_handshake(c->team, c->npeers, c->ranks, m->told, m->heard, sizeof own);
}

seam_status mailbox_publish(mailbox_channel *m, char *mailbox, void *const *remote) {
  gpu_channel *c = &m->base;
  const size_t bytes = ((size_t)c->npeers + 1) * sizeof *m->links;
  TRY(device_program(c->device, slots_text, &m->program));
  TRY(device_pool_pin(&c->pool, sizeof(uint64_t), &m->error_word));
  TRY(device_pool_take(&c->pool, bytes, NULL, &m->table));
  const uint64_t own = distance_between(m->table, mailbox);
  for (int i = 0; i < c->npeers; i++) {
    slot_link *l = &m->links[i];
    for (uint64_t k = 0; k < 2 && l->has_slots; k++) {
      l->in.at[k] = own + slot_offset(m, i, &m->told[i], k);
      l->out.at[k] =
          m->send ? own + slot_offset(m, i, &m->told[i], SLOT_TO_SEND_FROM)
                  : distance_between(m->table, remote[i]) + slot_offset(m, i, &m->heard[i], k);
    }
    l->out.next = l->out.at[1];
  }
  return device_transfer(c->device, c->device->own_stream, m->table, 0, m->links, bytes, true);
}

void mailbox_free(mailbox_channel *m) {
  free(m->links);
  free(m->told);
}

/* ---- Calls ---- */

/* A barrier serves only blocking calls, since only those are made by all ranks at once. */
static bool uses_slots(const gpu_channel *c, const gpu_transfer *g) {
  return !c->all_or_none || !g->header.signature.split;
}

seam_status mailbox_step(mailbox_channel *m, const gpu_transfer *g, int step, void *word,
                         uint64_t value) {
  seam_kernel k = {.blocks = 1,
                   .memory = {m->table, m->error_word.handle, word},
                   .numbers = {[SLOTS_STEP] = (uint64_t)step,
                               [SLOTS_LINKS] = (uint64_t)m->base.npeers,
                               [SLOTS_TIMEOUT] = m->base.timeout,
                               [SLOTS_OFFSET] = value}};
  memcpy(k.numbers + SLOTS_MASK, m->served, sizeof m->served);
  return device_launch(m->base.device, g->stream.handle, m->program, &k);
}

/* Between the slots of the matched peers and the transfer's workspace. */
static seam_status copy_slots(mailbox_channel *m, const gpu_transfer *g, int step) {
  enum { BLOCK_WORDS = 4 * SEAM_BLOCK_THREADS, MOST_BLOCKS = 256 };
  for (int i = 0; i < m->base.npeers; i++) {
    const gpu_payload *p = step == STEP_FILL ? &g->pairs[i].out : &g->pairs[i].in;
    if (!g->pairs[i].matched || p->by_mpi || p->bytes == 0) continue;
    const size_t count = p->padded / sizeof(uint64_t);
    const size_t blocks = LESSER(count / BLOCK_WORDS + 1, (size_t)MOST_BLOCKS);
    const seam_kernel k = {.blocks = (int64_t)blocks,
                           .memory = {m->table, g->space.handle},
                           .numbers = {[SLOTS_STEP] = (uint64_t)step,
                                       [SLOTS_LINKS] = (uint64_t)i,
                                       [SLOTS_OFFSET] = p->at,
                                       [SLOTS_WORDS] = count,
                                       [SLOTS_BLOCKS] = blocks}};
    TRY(device_launch(m->base.device, g->stream.handle, m->program, &k));
  }
  return SEAM_OK;
}

/* The next signal lets the peers write over a call that has arrived, but has not been unpacked. */
static seam_status vacate_slots(mailbox_channel *m) {
  gpu_transfer *g = m->base.slot_reader;
  if (!g) return SEAM_OK;
  m->base.slot_reader = NULL;
  g->payloads->in.slots = NULL;
  TRY(copy_slots(m, g, STEP_EMPTY));
  return transfer_record(g, &g->arrived);
}

seam_status mailbox_prepare(gpu_channel *c, gpu_transfer *g) {
  mailbox_channel *m = (mailbox_channel *)c;
  REQUIRE(c->in_use == 1 || c->captured == 0,
          "in a graph, a plan with this transport has one call in flight at a time");
  bool all_in_slots = true;
  for (int i = 0; i < c->npeers; i++) {
    gpu_pair *p = &g->pairs[i];
    const size_t room = uses_slots(c, g) ? m->links[i].in.room : 0;
    p->out.by_mpi = p->out.padded > room;
    p->in.by_mpi = p->in.padded > room;
    all_in_slots &= m->links[i].has_slots && !p->out.by_mpi && !p->in.by_mpi;
  }
  TRY(vacate_slots(m));
  g->in_slots = uses_slots(c, g) && g->payloads && c->pending == 1 && !c->first_error &&
                !queue_has_unsent(c->queue);
  if (!g->in_slots) return SEAM_OK;
  g->payloads->out.slots = m->table;
  g->holds_packing = g->payloads->held && !m->send && all_in_slots && !g->header.signature.split &&
                     !list_first(&c->queue->transfers);
  return SEAM_OK;
}

/* Marks the peers that have slots and, if `matched`, have made the same call. Returns their count.
 */
static int choose_served(mailbox_channel *m, const gpu_transfer *g, bool matched) {
  int count = 0;
  memset(m->served, 0, sizeof m->served);
  for (int i = 0; i < m->base.npeers; i++)
    if (m->links[i].has_slots && (!matched || g->pairs[i].matched))
      count += !bitset_add(m->served, (size_t)i);
  return count;
}

static seam_status send_slots(mailbox_channel *m, const gpu_transfer *g) {
  if (!m->send) return mailbox_step(m, g, STEP_SIGNAL, NULL, 0);
  m->send(m, g);
  return SEAM_OK;
}

/* A slot is safe to fill before the headers are compared: only a peer that matches reads it. */
seam_status mailbox_send(gpu_channel *c, gpu_transfer *g) {
  mailbox_channel *m = (mailbox_channel *)c;
  return g->in_slots && choose_served(m, g, false) > 0 ? send_slots(m, g) : SEAM_OK;
}

/* One kernel packs, signals and waits. */
static seam_status pack_and_signal(mailbox_channel *m, gpu_transfer *g) {
  fold_batch *b = g->payloads->held;
  g->holds_packing = false;
  if (b->nfields == 0) return mailbox_step(m, g, STEP_SIGNAL | STEP_AWAIT, NULL, 0);
  b->memory[MEMORY_ERROR] = m->error_word.handle;
  b->launch.signalled_links = (uint32_t)m->base.npeers;
  b->launch.timeout = m->base.timeout;
  return fold_batch_launch(b);
}

static seam_status send_and_await(mailbox_channel *m, gpu_transfer *g) {
  if (g->holds_packing) {
    if (choose_served(m, g, true) == m->base.npeers) return pack_and_signal(m, g);
    TRY(transfer_pack_now(g));
  }
  const int served = choose_served(m, g, true);
  if (m->base.all_or_none ? g->header.fault.found : served == 0) return SEAM_OK;
  if (!g->in_slots) {
    TRY(copy_slots(m, g, STEP_FILL));
    TRY(send_slots(m, g));
  }
  return m->receive ? m->receive(m, g) : mailbox_step(m, g, STEP_AWAIT, NULL, 0);
}

bool mailbox_move(gpu_channel *c, gpu_transfer *g) {
  mailbox_channel *m = (mailbox_channel *)c;
  if (!uses_slots(c, g)) return move_by_mpi(c, g);
  if (!g->has_started) transfer_note(g, send_and_await(m, g));
  g->has_started = true;
  if (!move_by_mpi(c, g)) return false;
  if (g->payloads && c->pending == 1) {
    g->payloads->in.slots = m->table;
    c->slot_reader = g;
  } else if (!g->released) {
    transfer_note(g, copy_slots(m, g, STEP_EMPTY));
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
