#include "transport/gpu/legs.h"

#include "transport/layer.h"

static bool mpi_says(const char *question) {
  int (*ask)(void) = (int (*)(void))program_symbol(question);
  return ask && ask();
}

/* Open MPI and MPICH spell the question differently for AMD's GPUs. */
const char *gpu_aware_obstacle(const team *t, const options *o) {
  if (gpu_obstacle(t, o)) return gpu_obstacle(t, o);
  if (o->value[OPTION_GPU_AWARE_MPI] != CHOICE_AUTO)
    return o->value[OPTION_GPU_AWARE_MPI] == CHOICE_ON ? NULL : "option gpu_aware_mpi is off";
  const bool aware = team_device(t)->kind == &cuda_device ? mpi_says("MPIX_Query_cuda_support")
                                                          : mpi_says("MPIX_Query_rocm_support") ||
                                                                mpi_says("MPIX_Query_hip_support");
  return aware ? NULL
               : "this MPI does not say that it takes device pointers; if it does, set "
                 "gpu_aware_mpi=on";
}

seam_status leg_reserve(const gpu_channel *c, mpi_leg *l, size_t out_bytes, size_t in_bytes) {
  TRY(pieces_reserve(&l->out, out_bytes, c->piece_limit));
  return pieces_reserve(&l->in, in_bytes, c->piece_limit);
}

void leg_free(mpi_leg *l) {
  free(l->out.requests.data);
  free(l->in.requests.data);
}

void leg_send(flight *f, mpi_leg *l, int rank, char *data, size_t bytes) {
  const gpu_channel *c = f->channel;
  if (f->status == SEAM_OK) {
    flight_note(f, pieces_move(&l->out, &c->tags, rank, data, bytes, c->piece_limit, true));
    return;
  }
  for (size_t at = 0; at < bytes; at += c->piece_limit) {
    MPI_Request request;
    if (MPI_Isend(NULL, 0, MPI_BYTE, rank, c->tags.tag + 1, c->tags.comm, &request) == MPI_SUCCESS)
      MPI_Request_free(&request);
  }
}

void leg_receive(flight *f, mpi_leg *l, int rank, char *data, size_t bytes) {
  const gpu_channel *c = f->channel;
  l->missing = bytes;
  l->received = false;
  flight_note(f, pieces_move(&l->in, &c->tags, rank, data, bytes, c->piece_limit, false));
}

/* Counts what has come off *missing, if given. */
static bool test_pieces(flight *f, pieces *p, size_t *missing) {
  for (; p->count > 0; p->count--) {
    MPI_Status status;
    int complete = 0, bytes = 0;
    MPI_Request *request = (MPI_Request *)p->requests.data + p->count - 1;
    if (!flight_note(f, MPI_STATUS_OF(MPI_Test(request, &complete, &status)))) continue;
    if (!complete) return false;
    if (missing && MPI_Get_count(&status, MPI_BYTE, &bytes) == MPI_SUCCESS)
      *missing -= (size_t)bytes;
  }
  return true;
}

bool leg_test(flight *f, mpi_leg *l, int rank) {
  l->received = test_pieces(f, &l->in, &l->missing);
  if (l->received && l->missing > 0)
    flight_note(f,
                FAIL(SEAM_ERR_PEER, "rank %d had a failure, and could not send its message", rank));
  return test_pieces(f, &l->out, NULL) && l->received;
}

seam_status legs_depart(gpu_channel *c, flight *f) {
  for (const haul *h = f->hauls; h < f->hauls + c->npeers && !c->mpi_is_aware; h++)
    if (h->out.by_mpi && !f->on_host) TRY(flight_copy(f, &f->out, h->out.at, h->out.bytes, false));
  return SEAM_OK;
}

static char *place_of(const gpu_channel *c, const workspace *w, const portion *p) {
  return p->by_mpi ? (c->mpi_is_aware ? (char *)w->handle : w->mirror.host) + p->at : NULL;
}

/* Receives wait for the packing too, which follows the last use of their buffer. */
static bool post(gpu_channel *c, flight *f, haul *h, int rank) {
  if (!f->packs_apart && !f->is_packed) f->is_packed = flight_passed(f, f->packed);
  if (!(f->packs_apart ? flight_passed(f, h->packed) : f->is_packed)) return false;
  leg_receive(f, &h->leg, rank, place_of(c, &f->in, &h->in), h->in.by_mpi ? h->in.bytes : 0);
  leg_send(f, &h->leg, rank, place_of(c, &f->out, &h->out), h->out.by_mpi ? h->out.bytes : 0);
  return true;
}

bool legs_carry(gpu_channel *c, flight *f) {
  bool all = true;
  for (int i = 0; i < c->npeers; i++) {
    haul *h = &f->hauls[i];
    if (!h->matched || (!h->out.by_mpi && !h->in.by_mpi)) continue;
    h->leg.posted = h->leg.posted || post(c, f, h, c->ranks[i]);
    const bool had_come = h->leg.received;
    all = h->leg.posted && leg_test(f, &h->leg, c->ranks[i]) && all;
    if (h->leg.received && !had_come && h->in.by_mpi && !c->mpi_is_aware)
      flight_note(f, flight_copy(f, &f->in, h->in.at, h->in.bytes, true));
  }
  return all;
}
