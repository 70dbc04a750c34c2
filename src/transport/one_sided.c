/* The shortcut of the one-sided transports.
 *
 * Transfer n puts its message into slot n mod SLOTS of the peer's region for this rank, and then
 * signals it. Each header's note says which slots its sender's earlier transfers still hold, so
 * slots are freed without further messages. A message that is too wide for its slot, or finds it in
 * use, takes its link. */
#include "comm/node.h"
#include "comm/progress.h"
#include "transport/window.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
  LINE = 256, /* the longest cache line, on A64FX; a region's flags take one */
  SYNC_OFFSET =
      SLOTS * sizeof(uint64_t), /* behind them: the last transfer that the peer syncs for */
  SLOT_BYTES_AN_ENTRY = 32,
  LEAST_SLOT = LEAST_REGION / SLOTS,
  LARGEST_SLOT = 1 << 19
};

typedef struct {
  region region;
  uint64_t slot_bytes;
} inbox;

typedef struct {
  inbox theirs;
  size_t offset, slot_bytes; /* of this rank's region for the peer, and of its slots */
  delivery deliveries[SLOTS];
  uint32_t sent[SLOTS], arrived[SLOTS]; /* the transfer whose message each slot holds */
  uint64_t signals_seen[SLOTS];
  unsigned in_use, unsignalled, unread; /* a bit for each slot */
  uint32_t synced;                      /* the last transfer that the two have synced for */
} peer_slots;

typedef struct {
  shortcut base;
  const window_kind *kind;
  const int32_t *ranks;
  window *window;
  window_request request;
  bool counted, created, unsignalled, closed;
  uint64_t transfers;
  size_t unreleased[SLOTS]; /* transfers */
  progress_hook hook;       /* frees the peers that sync with this rank once it has closed */
  int *processes;
  inbox *inboxes; /* for each peer, and then from each */
  int npeers;
  peer_slots peers[];
} one_sided;

static int slot_of(const one_sided *s, const transfer *x) {
  return (int)((const size_t *)x->state - s->unreleased);
}

static const message_header *slot_header(const one_sided *s, const peer_slots *p, int slot) {
  return (const void *)(s->window->base + p->offset + LINE + (size_t)slot * p->slot_bytes);
}

static bool syncs(const one_sided *s, const transfer *x) {
  return s->window->ops->sync && x->blocking;
}

static seam_status acquire(shortcut *base, transfer *x) {
  one_sided *s = (one_sided *)base;
  const int slot = (int)(s->transfers++ % SLOTS);
  for (int k = 0; k < SLOTS; k++) x->note |= (uint8_t)((s->unreleased[k] > 0) << k);
  x->state = &s->unreleased[slot];
  s->unreleased[slot]++;
  for (int i = 0; i < s->npeers; i++) {
    const peer_slots *p = &s->peers[i];
    if (message_size(x->pairs[i].out_bytes) <= p->theirs.slot_bytes && !(p->in_use >> slot & 1))
      x->pairs[i].outgoing = (message_header *)p->deliveries[slot].data;
  }
  return SEAM_OK;
}

static seam_status send_signals(one_sided *s) {
  if (!s->unsignalled) return SEAM_OK;
  window *w = s->window;
  if (w->ops->order) TRY(w->ops->order(w));
  for (peer_slots *p = s->peers; p < s->peers + s->npeers; p++)
    for (; p->unsignalled; p->unsignalled &= p->unsignalled - 1)
      TRY(w->ops->signal(w, &p->deliveries[__builtin_ctz(p->unsignalled)]));
  if (w->ops->finish) TRY(w->ops->finish(w));
  s->unsignalled = false;
  return SEAM_OK;
}

