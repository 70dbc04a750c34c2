/* The neighbor transport: one MPI_Ineighbor_alltoallw a call, on a communicator of the plan's own.
 *
 * Both ends must give a collective the same sizes, even if they make different calls. So each block
 * announces the room in the next one, and a call's collective is posted once the one before has
 * ended. The room is what the call before last needed, which also suits calls that alternate. A
 * message that does not fit takes its link. */
#include "base/pool.h"
#include "transport/transport.h"

typedef struct {
  uint32_t next_room;
  uint32_t has_message;
  message_header header;
} block;

/* One collective. The incoming blocks are sized only when it is posted. */
typedef struct {
  char *in;
  char out[];
} call;

/* One direction of the collective, with an entry for each peer. */
typedef struct {
  int *counts;
  MPI_Aint *offsets;
  uint32_t *rooms; /* for the next collective's payloads */
} side;

typedef struct {
  shortcut base;
  team *team;
  int npeers;
  size_t most_room;
  bool counted;
  MPI_Comm comm;
  MPI_Request request;
  MPI_Datatype *types;
  side out, in;
  uint32_t (*planned)[2];       /* the rooms of the next two calls to be acquired */
  int64_t nposted, most_posted; /* here, and on any rank once all have closed */
  size_t unfinished;            /* calls that have started */
  pool calls, in_blocks;
  call *posted;  /* its collective has not ended */
  call *dropped; /* it has no transfer, or no longer */
} neighborhood;

static block *block_at(char *blocks, MPI_Aint offset) { return (block *)(void *)(blocks + offset); }

static uint32_t room_for(const neighborhood *n, size_t bytes) {
  return bytes > n->most_room ? 0 : (uint32_t)round_up(bytes, sizeof(uint64_t));
}

static call *take_call(neighborhood *n, size_t out_bytes) {
  call *k = pool_take(&n->calls, sizeof *k + out_bytes);
  if (k) k->in = NULL;
  return k;
}

static void give_call(neighborhood *n, call *k) {
  if (k) pool_give(&n->in_blocks, k->in);
  pool_give(&n->calls, k);
}

static seam_status acquire(shortcut *s, transfer *x) {
  neighborhood *n = (neighborhood *)s;
  size_t at = 0;
  for (int i = 0; i < n->npeers; i++) at += sizeof(block) + n->planned[i][0];
  call *k = x->state = take_call(n, at);
  if (!k) return SEAM_ERR_MEMORY;
  at = 0;
  for (int i = 0; i < n->npeers; i++) {
    message_pair *p = &x->pairs[i];
    uint32_t *rooms = n->planned[i];
    block *b = block_at(k->out, (MPI_Aint)at);
    *b = (block){rooms[1], p->out_bytes <= rooms[0], {.bytes = 0}};
    if (b->has_message) p->outgoing = &b->header;
    at += sizeof *b + rooms[0];
    rooms[0] = rooms[1];
    rooms[1] = room_for(n, p->out_bytes);
  }
  return SEAM_OK;
}

/* Sizes one direction by the rooms that were announced, and returns its bytes. */
static size_t lay_out(const neighborhood *n, const side *s) {
  size_t at = 0;
  for (int i = 0; i < n->npeers; i++) {
    s->offsets[i] = (MPI_Aint)at;
    s->counts[i] = (int)(sizeof(block) + s->rooms[i]);
    at += (size_t)s->counts[i];
  }
  return at;
}

static void learn_rooms(const neighborhood *n, const side *s, char *blocks) {
  for (int i = 0; i < n->npeers; i++) s->rooms[i] = block_at(blocks, s->offsets[i])->next_room;
}

static seam_status post(neighborhood *n, call *k) {
  lay_out(n, &n->out);
  if (!(k->in = pool_take(&n->in_blocks, lay_out(n, &n->in)))) return SEAM_ERR_MEMORY;
  TRY_MPI(MPI_Ineighbor_alltoallw(k->out, n->out.counts, n->out.offsets, n->types, k->in,
                                  n->in.counts, n->in.offsets, n->types, n->comm, &n->request));
  learn_rooms(n, &n->out, k->out);
  n->nposted++;
  n->posted = k;
  return SEAM_OK;
}

static seam_status post_transfer(neighborhood *n, const transfer *x) {
  TRY(post(n, x->state));
  n->base.delivered = x->number;
  return SEAM_OK;
}

static seam_status test_collective(neighborhood *n) {
  int ended = 0;
  TRY_MPI(MPI_Test(&n->request, &ended, MPI_STATUS_IGNORE));
  if (!ended) return SEAM_OK;
  learn_rooms(n, &n->in, n->posted->in);
  n->posted = NULL;
  return SEAM_OK;
}

static seam_status start(shortcut *s, transfer *x) {
  neighborhood *n = (neighborhood *)s;
  x->owes_peers = true;
  return n->unfinished++ == 0 ? post_transfer(n, x) : SEAM_OK;
}

