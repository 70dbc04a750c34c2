/* Finds which other ranks hold each of this rank's ids, by asking the rank that its hash names. */
#ifndef SEAM_PLAN_RENDEZVOUS_H
#define SEAM_PLAN_RENDEZVOUS_H

#include "comm/team.h"
#include "kernel/copies.h"
#include "plan/id_table.h"

/* One rank's copies of one id. */
typedef struct {
  uint32_t rank;
  uint32_t last; /* entry */
  uint32_t copies, unflagged;
} holding;

typedef struct {
  uint32_t rank, last; /* this rank's */
  holding other;
} sharing;

/* Collective, and ends with an agreement that includes `mine`. Appends to `found` a `sharing` for
 * each chain and each other rank that holds its id. A negative id is flagged. */
seam_status find_sharers(const team *t, seam_status mine, const chains *c, const int64_t *ids,
                         id_range range, words *found);

#endif
