/* The device-crystal transport. The headers take the host's crystal router, and tell each rank on
 * the way what it will forward. The payloads then follow over the same wires, through a GPU-aware
 * MPI, and a kernel sorts each stage's. */
#include "transport/crystal.h"
#include "device/program.h"
#include "transport/gpu/channel.h"

typedef struct {
  uint64_t from, to, words; /* as device/moves.inc reads them */
} block_copy;

typedef struct {
  mpi_pair mpi;
  size_t out_at, out_bytes, in_at, in_bytes; /* in `relayed` */
  void *sorted;                              /* an event */
} wire;

typedef struct {
  gpu_channel base;
  const relay *relay;
  void *program;
  wire *wires;
  size_t *arrivals;   /* where each item is in `relayed` */
  workspace relayed;  /* what comes and leaves over all wires */
  device_memory list; /* of moves; pinned */
  size_t nmoves;
  buffer discarded; /* takes what comes when the device has no memory for it */
  void *delivered;  /* an event: `relayed` and the list are free */
  wire_set unsorted, unsent, unfinished, missing;
} device_crystal;

static size_t item_bytes(const gpu_transfer *g, uint32_t item) {
  size_t bytes = 0;
  const void *header = crystal_item(&g->header, item);
  if (header) memcpy(&bytes, header, sizeof bytes);
  return bytes;
}

static size_t leaving_bytes(const device_crystal *r, const gpu_transfer *g, uint32_t item) {
  const relay_item *i = &r->relay->items[item];
  return i->from == NO_WIRE ? g->pairs[i->peer].out.padded : item_bytes(g, item);
}

/* A rank that closed before this call neither sends nor receives. */
static size_t lay_out(device_crystal *r, const gpu_transfer *g) {
  size_t end = 0;
  for (int w = 0; w < r->relay->nwires; w++) {
    const relay_wire *items = &r->relay->wires[w];
    wire *it = &r->wires[w];
    it->in_at = end;
    for (const uint32_t *i = items->arriving.at; i < items->arriving.at + items->arriving.count;
         i++) {
      r->arrivals[*i] = end;
      end += item_bytes(g, *i);
    }
    it->in_bytes = end - it->in_at;
    it->out_at = end;
    for (size_t k = 0; k < items->leaving.count && crystal_heard(&g->header, w); k++)
      end += leaving_bytes(r, g, items->leaving.at[k]);
    it->out_bytes = end - it->out_at;
  }
  return end;
}

/* False if not even the host has memory, and then to be tried again. */
static bool post_receives(device_crystal *r, gpu_transfer *g) {
  gpu_channel *c = &r->base;
  const size_t bytes = lay_out(r, g);
  for (wire *w = r->wires; w < r->wires + r->relay->nwires; w++)
    if (!transfer_note(g, mpi_pair_reserve(c, &w->mpi, w->out_bytes, w->in_bytes))) return false;
  if (g->error.status == SEAM_OK)
    transfer_note(g, workspace_claim(&c->pool, &r->relayed, g->stream, bytes, IN_DEVICE));
  if (g->error.status != SEAM_OK && buffer_reserve(&r->discarded, bytes) != SEAM_OK) return false;
  char *relayed = g->error.status == SEAM_OK ? r->relayed.handle : r->discarded.data;
  for (int w = 0; w < r->relay->nwires; w++) {
    wire *it = &r->wires[w];
    mpi_pair_receive(g, &it->mpi, r->relay->ranks[w], bytes ? relayed + it->in_at : NULL,
                     it->in_bytes);
  }
  r->nmoves = 0;
  r->unsorted = r->unsent = r->unfinished = r->missing = ((wire_set)1 << r->relay->nwires) - 1;
  return true;
}

static void add_move(device_crystal *r, const void *from, size_t from_at, const void *to,
                     size_t to_at, size_t bytes) {
  if (bytes == 0) return;
  ((block_copy *)(void *)r->list.host)[r->nmoves++] =
      (block_copy){distance_between(r->relayed.handle, from) + from_at,
                   distance_between(r->relayed.handle, to) + to_at, bytes / sizeof(uint64_t)};
}

static void launch_moves(device_crystal *r, gpu_transfer *g, size_t first, void **event) {
  enum { BLOCK_WORDS = 4 * SEAM_BLOCK_THREADS, MOST_BLOCKS = 64 };
  device *d = r->base.device;
  block_copy *moves = (block_copy *)(void *)r->list.host;
  uint64_t share = 1;
  for (size_t i = first; i < r->nmoves; i++)
    share = GREATER(share, LESSER(moves[i].words / BLOCK_WORDS, MOST_BLOCKS));
  const seam_kernel k = {.blocks = (int64_t)(share * (r->nmoves - first)),
                         .memory = {r->relayed.handle, moves + first},
                         .numbers = {share}};
  if (k.blocks > 0) transfer_note(g, device_launch(d, g->stream.handle, r->program, &k));
  transfer_note(g, transfer_record(g, event));
}

