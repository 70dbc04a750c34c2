/* The protocol, which is the same on every transport.
 *
 * Two peers number the transfers that they share. In each, a rank sends one message and gets one,
 * unless values go one way only. A message whose signature differs from the transfer's is a fault,
 * and so is a close message in place of the one that was due.
 *
 * Where values go one way, the receiver answers only now and then, with a header alone, and the
 * sender waits for the answer before last. That bounds how far it can run ahead. */
#include "transport/protocol.h"

#include "comm/progress.h"

enum {
  /* A receiver answers after 16 small messages, or after BULK_BYTES. */
  BYTES_PER_CALL = BULK_BYTES / 16,
  POLLS_PER_PROBE = 16,
  POLLS_PER_CLOCK = 64
};

/* Two ranks that both think that they only receive would wait for ever. So after this long, a
 * receiver sends its header after all. */
#define SILENCE (100 * MILLISECOND)

/* ---- Reading ---- */

/* The one check of a message, whichever way it came. */
INLINE void accept(const peer_queue *q, message_pair *p, const message_header *h) {
  list_remove(&p->waiting);
  p->incoming = h;
  if (h->number != p->number || !signatures_match(&h->signature, &p->transfer->signature))
    transfer_blame(p->transfer, q->rank, h);
  else if (!p->in)
    p->in = payload_of(h);
}

static message_pair *oldest_waiting(const peer_queue *q) {
  list *node = list_first(&q->waiting);
  return node ? ITEM_OF(node, message_pair, waiting) : NULL;
}

/* Hands a message from the link to its pair. `x` is the transfer that is being tested. */
INLINE void sort_message(peer_queue *q, transfer *x, const message_header *h) {
  if (is_close(h)) {
    q->closed = h;
    return;
  }
  if (is_later(h->number, q->last_read)) q->last_read = h->number;
  message_pair *p = NULL;
  /* A later message has come, so the link has none for these older pairs. That is a fault unless
   * the shortcut brings theirs.
   */
  while ((p = oldest_waiting(q)) && is_later(h->number, p->number)) {
    list_remove(&p->waiting);
    if (!p->transfer->by_shortcut || !q->has_shortcut) accept(q, p, h);
  }
  if (is_later(h->number, q->last_begun)) {
    *(q->early ? (const message_header **)q->later.data + q->nlater++ : &q->early) = h;
  } else if (p && p->number == h->number) {
    p->in_on_link = true;
    accept(q, p, h);
  } else {
    if (h->bytes > 0) transfer_blame(x, q->rank, h); /* it sent values where it should receive */
    q->link->ops->release(q->link, h);
  }
}

INLINE seam_status read_link(peer_queue *q, transfer *x, bool sure, bool *found) {
  const message_header *h = NULL;
  if (q->early && !is_later(q->early->number, q->last_begun)) {
    h = take_early(q);
  } else if (!q->closed && (!q->early || q->reads_ahead)) {
    if (q->early) TRY(buffer_grow(&q->later, (q->nlater + 1) * sizeof h));
    TRY(q->link->ops->receive(q->link, oldest_waiting(q), sure, &h));
  }
  *found = h != NULL;
  if (h) sort_message(q, x, h);
  return SEAM_OK;
}

seam_status channel_check_next(channel *c, int peer, bool sure, transfer *x) {
  peer_queue *q = &((protocol *)c)->queues[peer];
  TRY(read_link(q, x, sure, &(bool){false}));
  if (q->early && !signatures_match(&q->early->signature, &x->signature))
    transfer_blame(x, q->rank, q->early);
  return SEAM_OK;
}

/* ---- Sending ---- */

/* Returns whether this rank sends a message. Both ends count alike, if they make the same calls. */
static bool choose_role(peer_queue *q, message_pair *p) {
  const role now =
      p->transfer->two_way || q->has_shortcut ? BOTH_WAYS : (p->out_bytes > 0) - (p->in_bytes > 0);
  if (now != q->role) {
    q->role = now;
    q->unanswered = 0;
    q->answer_due = q->last_read;
  }
  if (now != ONLY_SENDS) list_append(&q->waiting, &p->waiting);
  if (now == BOTH_WAYS) return true;
  q->unanswered += BYTES_PER_CALL + p->out_bytes + p->in_bytes;
  const bool answered = q->unanswered >= BULK_BYTES;
  p->answer_needed = answered ? q->answer_due : q->last_read;
  if (answered) {
    q->unanswered = 0;
    q->answer_due = p->number;
  }
  return now == ONLY_SENDS || answered;
}

static bool only_sends(const message_pair *p) { return !p->incoming && !is_listed(&p->waiting); }

