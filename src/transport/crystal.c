/* The crystal transport: a rank sends one message a stage, whatever the number of its peers.
 *
 * Every item carries its own size and signature, so ranks that forward need not agree on anything.
 * Where a rank on the way has closed, its farewell travels on in place of the payload. */
#include "transport/crystal.h"

#include "transport/errand.h"
#include "transport/stream.h"

/* Comes before each item's payload. */
typedef struct {
  signature signature;
  bool lost; /* the payload is a farewell */
  _Alignas(PAYLOAD_ALIGNMENT) uint64_t bytes;
} label;

typedef struct {
  packet *out, *in;
  size_t own_bytes;
  struct {
    label label;
    farewell farewell;
  } loss;
} wire_state;

typedef struct call {
  uint64_t number;
  wire_set unsent, missing;
  bool moving, released;
  const label **items; /* once they have come */
  struct call *next, *next_made;
  wire_state wires[];
} call;

typedef struct {
  channel base;
  errand errand;
  relay relay;
  stream_set streams;
  uint64_t started;
  call *made, *spare, *moving, **moving_end;
} crystal;

static size_t item_size(size_t payload) {
  return sizeof(label) + round_up(payload, PAYLOAD_ALIGNMENT);
}

static seam_status take_call(crystal *r, call **taken) {
  if (!r->spare) {
    const size_t head = sizeof(call) + (size_t)r->relay.nwires * sizeof(wire_state);
    call *k = allocate_zeroed(1, head + r->relay.nitems * sizeof(label *));
    if (!k) return SEAM_ERR_MEMORY;
    k->items = (const label **)(void *)((char *)k + head);
    k->next_made = r->made;
    r->made = r->spare = k;
  }
  *taken = r->spare;
  r->spare = r->spare->next;
  (*taken)->released = false;
  return SEAM_OK;
}

static void recycle(crystal *r, call *k) {
  for (int w = 0; w < r->relay.nwires; w++) {
    stream_discard(&r->streams.at[w], &k->wires[w].out);
    stream_return(&r->streams.at[w], &k->wires[w].in);
  }
  k->next = r->spare;
  r->spare = k;
}

/* The rank's own items are packed where they leave from. */
static seam_status compose(crystal *r, int w, transfer *x, wire_state *state) {
  const relay_wire *wire = &r->relay.wires[w];
  state->own_bytes = 0;
  for (size_t i = 0; i < wire->own; i++)
    state->own_bytes += item_size(x->parcels[r->relay.items[wire->leaving.at[i]].peer].out_bytes);
  TRY(stream_compose(&r->streams.at[w], state->own_bytes, &state->out));
  char *at = packet_data(state->out);
  for (size_t i = 0; i < wire->own; i++) {
    parcel *p = &x->parcels[r->relay.items[wire->leaving.at[i]].peer];
    *(label *)(void *)at = (label){x->signature, false, p->out_bytes};
    p->out = at + sizeof(label);
    at += item_size(p->out_bytes);
  }
  return SEAM_OK;
}

static seam_status acquire(channel *c, transfer *x) {
  crystal *r = (crystal *)c;
  call *k = x->state = NULL;
  TRY(take_call(r, &k));
  x->state = k;
  for (int w = 0; w < r->relay.nwires; w++) TRY(compose(r, w, x, &k->wires[w]));
  return SEAM_OK;
}

static seam_status add_forwarded(crystal *r, call *k, int w) {
  const relay_wire *wire = &r->relay.wires[w];
  size_t at = k->wires[w].own_bytes, end = at;
  for (size_t i = wire->own; i < wire->leaving.count; i++)
    end += item_size(k->items[wire->leaving.at[i]]->bytes);
  TRY(packet_resize(&r->streams.at[w], k->wires[w].out, end));
  for (size_t i = wire->own; i < wire->leaving.count; i++) {
    const label *item = k->items[wire->leaving.at[i]];
    memcpy((char *)packet_data(k->wires[w].out) + at, item, sizeof *item + item->bytes);
    at += item_size(item->bytes);
  }
  return SEAM_OK;
}

static seam_status send_ready(crystal *r, call *k) {
  if (r->streams.closed) k->unsent = 0;
  for (wire_set left = k->unsent; left; left &= left - 1) {
    const int w = __builtin_ctzll(left);
    const wire_set needs = r->relay.wires[w].needs;
    if (needs & k->missing) continue;
    if (needs) TRY(add_forwarded(r, k, w));
    k->unsent &= ~((wire_set)1 << w);
    TRY(stream_send(&r->streams.at[w], &k->wires[w].out, k->number));
  }
  return SEAM_OK;
}

static void sort_arrivals(const crystal *r, call *k, int w) {
  const words *arriving = &r->relay.wires[w].arriving;
  wire_state *state = &k->wires[w];
  const char *at = state->in ? packet_data(state->in) : NULL;
  if (!at) {
    state->loss.label = (label){.lost = true, .bytes = sizeof(farewell)};
    state->loss.farewell = r->streams.at[w].peer_farewell;
  }
  for (size_t i = 0; i < arriving->count; i++) {
    const label *item = k->items[arriving->at[i]] = at ? (const void *)at : &state->loss.label;
    if (at) at += item_size(item->bytes);
  }
  k->missing &= ~((wire_set)1 << w);
}

