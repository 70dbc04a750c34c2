/* A message's first piece goes to a receive of a size that both ends know: the largest first piece
 * so far, since messages are received one at a time. The rest follows on the lane's second tag. */
#include "transport/stream.h"

enum { FIRST_ROOM = 4000 }; /* with the envelope, within the usual eager limit */

static envelope *envelope_of(const packet *p) { return p->memory.data; }

static MPI_Request *next_request(packet *p) {
  return (MPI_Request *)p->requests.data + p->nrequests++;
}

static seam_status reserve(const stream *s, packet *p, size_t bytes) {
  if (sizeof(envelope) + bytes <= p->memory.capacity) return SEAM_OK;
  const size_t pieces = bytes / s->piece_limit + 2;
  REQUIRE(pieces < INT32_MAX, "a message of %zu bytes needs a larger message_limit", bytes);
  TRY(buffer_reserve(&p->requests, pieces * sizeof(MPI_Request)));
  return buffer_resize(&p->memory, sizeof(envelope) + bytes);
}

static void push(packet **list, packet **p) {
  if (!*p) return;
  (*p)->next = *list;
  *list = *p;
  *p = NULL;
}

static seam_status take(stream *s, packet **spare, size_t bytes, packet **p) {
  if (!*spare) {
    TRY(ALLOCATE_ZEROED(*spare, 1));
    (*spare)->next_made = s->made;
    s->made = *spare;
  }
  TRY(reserve(s, *spare, bytes));
  *p = *spare;
  *spare = (*p)->next;
  return SEAM_OK;
}

static seam_status settle(packet *p) {
  for (; p->nrequests > 0; p->nrequests--) {
    int complete = 0;
    MPI_Request *request = (MPI_Request *)p->requests.data + p->nrequests - 1;
    TRY_MPI(MPI_Test(request, &complete, MPI_STATUS_IGNORE));
    if (!complete) break;
  }
  return SEAM_OK;
}

/* The newest is never reused next, so that what gets allocated does not depend on timing. */
static seam_status reclaim_sent(stream *s) {
  while (s->sent != s->newest_sent) {
    packet *oldest = s->sent;
    TRY(settle(oldest));
    if (oldest->nrequests > 0) break;
    s->sent = oldest->next;
    push(&s->spare_out, &oldest);
  }
  return SEAM_OK;
}

seam_status packet_resize(stream *s, packet *p, size_t bytes) {
  TRY(reserve(s, p, bytes));
  s->largest_sent = GREATER(s->largest_sent, bytes);
  *envelope_of(p) = (envelope){.bytes = bytes & INT64_MAX};
  return SEAM_OK;
}

seam_status stream_compose(stream *s, size_t bytes, packet **p) {
  TRY(reclaim_sent(s));
  TRY(take(s, &s->spare_out, GREATER(s->largest_sent, bytes), p));
  return packet_resize(s, *p, bytes);
}

void stream_discard(stream *s, packet **p) { push(&s->spare_out, p); }
void stream_return(stream *s, packet **p) { push(&s->spare_in, p); }

/* Moves what the first piece had no room for, and widens the room. */
static seam_status move_rest(const stream *s, packet *p, size_t *room, bool out) {
  const size_t bytes = envelope_of(p)->bytes;
  const int tag = s->lane->tag + 1;
  for (size_t at = *room; at < bytes; at += s->piece_limit) {
    char *data = (char *)packet_data(p) + at;
    const int size = (int)LESSER(bytes - at, s->piece_limit);
    if (out)
      TRY_MPI(MPI_Isend(data, size, MPI_BYTE, s->rank, tag, s->lane->comm, next_request(p)));
    else
      TRY_MPI(MPI_Irecv(data, size, MPI_BYTE, s->rank, tag, s->lane->comm, next_request(p)));
  }
  *room = GREATER(*room, LESSER(bytes, s->piece_limit));
  return SEAM_OK;
}

seam_status stream_send(stream *s, packet **lent, uint64_t number) {
  packet *p = *lent;
  *lent = p->next = NULL;
  *(s->sent ? &s->newest_sent->next : &s->sent) = p;
  s->newest_sent = p;
  envelope *e = envelope_of(p);
  e->number = number;
  const size_t bytes = e->bytes;
  TRY_MPI(MPI_Isend(e, (int)(sizeof *e + LESSER(bytes, s->send_room)), MPI_BYTE, s->rank,
                    s->lane->tag, s->lane->comm, next_request(p)));
  return move_rest(s, p, &s->send_room, true);
}

static seam_status open_incoming(stream *s) {
  packet *p = s->incoming;
  const envelope e = *envelope_of(p);
  if (e.last) {
    s->peer_closed = true;
    s->peer_final = e.number;
    memcpy(&s->peer_farewell, packet_data(p), sizeof s->peer_farewell);
    stream_return(s, &s->incoming);
    return SEAM_OK;
  }
  TRY(reserve(s, p, e.bytes));
  s->opened = true;
  TRY(move_rest(s, p, &s->receive_room, false));
  return settle(p);
}

