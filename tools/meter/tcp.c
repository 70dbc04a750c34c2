/* Open MPI writes each message to its socket with one writev, header included. Its launcher's
 * traffic goes through another thread, and is not counted. */
#include "meter.h"

#include <malloc.h>
#include <mpi.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

const bool meter_is_simulated = false;

static _Thread_local cost spent;
static int64_t heap_before;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
ssize_t writev(int descriptor, const struct iovec *parts, int count) {
  const ssize_t written = syscall(SYS_writev, descriptor, parts, count);
  spent.messages += written > 0;
  spent.bytes += written > 0 ? written : 0;
  return written;
}

/* Connects every pair of ranks, so that no reading or timing pays for that. */
void meter_start(void) {
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int step = 1; step <= size / 2; step++)
    MPI_Sendrecv(NULL, 0, MPI_BYTE, (rank + step) % size, 0, NULL, 0, MPI_BYTE,
                 (rank + size - step) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  meter_read();
}

cost meter_read(void) {
  const struct mallinfo2 heap = mallinfo2();
  cost result = spent;
  result.kept = (int64_t)(heap.uordblks + heap.hblkhd) - heap_before;
  heap_before += result.kept;
  spent = (cost){0};
  return result;
}

void meter_set_timing(meter_timing wanted) { (void)wanted; }
