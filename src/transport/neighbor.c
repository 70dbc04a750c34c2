/* The neighbor transport: one MPI_Ineighbor_alltoallw a call, on a communicator of the plan's own.
 *
 * Both ends must give a collective the same sizes, even if they make different calls. So each block
 * announces the room in the next one, and a call's collective is posted once the one before has
 * ended. The room is what the call before last needed, which also suits calls that alternate. A
 * payload that does not fit goes by stream, as does a farewell. */
#include "transport/errand.h"
#include "transport/stream.h"

enum { FIRST_WIDTH = sizeof(double), POLLS_PER_PROBE = 32 };

typedef struct {
  signature signature;
  _Alignas(PAYLOAD_ALIGNMENT) uint32_t next_room;
  bool overflows;
} block;

/* What one call sends to and receives from one peer. */
typedef struct {
  packet *out, *in;
  MPI_Aint in_offset;
} overflow;

typedef struct call {
  buffer out, in;
  enum { COMPOSED, QUEUED, POSTED, SWAPPED, COMPLETE } stage;
  bool released;
  struct call *next, *next_made;
  overflow peers[];
} call;

/* One direction of the collective, an entry a peer. */
typedef struct {
  int *counts;
  MPI_Aint *offsets;
  uint32_t *rooms; /* for the next collective's payloads */
} side;

typedef struct {
  channel base;
  errand errand;
  stream_set streams;
  bool counted;
  MPI_Comm comm;
  MPI_Request request;
  MPI_Datatype *types;
  side out, in;
  uint32_t (*planned)[2];       /* the rooms of the next two calls to be composed */
  uint64_t posted, most_posted; /* here, and on any rank once all have closed */
  unsigned polls;
  call *made, *spare, *queue, **queue_end;
  call *swapping, *filler;
} neighborhood;

static block *block_at(const buffer *b, size_t offset) {
  return (block *)(void *)((char *)b->data + offset);
}

static uint32_t room_for(const stream *s, size_t bytes) {
  return bytes > s->piece_limit ? 0 : (uint32_t)round_up(bytes, PAYLOAD_ALIGNMENT);
}

static seam_status take_call(neighborhood *n, call **taken) {
  if (!n->spare) {
    call *k = allocate_zeroed(1, sizeof *k + (size_t)n->streams.count * sizeof *k->peers);
    if (!k) return SEAM_ERR_MEMORY;
    k->next_made = n->made;
    n->made = n->spare = k;
  }
  call *k = *taken = n->spare;
  n->spare = k->next;
  k->stage = COMPOSED;
  k->released = false;
  return SEAM_OK;
}

static void recycle(neighborhood *n, call *k) {
  for (int i = 0; i < n->streams.count; i++) {
    stream_discard(&n->streams.at[i], &k->peers[i].out);
    stream_return(&n->streams.at[i], &k->peers[i].in);
  }
  k->next = n->spare;
  n->spare = k;
}

static seam_status acquire(channel *c, transfer *x) {
  neighborhood *n = (neighborhood *)c;
  call *k = x->state = NULL;
  TRY(take_call(n, &k));
  x->state = k;
  size_t at = 0;
  for (int i = 0; i < n->streams.count; i++) at += sizeof(block) + n->planned[i][0];
  TRY(buffer_reserve(&k->out, at));
  at = 0;
  for (int i = 0; i < n->streams.count; i++) {
    parcel *p = &x->parcels[i];
    uint32_t *rooms = n->planned[i];
    block *b = block_at(&k->out, at);
    *b = (block){x->signature, rooms[1], p->out_bytes > rooms[0]};
    if (b->overflows) TRY(stream_compose(&n->streams.at[i], p->out_bytes, &k->peers[i].out));
    p->out = b->overflows ? packet_data(k->peers[i].out) : b + 1;
    at += sizeof *b + rooms[0];
    rooms[0] = rooms[1];
    rooms[1] = room_for(&n->streams.at[i], p->out_bytes);
  }
  return SEAM_OK;
}

/* Sizes one direction by the rooms that were announced. */
static seam_status lay_out(const neighborhood *n, const side *s, buffer *b) {
  size_t at = 0;
  for (int i = 0; i < n->streams.count; i++) {
    s->offsets[i] = (MPI_Aint)at;
    s->counts[i] = (int)(sizeof(block) + s->rooms[i]);
    at += (size_t)s->counts[i];
  }
  return buffer_reserve(b, GREATER(at, 1));
}

static void learn_rooms(const neighborhood *n, const side *s, const buffer *b) {
  for (int i = 0; i < n->streams.count; i++)
    s->rooms[i] = block_at(b, (size_t)s->offsets[i])->next_room;
}

