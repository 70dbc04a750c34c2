#include "openshmem.h"

#include <shmem.h>

/* Open MPI 4 lacks the uint64 form. */
static void set(uint64_t *flag, uint64_t value, int pe) {
  shmem_ulonglong_atomic_set((void *)flag, value, pe);
}

static bool equals(uint64_t *flag, uint64_t value) {
  return shmem_uint64_test(flag, SHMEM_CMP_EQ, value);
}

/* Open MPI 5 declares put-with-signal, but its routine only reports that it is not implemented. */
#if SHMEM_MAJOR_VERSION * 100 + SHMEM_MINOR_VERSION >= 105 && !defined(OSHMEM_MAJOR_VERSION)
static void put_signal(void *to, const void *from, size_t bytes, uint64_t *flag, uint64_t value,
                       int pe) {
  shmem_putmem_signal(to, from, bytes, flag, value, SHMEM_SIGNAL_SET, pe);
}
#define PUT_SIGNAL put_signal
#else
#define PUT_SIGNAL NULL
#endif

const openshmem_module seam_openshmem_module = {.my_pe = shmem_my_pe,
                                                .n_pes = shmem_n_pes,
                                                .align = shmem_align,
                                                .free = shmem_free,
                                                .put_nbi = shmem_putmem_nbi,
                                                .fence = shmem_fence,
                                                .quiet = shmem_quiet,
                                                .set = set,
                                                .equals = equals,
                                                .put_signal = PUT_SIGNAL};
