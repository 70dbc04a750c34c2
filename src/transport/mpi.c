/* The mpi transport, whose links send point-to-point messages.
 *
 * A receive must never be too short, whatever call the peer makes. So each message announces the
 * room that the receiver is to make for the next, and receives are posted for one message at a
 * time. What does not fit follows once the header has told its size. Both parts go in pieces, so
 * that a large payload can start to travel while its end is being packed. */
#include "base/pool.h"
#include "transport/link.h"
#include "transport/transport.h"

enum {
  LEAST_ROOM = 256,  /* holds a close message */
  FIRST_ROOM = 4000, /* with its header, within the usual eager limit */
  PIECE = 1 << 20,
  EAGER_PIECE = 60 << 10, /* within the eager limit over TCP, where a rendezvous costs most */
  MOST_EAGER_PIECES = 4,
  MOST_EAGER = MOST_EAGER_PIECES * EAGER_PIECE, /* a larger payload may go from array to array */
  MOST_ROOM_PIECES = 64
};

/* What a receiver has posted for a message: so many bytes, in pieces. */
typedef struct {
  size_t bytes, piece;
} room;

typedef struct {
  uint32_t next_room : 30;
  uint32_t eager : 1; /* that room is cut into pieces of EAGER_PIECE */
  uint32_t apart : 1; /* the whole payload follows, so that it can go from array to array */
  uint32_t receiving; /* the sender has posted the receives for this many messages */
  message_header header;
} frame;

typedef struct outgoing {
  list queued;
  uint32_t index; /* among the link's messages */
  const char *payload;
  room room;
  size_t bytes, joined;   /* `joined` of the bytes go in the room */
  size_t in_room, beyond; /* where the next piece of each part starts */
  bool held;              /* the payload is the user's array, and has not been asked for */
  bool is_direct, empty;  /* it is the user's array; it is not wanted, so its pieces are empty */
  MPI_Request *requests;
  int nrequests;
  frame frame;
} outgoing;

typedef struct {
  peer_link base;
  const tag_pair *tags;
  int rank;
  size_t limit, piece;

  pool out_pool;
  outgoing *composed;
  list sent;
  uint32_t nsent, peer_receiving;
  room out_room;
  size_t last_bytes, largest[2]; /* payloads since the last trim, and before it */
  message_header last_read;
  MPI_Request closing;
  struct {
    frame frame;
    char cause[CAUSE_SIZE];
  } last;

  pool in_pool;
  frame *incoming; /* being received */
  bool has_header;
  room in_room;
  size_t missing;
  uint32_t nreceiving;
  buffer requests;
  int nrequests;
} mpi_link;

/* At least one. Most messages are one, and spare the division. */
static size_t count_pieces(size_t bytes, size_t piece) {
  return bytes <= piece ? 1 : (bytes + piece - 1) / piece;
}

static room room_after(const mpi_link *l, const frame *f) {
  return (room){f->next_room, f->eager ? EAGER_PIECE : l->piece};
}

static size_t piece_beyond(const mpi_link *l, const frame *f) {
  return f->apart ? l->limit : l->piece;
}

/* ---- Sending ---- */

static outgoing *oldest_sent(const mpi_link *l) {
  list *node = list_first(&l->sent);
  return node ? ITEM_OF(node, outgoing, queued) : NULL;
}

static seam_status send_piece(const mpi_link *l, outgoing *m, const void *data, size_t bytes) {
  return MPI_STATUS_OF(MPI_Isend(data, (int)bytes, MPI_BYTE, l->rank, l->tags->tag, l->tags->comm,
                                 &m->requests[m->nrequests++]));
}

static seam_status send_pieces(const mpi_link *l, outgoing *m, size_t ready) {
  for (; m->in_room < m->room.bytes; m->in_room += m->room.piece) {
    const size_t end = LESSER(m->in_room + m->room.piece, m->joined);
    if (end > ready) return SEAM_OK;
    if (m->in_room == 0)
      TRY(send_piece(l, m, &m->frame, sizeof m->frame + end));
    else
      TRY(send_piece(l, m, m->payload + LESSER(m->in_room, end), end - LESSER(m->in_room, end)));
  }
  while (m->beyond < m->bytes && !m->held) {
    const size_t end = LESSER(m->beyond + piece_beyond(l, &m->frame), m->bytes);
    if (end > ready) break;
    TRY(send_piece(l, m, m->payload + m->beyond, m->empty ? 0 : end - m->beyond));
    m->beyond = end;
  }
  return SEAM_OK;
}

