/* The device-crystal transport. The headers take the host's crystal router, and tell each rank on
 * the way what it will forward. The payloads then follow over the same wires, through a GPU-aware
 * MPI, and a kernel sorts each stage's. */
#include "transport/crystal.h"
#include "device/source.h"
#include "transport/gpu/legs.h"

typedef struct {
  uint64_t from, to, words; /* as device/moves.inc reads them */
} move;

typedef struct {
  mpi_leg leg;
  size_t out_at, out_bytes, in_at, in_bytes; /* in the depot */
  void *sorted;                              /* an event */
} wire;

typedef struct {
  gpu_channel base;
  const relay *relay;
  void *program;
  wire *wires;
  size_t *arrivals; /* where each item is in the depot */
  workspace depot;
  device_memory list; /* of moves; pinned */
  size_t nmoves;
  buffer bin;      /* takes what comes when the device has no memory for it */
  void *delivered; /* an event: the depot and the list are free */
  wire_set unsorted, unsent, unfinished, missing;
} device_crystal;

enum { STEP_OPEN, STEP_FORWARD };

static size_t item_bytes(const flight *f, uint32_t item) {
  size_t bytes = 0;
  const void *header = crystal_item(&f->header, item);
  if (header) memcpy(&bytes, header, sizeof bytes);
  return bytes;
}

static size_t leaving_bytes(const device_crystal *r, const flight *f, uint32_t item) {
  const relay_item *i = &r->relay->items[item];
  return i->from == NO_WIRE ? f->hauls[i->peer].out.padded : item_bytes(f, item);
}

/* A rank that closed before this call neither sends nor receives. */
static size_t lay_out(device_crystal *r, const flight *f) {
  size_t end = 0;
  for (int w = 0; w < r->relay->nwires; w++) {
    const relay_wire *items = &r->relay->wires[w];
    wire *it = &r->wires[w];
    it->in_at = end;
    for (const uint32_t *i = items->arriving.at; i < items->arriving.at + items->arriving.count;
         i++) {
      r->arrivals[*i] = end;
      end += item_bytes(f, *i);
    }
    it->in_bytes = end - it->in_at;
    it->out_at = end;
    for (size_t k = 0; k < items->leaving.count && crystal_heard(&f->header, w); k++)
      end += leaving_bytes(r, f, items->leaving.at[k]);
    it->out_bytes = end - it->out_at;
  }
  return end;
}

/* False if not even the host has memory, and then to be tried again. */
static bool open_depot(device_crystal *r, flight *f) {
  gpu_channel *c = &r->base;
  const size_t bytes = lay_out(r, f);
  for (wire *w = r->wires; w < r->wires + r->relay->nwires; w++)
    if (!flight_note(f, leg_reserve(c, &w->leg, w->out_bytes, w->in_bytes))) return false;
  if (f->status == SEAM_OK)
    flight_note(f, workspace_claim(&c->pool, &r->depot, f->stream, bytes, 0));
  if (f->status != SEAM_OK && buffer_reserve(&r->bin, bytes) != SEAM_OK) return false;
  char *depot = f->status == SEAM_OK ? r->depot.handle : r->bin.data;
  for (int w = 0; w < r->relay->nwires; w++) {
    wire *it = &r->wires[w];
    leg_receive(f, &it->leg, r->relay->ranks[w], bytes ? depot + it->in_at : NULL, it->in_bytes);
  }
  r->nmoves = 0;
  r->unsorted = r->unsent = r->unfinished = r->missing = ((wire_set)1 << r->relay->nwires) - 1;
  return true;
}

static void add_move(device_crystal *r, const void *from, size_t from_at, const void *to,
                     size_t to_at, size_t bytes) {
  if (bytes == 0) return;
  ((move *)(void *)r->list.host)[r->nmoves++] =
      (move){distance_between(r->depot.handle, from) + from_at,
             distance_between(r->depot.handle, to) + to_at, bytes / sizeof(uint64_t)};
}

static void launch_moves(device_crystal *r, flight *f, size_t first, void **event) {
  enum { BLOCK_WORDS = 4 * SEAM_BLOCK_THREADS, MOST_BLOCKS = 64 };
  device *d = r->base.device;
  move *moves = (move *)(void *)r->list.host;
  uint64_t share = 1;
  for (size_t i = first; i < r->nmoves; i++)
    share = GREATER(share, LESSER(moves[i].words / BLOCK_WORDS, MOST_BLOCKS));
  const seam_kernel k = {.blocks = (int64_t)(share * (r->nmoves - first)),
                         .memory = {r->depot.handle, moves + first},
                         .numbers = {share}};
  if (k.blocks > 0) flight_note(f, device_launch(d, f->stream.handle, r->program, &k));
  flight_note(f, flight_mark(f, f->stream.handle, event));
}

