/* What the soak tests share. */
#ifndef SEAM_TEST_SOAK_H
#define SEAM_TEST_SOAK_H

#include "harness.h"

/* Delays this rank at random, and now and then renews the harness's time limit. */
void dawdle(uint64_t *random);

#endif
