/* Preloaded, this makes an MPI take the stand-in driver's device pointers, and say so. As the real
 * ones do, it reads and writes them at once, and knows nothing of streams. */
#include "driver.h"

#include <dlfcn.h>
#include <mpi.h>

int MPIX_Query_cuda_support(void) { return 1; }
int MPIX_Query_rocm_support(void) { return 1; }

static void *reach(const void *data, int bytes) {
  int device = 0;
  if (stand_in_examine(data, &device) != DEVICE_MEMORY) return (void *)data;
  RULE(device == stand_in_state.current, "a buffer's device is current");
  void *place = stand_in_reach(data, (size_t)bytes, DEVICE_MEMORY);
  RULE(place, "a buffer is long enough");
  stand_in.mpi_bytes += bytes;
  return place;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
#define PARAMETERS int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *r
#define WRAP(name, buffer)                                                                         \
  int PMPI_##name(buffer data, PARAMETERS) {                                                       \
    static __typeof__(PMPI_##name) *real;                                                          \
    if (!real) real = (__typeof__(real))dlsym(RTLD_NEXT, "PMPI_" #name);                           \
    return real(reach(data, count), count, type, peer, tag, comm, r);                              \
  }                                                                                                \
  int MPI_##name(buffer data, PARAMETERS) __attribute__((alias("PMPI_" #name)));
WRAP(Isend, const void *)
WRAP(Irecv, void *)

int PMPI_Iprobe(int peer, int tag, MPI_Comm comm, int *found, MPI_Status *status) {
  static __typeof__(PMPI_Iprobe) *real;
  if (!real) real = (__typeof__(real))dlsym(RTLD_NEXT, "PMPI_Iprobe");
  RULE(stand_in.mpi_bytes == 0 || stand_in_state.current >= 0,
       "a device is current in any call that may move its messages");
  return real(peer, tag, comm, found, status);
}
int MPI_Iprobe(int, int, MPI_Comm, int *, MPI_Status *) __attribute__((alias("PMPI_Iprobe")));
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
