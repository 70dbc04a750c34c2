#include "comm/progress.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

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

void waiter_pause(waiter *w) {
  w->polls++;
  if (w->team->crowded || (w->polls > SPINS && w->polls % SPINS_PER_YIELD == 0)) {
    progress_once(w->team);
    sched_yield();
    return;
  }
  run_chores();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

seam_status progress_wait(const team *t, MPI_Request *request) {
  for (waiter w = {t, 0};; waiter_pause(&w)) {
    int done = 0;
    TRY_MPI(MPI_Test(request, &done, MPI_STATUS_IGNORE));
    if (done) return SEAM_OK;
  }
}
