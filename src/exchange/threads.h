/* OpenMP threads, through a module that is loaded only if the options ask for them. */
#ifndef SEAM_EXCHANGE_THREADS_H
#define SEAM_EXCHANGE_THREADS_H

#include "base/error.h"

seam_status threads_load(void);

/* Once loaded: calls `run` for each i below `count`, the same i always on the same thread. */
void threads_share(size_t count, void (*run)(const void *work, size_t i), const void *work);

#endif
