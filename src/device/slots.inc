/* The window kernel. m0 is the table of links. In a wait, m1 is the alarm, and m2 may be a word
 * that is to get the epoch. */
#include "device/peers.inc"
#include "device/slots.h"

INLINE slot_header *header_at(char *table, uint64_t payload) {
  return (slot_header *)(table + payload) - 1;
}

/* Nothing more is written to any peer, and each learns why rather than wait. */
INLINE void give_up(char *table, uint32_t count) {
  for (slot_link *l = (slot_link *)table; count > 0; count--, l++) {
    l->failed = 1;
    l->out.room = 0;
    for (int k = 0; k < 2 && l->is_near; k++) PUBLISH(&header_at(table, l->out.at[k])->poisoned, 1);
  }
}

/* The cause of an alarm, or 0. */
INLINE uint64_t await_slot(const slot_header *h, uint64_t epoch, uint64_t limit) {
  patience p = {limit};
  while (peek(&h->epoch) < epoch && !peek(&h->poisoned))
    if (!keep_waiting(&p)) return ALARM_LATE;
  FENCE();
  return peek(&h->epoch) == epoch && !peek(&h->poisoned) ? 0 : ALARM_POISONED;
}

KERNEL {
  const uint32_t step = (uint32_t)NUMBER(SLOTS_STEP), count = (uint32_t)NUMBER(SLOTS_LINKS);
  if (step == STEP_FILL || step == STEP_EMPTY) {
    const slot_link *l = (slot_link *)m0 + count;
    uint64_t *slot = (uint64_t *)(m0 + (step == STEP_FILL ? l->out.next : l->in.next));
    uint64_t *own = (uint64_t *)(m1 + NUMBER(SLOTS_OFFSET));
    if (l->failed) return;
    for (uint64_t i = BLOCK * BLOCK_THREADS + THREAD; i < NUMBER(SLOTS_WORDS);
         i += NUMBER(SLOTS_BLOCKS) * BLOCK_THREADS)
      *(step == STEP_FILL ? slot + i : own + i) = step == STEP_FILL ? own[i] : slot[i];
    return;
  }
  for (uint32_t i = THREAD; i < count; i += BLOCK_THREADS) {
    slot_link *l = (slot_link *)m0 + i;
    if (!(NUMBER(SLOTS_MASK + i / 64) >> i % 64 & 1) || l->failed) continue;
    const uint64_t epoch = l->epoch + 1;
    if (step == STEP_SIGNAL) {
      FENCE();
      PUBLISH(&header_at(m0, l->out.next)->epoch, epoch);
      continue;
    }
    l->epoch = epoch;
    l->in.next = l->in.at[epoch & 1];
    l->out.next = l->out.at[~epoch & 1];
    if (step == STEP_TURN) continue;
    const uint64_t cause = await_slot(header_at(m0, l->in.next), epoch, NUMBER(SLOTS_PATIENCE));
    if (!cause) continue;
    give_up(m0, count);
    PUBLISH(m1, cause + (uint64_t)ALARM_LINK * i);
  }
  if (m2 && THREAD == 0) PUBLISH(m2, NUMBER(SLOTS_OFFSET));
}
