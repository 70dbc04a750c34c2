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

/* In place of a holder's `last`, where no peer is meant: */
#define AMONG_FLAGGED UINT32_MAX /* other ranks hold only flagged copies, as this one does */
#define CROWDED (UINT32_MAX - 1) /* the id is on too many ranks to tell of any */

typedef struct {
  uint32_t rank, last; /* this rank's */
  union {
    holding other;
    struct {
      uint32_t lowest, mark, copies[2]; /* AMONG_FLAGGED: of all holders; the copies in 64 bits */
    };
  };
} sharing;

/* Collective, and ends with an agreement that includes `mine`. Appends to `found` a `sharing` for
 * each chain and each other rank that holds its id, unless one of those marks stands for that rank.
 * A negative id is flagged. */
seam_status find_sharers(const team *t, seam_status mine, const chains *c, const int64_t *ids,
                         id_range range, const options *o, words *found);

#endif