static seam_status post(neighborhood *n, call *k) {
  TRY(lay_out(n, &n->out, &k->out));
  TRY(lay_out(n, &n->in, &k->in));
  for (int i = 0; i < n->streams.count; i++) {
    k->peers[i].in_offset = n->in.offsets[i];
    if (k->peers[i].out) TRY(stream_send(&n->streams.at[i], &k->peers[i].out, n->posted + 1));
  }
  TRY_MPI(MPI_Ineighbor_alltoallw(k->out.data, n->out.counts, n->out.offsets, n->types, k->in.data,
                                  n->in.counts, n->in.offsets, n->types, n->comm, &n->request));
  learn_rooms(n, &n->out, &k->out);
  n->posted++;
  n->swapping = k;
  k->stage = POSTED;
  return SEAM_OK;
}

static seam_status test_collective(neighborhood *n) {
  int ended = 0;
  TRY_MPI(MPI_Test(&n->request, &ended, MPI_STATUS_IGNORE));
  if (!ended) return SEAM_OK;
  learn_rooms(n, &n->in, &n->swapping->in);
  n->swapping->stage = SWAPPED;
  n->swapping = NULL;
  return SEAM_OK;
}

static void close_streams(channel *c, const farewell *last) {
  neighborhood *n = (neighborhood *)c;
  streams_close(&n->streams, last, n->posted);
}

/* A peer that closed holds the collective up for good, and with it every later call. */
static seam_status watch_for_farewells(neighborhood *n, call *k) {
  if (++n->polls % POLLS_PER_PROBE != 0 && !n->streams.team->crowded) return SEAM_OK;
  for (int i = 0; i < n->streams.count; i++) {
    stream *s = &n->streams.at[i];
    if (!k->peers[i].in) TRY(stream_probe(s, n->posted, &k->peers[i].in));
    if (stream_ended(s, n->posted)) close_streams(&n->base, &s->peer_farewell);
  }
  return SEAM_OK;
}

static seam_status advance_call(neighborhood *n, call *k) {
  if (k->stage == QUEUED && !n->streams.closed) TRY(post(n, k));
  if (k->stage == POSTED) TRY(test_collective(n));
  if (k->stage == POSTED) return watch_for_farewells(n, k);
  if (k->stage != SWAPPED) return SEAM_OK;
  bool complete = true;
  for (int i = 0; i < n->streams.count; i++) {
    overflow *o = &k->peers[i];
    if (o->in || !block_at(&k->in, (size_t)o->in_offset)->overflows) continue;
    TRY(stream_receive(&n->streams.at[i], n->posted, &o->in));
    complete = complete && o->in;
  }
  if (complete) k->stage = COMPLETE;
  return SEAM_OK;
}

static seam_status advance(neighborhood *n) {
  for (call *k = NULL; (k = n->queue);) {
    TRY(advance_call(n, k));
    if (k->stage != COMPLETE) break;
    n->queue = k->next;
    if (!n->queue) n->queue_end = &n->queue;
    if (k->released) recycle(n, k);
  }
  return SEAM_OK;
}

static bool keep_posting(channel *c) {
  neighborhood *n = (neighborhood *)c;
  advance(n);
  return n->queue && !n->streams.closed;
}

static seam_status start(channel *c, transfer *x) {
  neighborhood *n = (neighborhood *)c;
  call *k = x->state;
  k->stage = QUEUED;
  k->next = NULL;
  *n->queue_end = k;
  n->queue_end = &k->next;
  return n->queue == k && !n->streams.closed ? post(n, k) : advance(n);
}

static seam_status test(channel *c, transfer *x, bool *done) {
  neighborhood *n = (neighborhood *)c;
  const call *k = x->state;
  if (k->stage != COMPLETE) TRY(advance(n));
  *done = k->stage == COMPLETE || n->streams.closed;
  if (k->stage != COMPLETE) {
    if (*done) transfer_blame(x, n->streams.team->rank, NULL, &n->streams.farewell);
    return SEAM_OK;
  }
  for (int i = 0; i < n->streams.count; i++) {
    const block *b = block_at(&k->in, (size_t)k->peers[i].in_offset);
    x->parcels[i].in = b->overflows ? packet_data(k->peers[i].in) : b + 1;
    x->parcels[i].done = true;
    if (!signatures_match(&b->signature, &x->signature))
      transfer_blame(x, n->streams.at[i].rank, &b->signature, NULL);
  }
  return x->signature.split ? SEAM_OK : streams_delivered(&n->streams, done);
}

static void release(channel *c, transfer *x) {
  call *k = x->state;
  if (!k) return;
  k->released = true;
  if (k->stage == COMPOSED || k->stage == COMPLETE) recycle((neighborhood *)c, k);
}

