/* The parts of NCCL and RCCL that Seam calls. The tests compare them with NCCL's header. */
#ifndef SEAM_TRANSPORT_GPU_NCCL_API_H
#define SEAM_TRANSPORT_GPU_NCCL_API_H

#include <stddef.h>

typedef struct {
  char bytes[128];
} nccl_id;

/* clang-format off */
/* X(result, symbol, parameters) */
#define NCCL_CALLS(X)                                                                              \
  X(int, ncclGetUniqueId, (nccl_id *))                                                             \
  X(int, ncclCommInitRank, (void **, int, nccl_id, int))                                           \
  X(int, ncclCommDestroy, (void *))                                                                \
  X(int, ncclCommAbort, (void *))                                                                  \
  X(int, ncclCommGetAsyncError, (void *, int *))                                                   \
  X(const char *, ncclGetErrorString, (int))                                                       \
  X(int, ncclGroupStart, (void))                                                                   \
  X(int, ncclGroupEnd, (void))                                                                     \
  X(int, ncclSend, (const void *, size_t, int, int, void *, void *))                               \
  X(int, ncclRecv, (void *, size_t, int, int, void *, void *))

/* X(name, the vendor's name, value) */
#define NCCL_CONSTANTS(X)                                                                          \
  X(NCCL_BYTES, ncclUint8, 1)                                                                      \
  X(NCCL_IN_PROGRESS, ncclInProgress, 7)
/* clang-format on */

#define NCCL_CONSTANT(name, theirs, value) name = (value),
enum { NCCL_CONSTANTS(NCCL_CONSTANT) };

#endif
