/* Payloads that MPI carries, and the device-mpi transport, in which it carries all. MPI knows no
 * streams, so the host waits for the packing. */
#include "transport/gpu/channel.h"

#include "transport/module.h"

static bool mpi_says(const char *question) {
  int (*ask)(void) = (int (*)(void))program_symbol(question);
  return ask && ask();
}

/* Open MPI and MPICH spell the question differently for AMD's GPUs. */
const char *gpu_mpi_unavailable_reason(const team *t, const options *o) {
  if (gpu_unavailable_reason(t, o)) return gpu_unavailable_reason(t, o);
  if (o->value[OPTION_GPU_AWARE_MPI] != CHOICE_AUTO)
    return o->value[OPTION_GPU_AWARE_MPI] == CHOICE_ON ? NULL : "option gpu_aware_mpi is off";
  const bool aware = team_device(t)->kind == &cuda_device ? mpi_says("MPIX_Query_cuda_support")
                                                          : mpi_says("MPIX_Query_rocm_support") ||
                                                                mpi_says("MPIX_Query_hip_support");
  return aware ? NULL
               : "this MPI does not say that it takes device pointers; if it does, set "
                 "gpu_aware_mpi=on";
}

static seam_status reserve(struct mpi_requests *r, size_t bytes, size_t limit) {
  REQUIRE(bytes / limit < INT32_MAX, "a message of %zu bytes needs a larger message_limit", bytes);
  return buffer_reserve(&r->all, (bytes / limit + 1) * sizeof(MPI_Request));
}

seam_status mpi_pair_reserve(const gpu_channel *c, mpi_pair *m, size_t out_bytes, size_t in_bytes) {
  TRY(reserve(&m->out, out_bytes, c->message_limit));
  return reserve(&m->in, in_bytes, c->message_limit);
}

void mpi_pair_free(mpi_pair *m) {
  free(m->out.all.data);
  free(m->in.all.data);
}

static seam_status post_pieces(const gpu_transfer *g, struct mpi_requests *r, int rank, char *data,
                               size_t bytes, bool out) {
  const gpu_channel *c = g->channel;
  for (size_t at = 0; at < bytes; at += c->message_limit, r->count++) {
    const int size = (int)LESSER(bytes - at, c->message_limit), tag = c->tags.tag + 1;
    MPI_Request *request = (MPI_Request *)r->all.data + r->count;
    if (!out)
      TRY_MPI(MPI_Irecv(data + at, size, MPI_BYTE, rank, tag, c->tags.comm, request));
    else if (g->error.status == SEAM_OK)
      TRY_MPI(MPI_Isend(data + at, size, MPI_BYTE, rank, tag, c->tags.comm, request));
    else
      TRY_MPI(MPI_Isend(NULL, 0, MPI_BYTE, rank, tag, c->tags.comm, request));
  }
  return SEAM_OK;
}

void mpi_pair_send(gpu_transfer *g, mpi_pair *m, int rank, char *data, size_t bytes) {
  transfer_note(g, post_pieces(g, &m->out, rank, data, bytes, true));
}

void mpi_pair_receive(gpu_transfer *g, mpi_pair *m, int rank, char *data, size_t bytes) {
  m->missing = bytes;
  m->received = false;
  transfer_note(g, post_pieces(g, &m->in, rank, data, bytes, false));
}

/* Counts what has come off *missing, if given. */
static bool test_pieces(gpu_transfer *g, struct mpi_requests *r, size_t *missing) {
  for (; r->count > 0; r->count--) {
    MPI_Status status;
    int complete = 0, bytes = 0;
    MPI_Request *request = (MPI_Request *)r->all.data + r->count - 1;
    if (!transfer_note(g, MPI_STATUS_OF(MPI_Test(request, &complete, &status)))) continue;
    if (!complete) return false;
    if (missing && MPI_Get_count(&status, MPI_BYTE, &bytes) == MPI_SUCCESS)
      *missing -= (size_t)bytes;
  }
  return true;
}

bool mpi_pair_test(gpu_transfer *g, mpi_pair *m, int rank) {
  m->received = test_pieces(g, &m->in, &m->missing);
  if (m->received && m->missing > 0)
    transfer_note(
        g, FAIL(SEAM_ERR_PEER, "rank %d had a failure, and could not send its message", rank));
  return test_pieces(g, &m->out, NULL) && m->received;
}

/* Receives wait for the packing too, which follows the last use of the workspace. */
static bool post(gpu_channel *c, gpu_transfer *g, gpu_pair *p, int rank) {
  if (!g->packs_apart && !g->is_packed) g->is_packed = transfer_has_passed(g, g->packed);
  if (!(g->packs_apart ? transfer_has_passed(g, p->packed) : g->is_packed)) return false;
  char *base = c->mpi_is_aware ? g->space.handle : g->space.mirror.host;
  mpi_pair_receive(g, &p->mpi, rank, base + p->in.at, p->in.by_mpi ? p->in.bytes : 0);
  mpi_pair_send(g, &p->mpi, rank, base + p->out.at, p->out.by_mpi ? p->out.bytes : 0);
  return true;
}

bool move_by_mpi(gpu_channel *c, gpu_transfer *g) {
  bool all = true;
  for (int i = 0; i < c->npeers; i++) {
    gpu_pair *p = &g->pairs[i];
    if (!p->matched || (!p->out.by_mpi && !p->in.by_mpi)) continue;
    p->mpi.posted = p->mpi.posted || post(c, g, p, c->ranks[i]);
    const bool had_come = p->mpi.received;
    all = p->mpi.posted && mpi_pair_test(g, &p->mpi, c->ranks[i]) && all;
    if (p->mpi.received && !had_come && p->in.by_mpi && !c->mpi_is_aware)
      transfer_note(g, transfer_copy(g, p->in.at, p->in.bytes, true));
  }
  return all;
}

/* ---- The transport ---- */

static seam_status prepare(gpu_channel *c, gpu_transfer *g) {
  for (gpu_pair *p = g->pairs; p < g->pairs + c->npeers; p++) {
    p->out.by_mpi = p->out.bytes > 0;
    p->in.by_mpi = p->in.bytes > 0;
  }
  return SEAM_OK;
}

static seam_status connect(gpu_channel *c, const channel_setup *setup) {
  const int64_t apart = setup->options->value[OPTION_PER_PEER];
  c->packs_apart = apart == PER_PEER_PACK || apart == PER_PEER_BOTH;
  c->unpacks_apart = apart == PER_PEER_UNPACK || apart == PER_PEER_BOTH;
  peer_streams *s = &c->streams;
  if (c->packs_apart || c->unpacks_apart) s->count = LESSER(c->npeers, MOST_PEER_STREAMS);
  seam_status mine = SEAM_OK;
  for (int i = 0; i < s->count && mine == SEAM_OK; i++)
    mine = c->device->ops->create_stream(c->device, &s->at[i]);
  return team_agree(c->team, mine);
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
