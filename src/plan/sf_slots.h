/* Groups a link's edges by destination. A message has one slot for each destination, holding the
 * fold of the sender's sources for it. Both ends know the edges, so each finds the same slots. */
#ifndef SEAM_PLAN_SF_SLOTS_H
#define SEAM_PLAN_SF_SLOTS_H

#include "plan/sf.h"

/* Consecutive slots with equally many sources. */
typedef struct {
  uint32_t count, size;
} slot_batch;

typedef struct {
  uint32_t count, nedges;
  uint32_t *destinations; /* of each slot; NULL if each edge has its own, and so is a slot */
  uint32_t *sources;      /* slot by slot, as they were listed */
  words batches;
} slots;

// NOLINTBEGIN(bugprone-macro-parentheses): `b` is declared
#define FOR_EACH_BATCH(b, s)                                                                       \
  for (const slot_batch *b = (slot_batch *)(s)->batches.at;                                        \
       (const uint32_t *)(b) < (s)->batches.at + (s)->batches.count; (b)++)
// NOLINTEND(bugprone-macro-parentheses)

/* `range` holds the destinations. `sources` may be NULL, at the receiving end. Free the slots also
 * after a failure. */
seam_status slots_find(uint32_t nedges, const uint32_t *destinations, index_range range,
                       const uint32_t *sources, slots *s);
void slots_free(slots *s);

#endif
