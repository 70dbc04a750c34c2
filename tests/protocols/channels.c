/* Drives a transport's channel. Each rank draws its own delays, its number of calls in flight and
 * the order in which it ends them. */
#include "drivers.h"
#include "machine.h"

#include "base/sort.h"

#include <sched.h>

enum { PEERS = RANKS - 1, IN_FLIGHT = 8, ROUNDS_A_CHANNEL = 5000, ROUNDS_A_PHASE = 240 };

typedef struct {
  transfer transfer;
  message_pair pairs[PEERS];
  uint64_t round; /* 0 if the call is not in flight */
} call;

extern const transport node_transport;

static _Thread_local int32_t peers[PEERS];

static uint64_t key_of(uint64_t round, int from, int to) {
  return scramble(round << 8 | (uint64_t)(from * RANKS + to));
}

/* Empty, so that values go one way; a few lines; within a slot; and past it. */
static size_t bytes_of(uint64_t key) {
  static const size_t most[] = {1, 26, 26, 26, 100, 100, 100, 400};
  if (key % 1021 == 0) return 50000 * sizeof key;
  return sizeof key * (key % 61 == 0 ? 2048 + (key >> 8) % 3000 : (key >> 8) % most[key % 8]);
}

static void begin(channel *c, call *k, uint64_t round, bool blocking) {
  *k = (call){.transfer = {.signature = {.split = 1, .digest = (uint32_t)round},
                           .npairs = PEERS,
                           .pairs = k->pairs,
                           .blocking = blocking},
              .round = round};
  for (int i = 0; i < PEERS; i++)
    k->pairs[i] = (message_pair){.peer = i,
                                 .out_bytes = bytes_of(key_of(round, this_rank, peers[i])),
                                 .in_bytes = bytes_of(key_of(round, peers[i], this_rank))};
  MUST(c->ops->acquire(c, &k->transfer));
  for (int i = 0; i < PEERS; i++) {
    uint64_t *out = (void *)k->pairs[i].out, key = key_of(round, this_rank, peers[i]);
    for (size_t w = 0; w < k->pairs[i].out_bytes / sizeof key; w = after(w)) out[w] = key + w;
  }
  dawdle();
  MUST(c->ops->start(c, &k->transfer));
}

static _Thread_local call calls[IN_FLIGHT];

/* Transfers that owe their peers some work are tested in the order of their start. */
static void settle(channel *c, uint64_t last) {
  for (uint64_t round = last - LESSER(last - 1, IN_FLIGHT - 1); round <= last; round++) {
    call *k = &calls[round % IN_FLIGHT];
    for (bool done = false; k->round == round && k->transfer.owes_peers; sched_yield())
      MUST(c->ops->test(c, &k->transfer, &done));
  }
}

static void end(channel *c, call *k) {
  if (!k->round) return;
  if (ranks_per_node < RANKS) settle(c, k->round);
  for (bool done = false; MUST(c->ops->test(c, &k->transfer, &done)), !done;) sched_yield();
  dawdle();
  expect(!k->transfer.fault.found, "matching the calls");
  for (int i = 0; i < PEERS; i++) {
    const uint64_t *in = (void *)k->pairs[i].in, key = key_of(k->round, peers[i], this_rank);
    for (size_t w = 0; w < k->pairs[i].in_bytes / sizeof key; w = after(w))
      expect(in[w] == key + w, "comparing a payload");
  }
  c->ops->release(c, &k->transfer);
  k->round = 0;
}

static void exchange(channel *c, uint64_t first, uint64_t last) {
  memset(calls, 0, sizeof calls);
  for (uint64_t round = first; round <= last; round++) {
    call *k = &calls[round % IN_FLIGHT];
    end(c, k);
    const uint64_t phase = round / ROUNDS_A_PHASE;
    const bool in_step = phase % 2 && scramble(phase + (uint64_t)this_rank) % 4;
    begin(c, k, round, in_step && ranks_per_node < RANKS);
    if (in_step) end(c, k);
    if (round % 64 == 0) c->ops->trim(c);
    for (uint64_t n = draw(3); n > 0; n--) end(c, &calls[draw(IN_FLIGHT)]);
  }
  if (ranks_per_node < RANKS) settle(c, last);
  /* The rest are dropped, as when a plan is destroyed. */
  for (call *k = calls; k < calls + IN_FLIGHT; k++)
    if (k->round) c->ops->release(c, &k->transfer);
}

static void drive_channels(team *t, uint64_t rounds, transport_id id) {
  const options o = options_preset();
  int64_t entries[PEERS];
  for (int i = 0; i < PEERS; i++) {
    peers[i] = i + (i >= this_rank);
    entries[i] = id == TRANSPORT_NODE ? 20 : 0;
  }
  const peer_layout layout = {PEERS, peers, entries, entries};
  for (uint64_t done = 0; done < rounds; done += ROUNDS_A_CHANNEL) {
    channel *c = NULL;
    shortcut *s = NULL;
    const channel_setup setup = {t, &o, &layout, .shared_links = id == TRANSPORT_SHM};
    if (id == TRANSPORT_RMA) MUST(one_sided_open(&plain_window, &setup, &s));
    if (id == TRANSPORT_NODE) MUST(node_transport.open_shortcut(&setup, &s));
    MUST(channel_create(&setup, s, &c));
    exchange(c, done + 1, LESSER(done + ROUNDS_A_CHANNEL, rounds));
    c->ops->close(c, "the test is over");
    MUST(c->ops->drain(c));
    c->ops->destroy(c);
  }
}

void drive_shm(team *t, uint64_t rounds) { drive_channels(t, rounds, TRANSPORT_SHM); }
void drive_one_sided(team *t, uint64_t rounds) { drive_channels(t, rounds, TRANSPORT_RMA); }
void drive_node(team *t, uint64_t rounds) { drive_channels(t, rounds, TRANSPORT_NODE); }
