/* The text that devices compile. Each call returns memory to free, or NULL if there is none. */
#ifndef SEAM_DEVICE_SOURCE_H
#define SEAM_DEVICE_SOURCE_H

#include "device/device.h"

/* Kernels for CUDA and HIP, from the files of these names. */
extern const char moves_text[], slots_text[], tick_text[];

char *source_with_prelude(const device *d, const char *source);

/* The operations that solvers use most get a kernel of their own. The rest share one for each lane
 * type, which 0 stands for, so that a program compiles few. */
int source_fixed_op(lane_type lane, int op);

/* Both without the prelude. */
char *source_of_fold(lane_type lane, int fixed_op);
char *source_of_collective(void);

#endif