/* A message with a higher number is kept for its turn; the drain relies on taking a lower one. */
seam_status stream_receive(stream *s, uint64_t number, packet **p) {
  if (s->peer_closed) return SEAM_OK;
  if (!s->incoming) {
    TRY(take(s, &s->spare_in, s->receive_room, &s->incoming));
    TRY_MPI(MPI_Irecv(s->incoming->memory.data, (int)(sizeof(envelope) + s->receive_room), MPI_BYTE,
                      s->rank, s->lane->tag, s->lane->comm, next_request(s->incoming)));
  }
  TRY(settle(s->incoming));
  if (s->incoming->nrequests == 0 && !s->opened) TRY(open_incoming(s));
  if (!s->opened || s->incoming->nrequests > 0 || envelope_of(s->incoming)->number > number)
    return SEAM_OK;
  *p = s->incoming;
  s->incoming = NULL;
  s->opened = false;
  return SEAM_OK;
}

static seam_status has_mail(const stream *s, int *found) {
  *found = s->incoming || s->peer_closed;
  if (!*found) TRY_MPI(MPI_Iprobe(s->rank, s->lane->tag, s->lane->comm, found, MPI_STATUS_IGNORE));
  return SEAM_OK;
}

seam_status stream_probe(stream *s, uint64_t number, packet **p) {
  int found = 0;
  TRY(has_mail(s, &found));
  return found ? stream_receive(s, number, p) : SEAM_OK;
}

static seam_status test_sent(stream *s, bool *complete) {
  *complete = !s->sent;
  if (*complete) return SEAM_OK;
  TRY(reclaim_sent(s));
  TRY(settle(s->newest_sent));
  *complete = s->sent == s->newest_sent && s->sent->nrequests == 0;
  return SEAM_OK;
}

/* A further message from the peer shows that it has either finished this call or closed. */
seam_status streams_delivered(stream_set *set, bool *done) {
  for (stream *s = set->at; s < set->at + set->count && *done; s++) {
    int moved_on = 0;
    TRY(test_sent(s, done));
    if (!*done) TRY(has_mail(s, &moved_on));
    *done = *done || moved_on;
  }
  return SEAM_OK;
}

seam_status streams_create(stream_set *set, team *t, const options *o, int count,
                           const int32_t *ranks) {
  set->team = t;
  TRY(ALLOCATE(set->at, count));
  for (; set->count < count; set->count++)
    set->at[set->count] = (stream){.rank = ranks[set->count],
                                   .lane = &set->lane,
                                   .piece_limit = (size_t)o->value[OPTION_MESSAGE_LIMIT],
                                   .send_room = FIRST_ROOM,
                                   .receive_room = FIRST_ROOM,
                                   .closing = MPI_REQUEST_NULL};
  return SEAM_OK;
}

static seam_status swap_words(const stream_set *set, const uint32_t *out, uint32_t *in,
                              size_t words, size_t step) {
  for (int i = 0; i < set->count; i++)
    TRY(team_post(set->team, set->at[i].rank, out + (size_t)i * step, words));
  for (int i = 0; i < set->count; i++)
    TRY(team_collect(set->team, set->at[i].rank, in + (size_t)i * step, words));
  return SEAM_OK;
}

seam_status streams_greet(stream_set *set, const uint32_t *out, uint32_t *in, size_t words) {
  return team_agree(set->team, swap_words(set, out, in, words, words));
}

seam_status streams_connect(stream_set *set) {
  uint32_t hello = 0, answer = 0;
  return team_agree(set->team, swap_words(set, &hello, &answer, 1, 0));
}

void streams_close(stream_set *set, const farewell *last, uint64_t final) {
  if (set->closed) return;
  set->closed = true;
  set->farewell = *last;
  for (stream *s = set->at; s < set->at + set->count; s++) {
    s->last.envelope = (envelope){.last = true, .number = final};
    s->last.farewell = *last;
    MPI_Isend(&s->last, sizeof s->last, MPI_BYTE, s->rank, set->lane.tag, set->lane.comm,
              &s->closing);
  }
}

static seam_status drain(stream *s, bool *drained) {
  for (bool more = true; more;) {
    packet *dropped = NULL;
    TRY(stream_receive(s, UINT64_MAX, &dropped));
    more = dropped != NULL;
    stream_return(s, &dropped);
  }
  int closed = 0;
  TRY_MPI(MPI_Test(&s->closing, &closed, MPI_STATUS_IGNORE));
  TRY(test_sent(s, drained));
  *drained = *drained && closed && s->peer_closed;
  return SEAM_OK;
}

static seam_status drain_each(void *work, bool *all) {
  const stream_set *set = work;
  *all = true;
  for (stream *s = set->at; s < set->at + set->count; s++) {
    bool drained = false;
    TRY(drain(s, &drained));
    *all = *all && drained;
  }
  return SEAM_OK;
}

seam_status streams_drain(stream_set *set) {
  return team_settle(set->team, set->lane.number, drain_each, set);
}

void streams_free(stream_set *set) {
  for (int i = 0; i < set->count; i++)
    for (packet *p = set->at[i].made, *next = NULL; p; p = next) {
      next = p->next_made;
      free(p->memory.data);
      free(p->requests.data);
      free(p);
    }
  free(set->at);
  lane_close(set->team, &set->lane);
}
