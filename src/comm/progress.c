#include "comm/progress.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

/* A few microseconds of polls: longer than a message takes between ranks that are in step. */
enum { SPINS = 256, SPINS_PER_YIELD = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static chore *chores;
static atomic_int nchores;

void chores_lock(void) { pthread_mutex_lock(&lock); }
void chores_unlock(void) { pthread_mutex_unlock(&lock); }

void chore_add(chore *c) {
  c->next = chores;
  chores = c;
  nchores++;
}

void chore_remove(chore *c) {
  chore **at = &chores;
  while (*at != c) at = &(*at)->next;
  *at = c->next;
  nchores--;
}

static void run_chores(void) {
  if (atomic_load_explicit(&nchores, memory_order_relaxed) == 0) return;
  if (pthread_mutex_trylock(&lock) != 0) return;
  for (chore *c = chores; c; c = c->next) c->run(c->owner);
  chores_unlock();
}

void progress_once(const team *t) {
  /* A probe that finds a message may return without driving MPI, so this one never does. */
  int found = 0;
  MPI_Iprobe(t->rank, TAG_UNUSED, t->comm, &found, MPI_STATUS_IGNORE);
  run_chores();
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
  const int64_t stall = w->has_spoken ? 0 : limits->value[OPTION_STALL];
  const int64_t timeout = w->may_give_up ? limits->value[OPTION_TIMEOUT] : 0;
  const bool expired = timeout > 0 && now - w->since >= timeout;
  if (!expired && (stall == 0 || now - w->since < stall)) return SEAM_OK;
  char missing[300] = "some rank to take part in a collective call", time[OPTION_TEXT_SIZE];
  if (w->describe) w->describe(w->subject, missing, sizeof missing);
  option_spell(OPTION_STALL, expired ? timeout : stall, time);
  if (expired) return FAIL(SEAM_ERR_TIMEOUT, "timeout: waited %s for %s", time, missing);
  fprintf(stderr, "seam: rank %d has waited %s for %s\n", w->team->rank, time, missing);
  w->has_spoken = true;
  return SEAM_OK;
}

seam_status waiter_pause(waiter *w) {
  w->polls++;
  if (w->team->crowded || (w->polls > SPINS && w->polls % SPINS_PER_YIELD == 0)) {
    progress_once(w->team);
    sched_yield();
    return watch_clock(w);
  }
  run_chores();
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
