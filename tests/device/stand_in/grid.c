/* Runs a kernel. Blocks go one after another, and threads that wait take turns as coroutines. Both
 * go backwards, since nothing may depend on the order. */
#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <ucontext.h>

enum { SPIN, BARRIER_REACHED, FENCE_PASSED }; /* as in builtins.hpp */
enum { MOST_THREADS = 256, STACK_BYTES = 1 << 16 };

typedef void kernel_entry(unsigned block, unsigned thread, char *const *memory, const void *numbers,
                          void (*yield)(int why));

typedef struct {
  ucontext_t context;
  enum { SPINNING, AT_BARRIER, ENDED } state;
  char stack[STACK_BYTES];
} fiber;

typedef struct grid {
  struct grid *next;
  const launch *launch;
  kernel_entry *entry;
  unsigned block, unstarted;
  ucontext_t scheduler;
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

static void yield(int why) {
  if (why == FENCE_PASSED) {
    if (stand_in.keeps_stale_lines) stand_in_keep_stale_lines();
    return;
  }
  mine->running->state = why == BARRIER_REACHED ? AT_BARRIER : SPINNING;
  swapcontext(&mine->running->context, &mine->scheduler);
}

/* A fiber serves one thread after another, until one has to wait. */
static void run_threads(void) {
  grid *g = mine;
#ifdef __x86_64__
  enum { FLUSH_TO_ZERO = 0x8040 }; /* each fiber has its own copy of this register */
  if (g->launch->flushes_subnormals)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | FLUSH_TO_ZERO);
#endif
  while (g->unstarted > 0)
    g->entry(g->block, --g->unstarted, g->launch->memory, g->launch->constants, yield);
  g->running->state = ENDED;
}

static void resume(grid *g, fiber *f) {
  g->running = f;
  swapcontext(&g->scheduler, &f->context);
}

static void start(grid *g, fiber *f) {
  getcontext(&f->context);
  f->context.uc_stack = (stack_t){.ss_sp = f->stack, .ss_size = STACK_BYTES};
  f->context.uc_link = &g->scheduler;
  makecontext(&f->context, run_threads, 0);
  resume(g, f);
}

static void run_block(grid *g) {
  fiber *end = g->fibers;
  for (g->unstarted = g->launch->threads; g->unstarted > 0;) start(g, end++);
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
  for (g->block = g->launch->blocks; g->block-- > 0;) run_block(g);
  pthread_mutex_lock(&lock);
  g->next = spare;
  spare = g;
  pthread_mutex_unlock(&lock);
}
