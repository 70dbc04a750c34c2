/* Broadcasts of ghosts round a ring of ranks, any number at a time, with every value checked. */
#ifndef SEAM_TEST_GHOSTS_H
#define SEAM_TEST_GHOSTS_H

#include "subject.h"

/* Every rank's n leaves hang from the next rank's roots, in reverse, so that they are packed. */
seam_sf *ghost_forest(const setting *s, int64_t n);

/* Split calls in flight. Their arrays are mapped, so that they leave no trace in the heap. */
typedef struct {
  int64_t n, bytes; /* ghosts, and the size of all arrays */
  int calls, components;
  int64_t *roots, *leaves;
  seam_request **requests;
} burst;

burst begin_burst(seam_sf *sf, int64_t n, int calls, int components);

/* Waits for the calls, checks them, and zeroes the burst. Takes one that is zero already. */
void end_burst(burst *b);

/* Enough blocking calls for a plan to see that a burst is over. */
void settle(seam_sf *sf, int64_t n, int components);

#endif