/* The user's array goes to MPI only once the peer is known to make the same call, as a send
 * cannot be cancelled. Only a blocking call holds one, so it is the newest. */
static seam_status answer_held(mpi_link *l, const message_header *theirs) {
  outgoing *m = oldest_sent(l) ? ITEM_OF(l->sent.previous, outgoing, queued) : NULL;
  if (!m || !m->held) return SEAM_OK;
  const message_header *mine = &m->frame.header;
  if (!is_close(theirs) && is_later(mine->number, theirs->number)) return SEAM_OK;
  m->held = false;
  m->empty =
      mine->number != theirs->number || !signatures_match(&mine->signature, &theirs->signature);
  m->is_direct = !m->empty;
  return send_pieces(l, m, m->bytes);
}

/* Takes back the oldest messages, as far as they have left. */
static seam_status reclaim(mpi_link *l) {
  for (outgoing *m = NULL; (m = oldest_sent(l));) {
    for (int complete = 0; m->nrequests > 0; m->nrequests--, m->requests++) {
      TRY_MPI(MPI_Test(m->requests, &complete, MPI_STATUS_IGNORE));
      if (!complete) return SEAM_OK;
    }
    if (m->in_room < m->room.bytes || m->beyond < m->bytes) break;
    list_remove(&m->queued);
    pool_give(&l->out_pool, m);
  }
  return SEAM_OK;
}

/* Several pieces are announced only while the size is steady, as the unused ones are sent empty. */
static void announce_room(mpi_link *l, frame *f, size_t bytes) {
  const size_t steady = LESSER(bytes, l->last_bytes), most = GREATER(bytes, l->last_bytes);
  l->last_bytes = bytes;
  l->largest[0] = GREATER(l->largest[0], bytes);
  f->eager = steady > EAGER_PIECE && most <= LESSER((size_t)MOST_EAGER, l->piece);
  const size_t next = f->eager            ? most
                      : steady > l->piece ? LESSER(steady, MOST_ROOM_PIECES * l->piece)
                                          : LESSER(GREATER(l->largest[0], l->largest[1]), l->piece);
  f->next_room = GREATER(next, LEAST_ROOM) & 0x3fffffff;
  l->out_room = room_after(l, f);
}

static seam_status compose(peer_link *link, message_pair *p) {
  mpi_link *l = (mpi_link *)link;
  pool_give(&l->out_pool, l->composed);
  l->composed = NULL;
  TRY(reclaim(l));
  const size_t bytes = p->out_bytes;
  const room room = l->out_room;
  const bool direct = p->direct_out && bytes > MOST_EAGER;
  const bool apart = direct || (p->transfer->may_be_direct && bytes > MOST_EAGER);
  const size_t npieces = count_pieces(room.bytes, room.piece) + count_pieces(bytes, l->piece);
  REQUIRE(npieces < INT32_MAX, "a message of %zu bytes needs a larger message_limit", bytes);
  const size_t size = sizeof(outgoing) + (direct ? 0 : round_up(bytes, sizeof(uint64_t)));
  outgoing *m = l->composed = pool_take_of_two(&l->out_pool, size + npieces * sizeof(MPI_Request));
  if (!m) return SEAM_ERR_MEMORY;
  p->outgoing = &m->frame.header;
  p->out = direct ? p->direct_out : payload_of(p->outgoing);
  p->in_pieces = bytes > l->piece && !apart;
  m->payload = p->out;
  m->bytes = bytes;
  m->room = room;
  m->in_room = 0;
  m->beyond = m->joined = apart ? 0 : LESSER(bytes, room.bytes);
  m->held = direct;
  m->is_direct = m->empty = false;
  m->requests = (MPI_Request *)(void *)((char *)m + size);
  m->nrequests = 0;
  m->frame.apart = apart;
  return SEAM_OK;
}

static seam_status send_message(peer_link *link, const message_pair *p, size_t ready) {
  mpi_link *l = (mpi_link *)link;
  outgoing *m = ITEM_OF(p->outgoing, outgoing, frame.header);
  if (m == l->composed) {
    l->composed = NULL;
    announce_room(l, &m->frame, m->frame.apart ? 0 : m->bytes);
    m->frame.receiving = l->nreceiving;
    m->index = ++l->nsent;
    list_append(&l->sent, &m->queued);
  }
  TRY(send_pieces(l, m, ready));
  if (m->held) return answer_held(l, &l->last_read);
  return ready < m->bytes ? reclaim(l) : SEAM_OK;
}

