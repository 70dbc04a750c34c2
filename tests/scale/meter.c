#include "meter.h"

#include <malloc.h>
#include <mpi.h>
#include <smpi_helpers_internal.h>

static cost spent;

/* SimGrid loses an unbuffered send whose request is freed, so those wait for the next reading. */
static MPI_Request freed[256];
static size_t nfreed;

int __wrap_MPI_Request_free(MPI_Request *request) {
  if (nfreed == sizeof freed / sizeof(MPI_Request)) return MPI_ERR_REQUEST;
  freed[nfreed++] = *request;
  *request = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

cost meter_read(void) {
  while (nfreed > 0) PMPI_Wait(&freed[--nfreed], MPI_STATUS_IGNORE);
  const cost result = spent;
  spent = (cost){0};
  return result;
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void __real_free(void *memory);

static void *counted(void *memory) {
  spent.kept += (int64_t)malloc_usable_size(memory);
  if (spent.kept > spent.peak) spent.peak = spent.kept;
  return memory;
}

static void *uncounted(void *memory) {
  spent.kept -= (int64_t)malloc_usable_size(memory);
  return memory;
}

void *__wrap_malloc(size_t size) { return counted(__real_malloc(size)); }
void *__wrap_calloc(size_t count, size_t size) { return counted(__real_calloc(count, size)); }
void *__wrap_realloc(void *old, size_t size) {
  return counted(__real_realloc(uncounted(old), size));
}
void __wrap_free(void *memory) { __real_free(uncounted(memory)); }

/* Simulated time stands still while a rank polls, unless it sleeps. */
int __wrap_sched_yield(void) { return smpi_usleep(100); }

int __wrap_MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                     MPI_Request *request) {
  int size = 0;
  PMPI_Type_size(type, &size);
  spent.messages += to != MPI_PROC_NULL;
  spent.bytes += (int64_t)count * size;
  return PMPI_Isend(data, count, type, to, tag, comm, request);
}

/* Seam tests here only what its peers have begun, and waiting is far quicker to simulate. */
int __wrap_MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
  *done = 1;
  return PMPI_Wait(request, status);
}

/* SimGrid's non-blocking collectives send from every rank to every other, which no real MPI does
 * and which is slow to simulate. simulate.sh picks trees for its blocking ones. */
static int completed(int code, MPI_Request *request) {
  spent.collectives++;
  *request = MPI_REQUEST_NULL;
  return code;
}

int __wrap_MPI_Iallreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                          MPI_Comm comm, MPI_Request *request) {
  return completed(PMPI_Allreduce(in, out, count, type, op, comm), request);
}

int __wrap_MPI_Ibarrier(MPI_Comm comm, MPI_Request *request) {
  return completed(PMPI_Barrier(comm), request);
}

int __wrap_MPI_Iallgather(const void *in, int count, MPI_Datatype type, void *out, int out_count,
                          MPI_Datatype out_type, MPI_Comm comm, MPI_Request *request) {
  return completed(PMPI_Allgather(in, count, type, out, out_count, out_type, comm), request);
}

/* Even the blocking scan is quadratic there. Seam scans one sum of 64-bit integers. */
int __wrap_MPI_Iscan(const int64_t *in, int64_t *out, int count, MPI_Datatype type, MPI_Op op,
                     MPI_Comm comm, MPI_Request *request) {
  if (count != 1 || type != MPI_INT64_T || op != MPI_SUM) return MPI_ERR_ARG;
  int rank = 0, size = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &size);
  *out = *in;
  for (int step = 1; step < size; step *= 2) {
    int64_t below = 0;
    PMPI_Sendrecv(out, 1, type, rank + step < size ? rank + step : MPI_PROC_NULL, INT16_MAX, &below,
                  1, type, rank >= step ? rank - step : MPI_PROC_NULL, INT16_MAX, comm,
                  MPI_STATUS_IGNORE);
    *out += below;
  }
  return completed(MPI_SUCCESS, request);
}