seam_status protocol_acquire(channel *base, transfer *x) {
  protocol *c = (protocol *)base;
  x->number = ++c->transfers;
  x->by_shortcut = c->shortcut && (x->blocking || !c->blocking_only);
  x->owes_peers = x->fault.found = false;
  x->polls = x->note = 0;
  x->state = NULL;
  if (x->by_shortcut) TRY(c->shortcut->ops->acquire(c->shortcut, x));
  for (message_pair *p = x->pairs; p < x->pairs + x->npairs; p++) {
    peer_queue *q = &c->queues[p->peer];
    peer_link *l = q->link;
    p->transfer = x;
    p->number = ++q->last_begun;
    p->expected_on_link |= !x->by_shortcut || !q->has_shortcut;
    if (x->by_shortcut) p->direct_out = p->direct_in = NULL; /* a fault may end it early */
    p->out_on_link = choose_role(q, p) && !p->outgoing;
    if (l->ops->expect && p->expected_on_link && !only_sends(p) && !q->early && !q->closed)
      TRY(l->ops->expect(l, p));
    if (p->out_on_link)
      TRY(l->ops->compose(l, p));
    else if (p->outgoing)
      p->out = payload_of(p->outgoing) + p->out_gap;
  }
  return SEAM_OK;
}

/* Setting the bit-fields one by one would load their line, which the peer is polling. */
static void write_header(const message_pair *p) {
  const transfer *x = p->transfer;
  message_header *h = p->outgoing;
  h->signature = x->signature;
  h->number = p->number;
  h->bytes_and_note = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
                          ? p->out_bytes << 8 | x->note
                          : p->out_bytes | (uint64_t)x->note << 56;
}

seam_status protocol_send_part(channel *base, message_pair *p, size_t ready) {
  peer_queue *q = &((protocol *)base)->queues[p->peer];
  if (q->last_sent != p->number) write_header(p);
  q->last_sent = p->number;
  return q->link->ops->send(q->link, p, ready);
}

seam_status protocol_start(channel *base, transfer *x) {
  const protocol *c = (protocol *)base;
  for (message_pair *p = x->pairs; p < x->pairs + x->npairs; p++)
    if (p->out_on_link)
      TRY(protocol_send_part(base, p, p->out_bytes));
    else if (p->outgoing)
      write_header(p);
  return x->by_shortcut ? c->shortcut->ops->start(c->shortcut, x) : SEAM_OK;
}

/* ---- Testing ---- */

__attribute__((cold)) static seam_status break_silence(protocol *c, message_pair *p) {
  const peer_queue *q = &c->queues[p->peer];
  transfer *x = p->transfer;
  const int64_t now = clock_now();
  if (x->polls == POLLS_PER_CLOCK) x->waiting_since = now;
  if (now - x->waiting_since < SILENCE || !is_later(p->number, q->last_sent) || c->closed)
    return SEAM_OK;
  TRY(q->link->ops->compose(q->link, p));
  return protocol_send_part(&c->base, p, 0);
}

static bool lacks_message(const peer_queue *q, const message_pair *p) {
  if (p->incoming) return false;
  return is_listed(&p->waiting) || q->has_shortcut || is_later(p->answer_needed, q->last_read);
}

__attribute__((noinline)) static seam_status test_sends(peer_queue *q, message_pair *p,
                                                        bool *done) {
  transfer *x = p->transfer;
  send_state state = SENDS_NOT_AWAITED;
  TRY(q->link->ops->test_sends(q->link, x->blocking, &state));
  if (state != SENDS_NOT_AWAITED) TRY(read_link(q, x, false, &(bool){false}));
  if (q->closed && !q->has_shortcut && is_later(p->number, q->closed->number))
    transfer_blame(x, q->rank, q->closed);
  /* A peer that has gone on or closed does not wait for this message, and may never take it. */
  const bool may_leave = q->early || q->closed || x->fault.found;
  /* What was just read may have made the link send from the user's array. */
  if (may_leave && state == SENDS_AWAITED)
    TRY(q->link->ops->test_sends(q->link, x->blocking, &state));
  *done = state == SENDS_NOT_AWAITED || (state != SENDS_DIRECT && may_leave);
  return SEAM_OK;
}

