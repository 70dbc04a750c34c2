/* A context's collectives. Calls run one after another, in the order of their beginning. */
#ifndef SEAM_COLLECTIVE_COLLECTIVE_H
#define SEAM_COLLECTIVE_COLLECTIVE_H

#include "collective/device_window.h"
#include "collective/staging.h"
#include "collective/window.h"
#include "exchange/request.h"

typedef struct collectives collectives;
typedef struct collective_call collective_call;

/* A call is a chain of phases. None waits: each starts a step on the board or among the leaders,
 * and names the phase to run once that has arrived. Only MPI's own failure makes one fail. */
typedef seam_status call_phase(collectives *c, collective_call *k);

struct collective_call {
  seam_request request; /* first */
  seam_ctx *ctx;
  work_list works;
  device_staging staging;
  bool on_gpu; /* it is offered to the kernel, and has not fallen back on the host */
  bool beside; /* the kernel is to run beside the caller's stream, between two uses of `event` */
  bool held;   /* it counts among the context's `nheld` */
  void *event;
  call_phase *next;
  span span; /* of the stream, in this step */
  /* Through the leaders */
  size_t cell_bytes, ncells; /* of the span */
  span cells;                /* in this step */
  char *cells_at;            /* a leader's buffer, or the output itself */
  const char *unfolded;      /* where the leader's own cells are until its first fold */
  call_phase *after_butterfly;
  /* A call that is made of several */
  call_phase *then; /* runs when the present one has ended */
  work_list other_works;
  scratch scratch;
  bool done;
  bool disowned; /* it failed here, and goes on only to tell the peers */
  seam_status status;
  char cause[ERROR_TEXT_SIZE];
  uint64_t last_used;      /* the context's `ncalls` as it ended */
  collective_call *behind; /* in the queue, or among the idle ones */
};

typedef enum { KERNEL_UNTRIED, KERNEL_READY, KERNEL_REFUSED } kernel_state;

/* The way of works on CUDA and HIP that do not pass through the host. */
typedef struct {
  bool possible; /* as far as the options and the nodes go */
  bool forced;
  _Atomic kernel_state state;     /* changes at one point of the queue on all ranks */
  char obstacle[ERROR_TEXT_SIZE]; /* why it is refused */
  launcher launcher;
  device_window window; /* the kernel's own */
  device_windows windows;
  buffer table;
} gpu_path;

struct collectives {
  team *team;
  isa_id isa;
  board board;
  void *awaited; /* an event that the first call waits for, in place of a step */
  leaders leaders;
  bool through_leaders;     /* calls open that way */
  scratch values, incoming; /* a leader's */
  uint32_t *cell_of_rank;   /* a leader's, from the first all-gather or reduce-scatter on */
  bool knows_cells;
  uint64_t nphases, ncalls; /* that have run */
  windows windows;
  const char **terms; /* one for each rank of the node */
  collective_call *first, *last, *idle;
  collective_call reserve; /* tells the peers that there was no memory for a call */
  /* While split calls are in flight any thread's wait may move them, so the hook's lock guards
   * everything. Only the calling thread changes the count. */
  size_t nsplit;
  size_t nheld; /* those of them that `begin` must not open */
  request_queue queue;
  seam_status status; /* a failure that left the ranks out of step */
  char cause[ERROR_TEXT_SIZE];
  gpu_path gpu;
};

/* Collective; fails on all ranks or none. `c` starts zeroed, and is closed also after a failure. */
seam_status collectives_open(collectives *c, team *t, device *d, const options *o);
void collectives_close(collectives *c);

/* Collective, once no more calls can begin. Ends what the ranks share on their devices. */
void collectives_part(collectives *c);

/* SEAM_OK, or the failure that makes every later call fail. */
seam_status collectives_status(const collectives *c);

/* Runs a call to its end or, if `split`, begins it and sets *begun, which may be NULL in error.
 * `d` is the context's device, or NULL. */
seam_status collective_run(collectives *c, device *d, const collective_arguments *a, bool split,
                           collective_call **begun);
/* The steps of a request_kind. */
seam_status collective_test(collectives *c, collective_call *k, bool *ready);
void collective_await(collectives *c, collective_call *k);
seam_status collective_wait(collectives *c, collective_call *k);

#endif
