/* What this process takes from the system, in bytes but for the mappings. */
#ifndef SEAM_TEST_FOOTPRINT_H
#define SEAM_TEST_FOOTPRINT_H

#include <stdint.h>

#define MIB (INT64_C(1) << 20)

typedef struct {
  int64_t resident; /* private pages, and the pages of Seam's shared files, mapped or not */
  int64_t address_space, mappings;
  int64_t heap; /* Seam's own blocks */
} footprint;

footprint footprint_now(void);

/* Fails if the process has grown by more than `most` since `before`. */
void assert_growth_within(footprint before, footprint most);

#endif
