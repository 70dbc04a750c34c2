/* The device-mpi transport: device pointers, given to a GPU-aware MPI. */
#include "transport/gpu/channel.h"

static seam_status prepare(gpu_channel *c, gpu_transfer *g) {
  for (gpu_pair *h = g->pairs; h < g->pairs + c->npeers; h++) {
    h->out.by_mpi = h->out.bytes > 0;
    h->in.by_mpi = h->in.bytes > 0;
  }
  return SEAM_OK;
}

static seam_status make_streams(gpu_channel *c) {
  const int wanted = c->packs_apart || c->unpacks_apart ? LESSER(c->npeers, MOST_PEER_STREAMS) : 0;
  for (; c->nstreams < wanted; c->nstreams++)
    TRY(c->device->ops->create_stream(c->device, &c->peer_streams[c->nstreams]));
  return SEAM_OK;
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  const int64_t apart = setup->options->value[OPTION_PER_PEER];
  c->packs_apart = apart == PER_PEER_PACK || apart == PER_PEER_BOTH;
  c->unpacks_apart = apart == PER_PEER_UNPACK || apart == PER_PEER_BOTH;
  return team_agree(c->team, make_streams(c));
}

static seam_status open_mpi(const channel_setup *setup, channel **c) {
  static const gpu_transport ops = {TRANSPORT_DEVICE_MPI, sizeof(gpu_channel), .connect = connect,
                                    .prepare = prepare, .move = move_by_mpi};
  return gpu_channel_open(&ops, setup, c);
}

const transport device_mpi_transport = {.help = "device pointers, given to a GPU-aware MPI",
                                        .unavailable_reason = gpu_mpi_unavailable_reason,
                                        .open_channel = open_mpi,
                                        .space = SEAM_DEVICE,
                                        .variant_option = OPTION_PER_PEER};
