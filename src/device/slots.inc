/* The slot kernel. m0 is the table of links. In a wait, m1 is the error word, and m2 may be a
 * word that is to get the epoch. */
#include "device/slot_steps.inc"

KERNEL {
  const uint32_t step = (uint32_t)NUMBER(SLOTS_STEP), count = (uint32_t)NUMBER(SLOTS_LINKS);
  slot_link *links = (slot_link *)m0;
  if (step == STEP_FILL || step == STEP_EMPTY) {
    const slot_link *l = links + count;
    uint64_t *slot = (uint64_t *)(m0 + (step == STEP_FILL ? l->out.next : l->in.next));
    uint64_t *own = (uint64_t *)(m1 + NUMBER(SLOTS_OFFSET));
    if (l->failed) return;
    for (uint64_t i = BLOCK * BLOCK_THREADS + THREAD; i < NUMBER(SLOTS_WORDS);
         i += NUMBER(SLOTS_BLOCKS) * BLOCK_THREADS)
      *(step == STEP_FILL ? slot + i : own + i) = step == STEP_FILL ? own[i] : slot[i];
    return;
  }
#define TAKES_PART(i) (NUMBER(SLOTS_MASK + (i) / 64) >> (i) % 64 & 1)
  for (uint32_t i = THREAD; i < count && step & STEP_SIGNAL; i += BLOCK_THREADS)
    if (TAKES_PART(i)) signal_link(m0, links + i);
  for (uint32_t i = THREAD; i < count; i += BLOCK_THREADS) {
    if (TAKES_PART(i) && step & STEP_AWAIT) await_link(m0, i, count, NUMBER(SLOTS_TIMEOUT), m1);
    if (TAKES_PART(i) && step == STEP_FLIP && !links[i].failed) flip_link(links + i);
  }
  if (m2 && THREAD == 0) PUBLISH(m2, NUMBER(SLOTS_OFFSET));
}