static seam_status put_messages(one_sided *s, const transfer *x) {
  window *w = s->window;
  const int slot = slot_of(s, x);
  for (int i = 0; i < s->npeers; i++) {
    peer_slots *p = &s->peers[i];
    if (x->pairs[i].out_on_link) continue;
    delivery *d = &p->deliveries[slot];
    d->bytes = sizeof(message_header) + x->pairs[i].out_bytes;
    p->sent[slot] = x->number;
    p->in_use |= 1U << slot;
    if (syncs(s, x)) {
      TRY(w->ops->store(w, d));
      continue;
    }
    d->count++;
    p->unsignalled |= 1U << slot;
    s->unsignalled = true;
    if (w->ops->put) TRY(w->ops->put(w, d));
  }
  s->base.delivered = x->number;
  return SEAM_OK;
}

/* A transfer that syncs sends at its first test, when this rank is sure to take part. */
static seam_status start(shortcut *base, transfer *x) {
  one_sided *s = (one_sided *)base;
  if (syncs(s, x)) return SEAM_OK;
  TRY(put_messages(s, x));
  x->owes_peers = !x->blocking && s->window->signal_waits;
  return x->owes_peers ? SEAM_OK : send_signals(s);
}

static seam_status sync_with_peers(one_sided *s, const transfer *x) {
  window *w = s->window;
  const int slot = slot_of(s, x);
  TRY(put_messages(s, x));
  for (const peer_slots *p = s->peers; p < s->peers + s->npeers; p++)
    TRY(w->ops->store(w, &(delivery){p->theirs.region, .data = &x->number, .offset = SYNC_OFFSET,
                                     .bytes = sizeof x->number}));
  TRY(w->ops->sync(w, s->npeers, s->processes));
  for (peer_slots *p = s->peers; p < s->peers + s->npeers; p++) {
    p->synced = x->number;
    if (slot_header(s, p, slot)->number != x->number) continue;
    p->arrived[slot] = x->number;
    p->unread |= 1U << slot;
  }
  return SEAM_OK;
}

static seam_status check_signal(const one_sided *s, peer_slots *p, int slot, bool *reached) {
  TRY(s->window->ops->signalled(s->window, p->offset, slot, p->signals_seen[slot] + 1, reached));
  p->signals_seen[slot] += *reached;
  return SEAM_OK;
}

static seam_status test(shortcut *base, transfer *x) {
  one_sided *s = (one_sided *)base;
  TRY(send_signals(s));
  x->owes_peers = false;
  if (syncs(s, x) && s->base.delivered != x->number) TRY(sync_with_peers(s, x));
  const int slot = slot_of(s, x);
  for (int i = 0; i < s->npeers; i++) {
    peer_slots *p = &s->peers[i];
    message_pair *pair = &x->pairs[i];
    if (pair->incoming) continue;
    pair->expected_on_link = message_size(pair->in_bytes) > p->slot_bytes;
    bool reached = false;
    if (!(p->unread >> slot & 1)) TRY(check_signal(s, p, slot, &reached));
    if (reached) {
      p->arrived[slot] = slot_header(s, p, slot)->number;
      p->unread |= 1U << slot;
    }
    /* The slot may hold another transfer's message, if this one's took the link. */
    if (!(p->unread >> slot & 1) || p->arrived[slot] != x->number) continue;
    pair->incoming = slot_header(s, p, slot);
    p->unread &= ~(1U << slot);
  }
  return SEAM_OK;
}

static void release(shortcut *base, transfer *x) {
  one_sided *s = (one_sided *)base;
  s->unreleased[slot_of(s, x)]--;
  for (int i = 0; i < s->npeers && !x->fault.found; i++) {
    peer_slots *p = &s->peers[i];
    const message_header *h = x->pairs[i].incoming;
    for (int slot = 0; h && slot < SLOTS; slot++)
      if (!(h->note >> slot & 1) && is_later(x->number, p->sent[slot])) p->in_use &= ~(1U << slot);
  }
}

/* A peer is blocked in a sync that this rank never made, as the number that it stored shows. */
static void free_blocked_peers(void *owner) {
  one_sided *s = owner;
  for (int i = 0; i < s->npeers && s->closed; i++) {
    uint32_t wanted = 0;
    memcpy(&wanted, s->window->base + s->peers[i].offset + SYNC_OFFSET, sizeof wanted);
    if (!is_later(wanted, s->peers[i].synced)) continue;
    s->peers[i].synced = wanted;
    s->window->ops->sync(s->window, 1, &s->processes[i]);
  }
}

