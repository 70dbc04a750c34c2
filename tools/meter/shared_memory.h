/* The shared memory of simulated ranks, which all live in one process. */
#ifndef SEAM_TOOLS_METER_SHARED_MEMORY_H
#define SEAM_TOOLS_METER_SHARED_MEMORY_H

#include <stdint.h>

/* In the pages that are in use, of the files that this rank made. */
int64_t meter_shared_bytes(void);

#endif
