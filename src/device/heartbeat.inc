/* Shows the host how far a stream has come. m0 counts the launches, and m1 is pinned: it gets
 * NUMBER(0), then NUMBER(1) unless that is 0, and last the count. */
#include "device/peers.inc"

KERNEL {
  if (THREAD != 0) return;
  uint64_t *shown = (uint64_t *)m1;
  PUBLISH(shown + 1, NUMBER(0));
  if (NUMBER(1)) PUBLISH(shown + 2, NUMBER(1));
  FENCE();
  PUBLISH(shown, ++*(uint64_t *)m0);
}