static seam_status test_sends(peer_link *link, bool receiving, send_state *state) {
  mpi_link *l = (mpi_link *)link;
  TRY(reclaim(l));
  const outgoing *m = oldest_sent(l);
  if (!m) {
    int closed = 1;
    if (l->closing != MPI_REQUEST_NULL) TRY_MPI(MPI_Test(&l->closing, &closed, MPI_STATUS_IGNORE));
    *state = closed ? SENDS_NOT_AWAITED : SENDS_AWAITED;
    return SEAM_OK;
  }
  const outgoing *newest = ITEM_OF(l->sent.previous, outgoing, queued);
  const bool awaited =
      receiving || (m->joined == m->bytes && !is_later(m->index, l->peer_receiving));
  *state = newest->is_direct ? SENDS_DIRECT : awaited ? SENDS_AWAITED : SENDS_NOT_AWAITED;
  return SEAM_OK;
}

static void close_link(peer_link *link, const close_message *last) {
  mpi_link *l = (mpi_link *)link;
  answer_held(l, &last->header);
  if (oldest_sent(l)) send_pieces(l, ITEM_OF(l->sent.previous, outgoing, queued), SIZE_MAX);
  l->last.frame.header = last->header;
  memcpy(l->last.cause, last->cause, CAUSE_SIZE);
  MPI_Isend(&l->last, sizeof l->last, MPI_BYTE, l->rank, l->tags->tag, l->tags->comm, &l->closing);
  for (size_t at = l->out_room.piece; at < l->out_room.bytes; at += l->out_room.piece) {
    MPI_Request request;
    if (MPI_Isend(NULL, 0, MPI_BYTE, l->rank, l->tags->tag, l->tags->comm, &request) == MPI_SUCCESS)
      MPI_Request_free(&request);
  }
}

/* ---- Receiving ---- */

static seam_status reserve_requests(mpi_link *l, size_t bytes) {
  const size_t npieces = GREATER(count_pieces(bytes, l->piece), MOST_EAGER_PIECES);
  return buffer_reserve(&l->requests, npieces * sizeof(MPI_Request));
}

/* The first piece also takes the `before` bytes ahead of `data`. */
static seam_status receive_pieces(mpi_link *l, char *data, size_t before, size_t bytes,
                                  size_t piece) {
  for (size_t at = 0; at < bytes; at += piece, before = 0, l->nrequests++)
    TRY_MPI(MPI_Irecv(data + at - before, (int)(before + LESSER(bytes - at, piece)), MPI_BYTE,
                      l->rank, l->tags->tag, l->tags->comm,
                      (MPI_Request *)l->requests.data + l->nrequests));
  return SEAM_OK;
}

/* Reserves memory now, when a failure can still end the call cleanly. A later one would strand a
 * peer that sends from its user's array. */
static seam_status expect(peer_link *link, const message_pair *p) {
  mpi_link *l = (mpi_link *)link;
  const size_t bytes = p ? p->in_bytes : 0,
               kept = p && p->direct_in && bytes > MOST_EAGER ? 0 : bytes;
  if (l->incoming && bytes <= MOST_EAGER) return SEAM_OK;
  TRY(reserve_requests(l, GREATER(l->in_room.bytes, bytes)));
  frame *f = pool_take_of_two(&l->in_pool, sizeof *f + GREATER(l->in_room.bytes, kept));
  if (!f) return SEAM_ERR_MEMORY;
  if (l->incoming) {
    pool_give(&l->in_pool, f);
    return SEAM_OK;
  }
  l->incoming = f;
  l->nreceiving++;
  return receive_pieces(l, payload_of(&f->header), sizeof *f, l->in_room.bytes, l->in_room.piece);
}

static seam_status test_receives(mpi_link *l) {
  for (int complete = 0, bytes = 0; l->nrequests > 0; l->nrequests--) {
    MPI_Status status;
    TRY_MPI(MPI_Test((MPI_Request *)l->requests.data + l->nrequests - 1, &complete, &status));
    if (!complete) break;
    if (l->missing == 0) continue;
    TRY_MPI(MPI_Get_count(&status, MPI_BYTE, &bytes));
    l->missing -= (size_t)bytes;
  }
  return SEAM_OK;
}

static bool belongs_to(const message_header *h, const message_pair *p) {
  return p && p->number == h->number && signatures_match(&h->signature, &p->transfer->signature);
}

