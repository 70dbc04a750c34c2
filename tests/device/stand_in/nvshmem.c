/* A stand-in for NVSHMEM's host library, on the stand-in driver's streams and IPC.
 *
 * A non-blocking put reads its source and arrives as late as it may, and out of order. PEs are
 * numbered against the ranks. With STAND_IN_SHARES_GPUS set it acts as on a GPU that several
 * processes share without MPS. */
#include "driver.h"
#include "transport/gpu/nvshmem_api.h"

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>

NVSHMEM_CALLS(DECLARE_OWN)

enum { MOST_PES = 8, MOST_PUTS = 256, WITH_MPI = 2, STARTED = 2, BOOTSTRAPPED = 1 };

typedef struct object {
  struct object *next;
  size_t bytes;
  char *at[MOST_PES];
} object;

typedef struct {
  char *to;
  const char *from;
  size_t bytes;
  _Atomic uint64_t *signal;
  uint64_t value;
} put;

typedef struct {
  _Atomic uint64_t *words[MOST_PES];
  int count;
  uint64_t least;
} wait;

static MPI_Comm comm;
static int status, me, count;
static object *objects;
static void *arrivals; /* each PE's count of barriers */
static uint64_t barriers;
static _Atomic uint64_t barriers_passed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static put pending[MOST_PUTS];
static int npending;

int nvshmemx_init_status(void) { return status; }
int nvshmem_my_pe(void) { return me; }
int nvshmem_n_pes(void) { return count; }

/* As the real thing where no device is current, it finishes starting at the first allocation. */
int nvshmemx_hostlib_init_attr(unsigned flags, void *const *attributes) {
  NEED(flags == WITH_MPI && !status, 1);
  MPI_Comm given = *(MPI_Comm *)attributes[1];
  PMPI_Comm_rank(given, &me);
  PMPI_Comm_size(given, &count);
  me = count - 1 - me;
  status = BOOTSTRAPPED;
  return count > MOST_PES || PMPI_Comm_split(given, 0, me, &comm);
}

static void *allocate(size_t bytes) {
  struct {
    ipc_handle handle;
    size_t bytes;
  } all[MOST_PES];
  object *o = calloc(1, sizeof *o);
  RULE(!stand_in_allocate((void **)&o->at[me], (bytes / IPC_ALIGNMENT + 1) * IPC_ALIGNMENT) &&
           !stand_in_get_handle(&all[me].handle, o->at[me]),
       "a device is current for an allocation");
  all[me].bytes = o->bytes = bytes;
  PMPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, sizeof *all, MPI_BYTE, comm);
  for (int pe = 0; pe < count; pe++) {
    RULE(all[pe].bytes == bytes, "all PEs allocate the same size");
    RULE(pe == me || !stand_in_open_handle((void **)&o->at[pe], all[pe].handle, 1), "PEs connect");
  }
  o->next = objects;
  objects = o;
  return o->at[me];
}

void *nvshmem_align(size_t alignment, size_t bytes) {
  RULE(status && alignment <= 4096, "NVSHMEM has been started");
  RULE(barriers_passed == barriers, "the barrier in an allocation overlaps no other");
  if (stand_in.refuses_ipc) return NULL;
  if (!arrivals) {
    status = getenv("STAND_IN_SHARES_GPUS") ? HEAP_SHARES_GPUS : STARTED;
    arrivals = allocate(sizeof barriers);
    *(uint64_t *)(void *)stand_in_reach(arrivals, sizeof barriers, DEVICE_MEMORY) = 0;
  }
  return allocate(bytes);
}

void nvshmem_free(void *memory) {
  object **link = &objects;
  while (*link && (*link)->at[me] != memory) link = &(*link)->next;
  object *o = *link;
  RULE(o, "only symmetric memory is freed");
  RULE(barriers_passed == barriers, "the barrier in a release overlaps no other");
  for (int pe = 0; pe < count; pe++) RULE(pe == me || !stand_in_close_handle(o->at[pe]), "it ends");
  PMPI_Barrier(comm);
  RULE(!stand_in_release(memory), "its device is current when memory is freed");
  *link = o->next;
  free(o);
}

