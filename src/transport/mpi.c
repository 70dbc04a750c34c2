/* The mpi transport: point-to-point messages, each a header and its payload.
 *
 * A receive must never be too short, even when the peer makes a different call. So each end's
 * receives only grow, and a payload joins its header only up to a size that the peer has shown it
 * expects. Anything larger follows on a second tag, and is received once the header has told its
 * size. */
#include "transport/pairwise.h"
#include "transport/pieces.h"

enum {
  ALWAYS_JOINED = 4000, /* with its header, within the usual eager limit */
  BULK = 1 << 17        /* above this a second message costs less than the copy that it may save */
};

typedef struct {
  signature signature;
  bool last;      /* the payload is a farewell */
  bool separate;  /* the payload follows */
  bool held_back; /* it follows only if the signatures match */
  _Alignas(16) uint64_t bytes;
} header;

/* One call's messages to and from the peer. It outlives the call if a send is still under way. */
typedef struct swap {
  buffer out, in;
  MPI_Request send, receive;
  pieces sending, receiving;
  parcel *parcel; /* NULL once released */
  enum { EXPECTED, ARRIVED, MISSING } answer;
  bool matched, held_back;
  struct swap *next, *next_unanswered;
} swap;

typedef struct {
  peer_link base;
  const lane *lane;
  size_t piece_limit;
  size_t receivable; /* payload bytes that every receive from now on has room for */
  size_t sendable;   /* the same at the peer, as far as this end knows */
  swap *swaps, *unanswered, **unanswered_end;
  bool peer_closed;
  farewell peer_farewell;
  MPI_Request closing;
  struct {
    header header;
    farewell farewell;
  } last;
} mpi_link;

static char *payload_of(const buffer *b) { return (char *)b->data + sizeof(header); }

static bool may_join(const mpi_link *l, const transfer *x, size_t bytes) {
  return bytes <= l->piece_limit && (x->signature.split || bytes <= BULK);
}

static seam_status move_pieces(const mpi_link *l, pieces *p, char *data, size_t bytes, bool out) {
  return pieces_move(p, l->lane, l->base.rank, data, bytes, l->piece_limit, out);
}

static seam_status test_request(MPI_Request *request, bool *done) {
  int complete = 1;
  if (*request != MPI_REQUEST_NULL) TRY_MPI(MPI_Test(request, &complete, MPI_STATUS_IGNORE));
  *done = *done && complete;
  return SEAM_OK;
}

static seam_status test_each_piece(pieces *p, bool *done) {
  for (bool complete = true; p->count > 0; p->count--) {
    TRY(test_request((MPI_Request *)p->requests.data + p->count - 1, &complete));
    if (!complete) break;
  }
  *done = *done && p->count == 0;
  return SEAM_OK;
}

static inline seam_status test_pieces(pieces *p, bool *done) {
  return p->count > 0 ? test_each_piece(p, done) : SEAM_OK;
}

static seam_status test_idle(swap *s, bool *idle) {
  *idle = !s->parcel && s->answer != EXPECTED;
  if (!*idle) return SEAM_OK;
  TRY(test_request(&s->send, idle));
  TRY(test_pieces(&s->sending, idle));
  return test_pieces(&s->receiving, idle);
}

static seam_status idle_swap(mpi_link *l, swap **found) {
  for (swap *s = *found = l->swaps; s; s = *found = s->next) {
    bool idle = false;
    TRY(test_idle(s, &idle));
    if (idle) return SEAM_OK;
  }
  TRY(ALLOCATE(*found, 1));
  **found = (swap){
      .send = MPI_REQUEST_NULL, .receive = MPI_REQUEST_NULL, .answer = MISSING, .next = l->swaps};
  l->swaps = *found;
  return SEAM_OK;
}

static seam_status expect_answer(mpi_link *l, swap *s) {
  s->answer = MISSING;
  s->matched = s->held_back = false;
  if (l->peer_closed) return SEAM_OK;
  const size_t room = sizeof(header) + l->receivable;
  TRY(buffer_reserve(&s->in, room));
  TRY_MPI(MPI_Irecv(s->in.data, (int)room, MPI_BYTE, l->base.rank, l->lane->tag, l->lane->comm,
                    &s->receive));
  s->answer = EXPECTED;
  s->next_unanswered = NULL;
  *l->unanswered_end = s;
  l->unanswered_end = &s->next_unanswered;
  return SEAM_OK;
}

static seam_status acquire(peer_link *link, transfer *x, parcel *p) {
  mpi_link *l = (mpi_link *)link;
  swap *s = NULL;
  TRY(idle_swap(l, &s));
  const bool direct = p->direct_out && p->out_bytes > BULK;
  TRY(buffer_reserve(&s->out, sizeof(header) + (direct ? 0 : p->out_bytes)));
  const bool separate = p->out_bytes > l->sendable || !may_join(l, x, p->out_bytes);
  if (separate) TRY(pieces_reserve(&s->sending, p->out_bytes, l->piece_limit));
  *(header *)s->out.data = (header){x->signature, false, separate, direct, p->out_bytes};
  if (may_join(l, x, p->in_bytes)) l->receivable = GREATER(l->receivable, p->in_bytes);
  /* Running out of memory is harmless now, and would strand the peer later. */
  TRY(pieces_reserve(&s->receiving, p->in_bytes, l->piece_limit));
  if (!p->direct_in) TRY(buffer_reserve(&s->in, sizeof(header) + p->in_bytes));
  TRY(expect_answer(l, s));
  /* The user's array is lent to MPI only once the peer is known to be receiving it. */
  s->held_back = direct;
  s->parcel = p;
  p->state = s;
  p->out = direct ? p->direct_out : payload_of(&s->out);
  return SEAM_OK;
}

