/* The crystal transport: a rank sends one message a stage, whatever the number of its peers.
 *
 * That message holds whole messages of the plan's, with their headers, so ranks that forward need
 * not agree on anything. The stages have a channel of their own. Where one of them meets a close
 * message, the transfer fails, and the cause goes on along all wires. */
#include "transport/crystal.h"

#include "base/pool.h"
#include "comm/node.h"

/* One transfer's way through the stages. */
typedef struct {
  int stage;
  bool begun; /* that stage's transfer */
  transfer *stages;
  message_pair *wires;
  const message_header **items;
  char *own; /* this rank's messages that leave after the first stage */
} staged_transfer;

typedef struct {
  shortcut base;
  relay relay;
  peer_layout wire_ranks;
  channel *wires;
  pool transfers, own_messages;
  transfer failed; /* holds the first fault on the wires */
} crystal;

static message_pair *pair_of(const crystal *r, transfer *x, uint32_t item) {
  return &x->pairs[r->relay.items[item].peer];
}

static size_t own_bytes(const crystal *r, transfer *x, int wire) {
  const relay_wire *w = &r->relay.wires[wire];
  size_t bytes = 0;
  for (size_t i = 0; i < w->own; i++)
    bytes += message_size(pair_of(r, x, w->leaving.at[i])->out_bytes);
  return bytes;
}

/* Lays this rank's messages for a wire end to end, and returns where they end. */
static char *place_own(const crystal *r, transfer *x, int wire, char *at) {
  const relay_wire *w = &r->relay.wires[wire];
  for (size_t i = 0; i < w->own; i++) {
    message_pair *p = pair_of(r, x, w->leaving.at[i]);
    ((staged_transfer *)x->state)->items[w->leaving.at[i]] = p->outgoing =
        (message_header *)(void *)at;
    at += message_size(p->out_bytes);
  }
  return at;
}

static seam_status acquire_stage(const crystal *r, transfer *x, staged_transfer *k) {
  const int first = r->relay.stage_starts[k->stage], end = r->relay.stage_starts[k->stage + 1];
  for (int w = first; w < end; w++) {
    const words *leaving = &r->relay.wires[w].leaving;
    size_t bytes = k->stage == 0 ? own_bytes(r, x, w) : 0;
    for (size_t i = 0; k->stage > 0 && i < leaving->count; i++)
      bytes += message_size(k->items[leaving->at[i]]->bytes);
    k->wires[w].peer = w;
    k->wires[w].out_bytes = bytes;
  }
  transfer *stage = &k->stages[k->stage];
  stage->signature = (signature){0};
  stage->npairs = end - first;
  stage->pairs = k->wires + first;
  stage->blocking = x->blocking;
  stage->may_be_direct = false;
  stage->two_way = true;
  k->begun = true;
  return channel_acquire(r->wires, stage);
}

/* What leaves in the first stage is packed where it leaves from. */
static seam_status acquire(shortcut *s, transfer *x) {
  crystal *r = (crystal *)s;
  const relay *relay = &r->relay;
  const size_t stages = (size_t)relay->nstages * sizeof(transfer),
               rest = (size_t)relay->nwires * sizeof(message_pair) + relay->nitems * sizeof(void *);
  staged_transfer *k = x->state = pool_take(&r->transfers, sizeof *k + stages + rest);
  if (!k) return SEAM_ERR_MEMORY;
  *k = (staged_transfer){.stages = (transfer *)(k + 1)};
  k->wires = memset(k->stages + relay->nstages, 0, rest);
  k->items = (const message_header **)(k->wires + relay->nwires);
  if (r->failed.fault.found) return FAIL(SEAM_ERR_PEER, "%s", r->failed.fault.message.cause);
  size_t bytes = 0;
  for (int w = relay->stage_starts[1]; w < relay->nwires; w++) bytes += own_bytes(r, x, w);
  char *at = k->own = bytes ? pool_take(&r->own_messages, bytes) : NULL;
  if (bytes && !at) return SEAM_ERR_MEMORY;
  TRY(acquire_stage(r, x, k));
  for (int w = 0; w < relay->nwires; w++)
    if (w < relay->stage_starts[1])
      place_own(r, x, w, k->wires[w].out);
    else
      at = place_own(r, x, w, at);
  return SEAM_OK;
}

static seam_status start(shortcut *s, transfer *x) {
  x->owes_peers = true;
  return channel_start(((crystal *)s)->wires, ((staged_transfer *)x->state)->stages);
}

static seam_status start_stage(const crystal *r, transfer *x, staged_transfer *k) {
  TRY(acquire_stage(r, x, k));
  transfer *stage = &k->stages[k->stage];
  for (const message_pair *p = stage->pairs; p < stage->pairs + stage->npairs; p++) {
    const words *leaving = &r->relay.wires[p->peer].leaving;
    char *at = p->out;
    for (const uint32_t *i = leaving->at; i < leaving->at + leaving->count; i++) {
      memcpy(at, k->items[*i], sizeof(message_header) + k->items[*i]->bytes);
      at += message_size(k->items[*i]->bytes);
    }
  }
  return channel_start(r->wires, stage);
}

