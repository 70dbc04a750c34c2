/* The parts of NVSHMEM's host library that Seam calls. The tests compare them with its headers. */
#ifndef SEAM_TRANSPORT_GPU_NVSHMEM_API_H
#define SEAM_TRANSPORT_GPU_NVSHMEM_API_H

#include <stddef.h>
#include <stdint.h>

/* clang-format off */
/* X(result, symbol, parameters) */
#define NVSHMEM_CALLS(X)                                                                           \
  X(int, nvshmemx_init_status, (void))                                                             \
  X(int, nvshmem_my_pe, (void))                                                                    \
  X(int, nvshmem_n_pes, (void))                                                                    \
  X(void *, nvshmem_align, (size_t, size_t))                                                       \
  X(void, nvshmem_free, (void *))                                                                  \
  X(void, nvshmemx_putmem_nbi_on_stream, (void *, const void *, size_t, int, void *))              \
  X(void, nvshmemx_putmem_signal_nbi_on_stream,                                                    \
    (void *, const void *, size_t, uint64_t *, uint64_t, int, int, void *))                        \
  X(void, nvshmemx_quiet_on_stream, (void *))                                                      \
  X(void, nvshmemx_signal_wait_until_on_stream, (uint64_t *, int, uint64_t, void *))               \
  X(void, nvshmemx_barrier_all_on_stream, (void *))

/* X(name, the vendor's name, value) */
#define NVSHMEM_CONSTANTS(X)                                                                       \
  X(HEAP_NOT_STARTED, NVSHMEM_STATUS_NOT_INITIALIZED, 0)                                           \
  X(HEAP_SHARES_GPUS, NVSHMEM_STATUS_LIMITED_MPG, 3)                                               \
  X(HEAP_SIGNAL_SET, NVSHMEM_SIGNAL_SET, 9)                                                        \
  X(HEAP_AT_LEAST, NVSHMEM_CMP_GE, 5)
/* clang-format on */

#define NVSHMEM_CONSTANT(name, theirs, value) name = (value),
enum { NVSHMEM_CONSTANTS(NVSHMEM_CONSTANT) };

#endif