/* Reads the link until the pair has its message. `probe` looks there even if it is not expected. */
INLINE seam_status test_pair(protocol *c, message_pair *p, bool by_shortcut, bool probe) {
  peer_queue *q = &c->queues[p->peer];
  transfer *x = p->transfer;
  const bool sure = !by_shortcut || p->expected_on_link;
  for (bool found = sure || probe; lacks_message(q, p);) {
    if (found) TRY(read_link(q, x, sure, &found));
    if (found) continue;
    /* The peer has gone on, and sent nothing where this rank expects a message. */
    if (q->early && !by_shortcut) {
      accept(q, p, q->early);
      break;
    }
    /* A shortcut may be slower than the close message behind it. */
    if (!q->closed || (by_shortcut && !is_later(p->number, q->closed->number)))
      return !p->outgoing && x->polls % POLLS_PER_CLOCK == 0 ? break_silence(c, p) : SEAM_OK;
    accept(q, p, q->closed);
  }
  if (p->out_on_link && q->link->ops->test_sends && (p->out_bytes > 0 || p->in_bytes == 0))
    return test_sends(q, p, &p->done);
  p->done = true;
  return SEAM_OK;
}

static void accept_from_shortcut(const peer_queue *q, message_pair *p) {
  /* The numbers differ only if one rank made a split call, which took the links, where the other
   * made a blocking one. */
  message_header other_form = {.signature = p->transfer->signature};
  other_form.signature.split = !other_form.signature.split;
  if (q->has_shortcut && !is_close(p->incoming) && p->incoming->number != p->number)
    transfer_blame(p->transfer, q->rank, &other_form);
  accept(q, p, p->incoming);
  if (p->in) p->in += p->in_gap;
}

/* A peer may have sent by its link, and then closed without doing its part in the shortcut. */
static seam_status watch_for_close(peer_queue *q, transfer *x) {
  TRY(read_link(q, x, false, &(bool){false}));
  if (q->closed && is_later(x->number, q->closed->number)) transfer_blame(x, q->rank, q->closed);
  return SEAM_OK;
}

/* Whether a transfer with a fault has no more to wait for. Otherwise it goes on, as other ranks may
 * need this one to receive or to forward. */
static bool ends_at_fault(const protocol *c, const transfer *x) {
  const message_header *h = &x->fault.message.header;
  const bool other_form = !is_close(h) && h->signature.split != x->signature.split;
  return !x->owes_peers || c->shortcut->needs_all || (c->blocking_only && other_form);
}

__attribute__((noinline)) static seam_status test_with_shortcut(protocol *c, transfer *x,
                                                                bool *done) {
  *done = x->owes_peers && c->closed && c->shortcut->forwards;
  if (*done) return transfer_blame(x, c->team->rank, &c->last.header), SEAM_OK;
  TRY(c->shortcut->ops->test(c->shortcut, x));
  /* The links that a shortcut bypasses take turns, as they seldom bring anything. */
  const uint32_t period = c->team->oversubscribed && !c->shortcut->forwards ? 1 : POLLS_PER_PROBE;
  const int turn =
      x->npairs > 0 && x->polls % period == 0 ? (int)(x->polls / period % (uint32_t)x->npairs) : -1;
  if (turn >= 0 && x->owes_peers && c->shortcut->needs_all)
    TRY(watch_for_close(&c->queues[turn], x));
  *done = !x->owes_peers;
  for (int i = 0; i < x->npairs; i++) {
    message_pair *p = &x->pairs[i];
    if (p->incoming && !p->in && !p->in_on_link) accept_from_shortcut(&c->queues[i], p);
    if (!p->done) TRY(test_pair(c, p, c->queues[i].has_shortcut, i == turn));
    *done = *done && p->done;
  }
  if (x->fault.found && ends_at_fault(c, x)) *done = true;
  return SEAM_OK;
}

seam_status protocol_test(channel *base, transfer *x, bool *done) {
  protocol *c = (protocol *)base;
  x->polls++;
  if (x->by_shortcut) return test_with_shortcut(c, x, done);
  bool all = true;
  for (message_pair *p = x->pairs; p < x->pairs + x->npairs; p++) {
    if (!p->done) TRY(test_pair(c, p, false, false));
    all &= p->done;
  }
  *done = all;
  return SEAM_OK;
}

void protocol_release(channel *base, transfer *x) {
  const protocol *c = (protocol *)base;
  if (x->by_shortcut && c->shortcut->ops->release) c->shortcut->ops->release(c->shortcut, x);
  for (message_pair *p = x->pairs; p < x->pairs + x->npairs; p++) {
    peer_link *l = c->queues[p->peer].link;
    list_remove(&p->waiting);
    if (p->in_on_link) l->ops->release(l, p->incoming);
    p->incoming = p->outgoing = NULL;
    p->in = NULL;
    p->in_pieces = p->done = p->in_on_link = p->expected_on_link = false;
  }
}
