/* Signalling and awaiting the slots of slots.h, for CUDA and HIP. `table` is the table of links. */
#include "device/peers.inc"
#include "device/slots.h"

#define SIGNALS_PEERS

INLINE slot_header *header_at(char *table, uint64_t payload) {
  return (slot_header *)(table + payload) - 1;
}

INLINE void signal_link(char *table, const slot_link *l) {
  if (l->failed) return;
  FENCE();
  PUBLISH(&header_at(table, l->out.next)->epoch, l->epoch + 1);
}

INLINE void flip_link(slot_link *l) {
  const uint64_t epoch = ++l->epoch;
  l->in.next = l->in.at[epoch & 1];
  l->out.next = l->out.at[~epoch & 1];
}

/* Nothing more is written to any peer, and each learns why rather than wait. */
INLINE void give_up(char *table, uint32_t count) {
  for (slot_link *l = (slot_link *)table; count > 0; count--, l++) {
    l->failed = 1;
    l->out.room = 0;
    for (int k = 0; k < 2 && l->has_slots; k++)
      PUBLISH(&header_at(table, l->out.at[k])->gave_up, 1);
  }
}

/* The cause of a failure, or 0. */
INLINE uint64_t await_slot(const slot_header *h, uint64_t epoch, uint64_t timeout) {
  spin s = {timeout};
  while (peek(&h->epoch) < epoch && !peek(&h->gave_up))
    if (!keep_waiting(&s)) return ERROR_LATE;
  FENCE();
  return peek(&h->epoch) == epoch && !peek(&h->gave_up) ? 0 : ERROR_PEER_GAVE_UP;
}

/* Flips the i-th of `count` links to its next slots, and waits for the peer to fill its slot. */
INLINE void await_link(char *table, uint32_t i, uint32_t count, uint64_t timeout,
                       char *error_word) {
  slot_link *l = (slot_link *)table + i;
  if (l->failed) return;
  flip_link(l);
  const uint64_t cause = await_slot(header_at(table, l->in.next), l->epoch, timeout);
  if (!cause) return;
  give_up(table, count);
  PUBLISH(error_word, cause + (uint64_t)ERROR_LINK * i);
}

/* Ends a kernel that has filled the slots, in all its threads. Only the block that comes last goes
 * on, so the wait takes no room from other kernels. The blocks are counted behind the links. */
INLINE void signal_and_await_all(char *table, uint32_t count, uint32_t blocks, uint64_t timeout,
                                 char *error_word) {
  SHARED bool is_last;
  uint32_t *finished = (uint32_t *)((slot_link *)table + count);
  FENCE();
  BARRIER();
  if (THREAD == 0) is_last = atomicAdd(finished, 1U) == blocks - 1;
  BARRIER();
  if (!is_last) return;
  if (THREAD == 0) *finished = 0;
  for (uint32_t i = THREAD; i < count; i += BLOCK_THREADS)
    signal_link(table, (slot_link *)table + i);
  for (uint32_t i = THREAD; i < count; i += BLOCK_THREADS)
    await_link(table, i, count, timeout, error_word);
}
