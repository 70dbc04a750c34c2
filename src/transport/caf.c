/* The caf transport: Fortran coarrays, through the statements in modules/caf.f90.
 *
 * A program has a fixed number of coarrays, so all windows are cut from one. It is allocated with
 * the first plan, and the runtime frees it at its end. */
#include "transport/module.h"
#include "transport/window.h"

enum { LARGEST_POOL = 64 << 20 };

static struct {
  int (*images)(void), (*image)(void);
  int (*allocate)(size_t bytes, size_t nflags, char **base);
  void (*clear)(size_t first, size_t count);
  void (*put)(int image, size_t offset, size_t bytes, const void *data);
  void (*set)(int image, size_t flag, int count);
  bool (*equals)(size_t flag, int count);
  void (*post)(int image, size_t flag);
  bool (*take)(size_t flag);
  int (*sync)(int count, const int *images);
} caf;

static module library = {.file = "libseam_caf.so",
                         .beside_libseam = true,
                         .absence = "Seam was built without gfortran or OpenCoarrays",
                         .names = (const char *const[]){"seam_caf_images", "seam_caf_image",
                                                        "seam_caf_allocate", "seam_caf_clear",
                                                        "seam_caf_put", "seam_caf_set",
                                                        "seam_caf_equals", "seam_caf_post",
                                                        "seam_caf_take", "seam_caf_sync", NULL},
                         .table = &caf};

typedef struct caf_window {
  window base;
  size_t bytes;
  struct caf_window *next; /* in the pool, by address */
} caf_window;

static struct {
  char *base;
  size_t bytes;
  caf_window *windows;
} pool;

static const char *unavailable_reason(const team *t, const options *o) {
  (void)o;
  static const char *const not_started = "the program has not started OpenCoarrays";
  if (!program_symbol("_gfortran_caf_init")) return not_started;
  const char *missing = module_load(&library);
  if (missing) return missing;
  if (caf.images() == 0) return not_started;
  return team_is_whole_job(t) && caf.images() == t->size ? NULL : NOT_THE_WHOLE_JOB;
}

/* No two regions begin within LEAST_REGION of each other. */
static size_t flag_at(size_t address, int slot) {
  return address / LEAST_REGION * SLOTS + (size_t)slot;
}

static int wrapped(uint64_t count) { return (int)(count & INT32_MAX); }

static seam_status store(window *w, const delivery *d) {
  (void)w;
  caf.put((int)d->region.process, d->region.address + d->offset, d->bytes, d->data);
  return SEAM_OK;
}

/* An assignment to another image may block, so it is part of the signal. */
static seam_status store_and_set(window *w, const delivery *d) {
  store(w, d);
  caf.set((int)d->region.process, flag_at(d->region.address, d->slot), wrapped(d->count));
  return SEAM_OK;
}

static seam_status store_and_post(window *w, const delivery *d) {
  store(w, d);
  caf.post((int)d->region.process, flag_at(d->region.address, d->slot));
  return SEAM_OK;
}

static seam_status is_set(window *w, size_t offset, int slot, uint64_t count, bool *reached) {
  *reached = caf.equals(flag_at(w->start.address + offset, slot), wrapped(count));
  return SEAM_OK;
}

static seam_status is_posted(window *w, size_t offset, int slot, uint64_t count, bool *reached) {
  (void)count;
  *reached = caf.take(flag_at(w->start.address + offset, slot));
  return SEAM_OK;
}

static seam_status sync_images(window *w, int count, const int *images) {
  (void)w;
  const int status = caf.sync(count, images);
  return status == 0 ? SEAM_OK : FAIL(SEAM_ERR_PEER, "sync images failed with status %d", status);
}

static void destroy(window *w) {
  caf_window **at = &pool.windows;
  while (*at && &(*at)->base != w) at = &(*at)->next;
  if (*at) *at = (*at)->next;
}

typedef struct {
  size_t start, bytes;
  caf_window **before;
} gap;

static gap widest_gap(void) {
  gap widest = {0};
  size_t start = 0;
  for (caf_window **at = &pool.windows;; at = &(*at)->next) {
    const size_t end = *at ? (*at)->base.start.address : pool.bytes;
    if (end - start > widest.bytes) widest = (gap){start, end - start, at};
    if (!*at) return widest;
    start = end + (*at)->bytes;
  }
}

static size_t pool_to_come(const team *t) {
  return LESSER(shared_memory_left(t), LARGEST_POOL) / LEAST_REGION * LEAST_REGION;
}

/* A window leaves room for more. */
static size_t room(const team *t) { return (pool.base ? widest_gap().bytes : pool_to_come(t)) / 4; }

static seam_status allocate_pool(const team *t) {
  int64_t bytes = (int64_t)pool_to_come(t);
  TRY(team_reduce(t, &bytes, 1, MPI_MIN));
  if (caf.allocate((size_t)bytes, flag_at((size_t)bytes, 0), &pool.base) != 0)
    return transport_refuse(TRANSPORT_CAF, "the runtime cannot allocate a coarray");
  pool.bytes = (size_t)bytes;
  return SEAM_OK;
}

static seam_status claim(caf_window *w, size_t bytes) {
  if (!pool.base) TRY(allocate_pool(w->base.team));
  const gap g = widest_gap();
  if (g.bytes < bytes) return transport_refuse(TRANSPORT_CAF, "its coarray is full");
  w->base.base = pool.base + g.start;
  w->base.start = (region){(uint64_t)caf.image(), g.start};
  w->bytes = bytes;
  w->next = *g.before;
  *g.before = w;
  caf.clear(flag_at(g.start, 0), flag_at(bytes, 0));
  return SEAM_OK;
}

static seam_status create(window *w, const options *o, const window_request *request) {
  static const window_ops atomics = {
      .signal = store_and_set, .signalled = is_set, .destroy = destroy};
  static const window_ops events = {
      .signal = store_and_post, .signalled = is_posted, .destroy = destroy};
  static const window_ops sync = {.signal = store_and_set,
                                  .signalled = is_set,
                                  .store = store,
                                  .sync = sync_images,
                                  .destroy = destroy};
  const int64_t mode = o->value[OPTION_CAF_SIGNAL];
  w->ops = mode == CAF_SIGNAL_SYNC ? &sync : mode == CAF_SIGNAL_EVENTS ? &events : &atomics;
  w->signal_waits = true;
  const seam_status status = team_agree(w->team, claim((caf_window *)w, request->bytes));
  if (status != SEAM_OK) destroy(w);
  return status;
}

static seam_status open_caf(const channel_setup *setup, shortcut **s) {
  static const window_kind kind = {TRANSPORT_CAF, sizeof(caf_window), room, create};
  return one_sided_open(&kind, setup, s);
}

const transport caf_transport = {.help = "Fortran coarrays, on OpenCoarrays",
                                 .unavailable_reason = unavailable_reason,
                                 .open_shortcut = open_caf,
                                 .slow_to_open = true,
                                 .variant_option = OPTION_CAF_SIGNAL};