/* Oldest first: a wire that an earlier call still waits on has nothing for a later one. */
static seam_status advance(crystal *r) {
  wire_set awaited = 0;
  for (call **at = &r->moving, *k = NULL; (k = *at);) {
    for (wire_set left = k->missing & ~awaited; left; left &= left - 1) {
      const int w = __builtin_ctzll(left);
      stream *s = &r->streams.at[w];
      TRY(stream_receive(s, k->number, &k->wires[w].in));
      if (k->wires[w].in || s->peer_closed) sort_arrivals(r, k, w);
    }
    TRY(send_ready(r, k));
    awaited |= k->missing;
    if (k->missing) {
      at = &k->next;
      continue;
    }
    *at = k->next;
    if (!*at) r->moving_end = at;
    k->moving = false;
    if (k->released) recycle(r, k);
  }
  return SEAM_OK;
}

static bool keep_forwarding(channel *c) {
  crystal *r = (crystal *)c;
  advance(r);
  return r->moving;
}

static seam_status start(channel *c, transfer *x) {
  crystal *r = (crystal *)c;
  call *k = x->state;
  k->number = ++r->started;
  k->unsent = k->missing = ((wire_set)1 << r->relay.nwires) - 1;
  k->moving = true;
  k->next = NULL;
  *r->moving_end = k;
  r->moving_end = &k->next;
  return send_ready(r, k);
}

static void deliver(const crystal *r, const call *k, transfer *x) {
  for (size_t i = 0; i < r->relay.nitems; i++) {
    const relay_item *item = &r->relay.items[i];
    if (item->to != NO_WIRE || k->missing >> item->from & 1) continue;
    const label *l = k->items[i];
    parcel *p = &x->parcels[item->peer];
    p->in = l + 1;
    p->done = true;
    if (l->lost || !signatures_match(&l->signature, &x->signature))
      transfer_blame(x, item->rank, &l->signature, l->lost ? p->in : NULL);
  }
}

static seam_status test(channel *c, transfer *x, bool *done) {
  crystal *r = (crystal *)c;
  const call *k = x->state;
  if (k->moving) TRY(advance(r));
  deliver(r, k, x);
  *done = !k->moving;
  return x->signature.split ? SEAM_OK : streams_delivered(&r->streams, done);
}

static void release(channel *c, transfer *x) {
  call *k = x->state;
  if (!k) return;
  k->released = true;
  if (!k->moving) recycle((crystal *)c, k);
}

static void close_wires(channel *c, const farewell *last) {
  crystal *r = (crystal *)c;
  streams_close(&r->streams, last, r->started);
}

static seam_status drain(channel *c) { return streams_drain(&((crystal *)c)->streams); }

static void destroy(channel *c) {
  crystal *r = (crystal *)c;
  for (call *k = r->made, *next = NULL; k; k = next) {
    next = k->next_made;
    free(k);
  }
  streams_free(&r->streams);
  relay_free(&r->relay);
  free(r);
}

const void *crystal_item(const transfer *x, uint32_t item) {
  const label *l = ((const call *)x->state)->items[item];
  return l->lost ? NULL : l + 1;
}

bool crystal_heard(const transfer *x, int wire) { return ((const call *)x->state)->wires[wire].in; }

seam_status crystal_open(team *t, const options *o, const peer_layout *peers, channel **c,
                         const relay **stages) {
  static const channel_ops ops = {acquire, start, test, release, close_wires, drain, destroy};
  crystal *r = NULL;
  seam_status status = ALLOCATE_ZEROED(r, 1);
  if (status != SEAM_OK) return lane_open(t, relay_build(t, status, peers, NULL), NULL);
  r->moving_end = &r->moving;
  status = relay_build(t, SEAM_OK, peers, &r->relay);
  if (status == SEAM_OK)
    status = streams_create(&r->streams, t, o, r->relay.nwires, r->relay.ranks);
  status = lane_open(t, status, &r->streams.lane);
  if (status == SEAM_OK) status = streams_connect(&r->streams);
  if (status != SEAM_OK) {
    destroy(&r->base);
    return status;
  }
  r->base = (channel){.ops = &ops, .idle = r->relay.nwires == 0};
  const bool forwards = r->relay.nitems > 2 * (size_t)peers->count;
  *c = forwards ? errand_wrap(&r->errand, t, &r->base, keep_forwarding) : &r->base;
  *stages = &r->relay;
  return SEAM_OK;
}

static seam_status open_crystal(team *t, const options *o, const peer_layout *peers, channel **c) {
  return crystal_open(t, o, peers, c, &(const relay *){NULL});
}

const transport crystal_transport = {
    .help = "the crystal router: about log2(ranks) messages a call, forwarded by other ranks",
    .open = open_crystal,
    .by_default = true};
