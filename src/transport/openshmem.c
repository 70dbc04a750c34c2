/* The openshmem transport: a window on the symmetric heap of the program's OpenSHMEM. */
#include "transport/modules/openshmem.h"
#include "transport/module.h"
#include "transport/window.h"

static const openshmem_module *shmem;

static module library = {.file = "libseam_openshmem.so",
                         .beside_libseam = true,
                         .absence = "Seam was built without this OpenSHMEM",
                         .names = (const char *const[]){"seam_openshmem_module", NULL},
                         .table = &shmem};

/* Any other call before shmem_init may abort. Where neither query exists, naming the transport is
 * taken as the program's word. */
static bool running(void) {
  const bool *open_mpi = program_symbol("oshmem_shmem_initialized");
  if (open_mpi) return *open_mpi;
  void (*query)(int *) = (void (*)(int *))program_symbol("shmem_query_initialized");
  int started = program_symbol("shmem_init") != NULL;
  if (query) query(&started);
  return started;
}

static const char *unavailable_reason(const team *t, const options *o) {
  (void)o;
  if (!running()) return "the program has not started OpenSHMEM (shmem_init)";
  return team_is_whole_job(t) ? module_load(&library) : NOT_THE_WHOLE_JOB;
}

/* A symmetric object has its own address in each process, so regions are named by their offsets. */
static char *place_of(const window *w, const delivery *d, size_t offset) {
  return w->base + d->region.address + offset;
}

static uint64_t *flag_of(const window *w, const delivery *d) {
  return (void *)place_of(w, d, flag_offset(d->slot));
}

static seam_status put(window *w, const delivery *d) {
  shmem->put_nbi(place_of(w, d, d->offset), d->data, d->bytes, (int)d->region.process);
  return SEAM_OK;
}

static seam_status set_flag(window *w, const delivery *d) {
  shmem->set(flag_of(w, d), d->count, (int)d->region.process);
  return SEAM_OK;
}

static seam_status put_with_signal(window *w, const delivery *d) {
  shmem->put_signal(place_of(w, d, d->offset), d->data, d->bytes, flag_of(w, d), d->count,
                    (int)d->region.process);
  return SEAM_OK;
}

static seam_status fence(window *w) {
  (void)w;
  shmem->fence();
  return SEAM_OK;
}

static seam_status quiet(window *w) {
  (void)w;
  shmem->quiet();
  return SEAM_OK;
}

static seam_status signalled(window *w, size_t offset, int slot, uint64_t count, bool *reached) {
  *reached = shmem->equals((void *)(w->base + offset + flag_offset(slot)), count);
  atomic_thread_fence(memory_order_acquire);
  return SEAM_OK;
}

static void destroy(window *w) {
  if (!mpi_has_ended && running()) shmem->free(w->base);
}

static seam_status allocate_symmetric(window *w, size_t bytes) {
  if (shmem->n_pes() != w->team->size)
    return transport_refuse(TRANSPORT_OPENSHMEM, NOT_THE_WHOLE_JOB);
  w->base = shmem->align(LEAST_REGION, bytes);
  if (w->base) return SEAM_OK;
  return transport_refuse(TRANSPORT_OPENSHMEM,
                          "the symmetric heap is full; raise SHMEM_SYMMETRIC_SIZE");
}

static seam_status create(window *w, const options *o, const window_request *request) {
  (void)o;
  static const window_ops fused = {
      .signal = put_with_signal, .signalled = signalled, .destroy = destroy};
  static const window_ops separate = {.put = put,
                                      .order = fence,
                                      .signal = set_flag,
                                      .finish = quiet,
                                      .signalled = signalled,
                                      .destroy = destroy};
  w->ops = shmem->put_signal ? &fused : &separate;
  w->signal_waits = !shmem->put_signal;
  w->start.process = (uint64_t)shmem->my_pe();
  int64_t bytes = (int64_t)request->bytes;
  TRY(team_reduce(w->team, &bytes, 1, MPI_MAX));
  return team_agree(w->team, allocate_symmetric(w, (size_t)bytes));
}

static seam_status open_openshmem(const channel_setup *setup, shortcut **s) {
  static const window_kind kind = {TRANSPORT_OPENSHMEM, sizeof(window), NULL, create};
  return one_sided_open(&kind, setup, s);
}

const transport openshmem_transport = {.help = "OpenSHMEM puts with signals",
                                       .unavailable_reason = unavailable_reason,
                                       .open_shortcut = open_openshmem,
                                       .slow_to_open = true};
