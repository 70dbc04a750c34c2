/* A link joins one block to the same block of every other rank.
 *
 * They go in steps: each sends, signals all the others, and reads what it was sent. Steps alternate
 * between two sets of slots. A rank that signals in one step has finished reading the step before,
 * so nothing needs an acknowledgement. The count of steps lives in the mailbox, where a graph's
 * replay finds it. */

typedef struct __attribute__((aligned(VECTOR_BYTES))) {
  u64 low, high;
} vector;

/* The j-th value of `size` bytes, up to 8. */
INLINE u64 bits_at(vector g, u32 j, u32 size) {
  const u32 at = j * size;
  return (at < 8 ? g.low : g.high) >> at % 8 * 8 & ~(u64)0 >> (64 - 8 * size);
}

/* Where the vector is still zero. */
INLINE void set_bits(vector *g, u32 j, u32 size, u64 bits) {
  const u32 at = j * size;
  g->low |= at < 8 ? bits << at % 8 * 8 : 0;
  g->high |= at < 8 ? 0 : bits << at % 8 * 8;
}

typedef struct {
  char *mailbox;
  gpu_report *report;
  u32 *stopped; /* shared by the block */
  u32 rank, ranks, call;
  u64 steps, limit;
  bool flagged;
} block_link;

#define FOR_EACH_PEER(peer, c)                                                                     \
  for (u32 peer = ((c)->rank + 1) % (c)->ranks; peer != (c)->rank;                                 \
       peer = peer + 1 == (c)->ranks ? 0 : peer + 1)

INLINE mailbox_head *mailbox_of(const block_link *c, u32 rank) {
  mailbox_head *own = (mailbox_head *)c->mailbox;
  return rank == c->rank ? own : (mailbox_head *)(c->mailbox + own->peers[rank]);
}

INLINE link_head *head_of(const block_link *c, u32 rank) {
  return (link_head *)((char *)mailbox_of(c, rank) + link_offset(c->ranks, BLOCK));
}

INLINE u64 *flagged_slot(const block_link *c, u32 rank, u64 step, u32 sender) {
  return (u64 *)((char *)head_of(c, rank) + HEAD_BYTES +
                 (step % 2 * c->ranks + sender) * FLAGGED_SLOT_BYTES);
}

INLINE vector *plain_slot(const block_link *c, u32 rank, u64 step, u32 sender) {
  return (vector *)((char *)flagged_slot(c, rank, 0, 2 * c->ranks) +
                   (step % 2 * c->ranks + sender) * plain_cells(c->ranks) * CELL_BYTES);
}

/* ---- Failure. It stays in every rank's mailbox, so no kernel sends or waits after it. ---- */

INLINE bool has_failed(const block_link *c) {
  const u64 failure = peek(&mailbox_of(c, c->rank)->failure);
  if (failure) PUBLISH(&c->report->failure, failure);
  return failure != 0;
}

INLINE void give_up(const block_link *c, u32 cause, u32 peer) {
  if (has_failed(c)) return;
  const u64 failure = failure_word(cause, c->rank, peer);
  PUBLISH(&c->report->failure, failure);
  for (u32 rank = 0; rank < c->ranks; rank++) PUBLISH(&mailbox_of(c, rank)->failure, failure);
}

/* Between polls. */
INLINE bool may_wait(const block_link *c, spin *p, u32 peer) {
  if (keep_waiting(p)) return !has_failed(c);
  give_up(c, CAUSE_LATE, peer);
  return false;
}

/* ---- Data. A flagged word has 4 bytes of it and an epoch, so it needs no fence. ---- */

/* Few, so that every program wraps them often and a fault there cannot hide. 0 is no epoch. */
enum { EPOCHS = 256, VECTOR_WORDS = VECTOR_BYTES / 4 };

INLINE u64 epoch_of(u64 step) { return step % EPOCHS + 1; }

/* For the coming step. `place` counts vectors in the slot. */
INLINE void send(const block_link *c, u32 peer, u32 place, vector g, u32 bytes) {
  const u64 step = c->steps + 1;
  if (!c->flagged) {
    plain_slot(c, peer, step, c->rank)[place] = g;
    return;
  }
  u64 *words = flagged_slot(c, peer, step, c->rank) + place * VECTOR_WORDS;
  for (u32 j = 0; 4 * j < bytes; j++) PUBLISH(words + j, epoch_of(step) << 32 | bits_at(g, j, 4));
}

/* From the last step. After a failure it gives anything. */
INLINE vector receive(const block_link *c, u32 peer, u32 place, u32 bytes) {
  if (!c->flagged) return plain_slot(c, c->rank, c->steps, peer)[place];
  const u64 *words = flagged_slot(c, c->rank, c->steps, peer) + place * VECTOR_WORDS;
  for (spin p = {c->limit};;) {
    vector g = {0, 0};
    bool whole = true;
    UNROLLED for (u32 j = 0; j < VECTOR_WORDS; j++) {
      if (4 * j >= bytes) continue;
      const u64 word = peek(words + j);
      whole &= word >> 32 == epoch_of(c->steps);
      set_bits(&g, j, 4, (u32)word);
    }
    if (whole || !may_wait(c, &p, peer)) return g;
  }
}

/* ---- Steps. All threads of the block make these calls. ---- */

INLINE void open_link(block_link *c) {
  c->steps = head_of(c, c->rank)->steps;
  if (THREAD == 0) *c->stopped = has_failed(c);
}

/* After the last use of a set of slots before its epochs come round again. */
INLINE void clear_flagged_slots(const block_link *c) {
  u64 *words = flagged_slot(c, c->rank, c->steps, 0);
  for (u32 j = THREAD; j < c->ranks * FLAGGED_SLOT_BYTES / 8; j += BLOCK_THREADS) words[j] = 0;
  FENCE();
  BARRIER();
}

/* The call's number catches graphs that the ranks replay in different orders. */
INLINE bool signal_and_wait(const block_link *c, u32 peer) {
  const u64 signal = c->steps << 32 | c->call;
  PUBLISH(&head_of(c, peer)->arrivals[c->steps % 2][c->rank], signal);
  const u64 *arrival = &head_of(c, c->rank)->arrivals[c->steps % 2][peer];
  for (spin p = {c->limit}; (peek(arrival) ^ signal) >> 32;)
    if (!may_wait(c, &p, peer)) return false;
  if (peek(arrival) != signal) give_up(c, CAUSE_OTHER_CALL, peer);
  if (!c->flagged) FENCE();
  return !has_failed(c);
}

/* Takes a step. Only the threads that signal have waited when this returns. */
INLINE void arrive(block_link *c) {
  if (!c->flagged) FENCE();
  BARRIER();
  if (c->steps % EPOCHS >= EPOCHS - 2) clear_flagged_slots(c);
  c->steps++;
  if (THREAD == c->rank)
    head_of(c, c->rank)->steps = c->steps;
  else if (THREAD < c->ranks && !signal_and_wait(c, THREAD))
    *c->stopped = true;
}

/* Follows open_link and each arrival, before a plain slot is read or any slot is written. */
INLINE bool all_is_well(const block_link *c) {
  BARRIER();
  return !*c->stopped;
}