/* The real one runs a barrier on its own stream, and exits if that fails. */
void nvshmemx_hostlib_finalize(void) {
  int device = stand_in_state.current;
  stand_in_examine(arrivals, &device);
  RULE(device == stand_in_state.current, "NVSHMEM ends with the context current that it began in");
  if (arrivals) nvshmem_free(arrivals);
  PMPI_Comm_free(&comm);
  status = HEAP_NOT_STARTED;
}

static void *symmetric(const void *address, size_t bytes, int pe) {
  const object *o = objects;
  while (o && (uintptr_t)address - (uintptr_t)o->at[me] >= o->bytes) o = o->next;
  RULE(o && (const char *)address + bytes <= o->at[me] + o->bytes && pe >= 0 && pe < count,
       "both ends of a put, and a signal, lie within one symmetric object");
  return stand_in_reach(o->at[pe] + ((const char *)address - o->at[me]), bytes, DEVICE_MEMORY);
}

static void queue(void *stream, void (*run)(const void *), const void *argument, size_t bytes) {
  const int error = stand_in_enqueue(stream, run, argument, bytes, true);
  RULE(!error || stand_in.fault, "the stream is of the current device");
}

static void run_put(const void *argument) {
  pthread_mutex_lock(&lock);
  RULE(npending < MOST_PUTS, "non-blocking puts are completed by a quiet or a barrier");
  pending[npending++] = *(const put *)argument;
  pthread_mutex_unlock(&lock);
}

static void run_quiet(const void *nothing) {
  (void)nothing;
  pthread_mutex_lock(&lock);
  while (npending > 0) {
    const put *p = &pending[--npending];
    memcpy(p->to, p->from, p->bytes);
    if (p->signal) *p->signal = p->value;
  }
  pthread_mutex_unlock(&lock);
}

static void run_wait(const void *argument) {
  const wait *w = argument;
  for (int i = 0; i < w->count; i++)
    for (unsigned polls = 0; *w->words[i] < w->least;) stand_in_pause(&polls);
}

void nvshmemx_putmem_signal_nbi_on_stream(void *to, const void *from, size_t bytes,
                                          uint64_t *signal, uint64_t value, int operation, int pe,
                                          void *stream) {
  RULE(operation == HEAP_SIGNAL_SET && (uintptr_t)signal % 8 == 0, "a signal is an aligned word");
  const put p = {symmetric(to, bytes, pe), symmetric(from, bytes, me), bytes,
                 signal ? symmetric(signal, sizeof *signal, pe) : NULL, value};
  queue(stream, run_put, &p, sizeof p);
}

void nvshmemx_putmem_nbi_on_stream(void *to, const void *from, size_t bytes, int pe, void *stream) {
  nvshmemx_putmem_signal_nbi_on_stream(to, from, bytes, NULL, 0, HEAP_SIGNAL_SET, pe, stream);
}

void nvshmemx_quiet_on_stream(void *stream) { queue(stream, run_quiet, NULL, 0); }

void nvshmemx_signal_wait_until_on_stream(uint64_t *signal, int comparison, uint64_t value,
                                          void *stream) {
  RULE(status != HEAP_SHARES_GPUS, "nothing waits for a signal on a shared GPU");
  RULE(comparison == HEAP_AT_LEAST, "the stand-in knows this comparison");
  const wait w = {{symmetric(signal, sizeof *signal, me)}, 1, value};
  queue(stream, run_wait, &w, sizeof w);
}

static void pass_barrier(const void *argument) {
  run_wait(argument);
  RULE(++barriers_passed == ((const wait *)argument)->least, "barriers are ordered");
}

void nvshmemx_barrier_all_on_stream(void *stream) {
  wait w = {.count = count, .least = ++barriers};
  for (int pe = 0; pe < count; pe++) w.words[pe] = symmetric(arrivals, sizeof barriers, pe);
  const put arrival = {(char *)arrivals, (char *)arrivals, 0, w.words[me], barriers};
  nvshmemx_quiet_on_stream(stream);
  queue(stream, run_put, &arrival, sizeof arrival);
  nvshmemx_quiet_on_stream(stream);
  queue(stream, pass_barrier, &w, sizeof w);
}
