/* What the parts of the stand-in driver share, and what it offers to the stand-in libraries. */
#ifndef SEAM_TEST_DRIVER_H
#define SEAM_TEST_DRIVER_H

#include "../graph_api.h"
#include "device/gpu_api.h"
#include "stand_in.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEVICES = 2, PATH_SIZE = 1024 };
enum { INVALID_VALUE = 1, NO_CONTEXT = 201, INVALID_HANDLE = 400 };

extern stand_in_controls stand_in;
extern struct driver_state {
  int current; /* device, or -1 */
  int mode, captures, alive;
  bool is_hip;        /* it was last asked for the current device as HIP */
  _Atomic int graphs; /* that can be replayed */
} stand_in_state;

#define NEED(condition, error)                                                                     \
  if (!(condition)) return error
#define NEED_CONTEXT() NEED(stand_in_state.current >= 0, NO_CONTEXT)
#define NEED_SAFETY()                                                                              \
  NEED_CONTEXT();                                                                                  \
  NEED(stand_in_state.captures == 0 || stand_in_state.mode == GPU_RELAXED, GPU_CAPTURING)

/* For a rule whose breach the real library would answer with a hang, a crash or wrong data. */
#define RULE(condition, text)                                                                      \
  if (!(condition)) (void)fprintf(stderr, "a stand-in's rule is broken: %s\n", text), abort()

/* Each call is defined as stand_in_MEMBER, and exported under both vendors' names. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DECLARE_CALL(member, cuda, hip, parameters) int stand_in_##member parameters;
#define DECLARE_OWN(result, symbol, parameters) result symbol parameters;
/* NOLINTEND(bugprone-macro-parentheses) */
GPU_CALLS(DECLARE_CALL)
GRAPH_CALLS(DECLARE_CALL)
RTC_CALLS(DECLARE_CALL)
CUDA_CALLS(DECLARE_OWN)
HIP_CALLS(DECLARE_OWN)

typedef enum { UNKNOWN_MEMORY, PINNED_MEMORY, DEVICE_MEMORY } memory_kind;
memory_kind stand_in_examine(const void *address, int *device);

/* Where the host finds the bytes; NULL unless they are all in one block of that kind. */
char *stand_in_reach(const void *address, size_t bytes, memory_kind kind);

/* Queues a call on a copy of `argument`. One that is `outward` concerns other processes, so it runs
 * without being waited for, on a thread of its own, and may block. */
int stand_in_enqueue(void *handle, void (*run)(const void *argument), const void *argument,
                     size_t bytes, bool outward);

bool stand_in_has_outward_work(void);

/* Compiles a kernel to a shared library, unless that is there already. */
bool stand_in_build(const char *source, const char *flags, char path[PATH_SIZE]);

/* Whether the device has any memory. */
bool stand_in_in_use(int device);

/* Undoes the peers' later stores to each word that has held a value. */
void stand_in_keep_stale_lines(void);

/* Calls into the driver are counted on entry. Code that is not its caller must be marked so. */
#define UNCOUNTED __attribute__((no_instrument_function))
extern _Thread_local int stand_in_depth;

/* Call between polls of another process's memory, with `polls` starting at 0. */
void stand_in_pause(unsigned *polls);

typedef struct {
  void *module;
  unsigned blocks, threads;
  char *memory[31];
  uint64_t constants[128];
  bool flushes_subnormals;
} launch;

void stand_in_run_grid(const void *a_launch);

#endif