static void sort_wire(device_crystal *r, gpu_transfer *g, int w) {
  const words *leaving = &r->relay->wires[w].leaving;
  const size_t first = r->nmoves;
  size_t at = r->wires[w].out_at;
  for (const uint32_t *i = leaving->at; i < leaving->at + leaving->count; i++) {
    const relay_item *item = &r->relay->items[*i];
    const size_t bytes = leaving_bytes(r, g, *i);
    if (item->from == NO_WIRE)
      add_move(r, g->space.handle, g->pairs[item->peer].out.at, r->relayed.handle, at, bytes);
    else
      add_move(r, r->relayed.handle, r->arrivals[*i], r->relayed.handle, at, bytes);
    at += bytes;
  }
  launch_moves(r, g, first, &r->wires[w].sorted);
}

static void deliver(device_crystal *r, gpu_transfer *g) {
  const size_t first = r->nmoves;
  for (uint32_t i = 0; i < r->relay->nitems; i++) {
    const relay_item *item = &r->relay->items[i];
    const gpu_payload *in = item->to == NO_WIRE ? &g->pairs[item->peer].in : NULL;
    if (in) add_move(r, r->relayed.handle, r->arrivals[i], g->space.handle, in->at, in->padded);
  }
  launch_moves(r, g, first, &r->delivered);
}

static void advance_wire(device_crystal *r, gpu_transfer *g, int w) {
  const wire_set bit = (wire_set)1 << w;
  wire *it = &r->wires[w];
  const bool finished = mpi_pair_test(g, &it->mpi, r->relay->ranks[w]);
  if (it->mpi.received) r->missing &= ~bit;
  if (finished && !(r->unsent & bit)) r->unfinished &= ~bit;
  if (!(r->unsent & bit) || r->relay->wires[w].needs & r->missing) return;
  const bool has_payload = it->out_bytes > 0 && g->error.status == SEAM_OK;
  if (has_payload && r->unsorted & bit) sort_wire(r, g, w);
  r->unsorted &= ~bit;
  if (has_payload && g->error.status == SEAM_OK && !transfer_has_passed(g, it->sorted)) return;
  r->unsent &= ~bit;
  mpi_pair_send(g, &it->mpi, r->relay->ranks[w],
                has_payload ? (char *)r->relayed.handle + it->out_at : NULL, it->out_bytes);
}

static bool move(gpu_channel *c, gpu_transfer *g) {
  device_crystal *r = (device_crystal *)c;
  if (!g->has_started) {
    if ((r->delivered && !transfer_has_passed(g, r->delivered)) || !post_receives(r, g))
      return false;
    g->has_started = true;
  }
  for (wire_set left = r->unfinished; left; left &= left - 1)
    advance_wire(r, g, __builtin_ctzll(left));
  if (!r->unfinished && g->error.status == SEAM_OK && !g->header.fault.found) deliver(r, g);
  return !r->unfinished;
}

static seam_status allocate_wires(device_crystal *r) {
  gpu_channel *c = &r->base;
  TRY(ALLOCATE_ZEROED(r->wires, r->relay->nwires));
  TRY(ALLOCATE(r->arrivals, r->relay->nitems));
  TRY(device_pool_pin(&c->pool, (r->relay->nitems + 1) * sizeof(block_copy), &r->list));
  return device_program(c->device, moves_text, &r->program);
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  device_crystal *r = (device_crystal *)c;
  shortcut *stages = NULL;
  TRY(crystal_open(setup, &stages));
  TRY(channel_create(setup, stages, &c->headers));
  r->relay = crystal_relay(stages);
  return team_agree(c->team, allocate_wires(r));
}

static void destroy(gpu_channel *c) {
  device_crystal *r = (device_crystal *)c;
  for (int w = 0; r->wires && w < r->relay->nwires; w++) {
    mpi_pair_free(&r->wires[w].mpi);
    device_drop_events(c->device, &r->wires[w].sorted, 1);
  }
  device_drop_events(c->device, &r->delivered, 1);
  free(r->wires);
  free(r->arrivals);
  free(r->discarded.data);
}

static seam_status open_crystal(const channel_setup *setup, channel **c) {
  static const gpu_transport ops = {TRANSPORT_DEVICE_CRYSTAL, sizeof(device_crystal),
                                    .connect = connect, .move = move, .destroy = destroy};
  return gpu_channel_open(&ops, setup, c);
}

const transport device_crystal_transport = {
    .help = "the crystal router with its stages on the device, over a GPU-aware MPI",
    .unavailable_reason = gpu_mpi_unavailable_reason,
    .open_channel = open_crystal,
    .space = SEAM_DEVICE};
