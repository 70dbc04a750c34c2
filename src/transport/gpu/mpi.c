/* The device-mpi transport: device pointers, given to a GPU-aware MPI. */
#include "transport/gpu/legs.h"

static seam_status prepare(gpu_channel *c, flight *f) {
  for (haul *h = f->hauls; h < f->hauls + c->npeers; h++) {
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

static seam_status connect(gpu_channel *c, const options *o, const peer_layout *peers) {
  (void)peers;
  const int64_t apart = o->value[OPTION_PER_PEER];
  c->packs_apart = apart == PER_PEER_PACK || apart == PER_PEER_BOTH;
  c->unpacks_apart = apart == PER_PEER_UNPACK || apart == PER_PEER_BOTH;
  return team_agree(c->team, make_streams(c));
}

static seam_status open_mpi(const channel_setup *setup, channel **c) {
  static const gpu_carrier carrier = {TRANSPORT_DEVICE_MPI, sizeof(gpu_channel), .connect = connect,
                                      .prepare = prepare, .carry = legs_carry};
  return gpu_channel_open(&carrier, setup, c);
}

const transport device_mpi_transport = {.help = "device pointers, given to a GPU-aware MPI",
                                        .unavailable_reason = gpu_aware_obstacle,
                                        .open_channel = open_mpi,
                                        .space = SEAM_DEVICE,
                                        .variant_option = OPTION_PER_PEER};
