/* As much of MPI between threads as a channel uses. Only a message orders two threads: a lock
 * here would hide the races that the test looks for. */
#include "machine.h"

#include <sched.h>

enum { REDUCTION_TAG = -7, MOST_RECEIVES = 64 };

typedef struct message {
  _Atomic(struct message *) next;
  int tag;
  bool taken;
  size_t bytes;
  char data[];
} message;

typedef struct {
  void *data;
  size_t room, bytes;
  int source, tag;
  enum { FREE, POSTED, DONE } state;
} receive;

/* By receiver and sender. Each list starts with a message that is spent. */
static message first[RANKS][RANKS];
static _Thread_local message *oldest_from[RANKS], *newest_to[RANKS];
static _Thread_local receive receives[MOST_RECEIVES], *posted[MOST_RECEIVES];
static _Thread_local int nposted;

static size_t bytes_of(int count, MPI_Datatype type) {
  return (size_t)count * (type == MPI_BYTE ? 1 : type == MPI_INT64_T ? 8 : 4);
}

static message *next_of(message *m) { return atomic_load_explicit(&m->next, memory_order_acquire); }

static message *find(int source, int tag) {
  message *spent = &first[this_rank][source], **oldest = &oldest_from[source], *m = NULL;
  if (!*oldest) *oldest = spent;
  for (; (m = next_of(*oldest)) && m->taken; *oldest = m)
    if (*oldest != spent) free(*oldest);
  while (m && (m->taken || m->tag != tag)) m = next_of(m);
  return m;
}

/* A receive may not overtake an older one that wants the same message. */
static void deliver(void) {
  int waiting = 0;
  for (int i = 0; i < nposted; i++) {
    receive *r = posted[i];
    message *m = find(r->source, r->tag);
    for (int j = 0; j < waiting; j++)
      if (posted[j]->source == r->source && posted[j]->tag == r->tag) m = NULL;
    if (!m) {
      posted[waiting++] = r;
      continue;
    }
    if (m->bytes > r->room) abort();
    memcpy(r->data, m->data, r->bytes = m->bytes);
    m->taken = true;
    r->state = DONE;
  }
  nposted = waiting;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request) {
  (void)comm;
  message *m = calloc(1, sizeof *m + bytes_of(count, type));
  m->tag = tag;
  m->bytes = bytes_of(count, type);
  memcpy(m->data, data, m->bytes);
  message *last = newest_to[to] ? newest_to[to] : &first[to][this_rank];
  atomic_store_explicit(&last->next, m, memory_order_release);
  newest_to[to] = m;
  *request = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
              MPI_Request *request) {
  (void)comm;
  intptr_t i = 0;
  while (receives[i].state != FREE)
    if (++i == MOST_RECEIVES) abort();
  receives[i] = (receive){data, bytes_of(count, type), 0, source, tag, POSTED};
  posted[nposted++] = &receives[i];
  *request = (MPI_Request)i;
  return MPI_SUCCESS;
}

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
  *done = *request == MPI_REQUEST_NULL;
  if (*done) return MPI_SUCCESS;
  receive *r = &receives[(intptr_t)*request];
  deliver();
  *done = r->state == DONE;
  if (*done && status != MPI_STATUS_IGNORE) status->MPI_ERROR = (int)r->bytes;
  if (*done) r->state = FREE, *request = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

int MPI_Cancel(MPI_Request *request) {
  receive *r = &receives[(intptr_t)*request];
  int waiting = 0;
  for (int i = 0; i < nposted; i++)
    if (posted[i] != r) posted[waiting++] = posted[i];
  nposted = waiting;
  r->state = DONE;
  return MPI_SUCCESS;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  for (int done = 0; !done; sched_yield()) MPI_Test(request, &done, status);
  return MPI_SUCCESS;
}

int MPI_Testall(int count, MPI_Request requests[], int *done, MPI_Status statuses[]) {
  *done = true;
  for (int i = 0; i < count && *done; i++) MPI_Test(&requests[i], done, &statuses[i]);
  return MPI_SUCCESS;
}

int MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count) {
  (void)type;
  *count = status->MPI_ERROR; /* where MPI_Test put it */
  return MPI_SUCCESS;
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *found, MPI_Status *status) {
  (void)comm, (void)status;
  deliver();
  *found = find(source, tag) != NULL;
  return MPI_SUCCESS;
}

int MPI_Request_free(MPI_Request *request) {
  return *request == MPI_REQUEST_NULL ? MPI_SUCCESS : MPI_ERR_REQUEST;
}

int MPI_Iallreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request) {
  if (in != MPI_IN_PLACE || count > 4 || type != MPI_INT64_T || (op != MPI_MIN && op != MPI_BOR))
    abort();
  int64_t *folded = out, theirs[4];
  for (int to = 0; to < RANKS; to++)
    MPI_Isend(folded, count, type, to, REDUCTION_TAG, comm, request);
  for (int source = 0; source < RANKS; source++) {
    MPI_Irecv(theirs, count, type, source, REDUCTION_TAG, comm, request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
      folded[i] = op == MPI_BOR ? folded[i] | theirs[i] : LESSER(folded[i], theirs[i]);
  }
  return MPI_SUCCESS;
}

int MPI_Comm_get_attr(MPI_Comm comm, int key, void *value, int *found) {
  (void)comm, (void)key, (void)value;
  *found = 0;
  return MPI_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