static seam_status start(peer_link *link, transfer *x, parcel *p) {
  (void)x;
  const mpi_link *l = (mpi_link *)link;
  swap *s = p->state;
  const bool separate = ((header *)s->out.data)->separate;
  TRY_MPI(MPI_Isend(s->out.data, (int)(sizeof(header) + (separate ? 0 : p->out_bytes)), MPI_BYTE,
                    link->rank, l->lane->tag, l->lane->comm, &s->send));
  return separate && !s->held_back ? move_pieces(l, &s->sending, p->out, p->out_bytes, true)
                                   : SEAM_OK;
}

static seam_status accept_farewell(mpi_link *l) {
  memcpy(&l->peer_farewell, payload_of(&l->unanswered->in), sizeof l->peer_farewell);
  l->peer_closed = true;
  for (swap *s = l->unanswered; s; s = l->unanswered = s->next_unanswered) {
    s->answer = MISSING;
    if (s->receive == MPI_REQUEST_NULL) continue;
    TRY_MPI(MPI_Cancel(&s->receive));
    TRY_MPI(MPI_Wait(&s->receive, MPI_STATUS_IGNORE));
  }
  return SEAM_OK;
}

/* Headers are read oldest first, since separate payloads match their receives in that order. */
static seam_status read_next(mpi_link *l, bool *found) {
  swap *s = l->unanswered;
  *found = true;
  TRY(test_request(&s->receive, found));
  if (!*found) return SEAM_OK;
  const header h = *(header *)s->in.data;
  if (h.last) return accept_farewell(l);
  s->matched = s->parcel && signatures_match(&h.signature, s->out.data);
  char *place = s->matched && h.separate ? s->parcel->direct_in : NULL;
  if (!place) {
    TRY(buffer_reserve(&s->in, sizeof h + h.bytes));
    place = payload_of(&s->in);
  }
  if (s->matched) s->parcel->in = place;
  if (h.separate && (s->matched || !h.held_back)) {
    TRY(pieces_reserve(&s->receiving, h.bytes, l->piece_limit));
    TRY(move_pieces(l, &s->receiving, place, h.bytes, false));
  }
  s->answer = ARRIVED;
  l->unanswered = s->next_unanswered;
  if (!l->unanswered) l->unanswered_end = &l->unanswered;
  return SEAM_OK;
}

static seam_status test(peer_link *link, transfer *x, parcel *p) {
  mpi_link *l = (mpi_link *)link;
  swap *s = p->state;
  while (s->answer == EXPECTED) {
    bool found = false;
    TRY(read_next(l, &found));
    if (!found) return SEAM_OK;
  }
  p->done = true;
  if (!s->matched) {
    transfer_blame(x, link->rank, s->in.data, s->answer == MISSING ? &l->peer_farewell : NULL);
    return SEAM_OK;
  }
  if (may_join(l, x, p->out_bytes)) l->sendable = GREATER(l->sendable, p->out_bytes);
  if (s->held_back) TRY(move_pieces(l, &s->sending, p->out, p->out_bytes, true));
  s->held_back = false;
  TRY(test_request(&s->send, &p->done));
  /* A split call cannot wait for a separate send: the peer receives it only in its own wait. */
  if (!x->signature.split) TRY(test_pieces(&s->sending, &p->done));
  return test_pieces(&s->receiving, &p->done);
}

static void release(peer_link *link, parcel *p) {
  (void)link;
  ((swap *)p->state)->parcel = NULL;
}

static void close_link(peer_link *link, const farewell *last) {
  mpi_link *l = (mpi_link *)link;
  l->last.header.last = true;
  l->last.farewell = *last;
  MPI_Isend(&l->last, sizeof l->last, MPI_BYTE, link->rank, l->lane->tag, l->lane->comm,
            &l->closing);
}

static seam_status drain(peer_link *link, bool *drained) {
  mpi_link *l = (mpi_link *)link;
  for (bool found = true; found && !l->peer_closed;) {
    swap *s = NULL;
    if (!l->unanswered) {
      TRY(idle_swap(l, &s));
      TRY(expect_answer(l, s));
    }
    TRY(read_next(l, &found));
  }
  *drained = l->peer_closed;
  for (swap *s = l->swaps; s && *drained; s = s->next) TRY(test_idle(s, drained));
  return test_request(&l->closing, drained);
}

static void destroy(peer_link *link) {
  mpi_link *l = (mpi_link *)link;
  for (swap *s = l->swaps, *next = NULL; s; s = next) {
    next = s->next;
    free(s->out.data);
    free(s->in.data);
    free(s->sending.requests.data);
    free(s->receiving.requests.data);
    free(s);
  }
  free(l);
}

seam_status mpi_link_create(const link_setting *setting, int rank, peer_link **made) {
  static const link_ops ops = {NULL, acquire, start, test, release, close_link, drain, destroy};
  mpi_link *l = NULL;
  TRY(ALLOCATE(l, 1));
  *l = (mpi_link){.base = {.ops = &ops, .rank = rank},
                  .lane = setting->lane,
                  .piece_limit = (size_t)setting->options->value[OPTION_MESSAGE_LIMIT],
                  .receivable = ALWAYS_JOINED,
                  .sendable = ALWAYS_JOINED,
                  .unanswered_end = &l->unanswered,
                  .closing = MPI_REQUEST_NULL};
  *made = &l->base;
  return SEAM_OK;
}

static seam_status open_mpi(team *t, const options *o, const peer_layout *peers, channel **c) {
  return pairwise_open(t, o, peers, mpi_link_create, c);
}

const transport mpi_transport = {.help = "MPI point-to-point messages",
                                 .open = open_mpi,
                                 .by_default = true,
                                 .split_progress = true};
