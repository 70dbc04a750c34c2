/* Opens, closes and drains a channel of links. */
#include "transport/protocol.h"

static void trim(channel *base) {
  const protocol *c = (protocol *)base;
  if (c->closed) return;
  for (int i = 0; i < c->npeers; i++) c->queues[i].link->ops->trim(c->queues[i].link);
  if (c->shortcut && c->shortcut->ops->trim) c->shortcut->ops->trim(c->shortcut);
}

/* ---- The end ---- */

static void close_channel(channel *base, const char *cause) {
  protocol *c = (protocol *)base;
  if (c->closed) return;
  c->closed = true;
  if (c->shortcut && c->shortcut->ops->close) c->shortcut->ops->close(c->shortcut, cause);
  c->last = close_message_of(0, cause);
  for (const peer_queue *q = c->queues; q < c->queues + c->npeers; q++) {
    c->last.header.number = q->has_shortcut ? c->shortcut->delivered : q->last_begun;
    q->link->ops->close(q->link, &c->last);
  }
}

static seam_status drain_links(void *work, bool *done) {
  protocol *c = work;
  *done = true;
  for (peer_queue *q = c->queues; q < c->queues + c->npeers; q++) {
    peer_link *l = q->link;
    while (q->early) l->ops->release(l, take_early(q));
    while (!q->closed) {
      const message_header *h = NULL;
      TRY(l->ops->receive(l, NULL, true, &h));
      if (!h) break;
      if (is_close(h))
        q->closed = h;
      else
        l->ops->release(l, h);
    }
    send_state state = SENDS_NOT_AWAITED;
    if (l->ops->test_sends) TRY(l->ops->test_sends(l, true, &state));
    *done = *done && q->closed && state == SENDS_NOT_AWAITED;
  }
  return SEAM_OK;
}

static seam_status drain_with_replies(void *work, bool *done) {
  bool replies_done = false;
  TRY(drain_links(((protocol *)work)->replies, &replies_done));
  TRY(drain_links(work, done));
  *done = *done && replies_done;
  return SEAM_OK;
}

/* The links go last, since all ranks leave them together, and freeing a window blocks. */
static seam_status drain(channel *base) {
  protocol *c = (protocol *)base;
  if (c->drained) return SEAM_OK;
  if (c->shortcut && c->shortcut->ops->drain) TRY(c->shortcut->ops->drain(c->shortcut));
  if (!c->replies || !c->replies->closed) return team_poll_until_done(c->team, drain_links, c);
  c->replies->drained = true;
  return team_poll_until_done(c->team, drain_with_replies, c);
}

static void destroy(channel *base) {
  protocol *c = (protocol *)base;
  if (c->shortcut) c->shortcut->ops->destroy(c->shortcut);
  for (peer_queue *q = c->queues; q < c->queues + c->npeers; q++) {
    /* Without a drain, the peer may have freed the messages already. */
    while (q->early && !base->in_memory) q->link->ops->release(q->link, take_early(q));
    free(q->later.data);
    if (q->closed && !base->in_memory) q->link->ops->release(q->link, q->closed);
    if (q->link) q->link->ops->destroy(q->link);
  }
  tags_close(c->team, &c->tags);
  free(c);
}

/* ---- The beginning ---- */

/* What a rank tells a peer: where its links start, for the channel and that of replies. Zeroed for
 * mpi links, and by a rank that has failed. */
typedef struct {
  shared_address of[2];
} handshake;

enum { HANDSHAKE_WORDS = sizeof(handshake) / sizeof(uint32_t) };

