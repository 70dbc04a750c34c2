/* A stand-in for NCCL and RCCL, on the stand-in driver's streams.
 *
 * It buffers nothing: a send ends only once its receive has taken it all. So operations that are
 * not grouped, or that the ranks queue in different orders, hang as they do in the real thing. */
#include "driver.h"
#include "transport/gpu/nccl_api.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

NCCL_CALLS(DECLARE_OWN)

enum { MOST_RANKS = 8, MOST_OPERATIONS = 64, CHUNK = 1 << 16, INVALID_USAGE = 5 };

typedef struct {
  atomic_size_t filled; /* bytes of the chunk, or 0 */
  size_t total;
  char chunk[CHUNK];
} mailbox;

typedef struct {
  atomic_int joined;
  mailbox boxes[MOST_RANKS][MOST_RANKS];
} shared_state;

typedef struct {
  shared_state *shared;
  int rank, size, device;
  atomic_bool ended, running, captured;
} communicator;

typedef struct {
  mailbox *box;
  char *data;
  size_t bytes, moved;
  bool sends;
} operation;

typedef struct {
  communicator *comm;
  void *stream;
  int count;
  operation operations[MOST_OPERATIONS];
} group;

static group open_group;
static int depth, own_file = -1;
static atomic_int alive;
static void *_Atomic newest;

__attribute__((destructor)) static void check_leaks(void) {
  RULE(alive == 0, "every communicator is destroyed or aborted");
}

const char *ncclGetErrorString(int error) { return (void)error, "an error of the stand-in"; }

int ncclCommGetAsyncError(void *comm, int *error) {
  return *error = comm == newest ? stand_in.network_fault : 0, 0;
}

int ncclGetUniqueId(nccl_id *id) {
  own_file = memfd_create("stand-in", MFD_CLOEXEC);
  (void)snprintf(id->bytes, sizeof id->bytes, "/proc/%d/fd/%d", getpid(), own_file);
  return ftruncate(own_file, sizeof(shared_state));
}

int ncclCommInitRank(void **made, int size, nccl_id id, int rank) {
  RULE(stand_in_state.current >= 0, "a device is current when a communicator is made");
  NEED(size <= MOST_RANKS && rank < size && !stand_in.refuses_ipc, INVALID_USAGE);
  const int file = open(id.bytes, O_RDWR | O_CLOEXEC);
  RULE(file >= 0, "all ranks are given the same id");
  communicator *c = *made = calloc(1, sizeof *c);
  c->shared = mmap(NULL, sizeof(shared_state), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  c->rank = rank;
  c->size = size;
  c->device = stand_in_state.current;
  c->shared->joined++;
  for (unsigned polls = 0; c->shared->joined < size;) stand_in_pause(&polls);
  close(file);
  if (own_file >= 0) close(own_file);
  own_file = -1;
  newest = c;
  alive++;
  return 0;
}

/* As the real thing, it returns only once its graphs are gone. Its memory stays, for the groups
 * that are still queued. */
int ncclCommAbort(void *comm) {
  communicator *c = comm;
  RULE(!atomic_exchange(&c->ended, true), "a communicator ends once");
  for (unsigned polls = 0; c->captured && stand_in_state.graphs > 0;) stand_in_pause(&polls);
  alive--;
  return 0;
}

int ncclCommDestroy(void *comm) {
  RULE(!((communicator *)comm)->running, "a communicator is idle when it is destroyed");
  return ncclCommAbort(comm);
}

static void move_chunk(operation *o) {
  const size_t filled = o->box->filled;
  if (o->sends && filled == 0 && o->moved < o->bytes) {
    const size_t bytes = o->bytes - o->moved < CHUNK ? o->bytes - o->moved : CHUNK;
    memcpy(o->box->chunk, o->data + o->moved, bytes);
    o->box->total = o->bytes;
    o->box->filled = bytes;
    o->moved += bytes;
  } else if (!o->sends && filled > 0 && o->moved < o->bytes) {
    RULE(o->box->total == o->bytes, "a send and its receive have the same count");
    memcpy(o->data + o->moved, o->box->chunk, filled);
    o->box->filled = 0;
    o->moved += filled;
  }
}

static void run_group(const void *argument) {
  group g = *(const group *)argument;
  RULE(!atomic_exchange(&g.comm->running, true), "a communicator's groups are ordered");
  for (unsigned polls = 0; !g.comm->ended; stand_in_pause(&polls)) {
    bool done = true;
    for (operation *o = g.operations; o < g.operations + g.count; o++) {
      const size_t before = o->moved;
      move_chunk(o);
      if (o->moved > before) polls = 0;
      done = done && o->moved == o->bytes && (!o->sends || o->box->filled == 0);
    }
    if (done) break;
  }
  g.comm->running = false;
}

int ncclGroupStart(void) { return depth++, 0; }

int ncclGroupEnd(void) {
  NEED(depth > 0, INVALID_USAGE);
  if (--depth > 0 || open_group.count == 0) return 0;
  const int error =
      stand_in_enqueue(open_group.stream, run_group, &open_group, sizeof open_group, true);
  open_group.count = 0;
  return error != 0;
}

static int add(const void *data, size_t count, int type, int peer, communicator *c, void *stream,
               bool sends) {
  RULE(!c->ended, "a communicator is not used after its end");
  RULE(count > 0, "both ends skip an empty message, on which some versions hang");
  RULE(stand_in_state.current == c->device, "the communicator's device is current");
  RULE(!open_group.count || (open_group.comm == c && open_group.stream == stream),
       "a group has one communicator and one stream");
  char *place = stand_in_reach(data, count, DEVICE_MEMORY);
  RULE(place, "a buffer is device memory, and long enough");
  NEED(type == NCCL_BYTES && peer >= 0 && peer < c->size, INVALID_USAGE);
  mailbox *box = &c->shared->boxes[sends ? c->rank : peer][sends ? peer : c->rank];
  for (int i = 0; i < open_group.count; i++)
    RULE(open_group.operations[i].box != box, "a group has one message to each peer");
  ncclGroupStart();
  c->captured |= stand_in_state.captures > 0;
  open_group.comm = c;
  open_group.stream = stream;
  open_group.operations[open_group.count++] = (operation){box, place, count, 0, sends};
  return ncclGroupEnd();
}

int ncclSend(const void *data, size_t count, int type, int peer, void *comm, void *stream) {
  return add(data, count, type, peer, comm, stream, true);
}

int ncclRecv(void *data, size_t count, int type, int peer, void *comm, void *stream) {
  return add(data, count, type, peer, comm, stream, false);
}