/* Receives what did not fit the room. It may be tried again after a failure. */
static seam_status read_header(mpi_link *l, message_pair *p) {
  frame *f = l->incoming;
  const size_t bytes = f->header.bytes, joined = f->apart ? 0 : LESSER(bytes, l->in_room.bytes);
  l->last_read = f->header;
  l->peer_receiving = f->receiving;
  TRY(answer_held(l, &f->header));
  if (joined < bytes) {
    TRY(reserve_requests(l, bytes - joined));
    char *direct = f->apart && belongs_to(&f->header, p) ? p->direct_in : NULL;
    if (!direct && pool_capacity(f) < sizeof *f + bytes) {
      frame *larger = pool_take_of_two(&l->in_pool, sizeof *f + bytes);
      if (!larger) return SEAM_ERR_MEMORY;
      l->incoming = memcpy(larger, f, sizeof *f + joined);
      pool_give(&l->in_pool, f);
      f = larger;
    }
    if (direct) p->in = direct;
    l->missing = bytes - joined;
    TRY(receive_pieces(l, direct ? direct : payload_of(&f->header) + joined, 0, bytes - joined,
                       piece_beyond(l, f)));
  }
  l->has_header = true;
  l->in_room = room_after(l, f);
  return SEAM_OK;
}

static seam_status receive(peer_link *link, message_pair *p, bool sure, const message_header **h) {
  mpi_link *l = (mpi_link *)link;
  int found = l->incoming || sure;
  if (!found) TRY_MPI(MPI_Iprobe(l->rank, l->tags->tag, l->tags->comm, &found, MPI_STATUS_IGNORE));
  if (!found) return SEAM_OK;
  if (!l->incoming) TRY(expect(link, p));
  TRY(test_receives(l));
  if (l->nrequests == 0 && !l->has_header) TRY(read_header(l, p));
  if (l->nrequests > 0) return SEAM_OK;
  /* Empty pieces mean that the sender makes another call, or that it failed and closes next. */
  message_header *header = &l->incoming->header;
  if (l->missing > 0 && belongs_to(header, p)) {
    p->in = NULL;
    pool_give(&l->in_pool, l->incoming);
  } else {
    if (l->missing > 0) header->signature.digest++; /* so that it matches no call */
    *h = header;
  }
  l->incoming = NULL;
  l->has_header = false;
  l->missing = 0;
  return SEAM_OK;
}

static void release(peer_link *link, const message_header *h) {
  pool_give(&((mpi_link *)link)->in_pool, ITEM_OF(h, frame, header));
}

static void trim(peer_link *link) {
  mpi_link *l = (mpi_link *)link;
  reclaim(l);
  l->largest[1] = l->largest[0];
  l->largest[0] = 0;
  pool_trim(&l->out_pool);
  pool_trim(&l->in_pool);
}

static void destroy(peer_link *link) {
  mpi_link *l = (mpi_link *)link;
  for (outgoing *m = NULL; (m = oldest_sent(l)); pool_give(&l->out_pool, m))
    list_remove(&m->queued);
  pool_give(&l->out_pool, l->composed);
  pool_give(&l->in_pool, l->incoming);
  pool_free(&l->out_pool);
  pool_free(&l->in_pool);
  free(l->requests.data);
  free(l);
}

seam_status mpi_link_create(const options *o, const tag_pair *tags, int rank, peer_link **made) {
  static const link_ops ops = {compose,    send_message, expect, receive, release,
                               test_sends, close_link,   trim,   destroy};
  mpi_link *l = NULL;
  TRY(ALLOCATE(l, 1));
  const size_t limit = GREATER((size_t)o->value[OPTION_MESSAGE_LIMIT], (size_t)LEAST_ROOM);
  const room first = {LESSER(limit, (size_t)FIRST_ROOM), LESSER(limit, (size_t)PIECE)};
  *l = (mpi_link){.base.ops = &ops,
                  .tags = tags,
                  .rank = rank,
                  .limit = limit,
                  .piece = first.piece,
                  .out_room = first,
                  .largest = {first.bytes},
                  .closing = MPI_REQUEST_NULL,
                  .in_room = first};
  *made = &l->base;
  return SEAM_OK;
}

/* Within a node, MPI matches each message and copies it once more than shm. */
static double cost(const traffic_counts *c) {
  return exchange_cost(c, (double)c->remote_messages) + (double)c->local_messages * LOCAL_OVERHEAD +
         copy_cost((double)c->local_bytes);
}

const transport mpi_transport = {.help = "MPI point-to-point messages",
                                 .cost = cost,
                                 .by_default = true,
                                 .split_progress = true};
