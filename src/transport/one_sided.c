/* The protocol of the one-sided transports.
 *
 * Message n to a peer goes into slot n mod SLOTS of its region for this rank, and is then
 * signalled. Every message also says which of the peer's own its sender has finished with, so slots
 * are freed without acknowledgements. A message that is too wide for its slot, or finds it still in
 * use, goes by stream instead, as does a farewell. The receiver watches both. */
#include "transport/one_sided.h"

enum { POLLS_PER_PROBE = 16 };

/* In the number of a message for a meeting. If that goes by stream, the number is also stored
 * behind the region's flags. */
#define FOR_MEETING (UINT64_C(1) << 63)
enum { KNOCKER = SLOTS * sizeof(uint64_t) };

static int slot_of(uint64_t number) { return (int)(number % SLOTS); }

static bool fits(size_t payload, size_t slot_bytes) {
  return sizeof(header) + payload <= slot_bytes;
}

static bool is_free(const peer_end *l, int slot) {
  return l->occupant[slot] <= l->peer_read && !(l->peer_held >> slot & 1);
}

static bool meets(const one_sided *s, const transfer *x) {
  return s->window->ops->meet && !x->signature.split;
}

static seam_status compose(const one_sided *s, peer_end *l, const transfer *x, parcel *p) {
  const uint64_t number = s->started + 1;
  if (!l->spare) TRY(ALLOCATE_ZEROED(l->spare, 1));
  swap *w = l->spare;
  l->spare = w->next;
  *w = (swap){0};
  p->state = w;
  header *h = staged_header(l, slot_of(number));
  if (!fits(p->out_bytes, l->theirs.slot_bytes) || !is_free(l, slot_of(number))) {
    TRY(stream_compose(l->stream, sizeof *h + p->out_bytes, &w->out));
    h = packet_data(w->out);
  }
  *h = (header){meets(s, x) ? FOR_MEETING | number : number, l->read, l->held, x->signature};
  p->out = h->payload;
  return SEAM_OK;
}

static seam_status acquire(channel *c, transfer *x) {
  one_sided *s = (one_sided *)c;
  for (int i = 0; i < s->count; i++) TRY(compose(s, &s->links[i], x, &x->parcels[i]));
  return SEAM_OK;
}

static seam_status send_signals(one_sided *s) {
  if (!s->unsignalled) return SEAM_OK;
  window *w = s->window;
  if (w->ops->order) TRY(w->ops->order(w));
  for (peer_end *l = s->links; l < s->links + s->count; l++)
    for (; l->unsignalled; l->unsignalled &= l->unsignalled - 1)
      TRY(w->ops->signal(w, &l->deliveries[__builtin_ctz(l->unsignalled)]));
  if (w->ops->finish) TRY(w->ops->finish(w));
  s->unsignalled = false;
  return SEAM_OK;
}

static seam_status knock(const one_sided *s, const peer_end *l) {
  const uint64_t number = FOR_MEETING | s->started;
  return s->window->ops->store(s->window, &(delivery){l->theirs.region, .data = &number,
                                                      .offset = KNOCKER, .bytes = sizeof number});
}

static seam_status dispatch(one_sided *s, peer_end *l, const parcel *p, bool meeting) {
  swap *w = p->state;
  w->number = s->started;
  *l->unanswered_end = w;
  l->unanswered_end = &w->next;
  if (w->out && meeting) TRY(knock(s, l));
  if (w->out) return stream_send(l->stream, &w->out, w->number);
  const int slot = slot_of(w->number);
  delivery *d = &l->deliveries[slot];
  d->bytes = sizeof(header) + p->out_bytes;
  l->occupant[slot] = w->number;
  if (meeting) return s->window->ops->store(s->window, d);
  d->count++;
  l->unsignalled |= 1U << slot;
  s->unsignalled = true;
  return s->window->ops->put ? s->window->ops->put(s->window, d) : SEAM_OK;
}

static seam_status dispatch_all(one_sided *s, const transfer *x) {
  s->started++;
  for (int i = 0; i < s->count; i++) TRY(dispatch(s, &s->links[i], &x->parcels[i], meets(s, x)));
  return SEAM_OK;
}

/* A message for a meeting tells a peer that has closed to come, so it leaves only once this rank is
 * sure to. */
static seam_status start(channel *c, transfer *x) {
  one_sided *s = (one_sided *)c;
  s->meeting_due = meets(s, x);
  if (!s->meeting_due) TRY(dispatch_all(s, x));
  return x->signature.split && s->window->signal_waits ? SEAM_OK : send_signals(s);
}

/* After the meeting, a message is in its slot unless it went by stream. */
static seam_status meet_for_call(one_sided *s, const transfer *x) {
  s->meeting_due = false;
  TRY(dispatch_all(s, x));
  TRY(s->window->ops->meet(s->window, s->count, s->processes));
  const int slot = slot_of(s->started);
  for (peer_end *l = s->links; l < s->links + s->count; l++) {
    l->met = s->started;
    if (slot_header(s, l, slot)->number == (FOR_MEETING | s->started)) l->stored[slot] = s->started;
  }
  return SEAM_OK;
}

/* Looks in its slot for the message after those that were read. */
static seam_status check_slot(const one_sided *s, peer_end *l, const header **found) {
  const uint64_t number = l->read + 1;
  const int slot = slot_of(number);
  if (l->stored[slot] < number) {
    bool reached = false;
    TRY(s->window->ops->signalled(s->window, l->offset, slot, l->signals_seen[slot] + 1, &reached));
    if (!reached) return SEAM_OK;
    l->signals_seen[slot]++;
    l->stored[slot] = slot_header(s, l, slot)->number;
  }
  /* The slot may hold a later message, if this one went by stream. */
  if (l->stored[slot] == number) *found = slot_header(s, l, slot);
  return SEAM_OK;
}

