/* A context's collectives. Calls run one after another, in the order of their beginning. */
#ifndef SEAM_COLLECTIVE_COLLECTIVE_H
#define SEAM_COLLECTIVE_COLLECTIVE_H

#include "base/pool.h"
#include "collective/window.h"
#include "exchange/fields.h"
#include "exchange/request.h"

/* A buffer that is trimmed now and then to what recent calls have needed. */
typedef struct {
  buffer memory;
  size_t needed;
} scratch;

static inline seam_status scratch_reserve(scratch *s, size_t bytes) {
  s->needed = GREATER(s->needed, bytes);
  return buffer_reserve(&s->memory, bytes);
}

typedef struct collective_call collective_call;

/* A call is a chain of phases. None waits: each starts a step within the node or among the leaders,
 * and names the phase to run once that has arrived. Only MPI's own failure makes one fail. In the
 * first step, the ranks also compare their calls. */
typedef seam_status call_phase(collectives *c, collective_call *k);

/* A step of another kind than those two. */
typedef struct {
  seam_status (*test)(collectives *c, collective_call *k, bool *arrived);
  const char *description;
} other_step;

/* What depends on where a call's works are. The paths of devices are in on_device.c. */
typedef struct {
  call_phase *start; /* on one node */
  payload_kind first_payload;
  enum { BEGIN_STARTS, BEGIN_DEFERS, BEGIN_COMPLETES } begin;
  call_phase *finish; /* optional; for a call that has succeeded, on the thread that waits */
} call_path;

struct collective_call {
  seam_request request; /* first */
  collectives *owner;
  const call_path *path;
  work_list works;
  call_phase *next;
  interval range;             /* of the packed works, in this step */
  uint64_t number, next_trim; /* its place in the order, and when its scratch is next trimmed */
  bool deferred;              /* it counts among the context's `ndeferred` */
  bool ends_context;          /* some rank is letting go of the context */
  bool detached;         /* it failed here and has returned, and goes on only to tell the peers */
  call_mapping *mapping; /* in windows */
  /* Through the leaders */
  size_t cell_bytes, ncells; /* of the range */
  interval cells;            /* in this step */
  char *cells_at;            /* a leader's buffer, or the output itself */
  const char *unfolded;      /* where the leader's own cells are until its first fold */
  call_phase *after_butterfly;
  /* An invariant sum that is made of several passes, or an inner product */
  call_phase *after_pass;
  work_list other_works;
  scratch scratch;
  double *results;
  /* With works on a device */
  placement where;
  workspace copies; /* of their arrays, if they go through the host */
  void *event;      /* orders a kernel that runs beside the caller's stream */
  /* A split call keeps its context alive */
  seam_ctx *ctx;
  void (*release_ctx)(seam_ctx *ctx);
  kept_error error;
};

/* While split calls are in flight any thread's wait may move them, so the queue's lock guards
 * everything. */
struct collectives {
  team *team;
  request_queue queue;
  uint64_t nbegun, nended; /* calls */
  size_t ndeferred;        /* split calls that `begin` must not start */
  isa_id isa;
  node_buffer node;
  const char **terms; /* one for each rank of the node */
  pool calls;
  const other_step *awaited; /* or NULL */
  bool lacks_ranks;          /* some may make no further call, so all fail */
  bool through_leaders;      /* every call's first step goes that way */
  device *device;            /* or NULL, as is the next */
  struct gpu_path *gpu;
  kept_error error; /* a failure that left the ranks out of step */
  windows windows;
  leaders leaders;
  scratch values, incoming; /* a leader's */
  uint32_t *cell_of_rank;   /* a leader's, from the first all-gather or reduce-scatter on */
  bool knows_cells;
  device_pool pool;
  workspace dot_parts;
  void *dot_program;
  collective_call spare; /* for what must not need memory */
};

/* Collective; fails on all ranks or none. `c` starts zeroed, and is closed also after a failure. */
seam_status collectives_open(collectives *c, team *t, device *d, const options *o);
void collectives_close(collectives *c);

/* Collective, once no more calls can begin. Ends what the ranks share on their devices. */
void collectives_unmap(collectives *c);

/* SEAM_OK, or the failure that makes every later call fail. */
seam_status collectives_status(const collectives *c);

/* Checks a call's arguments, binds its works and sets its path. */
typedef seam_status collective_preparer(collectives *c, collective_call *k, const void *arguments,
                                        bool split);
collective_preparer prepare_works; /* takes collective_arguments */

/* Runs a call to its end or, if `split`, begins it and sets *begun, which may be NULL in error. */
seam_status collective_run(collectives *c, collective_preparer *prepare, const void *arguments,
                           bool split, collective_call **begun);

/* Opens any other collective call on the context, and replaces each value with its minimum over the
 * ranks. Needs no memory. Given a timeout, waits that long past the stall time for all ranks to
 * come, and then fails and abandons the team. A rank that comes later does the same.
 * If it `ends_context` on some rank and meets a collective, all later calls fail. */
enum { MOST_OPENING_VALUES = 12 };
seam_status collectives_open_call(collectives *c, const options *o, bool ends_context,
                                  int64_t *values, int count);

#endif