static void close_window(shortcut *base, const char *cause) {
  (void)cause;
  one_sided *s = (one_sided *)base;
  send_signals(s);
  hook_lock(&s->hook);
  s->closed = true;
  hook_unlock(&s->hook);
}

static seam_status await_signals(void *work, bool *done) {
  one_sided *s = work;
  const uint64_t(*counts)[SLOTS] = (const uint64_t(*)[SLOTS])s->inboxes + s->npeers;
  *done = true;
  for (int i = 0; i < s->npeers; i++)
    for (int slot = 0; slot < SLOTS; slot++) {
      bool reached = s->peers[i].signals_seen[slot] == counts[i][slot];
      if (!reached) TRY(check_signal(s, &s->peers[i], slot, &reached));
      *done = *done && reached;
    }
  return SEAM_OK;
}

/* A put may be slower than the close message after it, and must land before its window goes. */
static seam_status drain(shortcut *base) {
  one_sided *s = (one_sided *)base;
  uint64_t(*counts)[SLOTS] = (uint64_t(*)[SLOTS])s->inboxes;
  for (int i = 0; i < s->npeers; i++)
    for (int slot = 0; slot < SLOTS; slot++) counts[i][slot] = s->peers[i].deliveries[slot].count;
  const team *t = s->window->team;
  TRY(team_handshake(t, s->npeers, s->ranks, counts, counts + s->npeers, sizeof *counts));
  return team_poll_until_done(t, await_signals, s);
}

static void destroy(shortcut *base) {
  one_sided *s = (one_sided *)base;
  if (s->hook.uses) hook_disable(&s->hook);
  if (s->created) s->window->ops->destroy(s->window);
  if (s->counted) transport_uncount(s->kind->id);
  if (s->request.staging) munmap(s->request.staging, s->request.staging_bytes);
  free(s->window);
  free(s->processes);
  free(s->inboxes);
  free(s);
}

/* ---- Set-up ---- */

size_t shared_memory_left(const team *t) {
  /* Opening the folder also shows that MPI will get a descriptor for its file. */
  const int folder = open("/dev/shm", O_RDONLY | O_CLOEXEC);
  if (folder < 0 && (errno == EMFILE || errno == ENFILE)) return 0;
  struct statvfs shm;
  size_t left = fstatvfs(folder, &shm) == 0 ? shm.f_bavail * shm.f_frsize : SIZE_MAX;
  if (folder >= 0) close(folder);
  struct rlimit file_size;
  if (getrlimit(RLIMIT_FSIZE, &file_size) == 0) left = LESSER(left, file_size.rlim_cur);
  return left / 2 / (size_t)machine_size(t);
}

seam_status map_pages(size_t *bytes, void **pages) {
  *bytes = round_up(GREATER(*bytes, 1), (size_t)sysconf(_SC_PAGESIZE));
  return (*pages = allocate_pages(*bytes)) ? SEAM_OK : SEAM_ERR_MEMORY;
}

/* Equal at both ends. */
static size_t wanted_slot(const peer_layout *peers, int i) {
  const size_t entries = (size_t)GREATER(peers->sent[i], peers->received[i]);
  const size_t bytes = round_up(message_size(entries * SLOT_BYTES_AN_ENTRY), LINE);
  return LESSER(GREATER(bytes, LEAST_SLOT), LARGEST_SLOT);
}

/* Where memory is short, the largest slots shrink first. */
static seam_status place_regions(one_sided *s, const peer_layout *peers, size_t room) {
  for (size_t largest = LARGEST_SLOT; largest >= LEAST_SLOT; largest /= 2) {
    size_t end = 0;
    for (int i = 0; i < s->npeers; i++) {
      s->peers[i].offset = end;
      s->peers[i].slot_bytes = LESSER(wanted_slot(peers, i), largest);
      end += LINE + SLOTS * s->peers[i].slot_bytes;
    }
    s->request.bytes = round_up(GREATER(end, 1), LEAST_REGION);
    if (s->request.bytes <= room) return SEAM_OK;
  }
  return transport_refuse(s->kind->id, "too little memory is left for another window; see the "
                                       "room in /dev/shm, ulimit -f and ulimit -n");
}