static void retire(peer_end *l, swap *w) {
  if (w->answer && !w->in) l->held &= ~(1U << slot_of(w->number));
  stream_discard(l->stream, &w->out);
  stream_return(l->stream, &w->in);
  w->next = l->spare;
  l->spare = w;
}

static seam_status read_next(const one_sided *s, peer_end *l, bool probe, bool *found) {
  swap *w = l->unanswered;
  TRY(check_slot(s, l, &w->answer));
  if (!w->answer && (probe || ++l->polls % POLLS_PER_PROBE == 0)) {
    TRY(stream_probe(l->stream, w->number, &w->in));
    if (w->in) w->answer = packet_data(w->in);
  }
  *found = w->answer != NULL;
  if (!*found) return SEAM_OK;
  l->read++;
  l->peer_read = w->answer->read;
  l->peer_held = w->answer->held;
  if (!w->in) l->held |= 1U << slot_of(w->number);
  l->unanswered = w->next;
  if (!l->unanswered) l->unanswered_end = &l->unanswered;
  if (w->released) retire(l, w);
  return SEAM_OK;
}

static seam_status test_link(const one_sided *s, peer_end *l, transfer *x, parcel *p) {
  const swap *w = p->state;
  const bool probe = !fits(p->in_bytes, l->slot_bytes) || s->started > l->read + 1 || l->held ||
                     s->streams.team->crowded;
  for (bool found = true; found && !w->answer;) TRY(read_next(s, l, probe, &found));
  if (w->answer) {
    p->in = w->answer->payload;
    if (!signatures_match(&w->answer->signature, &x->signature))
      transfer_blame(x, l->stream->rank, &w->answer->signature, NULL);
  } else if (stream_ended(l->stream, w->number)) {
    transfer_blame(x, l->stream->rank, NULL, &l->stream->peer_farewell);
  } else {
    return SEAM_OK;
  }
  p->done = true;
  return SEAM_OK;
}

static seam_status test(channel *c, transfer *x, bool *done) {
  one_sided *s = (one_sided *)c;
  TRY(send_signals(s));
  if (meets(s, x) && s->meeting_due) TRY(meet_for_call(s, x));
  *done = true;
  for (int i = 0; i < s->count; i++) {
    if (!x->parcels[i].done) TRY(test_link(s, &s->links[i], x, &x->parcels[i]));
    *done = *done && x->parcels[i].done;
  }
  return x->signature.split ? SEAM_OK : streams_delivered(&s->streams, done);
}

static void release(channel *c, transfer *x) {
  one_sided *s = (one_sided *)c;
  for (int i = 0; i < s->count; i++) {
    peer_end *l = &s->links[i];
    swap *w = x->parcels[i].state;
    x->parcels[i].state = NULL;
    if (!w) continue;
    w->released = true;
    if (w->answer || !w->number) retire(l, w);
  }
}

static void close_links(channel *c, const farewell *last) {
  one_sided *s = (one_sided *)c;
  send_signals(s);
  streams_close(&s->streams, last, s->started);
}

/* Waits for the signals still to come, since a put may be slower than the farewell after it. A
 * message is in a slot unless the stream brings it. */
static seam_status skip_messages(const one_sided *s, peer_end *l, bool *all) {
  while (!stream_ended(l->stream, l->read + 1)) {
    const header *h = NULL;
    packet *p = NULL;
    TRY(check_slot(s, l, &h));
    if (!h) TRY(stream_probe(l->stream, l->read + 1, &p));
    if (!h && !p) {
      *all = false;
      break;
    }
    stream_return(l->stream, &p);
    l->read++;
  }
  return SEAM_OK;
}

/* Meets a peer that is blocked in a call which this rank never made, as its message shows. */
static seam_status free_peer(const one_sided *s, peer_end *l) {
  uint64_t latest = 0;
  memcpy(&latest, s->window->base + l->offset + KNOCKER, sizeof latest);
  for (int slot = 0; slot < SLOTS; slot++)
    latest = GREATER(latest, slot_header(s, l, slot)->number);
  if (latest <= (FOR_MEETING | l->met)) return SEAM_OK;
  l->met = latest & ~FOR_MEETING;
  return s->window->ops->meet(s->window, 1, &s->processes[l - s->links]);
}

static seam_status outlast_peers(void *work, bool *all) {
  one_sided *s = work;
  *all = true;
  for (peer_end *l = s->links; l < s->links + s->count; l++)
    TRY(s->window->ops->meet ? free_peer(s, l) : skip_messages(s, l, all));
  return SEAM_OK;
}

bool one_sided_keep_signalling(channel *c) {
  one_sided *s = (one_sided *)c;
  if (!s->streams.closed || !s->window->ops->meet) return send_signals(s) != SEAM_OK;
  outlast_peers(s, &(bool){false});
  return true;
}

static seam_status drain(channel *c) {
  one_sided *s = (one_sided *)c;
  TRY(team_settle(s->streams.team, s->streams.lane.number, outlast_peers, s));
  /* Freeing a window blocks, and no rank gets past this before all have come. */
  return streams_drain(&s->streams);
}

const channel_ops one_sided_ops = {acquire,          start, test, release, close_links, drain,
                                   one_sided_destroy};
