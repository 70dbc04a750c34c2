/* Counts what one simulated rank sends and allocates. The linker routes the calls here. */
#ifndef SEAM_TEST_METER_H
#define SEAM_TEST_METER_H

#include <stdint.h>

typedef struct {
  int64_t messages, bytes, collectives;
  int64_t kept, peak; /* bytes of the heap */
} cost;

/* What was spent since the last call. */
cost meter_read(void);

#endif