static seam_status prepare(one_sided *s, const channel_setup *setup) {
  TRY(transport_count(s->kind->id));
  s->counted = true;
  TRY(ALLOCATE(s->processes, s->npeers));
  /* The drain's counts take their place. */
  if (!(s->inboxes = allocate(2 * (size_t)s->npeers, sizeof(uint64_t[SLOTS]))))
    return SEAM_ERR_MEMORY;
  if (!(s->window = allocate_zeroed(1, s->kind->size))) return SEAM_ERR_MEMORY;
  s->window->team = setup->team;
  TRY(place_regions(s, setup->peers, s->kind->room ? s->kind->room(setup->team) : LARGEST_WINDOW));
  for (int i = 0; i < s->npeers; i++)
    s->request.staging_bytes += SLOTS * wanted_slot(setup->peers, i);
  return map_pages(&s->request.staging_bytes, &s->request.staging);
}

static seam_status connect_peers(one_sided *s, const peer_layout *peers) {
  window *w = s->window;
  const char *staged = s->request.staging;
  for (int i = 0; i < s->npeers; i++) {
    peer_slots *p = &s->peers[i];
    p->theirs = s->inboxes[s->npeers + i];
    if (w->ops->connect) TRY(w->ops->connect(w, &p->theirs.region));
    s->processes[i] = (int)p->theirs.region.process;
    for (int slot = 0; slot < SLOTS; slot++, staged += wanted_slot(peers, i))
      p->deliveries[slot] = (delivery){p->theirs.region, slot, .data = staged,
                                       .offset = LINE + (size_t)slot * p->theirs.slot_bytes};
  }
  return SEAM_OK;
}

static seam_status open_window(one_sided *s, const channel_setup *setup) {
  TRY(team_agree(setup->team, prepare(s, setup)));
  window *w = s->window;
  TRY(s->kind->create(w, setup->options, &s->request));
  s->created = true;
  for (int i = 0; i < s->npeers; i++) {
    const peer_slots *p = &s->peers[i];
    memset(w->base + p->offset, 0, LINE);
    for (int slot = 0; slot < SLOTS; slot++) memset((void *)slot_header(s, p, slot), 0, LINE);
    s->inboxes[i] = (inbox){{w->start.process, w->start.address + p->offset}, p->slot_bytes};
  }
  const seam_status published = w->ops->publish ? w->ops->publish(w) : SEAM_OK;
  TRY(team_handshake(w->team, s->npeers, s->ranks, s->inboxes, s->inboxes + s->npeers,
                     sizeof(inbox)));
  TRY(team_agree(w->team, published == SEAM_OK ? connect_peers(s, setup->peers) : published));
  s->base.test_blocks = w->ops->sync;
  if (w->ops->sync) hook_enable(&s->hook);
  return SEAM_OK;
}

seam_status one_sided_open(const window_kind *kind, const channel_setup *setup, shortcut **made) {
  static const shortcut_ops ops = {acquire,      start, test,  release,
                                   close_window, NULL,  drain, destroy};
  const int npeers = setup->peers->count;
  one_sided *s = allocate_zeroed(1, sizeof *s + (size_t)npeers * sizeof *s->peers);
  if (!s) return team_agree(setup->team, SEAM_ERR_MEMORY);
  *s = (one_sided){.base.ops = &ops,
                   .kind = kind,
                   .ranks = setup->peers->ranks,
                   .hook = {.run = free_blocked_peers, .owner = s},
                   .npeers = npeers};
  const seam_status status = open_window(s, setup);
  if (status == SEAM_OK)
    *made = &s->base;
  else
    destroy(&s->base);
  return status;
}
