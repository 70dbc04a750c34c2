/* The rma transport: MPI puts under one passive-target epoch, which lasts as long as the plan. */
#include "comm/node.h"
#include "transport/window.h"

typedef struct {
  window base;
  MPI_Win handle;
  size_t bytes;
} rma_window;

/* Of this process's windows, whose pages may not have been touched yet. */
static atomic_size_t promised;

static MPI_Win handle_of(const window *w) { return ((const rma_window *)w)->handle; }

static seam_status put_bytes(window *w, const delivery *d, const void *data, size_t offset,
                             size_t bytes) {
  return MPI_STATUS_OF(MPI_Put(data, (int)bytes, MPI_BYTE, (int)d->region.process,
                               (MPI_Aint)(d->region.address + offset), (int)bytes, MPI_BYTE,
                               handle_of(w)));
}

static seam_status put(window *w, const delivery *d) {
  return put_bytes(w, d, d->data, d->offset, d->bytes);
}

static seam_status flush(window *w) { return MPI_STATUS_OF(MPI_Win_flush_all(handle_of(w))); }
static seam_status synchronise(window *w) { return MPI_STATUS_OF(MPI_Win_sync(handle_of(w))); }

static seam_status put_flag(window *w, const delivery *d) {
  return put_bytes(w, d, &d->count, flag_offset(d->slot), sizeof d->count);
}

static seam_status signalled(window *w, size_t offset, int slot, uint64_t count, bool *reached) {
  *reached = flag_reached(w, offset, slot, count);
  return *reached ? synchronise(w) : SEAM_OK;
}

static void destroy(window *w) {
  rma_window *r = (rma_window *)w;
  promised -= r->bytes;
  if (mpi_has_ended) return;
  MPI_Win_unlock_all(r->handle);
  MPI_Win_free(&r->handle);
}

static size_t room(const team *t) {
  const size_t left = shared_memory_left(t), taken = promised;
  return left > taken ? LESSER(left - taken, LARGEST_WINDOW) : 0;
}

static seam_status allocate_window(rma_window *r, bool shared) {
  const MPI_Aint bytes = (MPI_Aint)r->bytes;
  MPI_Comm comm = r->base.team->comm;
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
  /* MPI_Win_allocate names its file of shared memory after the communicator's id, which sibling
   * parts share. Where only ranks_per_node divides the part, a shared window does as well. */
  const team *t = r->base.team;
  if (!shared && !team_is_whole_job(t)) {
    if (machine_size(t) < t->size)
      return FAIL(SEAM_ERR_UNAVAILABLE, "across nodes, Open MPI before version 5 mixes up windows "
                                        "unless the communicator is the whole job");
    shared = true;
  }
#endif
  if (shared)
    return MPI_STATUS_OF(
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, comm, &r->base.base, &r->handle));
  return MPI_STATUS_OF(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, comm, &r->base.base, &r->handle));
}

static seam_status begin_epoch(MPI_Win handle) {
  int *model = NULL, found = 0;
  TRY_MPI(MPI_Win_set_errhandler(handle, MPI_ERRORS_RETURN));
  TRY_MPI(MPI_Win_lock_all(MPI_MODE_NOCHECK, handle));
  TRY_MPI(MPI_Win_get_attr(handle, MPI_WIN_MODEL, &model, &found));
  if (found && *model == MPI_WIN_UNIFIED) return SEAM_OK;
  return FAIL(SEAM_ERR_UNAVAILABLE, "this MPI's windows lack the unified memory model");
}

static seam_status create(window *w, const options *o, const window_request *request) {
  static const window_ops ops = {.publish = synchronise,
                                 .put = put,
                                 .order = flush,
                                 .signal = put_flag,
                                 .finish = flush,
                                 .signalled = signalled,
                                 .destroy = destroy};
  rma_window *r = (rma_window *)w;
  w->ops = &ops;
  w->start.process = (uint64_t)w->team->rank;
  w->signal_waits = !team_is_one_node(w->team, o);
  r->bytes = request->bytes;
  if (team_agree(w->team, allocate_window(r, !w->signal_waits)) == SEAM_OK) {
    promised += r->bytes;
    if (team_agree(w->team, begin_epoch(r->handle)) == SEAM_OK) return SEAM_OK;
    destroy(w);
  }
  return transport_refuse(TRANSPORT_RMA, error_text());
}

static seam_status open_rma(const channel_setup *setup, shortcut **s) {
  static const window_kind kind = {TRANSPORT_RMA, sizeof(rma_window), room, create};
  return one_sided_open(&kind, setup, s);
}

const transport rma_transport = {.help = "MPI puts with signals, under a passive target",
                                 .open_shortcut = open_rma,
                                 .slow_to_open = true,
                                 .by_default = true};
