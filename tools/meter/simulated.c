/* The linker routes a simulated program's calls here, to be counted and charged. cluster.xml has
 * the rest of the model. */
#include "meter.h"
#include "shared_memory.h"

#include <malloc.h>
#include <math.h>
#include <mpi.h>
#include <smpi_helpers_internal.h>
#include <stdlib.h>
#include <time.h>

/* Nanoseconds that a message takes of its sender's time, and again of its receiver's. */
enum { OVERHEAD_BETWEEN_NODES = 1000, OVERHEAD_WITHIN_NODE = 100 };
static const int64_t poll_nanoseconds[] = {
    [METER_COARSE] = 2000, [METER_FINE] = 100, [METER_UNTIMED] = 50000};

const bool meter_is_simulated = true;

static cost spent;
static int world_rank, ranks_per_node;
static meter_timing timing;
static int64_t last_activity, shared_before;

static int64_t now(void) { return llround(PMPI_Wtime() * 1e9); }

static void pass_time(int64_t nanoseconds) {
  smpi_nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
}

void meter_start(void) {
  MPI_Comm node;
  PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  PMPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  PMPI_Comm_size(node, &ranks_per_node);
  PMPI_Comm_free(&node);
  PMPI_Bcast(&ranks_per_node, 1, MPI_INT, 0, MPI_COMM_WORLD); /* the last node may have fewer */
  meter_read();
}

void meter_set_timing(meter_timing wanted) { timing = wanted; }

/* Simulated time stands still while a rank polls, unless it sleeps. Ranks that wake together are
 * quicker to simulate, as are fewer polls in a long wait. */
int __wrap_sched_yield(void) {
  const int64_t time = now();
  int64_t interval = poll_nanoseconds[timing];
  while (interval * (timing == METER_FINE ? 256 : 8) < time - last_activity) interval *= 2;
  pass_time(interval - time % interval);
  return 0;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
  (void)clock;
  *time = (struct timespec){1 + now() / 1000000000, now() % 1000000000};
  return 0;
}

/* ---- The heap ---- */

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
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
void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  return counted(__real_aligned_alloc(alignment, size));
}
void __wrap_free(void *memory) { __real_free(uncounted(memory)); }

/* ---- Messages ---- */

/* SimGrid loses an unbuffered send whose request is freed, so those are kept until they end. */
static MPI_Request freed[1024];
static size_t nfreed;

static void end_freed_requests(void) {
  size_t pending = 0;
  for (size_t i = 0; i < nfreed; i++) {
    int done = 0;
    PMPI_Test(&freed[i], &done, MPI_STATUS_IGNORE);
    if (!done) freed[pending++] = freed[i];
  }
  nfreed = pending;
}

int __wrap_MPI_Request_free(MPI_Request *request) {
  if (nfreed == sizeof freed / sizeof(MPI_Request)) end_freed_requests();
  if (nfreed == sizeof freed / sizeof(MPI_Request)) return MPI_ERR_REQUEST;
  freed[nfreed++] = *request;
  *request = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

/* SimGrid does not say that a null request is done, unless it is asked for a status. */
int __wrap_MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
  *done = 1;
  return PMPI_Test(request, done, status);
}

/* SimGrid keeps each message that a test ended in a list, which it searches at every later one. So
 * where Seam's set-up polls for one request, it blocks instead. */
int __wrap_waiter_complete(const void *waiter, MPI_Request *request) {
  (void)waiter;
  if (PMPI_Wait(request, MPI_STATUS_IGNORE) != MPI_SUCCESS) abort();
  return 0;
}

int __wrap_progress_wait(const void *team, MPI_Request *request) {
  return __wrap_waiter_complete(team, request);
}

cost meter_read(void) {
  end_freed_requests();
  cost result = spent;
  result.shared = meter_shared_bytes() - shared_before;
  shared_before += result.shared;
  spent = (cost){0};
  last_activity = now();
  return result;
}

static int64_t bytes_of(int count, MPI_Datatype type) {
  int size = 0;
  PMPI_Type_size(type, &size);
  return (int64_t)count * size;
}

static bool is_remote(MPI_Comm comm, int peer) {
  if (peer == MPI_ANY_SOURCE) return true;
  MPI_Group group, world;
  PMPI_Comm_group(comm, &group);
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  int in_world = 0;
  PMPI_Group_translate_ranks(group, 1, &peer, world, &in_world);
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return in_world / ranks_per_node != world_rank / ranks_per_node;
}

/* Returns whether the peer is on another node. */
static bool charge_overhead(MPI_Comm comm, int peer) {
  if (peer == MPI_PROC_NULL) return false;
  const bool remote = is_remote(comm, peer);
  pass_time(remote ? OVERHEAD_BETWEEN_NODES : OVERHEAD_WITHIN_NODE);
  last_activity = now();
  return remote;
}

