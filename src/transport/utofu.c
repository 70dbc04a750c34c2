/* The utofu transport: puts on Fujitsu's Tofu interconnect. A flag follows its data in strong
 * order. A node has only a few queues, so a process's windows share one. */
#include "transport/modules/utofu.h"
#include "transport/module.h"
#include "transport/window.h"

#include <pthread.h>
#include <sys/mman.h>

static struct {
  tofu_get_onesided_tnis *get_onesided_tnis;
  tofu_create_vcq *create_vcq;
  tofu_free_vcq *free_vcq;
  tofu_query_vcq_id *query_vcq_id;
  tofu_set_vcq_id_path *set_vcq_id_path;
  tofu_reg_mem *reg_mem;
  tofu_dereg_mem *dereg_mem;
  tofu_put *put, *put_piggyback8;
  tofu_poll_tcq *poll_tcq;
  tofu_poll_mrq *poll_mrq;
} utofu;

static module library = {
    .file = "libtofucom.so",
    .absence = "this machine has no uTofu library",
    .names = (const char *const[]){"utofu_get_onesided_tnis", "utofu_create_vcq", "utofu_free_vcq",
                                   "utofu_query_vcq_id", "utofu_set_vcq_id_path", "utofu_reg_mem",
                                   "utofu_dereg_mem", "utofu_put", "utofu_put_piggyback8",
                                   "utofu_poll_tcq", "utofu_poll_mrq", NULL},
    .table = &utofu};

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static uintptr_t queue;
static int queue_users;

typedef struct {
  window base;
  size_t bytes;
  const char *staging;
  uint64_t staging_address;
  enum { NOTHING, QUEUE, INBOX, STAGING } acquired;
} tofu_window;

static seam_status checked(int code, const char *call) {
  if (code == TOFU_SUCCESS) return SEAM_OK;
  return FAIL(SEAM_ERR_UNAVAILABLE, "utofu_%s failed with code %d", call, code);
}

#define CALL(name, ...) checked(utofu.name(__VA_ARGS__), #name)

static const char *unavailable_reason(const team *t, const options *o) {
  (void)o;
  (void)t;
  return module_load(&library);
}

/* Reading notices makes room for further puts, and is how a failed one shows. */
static seam_status read_notices(window *w) {
  (void)w;
  int code = TOFU_SUCCESS;
  for (void *unused = NULL; code == TOFU_SUCCESS;) code = utofu.poll_tcq(queue, 0, &unused);
  if (code != TOFU_NOT_FOUND) return checked(code, "poll_tcq");
  tofu_notice_room notice;
  code = utofu.poll_mrq(queue, 0, (void *)&notice);
  return code == TOFU_NOT_FOUND ? SEAM_OK : checked(code, "poll_mrq");
}

static seam_status submit(window *w, tofu_put *how, const region *to, uint64_t from, size_t offset,
                          size_t bytes, unsigned long order) {
  for (;;) {
    const int code = how(queue, to->process, from, to->address + offset, bytes, 0,
                         TOFU_TCQ_NOTICE | order, NULL);
    if (code != TOFU_BUSY) return checked(code, "put");
    TRY(read_notices(w));
  }
}

static seam_status put(window *w, const delivery *d) {
  const tofu_window *u = (tofu_window *)w;
  const uint64_t from = u->staging_address + (uint64_t)((const char *)d->data - u->staging);
  return submit(w, utofu.put, &d->region, from, d->offset, d->bytes, 0);
}

static seam_status put_flag(window *w, const delivery *d) {
  return submit(w, utofu.put_piggyback8, &d->region, d->count, flag_offset(d->slot),
                sizeof d->count, TOFU_STRONG_ORDER);
}

static seam_status signalled(window *w, size_t offset, int slot, uint64_t count, bool *reached) {
  *reached = flag_reached(w, offset, slot, count);
  return *reached ? SEAM_OK : read_notices(w);
}

static seam_status choose_path(window *w, region *r) {
  (void)w;
  return CALL(set_vcq_id_path, &r->process, NULL);
}

/* The ranks of a node start from different interfaces. */
static seam_status create_queue(int rank) {
  uint16_t *tnis = NULL;
  size_t count = 0;
  TRY(CALL(get_onesided_tnis, &tnis, &count));
  seam_status status = SEAM_ERR_UNAVAILABLE;
  if (count == 0) error_describe("this node has no Tofu interface");
  for (size_t i = 0; i < count && status != SEAM_OK; i++)
    status = CALL(create_vcq, tnis[((size_t)rank + i) % count], TOFU_THREAD_SAFE, &queue);
  free(tnis);
  return status;
}

static void destroy(window *w) {
  const tofu_window *u = (tofu_window *)w;
  /* Without a drain, puts may still be under way. */
  if (mpi_has_ended) return;
  if (u->acquired >= STAGING) utofu.dereg_mem(queue, u->staging_address, 0);
  if (u->acquired >= INBOX) utofu.dereg_mem(queue, w->start.address, 0);
  if (w->base) munmap(w->base, u->bytes);
  pthread_mutex_lock(&queue_lock);
  if (u->acquired >= QUEUE && --queue_users == 0) utofu.free_vcq(queue);
  pthread_mutex_unlock(&queue_lock);
}

static seam_status register_memory(tofu_window *u, const window_request *request) {
  window *w = &u->base;
  pthread_mutex_lock(&queue_lock);
  const seam_status status = queue_users > 0 ? SEAM_OK : create_queue(w->team->rank);
  queue_users += status == SEAM_OK;
  pthread_mutex_unlock(&queue_lock);
  TRY(status);
  u->acquired = QUEUE;
  TRY(CALL(query_vcq_id, queue, &w->start.process));
  void *inbox = NULL;
  u->bytes = request->bytes;
  TRY(map_pages(&u->bytes, &inbox));
  w->base = inbox;
  TRY(CALL(reg_mem, queue, inbox, u->bytes, 0, &w->start.address));
  u->acquired = INBOX;
  u->staging = request->staging;
  TRY(CALL(reg_mem, queue, request->staging, request->staging_bytes, TOFU_READ_ONLY,
           &u->staging_address));
  u->acquired = STAGING;
  return SEAM_OK;
}

static seam_status create(window *w, const options *o, const window_request *request) {
  (void)o;
  static const window_ops ops = {.connect = choose_path,
                                 .put = put,
                                 .signal = put_flag,
                                 .finish = read_notices,
                                 .signalled = signalled,
                                 .destroy = destroy};
  w->ops = &ops;
  const seam_status status = team_agree(w->team, register_memory((tofu_window *)w, request));
  if (status != SEAM_OK) destroy(w);
  return transport_refuse_if_unavailable(TRANSPORT_UTOFU, status);
}

static seam_status open_utofu(const channel_setup *setup, shortcut **s) {
  static const window_kind kind = {TRANSPORT_UTOFU, sizeof(tofu_window), NULL, create};
  return one_sided_open(&kind, setup, s);
}

const transport utofu_transport = {.help = "puts on Fujitsu's Tofu interconnect",
                                   .unavailable_reason = unavailable_reason,
                                   .open_shortcut = open_utofu,
                                   .slow_to_open = true,
                                   .split_progress = true};
