/* A context's collectives. Calls run one after another, in the order of their beginning. */
#ifndef SEAM_COLLECTIVE_COLLECTIVE_H
#define SEAM_COLLECTIVE_COLLECTIVE_H

#include "base/pool.h"
#include "collective/staging.h"
#include "collective/window.h"
#include "exchange/request.h"

typedef struct collectives collectives;
typedef struct collective_call collective_call;

/* A call is a chain of phases. None waits: each starts a step within the node or among the leaders,
 * and names the phase to run once that has arrived. Only MPI's own failure makes one fail. */
typedef seam_status call_phase(collectives *c, collective_call *k);

/* A step of another kind than those two. */
typedef struct {
  seam_status (*test)(collectives *c, collective_call *k, bool *arrived);
  const char *description;
} other_step;

/* What depends on where a call's works are. The paths of devices are in on_gpu.c. */
typedef struct {
  call_phase *open; /* on one node */
  offer offer;
  enum { BEGIN_STARTS, BEGIN_DEFERS, BEGIN_COMPLETES } begin;
  seam_status (*finish)(const collectives *c, const collective_call *k); /* optional */
} call_path;

extern const call_path path_on_host;

struct collective_call {
  seam_request request; /* first */
  collectives *owner;
  const call_path *path;
  work_list works;
  call_phase *next;
  interval range;             /* of the packed works, in this step */
  uint64_t number, next_trim; /* its place in the order, and when its buffers are next trimmed */
  bool deferred;              /* it counts among the context's `ndeferred` */
  bool detached; /* it failed here and has returned, and goes on only to tell the peers */
  seam_status status;
  call_mapping *mapping; /* in windows */
  /* Through the leaders */
  size_t cell_bytes, ncells; /* of the range */
  interval cells;            /* in this step */
  char *cells_at;            /* a leader's buffer, or the output itself */
  const char *unfolded;      /* where the leader's own cells are until its first fold */
  call_phase *after_butterfly;
  /* A call that is made of several, or has work of its own at the end */
  call_phase *then; /* runs when the present one has ended */
  work_list other_works;
  scratch scratch;
  double *results; /* of inner products */
  /* A split call keeps its context alive */
  seam_ctx *ctx;
  void (*release_ctx)(seam_ctx *ctx);
  device_staging staging;
  char cause[ERROR_TEXT_SIZE];
};

/* While split calls are in flight any thread's wait may move them, so the queue's lock guards
 * everything. */
struct collectives {
  team *team;
  request_queue queue;
  uint64_t nbegun, nended; /* calls */
  size_t ndeferred;        /* split calls that `begin` must not start */
  seam_status status;      /* a failure that left the ranks out of step */
  isa_id isa;
  node_buffer node;
  const char **terms; /* one for each rank of the node */
  windows windows;
  pool calls;
  device *device; /* or NULL */
  struct gpu_path *gpu;
  const other_step *awaited; /* or NULL */
  bool through_leaders;      /* calls open that way */
  leaders leaders;
  scratch values, incoming; /* a leader's */
  uint32_t *cell_of_rank;   /* a leader's, from the first all-gather or reduce-scatter on */
  bool knows_cells;
  collective_call reserve; /* for what must not need memory */
  char cause[ERROR_TEXT_SIZE];
};

/* Collective; fails on all ranks or none. `c` starts zeroed, and is closed also after a failure. */
seam_status collectives_open(collectives *c, team *t, device *d, const options *o);
void collectives_close(collectives *c);

/* SEAM_OK, or the failure that makes every later call fail. */
seam_status collectives_status(const collectives *c);

/* Checks a call's arguments, binds its works and sets its path. */
typedef seam_status collective_preparer(collectives *c, collective_call *k, const void *arguments,
                                        bool split);
collective_preparer prepare_works; /* takes collective_arguments */

/* Runs a call to its end or, if `split`, begins it and sets *begun, which may be NULL in error. */
seam_status collective_run(collectives *c, collective_preparer *prepare, const void *arguments,
                           bool split, collective_call **begun);

/* Runs the calls in flight to their end. Their requests stay. */
void collectives_drain(collectives *c);

/* Opens any other collective call on the context, and replaces each value with its minimum over the
 * ranks. Needs no memory. Given a timeout, waits that long past the stall time for all ranks to
 * come, and then fails and abandons the team. A rank that comes later does the same. */
enum { MOST_OPENING_VALUES = 12 };
seam_status collectives_open_call(collectives *c, const options *o, int64_t *values, int count);

#endif