static void charge_send(int count, MPI_Datatype type, int to, MPI_Comm comm) {
  if (to == MPI_PROC_NULL) return;
  spent.sends++;
  spent.sent_bytes += bytes_of(count, type);
  if (!charge_overhead(comm, to)) return;
  spent.messages++;
  spent.bytes += bytes_of(count, type);
}

#define MESSAGE int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm

int __wrap_MPI_Send(const void *data, MESSAGE) {
  charge_send(count, type, peer, comm);
  return PMPI_Send(data, count, type, peer, tag, comm);
}

int __wrap_MPI_Isend(const void *data, MESSAGE, MPI_Request *request) {
  charge_send(count, type, peer, comm);
  return PMPI_Isend(data, count, type, peer, tag, comm, request);
}

int __wrap_MPI_Issend(const void *data, MESSAGE, MPI_Request *request) {
  charge_send(count, type, peer, comm);
  return PMPI_Issend(data, count, type, peer, tag, comm, request);
}

int __wrap_MPI_Recv(void *data, MESSAGE, MPI_Status *status) {
  charge_overhead(comm, peer);
  return PMPI_Recv(data, count, type, peer, tag, comm, status);
}

int __wrap_MPI_Irecv(void *data, MESSAGE, MPI_Request *request) {
  charge_overhead(comm, peer);
  return PMPI_Irecv(data, count, type, peer, tag, comm, request);
}

/* ---- MPI's collectives ----
 * Each is charged as recursive doubling: one message a stage, which in an all-gather doubles. The
 * non-blocking ones block, as SimGrid's own send from every rank to every other. */

static int charge_collective(MPI_Comm comm, int64_t bytes, bool gathers) {
  int size = 0, rank = 0;
  PMPI_Comm_size(comm, &size);
  PMPI_Comm_rank(comm, &rank);
  spent.collectives++;
  int64_t overhead = 0;
  for (int step = 1; step < size; step *= 2) {
    const bool remote = is_remote(comm, (rank ^ step) < size ? rank ^ step : size - 1);
    overhead += 2 * (remote ? OVERHEAD_BETWEEN_NODES : OVERHEAD_WITHIN_NODE);
    spent.messages += remote;
    spent.bytes += remote ? bytes * (gathers ? step : 1) : 0;
  }
  pass_time(overhead);
  last_activity = now();
  return size;
}

static int completed(int code, MPI_Request *request) {
  *request = MPI_REQUEST_NULL;
  return code;
}

#define REDUCTION const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm

/* Messages take most of a simulation's time, so an untimed one goes up and down a tree. */
int __wrap_MPI_Allreduce(REDUCTION) {
  if (timing == METER_UNTIMED && comm == MPI_COMM_WORLD && in == MPI_IN_PLACE) {
    const int code =
        PMPI_Reduce(world_rank ? out : in, world_rank ? NULL : out, count, type, op, 0, comm);
    return code == MPI_SUCCESS ? PMPI_Bcast(out, count, type, 0, comm) : code;
  }
  charge_collective(comm, bytes_of(count, type), false);
  return PMPI_Allreduce(in, out, count, type, op, comm);
}

int __wrap_MPI_Iallreduce(REDUCTION, MPI_Request *request) {
  return completed(__wrap_MPI_Allreduce(in, out, count, type, op, comm), request);
}

int __wrap_MPI_Ibarrier(MPI_Comm comm, MPI_Request *request) {
  charge_collective(comm, 0, false);
  return completed(PMPI_Barrier(comm), request);
}

int __wrap_MPI_Ibcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm,
                      MPI_Request *request) {
  charge_collective(comm, bytes_of(count, type), false);
  return completed(PMPI_Bcast(data, count, type, root, comm), request);
}

int __wrap_MPI_Iallgather(const void *in, int count, MPI_Datatype type, void *out, int out_count,
                          MPI_Datatype out_type, MPI_Comm comm, MPI_Request *request) {
  charge_collective(comm, bytes_of(out_count, out_type), true);
  return completed(PMPI_Allgather(in, count, type, out, out_count, out_type, comm), request);
}

/* Even the blocking scan is quadratic in SimGrid. Seam scans one sum of 64-bit integers. */
int __wrap_MPI_Iscan(const int64_t *in, int64_t *out, int count, MPI_Datatype type, MPI_Op op,
                     MPI_Comm comm, MPI_Request *request) {
  if (count != 1 || type != MPI_INT64_T || op != MPI_SUM) return MPI_ERR_ARG;
  const int size = charge_collective(comm, sizeof *in, false);
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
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
