/* NVRTC and hiprtc: the code of a program is the path of a shared library, cached by its source. */
#include "device/gpu_api.h"
#include "stand_in.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

typedef struct {
  char *source;
  char path[1024];
} program;

enum { COMPILATION_FAILED = 6 };

static int do_create(void **made, const char *source, const char *name, int nheaders,
                     const char **headers, const char **names) {
  (void)name, (void)nheaders, (void)headers, (void)names;
  program *p = *made = calloc(1, sizeof *p);
  p->source = strdup(source);
  return 0;
}

static int do_destroy(void **p) {
  free(((program *)*p)->source);
  free(*p);
  return 0;
}

static int do_compile(void *handle, int count, const char **options) {
  program *p = handle;
  bool may_fuse = true; /* as both compilers do unless told otherwise */
  for (int i = 0; i < count; i++)
    if (!strcmp(options[i], "--fmad=false") || !strcmp(options[i], "-ffp-contract=off"))
      may_fuse = false;
  uint64_t hash = 14695981039346656037U;
  for (const char *c = p->source; *c; c++) hash = (hash ^ (uint8_t)*c) * 1099511628211U;
  snprintf(p->path, sizeof p->path, CACHE "/%016llx.so", (unsigned long long)hash);
  char command[4096];
  snprintf(command, sizeof command,
           "p='%s'; mkdir -p '" CACHE "'; exec 9>\"$p.lock\"; flock 9; [ -f \"$p\" ] && exec cat "
           ">/dev/null; '" COMPILER "' -x c++ -O1 -w -shared -fPIC -ffp-contract=off "
           "-fno-strict-aliasing -include '" BUILTINS "' - -o \"$p.new\" && mv \"$p.new\" \"$p\"",
           p->path);
  FILE *compiler = may_fuse ? NULL : popen(command, "w");
  if (!compiler) return COMPILATION_FAILED;
  fprintf(compiler, "%s\nDEFINE_ENTRY\n", p->source);
  if (strstr(strstr(p->source, "#line 1"), "BARRIER")) fputs("int has_barriers;\n", compiler);
  return pclose(compiler) == 0 ? 0 : COMPILATION_FAILED;
}

static const char log_text[] = "error: see the compiler's output";

static int do_log_size(void *p, size_t *size) { return (void)p, *size = sizeof log_text, 0; }
static int do_log(void *p, char *log) { return (void)p, memcpy(log, log_text, sizeof log_text), 0; }
static int do_code_size(void *p, size_t *size) { return *size = sizeof((program *)p)->path, 0; }

static int do_code(void *p, char *code) {
  memcpy(code, ((program *)p)->path, sizeof((program *)p)->path);
  return 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EXPORT(member, cuda, hip, parameters)                                                      \
  int cuda parameters __attribute__((alias("do_" #member)));                                       \
  int hip parameters __attribute__((alias("do_" #member)));
RTC_CALLS(EXPORT)
/* NOLINTEND(bugprone-macro-parentheses) */

int nvrtcGetNumSupportedArchs(int *count) { return *count = 2, 0; }
int nvrtcGetSupportedArchs(int *list) { return list[0] = 80, list[1] = 90, 0; }
int nvrtcGetPTXSize(void *p, size_t *size) { return do_code_size(p, size); }
int nvrtcGetPTX(void *p, char *code) { return do_code(p, code); }

/* ---- Running a grid. Threads that meet at barriers take turns as coroutines. ---- */

enum { MOST_THREADS = 256, STACK_BYTES = 1 << 16 };

static struct {
  kernel_entry *entry;
  char **memory;
  const void *numbers;
  unsigned block, thread, running;
  bool ended[MOST_THREADS];
  ucontext_t scheduler, threads[MOST_THREADS];
  char stacks[MOST_THREADS][STACK_BYTES];
} grid;

static void barrier(void) { swapcontext(&grid.threads[grid.thread], &grid.scheduler); }

static void run_thread(void) {
  grid.entry(grid.block, grid.thread, grid.memory, grid.numbers, barrier);
  grid.ended[grid.thread] = true;
  grid.running--;
}

static void prepare_thread(unsigned t) {
  getcontext(&grid.threads[t]);
  grid.threads[t].uc_stack = (stack_t){.ss_sp = grid.stacks[t], .ss_size = STACK_BYTES};
  grid.threads[t].uc_link = &grid.scheduler;
  makecontext(&grid.threads[t], run_thread, 0);
  grid.ended[t] = false;
}

static void run_in_turns(unsigned threads) {
  for (unsigned t = 0; t < threads; t++) prepare_thread(t);
  for (grid.running = threads; grid.running > 0;)
    for (grid.thread = 0; grid.thread < threads; grid.thread++)
      if (!grid.ended[grid.thread]) swapcontext(&grid.scheduler, &grid.threads[grid.thread]);
}

/* Backwards, since nothing may depend on the order. */
void run_grid(void *module, unsigned blocks, unsigned threads, char **memory, const void *numbers) {
  grid.entry = (kernel_entry *)dlsym(module, "entry");
  grid.memory = memory;
  grid.numbers = numbers;
  const bool in_turns = dlsym(module, "has_barriers");
  for (grid.block = blocks; grid.block-- > 0;) {
    if (in_turns) run_in_turns(threads);
    for (unsigned t = in_turns ? 0 : threads; t-- > 0;)
      grid.entry(grid.block, t, memory, numbers, NULL);
  }
}
