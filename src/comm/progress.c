#include "comm/progress.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

/* A few microseconds of polls: longer than a message takes between ranks that are in step. */
enum { SPINS = 256, SPINS_PER_YIELD = 16 };
enum { SPINS_WITHOUT_PAUSE = 64 }; /* a pause is long beside a message between neighbouring cores */

static pthread_mutex_t hooks_lock = PTHREAD_MUTEX_INITIALIZER;
static list hooks;
static atomic_int nhooks;

void hook_enable(progress_hook *h) {
  if (h->uses++ > 0) return;
  pthread_mutex_lock(&hooks_lock);
  list_append(&hooks, &h->enabled);
  nhooks++;
  pthread_mutex_unlock(&hooks_lock);
}

void hook_disable(progress_hook *h) {
  if (--h->uses > 0) return;
  pthread_mutex_lock(&hooks_lock);
  list_remove(&h->enabled);
  nhooks--;
  pthread_mutex_unlock(&hooks_lock);
}

static bool try_lock(progress_hook *h) {
  return !atomic_exchange_explicit(&h->locked, true, memory_order_acquire);
}

void hook_wait_for_lock(progress_hook *h) {
  while (!try_lock(h)) sched_yield();
}

static void run_hooks(void) {
  if (atomic_load_explicit(&nhooks, memory_order_relaxed) == 0 || mpi_has_ended) return;
  if (pthread_mutex_trylock(&hooks_lock) != 0) return;
  for (list *node = list_first(&hooks); node; node = list_next(&hooks, node)) {
    progress_hook *h = ITEM_OF(node, progress_hook, enabled);
    if (!try_lock(h)) continue;
    h->run(h->owner);
    atomic_store_explicit(&h->locked, false, memory_order_release);
  }
  pthread_mutex_unlock(&hooks_lock);
}

void progress_once(const team *t) {
  /* A probe that finds a message may return without driving MPI, so this one never does. */
  int found = 0;
  MPI_Iprobe(t->rank, TAG_UNUSED, t->comm, &found, MPI_STATUS_IGNORE);
  run_hooks();
}

int64_t clock_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * SECOND + now.tv_nsec;
}

static seam_status watch_clock(waiter *w) {
  const options *limits = w->limits ? w->limits : w->team->limits;
  if (!limits) return SEAM_OK;
  const int64_t now = clock_now();
  if (w->since == 0) w->since = now;
  const int64_t stall = w->has_reported ? 0 : limits->value[OPTION_STALL];
  const int64_t timeout = w->may_give_up ? limits->value[OPTION_TIMEOUT] : 0;
  const bool expired = timeout > 0 && now - w->since >= timeout;
  if (!expired && (stall == 0 || now - w->since < stall)) return SEAM_OK;
  char missing[300] = "some rank to take part in a collective call", time[OPTION_TEXT_SIZE];
  if (w->describe) w->describe(w->subject, missing, sizeof missing);
  option_spell(OPTION_STALL, expired ? timeout : stall, time);
  if (expired) return FAIL(SEAM_ERR_TIMEOUT, "timeout: waited %s for %s", time, missing);
  fprintf(stderr, "seam: rank %d has waited %s for %s\n", w->team->rank, time, missing);
  w->has_reported = true;
  return SEAM_OK;
}

seam_status waiter_pause(waiter *w) {
  w->polls++;
  if (w->team->oversubscribed || (w->polls > SPINS && w->polls % SPINS_PER_YIELD == 0)) {
    if (w->polls % SPINS_PER_YIELD == 0)
      progress_once(w->team);
    else
      run_hooks();
    sched_yield();
    return watch_clock(w);
  }
  run_hooks();
  if (w->polls <= SPINS_WITHOUT_PAUSE) return SEAM_OK;
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
  return SEAM_OK;
}

seam_status waiter_complete(waiter *w, MPI_Request *request) {
  for (int done = 0;;) {
    TRY_MPI(MPI_Test(request, &done, MPI_STATUS_IGNORE));
    if (done) return SEAM_OK;
    TRY(waiter_pause(w));
  }
}

seam_status progress_wait(const team *t, MPI_Request *request) {
  return waiter_complete(&(waiter){.team = t}, request);
}
