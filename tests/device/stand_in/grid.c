/* Runs a kernel. Blocks go one after another, and threads that wait take turns as coroutines. Both
 * go backwards, since nothing may depend on the order. */
#undef _FORTIFY_SOURCE /* which forbids a jump between stacks */
#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <ucontext.h>

enum { SPIN, BARRIER_REACHED, FENCE_PASSED }; /* as in builtins.hpp */
enum { MOST_THREADS = 256, STACK_BYTES = 1 << 16 };

typedef void kernel_entry(unsigned block, unsigned thread, char *const *memory, const void *numbers,
                          void (*yield)(int why));

typedef struct {
  jmp_buf context;
  bool exists;
  enum { SPINNING, AT_BARRIER, ENDED } state;
  char stack[STACK_BYTES + 320]; /* so that the stacks do not share cache sets */
} fiber;

typedef struct grid {
  struct grid *next;
  const launch *launch;
  kernel_entry *entry;
  unsigned block, unstarted;
  jmp_buf scheduler;
  fiber *running, fibers[MOST_THREADS];
} grid;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static grid *spare;
static _Thread_local grid *mine;

void stand_in_pause(unsigned *polls) {
  if (++*polls < 20)
    sched_yield();
  else
    usleep(50);
}

/* Unlike swapcontext, these make no system call. */
static void suspend(grid *g) {
  if (!_setjmp(g->running->context)) _longjmp(g->scheduler, 1);
}

static void yield(int why) {
  if (why == FENCE_PASSED) {
    if (stand_in.keeps_stale_lines) stand_in_keep_stale_lines();
    return;
  }
  mine->running->state = why == BARRIER_REACHED ? AT_BARRIER : SPINNING;
  suspend(mine);
}

/* A fiber serves one thread after another, until one has to wait. */
static void run_threads(void) {
  for (grid *g = mine;; suspend(g)) {
    while (g->unstarted > 0)
      g->entry(g->block, --g->unstarted, g->launch->memory, g->launch->constants, yield);
    g->running->state = ENDED;
  }
}

static void resume(grid *g, fiber *f) {
  g->running = f;
  if (_setjmp(g->scheduler)) return;
  if (f->exists) _longjmp(f->context, 1);
  f->exists = true;
  ucontext_t first;
  getcontext(&first);
  first.uc_link = NULL;
  first.uc_stack = (stack_t){.ss_sp = f->stack, .ss_size = STACK_BYTES};
  makecontext(&first, run_threads, 0);
  setcontext(&first);
}

static void flush_subnormals(bool on) {
#ifdef __x86_64__
  enum { FLUSH_TO_ZERO = 0x8040 };
  __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~FLUSH_TO_ZERO) | (on ? FLUSH_TO_ZERO : 0));
#endif
}

static void run_block(grid *g) {
  fiber *end = g->fibers;
  for (g->unstarted = g->launch->threads; g->unstarted > 0;) resume(g, end++);
  for (unsigned polls = 0;;) {
    unsigned turn = ENDED;
    for (const fiber *f = g->fibers; f < end; f++) turn = f->state < turn ? f->state : turn;
    if (turn == ENDED) return;
    if (turn == SPINNING)
      stand_in_pause(&polls);
    else
      polls = 0;
    for (fiber *f = g->fibers; f < end; f++)
      if (f->state == turn) resume(g, f);
  }
}

void stand_in_run_grid(const void *a_launch) {
  if (stand_in.skips_kernels) return;
  pthread_mutex_lock(&lock);
  grid *g = mine = spare ? spare : calloc(1, sizeof *g);
  spare = g->next;
  pthread_mutex_unlock(&lock);
  g->launch = a_launch;
  g->entry = (kernel_entry *)dlsym(g->launch->module, "entry");
  flush_subnormals(g->launch->flushes_subnormals);
  for (g->block = g->launch->blocks; g->block-- > 0;) run_block(g);
  flush_subnormals(false);
  pthread_mutex_lock(&lock);
  g->next = spare;
  spare = g;
  pthread_mutex_unlock(&lock);
}
