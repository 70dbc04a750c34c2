/* A node whose ranks are threads. ThreadSanitizer knows memory by its address, so they share one
 * mapping of each block and window. */
#ifndef SEAM_TEST_MACHINE_H
#define SEAM_TEST_MACHINE_H

#include "transport/window.h"

enum { RANKS = 3 };

extern _Thread_local int this_rank;
extern int ranks_per_node;

extern const window_kind plain_window;

#endif