static seam_status create_protocol(const channel_setup *setup, shortcut *s, handshake *out,
                                   int which, protocol **made) {
  static const channel_ops ops = {
      protocol_acquire, protocol_send_part, protocol_start, protocol_test,
      protocol_release, close_channel,      trim,           drain,
      destroy};
  const int npeers = setup->peers->count;
  protocol *c = *made = allocate_zeroed(1, sizeof *c + (size_t)npeers * sizeof *c->queues);
  if (!c) return SEAM_ERR_MEMORY;
  *c = (protocol){.base = {.ops = &ops,
                           .idle = npeers == 0 && !(s && s->forwards),
                           .test_blocks = s && s->test_blocks,
                           .uses_mpi = s != NULL},
                  .team = setup->team,
                  .shortcut = s,
                  .blocking_only = setup->blocking_only,
                  .npeers = npeers};
  const bool shared = setup->shared_links && node_shares_memory(c->team, setup->options);
  c->base.in_memory = shared && !s && team_is_one_node(c->team, setup->options);
  for (int i = 0; i < npeers; i++) {
    peer_queue *q = &c->queues[i];
    q->rank = setup->peers->ranks[i];
    q->has_shortcut = s && (!s->serves || s->serves[i]);
    q->reads_ahead = s && s->needs_all;
    if (q->reads_ahead) TRY(buffer_grow(&q->later, 1));
    if (shared && node_holds(c->team, setup->options, q->rank)) {
      TRY(shm_link_create(c->team, q->rank, which > 0 || s, &out[i].of[which], &q->link));
      continue;
    }
    c->base.uses_mpi = true;
    TRY(mpi_link_create(setup->options, &c->tags, q->rank, &q->link));
  }
  return SEAM_OK;
}

/* A handshake also makes MPI connect now, which is wasted on an mpi link that is seldom used. */
static bool shakes_hands(const channel_setup *setup, const shortcut *s, int peer) {
  if (!s || !s->forwards || s->needs_all || (s->serves && !s->serves[peer])) return true;
  return setup->shared_links && node_shares_memory(setup->team, setup->options) &&
         node_holds(setup->team, setup->options, setup->peers->ranks[peer]);
}

/* A rank that has failed takes part too, which spares an agreement beforehand. */
static seam_status connect_links(const channel_setup *setup, const shortcut *s, seam_status mine,
                                 const handshake *out, protocol *const *both) {
  static const handshake none;
  const peer_layout *peers = setup->peers;
  for (int i = 0; i < peers->count; i++)
    if (shakes_hands(setup, s, i))
      TRY(team_post(setup->team, peers->ranks[i], (const void *)(mine == SEAM_OK ? &out[i] : &none),
                    HANDSHAKE_WORDS));
  for (int i = 0; i < peers->count; i++) {
    handshake in = none;
    if (shakes_hands(setup, s, i))
      TRY(team_collect(setup->team, peers->ranks[i], (void *)&in, HANDSHAKE_WORDS));
    for (int k = 0; k < 2 && mine == SEAM_OK; k++)
      if (both[k] && in.of[k].extent_size)
        mine = shm_link_connect(both[k]->queues[i].link, k > 0 || s, in.of[k]);
  }
  return mine;
}

seam_status channel_create(const channel_setup *setup, shortcut *s, channel **made) {
  protocol *both[2] = {NULL, NULL};
  handshake *out = NULL;
  seam_status status = ALLOCATE_ZEROED(out, setup->peers->count);
  if (status == SEAM_OK) status = create_protocol(setup, s, out, 0, &both[0]);
  if (status == SEAM_OK && setup->replies) status = create_protocol(setup, NULL, out, 1, &both[1]);
  status = connect_links(setup, s, status, out, both);
  status = tags_open(setup->team, status, both[0] ? &both[0]->tags : NULL);
  if (status == SEAM_OK && both[1]) status = tags_open_another(setup->team, &both[1]->tags);
  free(out);
  if (status == SEAM_OK && both[0]) {
    both[0]->replies = both[1];
    *made = &both[0]->base;
    if (both[1]) *setup->replies = &both[1]->base;
    return SEAM_OK;
  }
  if (s && !both[0]) s->ops->destroy(s);
  for (int k = 0; k < 2; k++)
    if (both[k]) destroy(&both[k]->base);
  return status;
}
