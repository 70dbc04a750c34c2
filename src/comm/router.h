/* The crystal router: delivers records to any ranks in ceil(log2 P) stages. */
#ifndef SEAM_COMM_ROUTER_H
#define SEAM_COMM_ROUTER_H

#include "comm/team.h"

/* Each stage halves the range of ranks that a rank's records are bound for. */
typedef struct {
  int first, end; /* the half that this rank is in */
  int target;     /* gets the records bound for the other half */
  int nsources, sources[2];
} router_stage;

/* Start from {.end = size}. Returns false once the range is one rank. */
bool router_next_stage(int rank, router_stage *stage);

/* Moves the records that are bound for the other half to `leaving`, and keeps their order. */
void router_split(const router_stage *stage, words *records, size_t width, words *leaving);

/* Sends words to the stage's target, and appends those of its sources. Returns `mine` or a later
 * failure; a rank that has failed takes part too. */
seam_status router_swap(const team *t, seam_status mine, const router_stage *stage, words *leaving,
                        words *arriving);

/* As router_forward, and lets `between` change this rank's records after each stage but the last.
 */
typedef seam_status router_hook(void *context, const router_stage *stage, words *records);
seam_status router_forward_with(const team *t, seam_status mine, words *records, size_t width,
                                router_hook *between, void *context);

/* Collective. A record is `width` words, of which the first is its destination. Replaces the
 * records with those that arrive, in no set order. Returns `mine` or this rank's own failure, after
 * which records are missing anywhere, so an agreement must follow. */
static inline seam_status router_forward(const team *t, seam_status mine, words *records,
                                         size_t width) {
  return router_forward_with(t, mine, records, width, NULL, NULL);
}

/* The same, followed by that agreement. */
static inline seam_status router_deliver(const team *t, seam_status mine, words *records,
                                         size_t width) {
  return team_agree(t, router_forward(t, mine, records, width));
}

#endif