static void sort_arrivals(const crystal *r, transfer *x, staged_transfer *k,
                          const message_pair *wire) {
  const words *arriving = &r->relay.wires[wire->peer].arriving;
  const char *at = wire->in;
  for (const uint32_t *i = arriving->at; at && i < arriving->at + arriving->count; i++) {
    k->items[*i] = (const message_header *)(const void *)at;
    at += message_size(k->items[*i]->bytes);
    if (r->relay.items[*i].to == NO_WIRE) pair_of(r, x, *i)->incoming = k->items[*i];
  }
}

static seam_status test(shortcut *s, transfer *x) {
  crystal *r = (crystal *)s;
  staged_transfer *k = x->state;
  if (!x->owes_peers) return SEAM_OK;
  for (; k->stage < r->relay.nstages && !r->failed.fault.found; k->stage++, k->begun = false) {
    transfer *stage = &k->stages[k->stage];
    bool done = false;
    if (!k->begun) TRY(start_stage(r, x, k));
    if (k->stage == r->relay.nstages - 1) s->delivered = x->number;
    TRY(channel_test(r->wires, stage, &done));
    if (!done) return SEAM_OK;
    for (int i = 0; i < stage->npairs; i++) sort_arrivals(r, x, k, &stage->pairs[i]);
    if (!stage->fault.found) continue;
    r->failed.fault = stage->fault;
    r->wires->ops->close(r->wires, stage->fault.message.cause);
  }
  if (r->failed.fault.found)
    transfer_blame(x, r->failed.fault.rank, &r->failed.fault.message.header);
  x->owes_peers = false;
  return SEAM_OK;
}

static void release(shortcut *s, transfer *x) {
  crystal *r = (crystal *)s;
  staged_transfer *k = x->state;
  if (!k) return;
  for (int i = 0; i < k->stage + k->begun; i++) channel_release(r->wires, &k->stages[i]);
  pool_give(&r->own_messages, k->own);
  pool_give(&r->transfers, k);
}

static void close_wires(shortcut *s, const char *cause) {
  channel *wires = ((crystal *)s)->wires;
  wires->ops->close(wires, cause);
}

static void trim(shortcut *s) {
  crystal *r = (crystal *)s;
  pool_trim(&r->transfers);
  pool_trim(&r->own_messages);
  r->wires->ops->trim(r->wires);
}

static seam_status drain(shortcut *s) {
  channel *wires = ((crystal *)s)->wires;
  return wires->ops->drain(wires);
}

static void destroy(shortcut *s) {
  crystal *r = (crystal *)s;
  if (r->wires) r->wires->ops->destroy(r->wires);
  pool_free(&r->transfers);
  pool_free(&r->own_messages);
  relay_free(&r->relay);
  free(r);
}

const relay *crystal_relay(const shortcut *s) { return &((const crystal *)s)->relay; }

const void *crystal_item(const transfer *x, uint32_t item) {
  const message_header *h = ((const staged_transfer *)x->state)->items[item];
  return h ? payload_of(h) : NULL;
}

bool crystal_heard(const transfer *x, int wire) {
  return ((const staged_transfer *)x->state)->wires[wire].in;
}

static seam_status open_wires(crystal *r, const channel_setup *setup) {
  team *t = setup->team;
  TRY(relay_build(t, setup->peers, &r->relay));
  r->base.forwards = r->relay.nwires > 0;
  r->wire_ranks = (peer_layout){.count = r->relay.nwires, .ranks = r->relay.ranks};
  /* Within one node, the router is only of use without shared memory. */
  transport_id id = team_is_one_node(t, setup->options) ? TRANSPORT_MPI : TRANSPORT_AUTO;
  return channel_open(&(channel_setup){t, setup->options, .peers = &r->wire_ranks}, &id, &r->wires);
}

seam_status crystal_open(const channel_setup *setup, shortcut **s) {
  static const shortcut_ops ops = {acquire,     start, test,  release,
                                   close_wires, trim,  drain, destroy};
  crystal *r = NULL;
  seam_status status = team_agree(setup->team, ALLOCATE_ZEROED(r, 1));
  if (!r) return status;
  r->base.ops = &ops;
  if (status == SEAM_OK) status = open_wires(r, setup);
  if (status == SEAM_OK)
    *s = &r->base;
  else
    destroy(&r->base);
  return status;
}

/* Each stage carries about half of the messages, and waits for the later of two ranks. */
static double cost(const traffic_counts *c) {
  const double messages = (double)(c->local_messages + c->remote_messages) / 2;
  const double bytes =
      ((double)(c->local_bytes + c->remote_bytes) + messages * sizeof(message_header)) / 2;
  double total = 2 * messages * LOCAL_OVERHEAD; /* this rank's own, at both ends */
  /* One-way traffic would gain an answer to every message, for which the senders would wait. */
  if (!c->two_way) total += exchange_cost(c, (double)c->remote_messages);
  for (int64_t span = 1; span < c->ranks; span *= 2) {
    const bool local = 2 * span <= c->node_ranks && c->node_ranks < c->ranks;
    total +=
        copy_cost(bytes) + (local ? 3 * LOCAL_OVERHEAD + 2 * LOCAL_LATENCY
                                  : 3 * REMOTE_OVERHEAD + REMOTE_LATENCY + network_cost(c, bytes));
  }
  return total;
}

const transport crystal_transport = {
    .help = "the crystal router: about log2(ranks) messages a call, forwarded by other ranks",
    .open_shortcut = crystal_open,
    .cost = cost,
    .by_default = true};