static seam_status test(shortcut *s, transfer *x) {
  neighborhood *n = (neighborhood *)s;
  const call *k = x->state;
  if (!x->owes_peers) return SEAM_OK;
  if (!k->in) TRY(post_transfer(n, x));
  TRY(test_collective(n));
  if (n->posted) return SEAM_OK;
  for (int i = 0; i < n->npeers; i++) {
    const block *b = block_at(k->in, n->in.offsets[i]);
    x->pairs[i].expected_on_link = !b->has_message;
    if (b->has_message && !x->pairs[i].incoming) x->pairs[i].incoming = &b->header;
  }
  n->unfinished--;
  x->owes_peers = false;
  return SEAM_OK;
}

static void release(shortcut *s, transfer *x) {
  neighborhood *n = (neighborhood *)s;
  if (x->state && x->state == n->posted)
    n->dropped = x->state;
  else
    give_call(n, x->state);
}

static void trim(shortcut *s) {
  neighborhood *n = (neighborhood *)s;
  pool_trim(&n->calls);
  pool_trim(&n->in_blocks);
}

static seam_status catch_up(void *work, bool *done) {
  neighborhood *n = work;
  for (;;) {
    if (n->posted) TRY(test_collective(n));
    *done = !n->posted && n->nposted == n->most_posted;
    if (n->posted || *done) return SEAM_OK;
    give_call(n, n->dropped);
    const size_t bytes = lay_out(n, &n->out);
    if (!(n->dropped = take_call(n, bytes))) return SEAM_ERR_MEMORY;
    memset(n->dropped->out, 0, bytes);
    TRY(post(n, n->dropped));
  }
}

/* A collective cannot be cancelled, so every rank catches up with the one that posted most. */
static seam_status drain(shortcut *s) {
  neighborhood *n = (neighborhood *)s;
  n->most_posted = n->nposted;
  TRY(team_reduce(n->team, &n->most_posted, 1, MPI_MAX));
  return team_poll_until_done(n->team, catch_up, n);
}

static void free_side(const side *s) {
  free(s->counts);
  free(s->offsets);
  free(s->rooms);
}

static void destroy(shortcut *s) {
  neighborhood *n = (neighborhood *)s;
  if (n->comm != MPI_COMM_NULL && !mpi_has_ended) MPI_Comm_free(&n->comm);
  if (n->counted) transport_uncount(TRANSPORT_NEIGHBOR);
  give_call(n, n->dropped);
  pool_free(&n->calls);
  pool_free(&n->in_blocks);
  free_side(&n->out);
  free_side(&n->in);
  free(n->types);
  free(n->planned);
  free(n);
}

/* The first calls have room for one f64 an entry. */
static seam_status allocate_side(const neighborhood *n, side *s, const int64_t *entries) {
  TRY(ALLOCATE(s->counts, n->npeers));
  TRY(ALLOCATE(s->offsets, n->npeers));
  TRY(ALLOCATE(s->rooms, n->npeers));
  for (int i = 0; i < n->npeers; i++)
    s->rooms[i] = room_for(n, (size_t)entries[i] * sizeof(double));
  return SEAM_OK;
}

static seam_status prepare(neighborhood *n, const channel_setup *setup) {
  static const shortcut_ops ops = {acquire, start, test, release, NULL, trim, drain, destroy};
  *n = (neighborhood){.base = {&ops, .forwards = setup->team->size > 1, .needs_all = true},
                      .team = setup->team,
                      .npeers = setup->peers->count,
                      .most_room = (size_t)setup->options->value[OPTION_MESSAGE_LIMIT],
                      .comm = MPI_COMM_NULL};
  TRY(transport_count(TRANSPORT_NEIGHBOR));
  n->counted = true;
  TRY(allocate_side(n, &n->out, setup->peers->sent));
  TRY(allocate_side(n, &n->in, setup->peers->received));
  TRY(ALLOCATE(n->types, n->npeers));
  TRY(ALLOCATE(n->planned, n->npeers));
  for (int i = 0; i < n->npeers; i++) {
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
      MPI_Dist_graph_create_adjacent(n->team->comm, peers->count, ranks, weights, peers->count,
                                     ranks, weights, MPI_INFO_NULL, 0, &n->comm));
  if (status == SEAM_OK) return SEAM_OK;
  n->comm = MPI_COMM_NULL;
  return transport_refuse(TRANSPORT_NEIGHBOR, error_text());
}

static seam_status open_neighbor(const channel_setup *setup, shortcut **s) {
  neighborhood *n = NULL;
  if (ALLOCATE(n, 1) != SEAM_OK) return team_agree(setup->team, SEAM_ERR_MEMORY);
  seam_status status = team_agree(setup->team, prepare(n, setup));
  if (status == SEAM_OK) status = team_agree(setup->team, make_graph(n, setup->peers));
  if (status == SEAM_OK)
    *s = &n->base;
  else
    destroy(&n->base);
  return status;
}

const transport neighbor_transport = {.help = "MPI neighbourhood collectives",
                                      .open_shortcut = open_neighbor,
                                      .by_default = true,
                                      .slow_to_open = true};