static seam_status swap_nothing(neighborhood *n) {
  if (!n->filler) TRY(take_call(n, &n->filler));
  buffer *blocks = &n->filler->out;
  TRY(lay_out(n, &n->out, blocks));
  memset(blocks->data, 0, blocks->capacity);
  return post(n, n->filler);
}

static seam_status catch_up(void *work, bool *done) {
  neighborhood *n = work;
  for (;;) {
    if (n->swapping) TRY(test_collective(n));
    *done = !n->swapping && n->posted == n->most_posted;
    if (n->swapping || *done) return SEAM_OK;
    TRY(swap_nothing(n));
  }
}

/* A collective cannot be cancelled, so every rank catches up with the one that posted most. */
static seam_status drain(channel *c) {
  neighborhood *n = (neighborhood *)c;
  TRY(streams_drain(&n->streams));
  int64_t most = (int64_t)n->posted;
  TRY(team_reduce(n->streams.team, &most, 1, MPI_MAX));
  n->most_posted = (uint64_t)most;
  return team_settle(n->streams.team, n->streams.lane.number, catch_up, n);
}

static void free_side(const side *s) {
  free(s->counts);
  free(s->offsets);
  free(s->rooms);
}

static void destroy(channel *c) {
  neighborhood *n = (neighborhood *)c;
  if (n->comm != MPI_COMM_NULL && !mpi_has_ended) MPI_Comm_free(&n->comm);
  if (n->counted) transport_uncount(TRANSPORT_NEIGHBOR);
  for (call *k = n->made, *next = NULL; k; k = next) {
    next = k->next_made;
    free(k->out.data);
    free(k->in.data);
    free(k);
  }
  streams_free(&n->streams);
  free_side(&n->out);
  free_side(&n->in);
  free(n->types);
  free(n->planned);
  free(n);
}

static seam_status allocate_side(const neighborhood *n, side *s, const int64_t *entries) {
  TRY(ALLOCATE(s->counts, n->streams.count));
  TRY(ALLOCATE(s->offsets, n->streams.count));
  TRY(ALLOCATE(s->rooms, n->streams.count));
  for (int i = 0; i < n->streams.count; i++)
    s->rooms[i] = room_for(&n->streams.at[i], (size_t)entries[i] * FIRST_WIDTH);
  return SEAM_OK;
}

static seam_status prepare(neighborhood *n, team *t, const options *o, const peer_layout *peers) {
  static const channel_ops ops = {acquire, start, test, release, close_streams, drain, destroy};
  n->base = (channel){.ops = &ops, .idle = t->size == 1};
  n->comm = MPI_COMM_NULL;
  n->queue_end = &n->queue;
  TRY(streams_create(&n->streams, t, o, peers->count, peers->ranks));
  TRY(transport_count(TRANSPORT_NEIGHBOR));
  n->counted = true;
  TRY(allocate_side(n, &n->out, peers->sent));
  TRY(allocate_side(n, &n->in, peers->received));
  TRY(ALLOCATE(n->types, peers->count));
  TRY(ALLOCATE(n->planned, peers->count));
  for (int i = 0; i < peers->count; i++) {
    n->types[i] = MPI_BYTE;
    n->planned[i][0] = n->planned[i][1] = n->out.rooms[i];
  }
  return SEAM_OK;
}

static seam_status make_graph(neighborhood *n, const peer_layout *peers) {
  /* Equal weights, since compilers take MPI_UNWEIGHTED for an array that is too short. */
  int *weights = n->out.counts;
  for (int i = 0; i < peers->count; i++) weights[i] = 1;
  const int *ranks = peers->count ? peers->ranks : weights;
  const seam_status status = MPI_STATUS_OF(
      MPI_Dist_graph_create_adjacent(n->streams.team->comm, peers->count, ranks, weights,
                                     peers->count, ranks, weights, MPI_INFO_NULL, 0, &n->comm));
  if (status == SEAM_OK) return SEAM_OK;
  n->comm = MPI_COMM_NULL;
  return transport_refuse(TRANSPORT_NEIGHBOR, error_text());
}

static seam_status open_neighbor(team *t, const options *o, const peer_layout *peers, channel **c) {
  neighborhood *n = NULL;
  if (ALLOCATE_ZEROED(n, 1) != SEAM_OK) return lane_open(t, SEAM_ERR_MEMORY, NULL);
  seam_status status = lane_open(t, prepare(n, t, o, peers), &n->streams.lane);
  if (status == SEAM_OK) status = streams_connect(&n->streams);
  if (status == SEAM_OK) status = team_agree(t, make_graph(n, peers));
  if (status == SEAM_OK)
    *c = errand_wrap(&n->errand, t, &n->base, keep_posting);
  else
    destroy(&n->base);
  return status;
}

const transport neighbor_transport = {
    .help = "MPI neighbourhood collectives", .open = open_neighbor, .by_default = true};