static void sort_wire(device_crystal *r, flight *f, int w) {
  const words *leaving = &r->relay->wires[w].leaving;
  const size_t first = r->nmoves;
  size_t at = r->wires[w].out_at;
  for (const uint32_t *i = leaving->at; i < leaving->at + leaving->count; i++) {
    const relay_item *item = &r->relay->items[*i];
    const size_t bytes = leaving_bytes(r, f, *i);
    if (item->from == NO_WIRE)
      add_move(r, f->out.handle, f->hauls[item->peer].out.at, r->depot.handle, at, bytes);
    else
      add_move(r, r->depot.handle, r->arrivals[*i], r->depot.handle, at, bytes);
    at += bytes;
  }
  launch_moves(r, f, first, &r->wires[w].sorted);
}

static void deliver(device_crystal *r, flight *f) {
  const size_t first = r->nmoves;
  for (uint32_t i = 0; i < r->relay->nitems; i++) {
    const relay_item *item = &r->relay->items[i];
    const portion *in = item->to == NO_WIRE ? &f->hauls[item->peer].in : NULL;
    if (in) add_move(r, r->depot.handle, r->arrivals[i], f->in.handle, in->at, in->padded);
  }
  launch_moves(r, f, first, &r->delivered);
}

static void advance_wire(device_crystal *r, flight *f, int w) {
  const wire_set bit = (wire_set)1 << w;
  wire *it = &r->wires[w];
  const bool finished = leg_test(f, &it->leg, r->relay->ranks[w]);
  if (it->leg.received) r->missing &= ~bit;
  if (finished && !(r->unsent & bit)) r->unfinished &= ~bit;
  if (!(r->unsent & bit) || r->relay->wires[w].needs & r->missing) return;
  const bool has_payload = it->out_bytes > 0 && f->status == SEAM_OK;
  if (has_payload && r->unsorted & bit) sort_wire(r, f, w);
  r->unsorted &= ~bit;
  if (has_payload && f->status == SEAM_OK && !flight_passed(f, it->sorted)) return;
  r->unsent &= ~bit;
  leg_send(f, &it->leg, r->relay->ranks[w],
           has_payload ? (char *)r->depot.handle + it->out_at : NULL, it->out_bytes);
}

static bool carry(gpu_channel *c, flight *f) {
  device_crystal *r = (device_crystal *)c;
  if (f->steps == STEP_OPEN) {
    if ((r->delivered && !flight_passed(f, r->delivered)) || !open_depot(r, f)) return false;
    f->steps = STEP_FORWARD;
  }
  for (wire_set left = r->unfinished; left; left &= left - 1)
    advance_wire(r, f, __builtin_ctzll(left));
  if (!r->unfinished && f->status == SEAM_OK && !f->header.fault.found) deliver(r, f);
  return !r->unfinished;
}

static seam_status allocate_wires(device_crystal *r) {
  gpu_channel *c = &r->base;
  TRY(ALLOCATE_ZEROED(r->wires, r->relay->nwires));
  TRY(ALLOCATE(r->arrivals, r->relay->nitems));
  TRY(device_pool_take(&c->pool, (r->relay->nitems + 1) * sizeof(move), true, &r->list));
  return device_program(c->device, moves_text, &r->program);
}

static seam_status connect(gpu_channel *c, const options *o, const peer_layout *peers) {
  device_crystal *r = (device_crystal *)c;
  (void)o, (void)peers;
  shortcut *stages = NULL;
  TRY(crystal_open(c->setup, &stages));
  TRY(channel_create(c->setup, stages, &c->headers));
  r->relay = crystal_relay(stages);
  return team_agree(c->team, allocate_wires(r));
}

static void destroy(gpu_channel *c) {
  device_crystal *r = (device_crystal *)c;
  for (int w = 0; r->wires && w < r->relay->nwires; w++) {
    leg_free(&r->wires[w].leg);
    device_drop_events(c->device, &r->wires[w].sorted, 1);
  }
  device_drop_events(c->device, &r->delivered, 1);
  free(r->wires);
  free(r->arrivals);
  free(r->bin.data);
}

static seam_status open_crystal(const channel_setup *setup, channel **c) {
  static const gpu_carrier carrier = {TRANSPORT_DEVICE_CRYSTAL, sizeof(device_crystal),
                                      .connect = connect, .carry = carry, .destroy = destroy};
  return gpu_channel_open(&carrier, setup, c);
}

const transport device_crystal_transport = {
    .help = "the crystal router with its stages on the device, over a GPU-aware MPI",
    .unavailable_reason = gpu_aware_obstacle,
    .open_channel = open_crystal,
    .space = SEAM_DEVICE};
