/* A stand-in for OpenSHMEM 1.5: its put-with-signal, on top of the real 1.4 library. */
#pragma GCC system_header
#include_next <shmem.h>

#include <stdlib.h>

#undef OSHMEM_MAJOR_VERSION
#undef SHMEM_MINOR_VERSION
#undef SHMEM_SIGNAL_SET
#define SHMEM_MINOR_VERSION 5
#define SHMEM_SIGNAL_SET 99

static inline void stand_in_put_signal(void *to, const void *from, size_t bytes, uint64_t *flag,
                                       uint64_t value, int op, int pe) {
  if (op != SHMEM_SIGNAL_SET) abort();
  shmem_putmem(to, from, bytes, pe);
  shmem_fence();
  shmem_ulonglong_atomic_set((void *)flag, value, pe);
  shmem_quiet();
}

/* So that a test fails if the older path is taken. */
static inline void stand_in_refuse(void *to, const void *from, size_t bytes, int pe) { abort(); }

#define shmem_putmem_signal stand_in_put_signal
#define shmem_putmem_nbi stand_in_refuse
