/* The pipeline: pack, start the transport, fold locally, receive, unpack. One round of it moves
 * bound fields along a route. Binding turns the two into a flat list of tasks, which each call then
 * runs. */
#ifndef SEAM_EXCHANGE_ROUND_H
#define SEAM_EXCHANGE_ROUND_H

#include "base/pool.h"
#include "exchange/fields.h"
#include "exchange/request.h"

/* One pass of the route over one field. */
typedef struct {
  char *const *from, *const *to; /* where the addresses of its two arrays are kept */
  size_t from_offset, to_offset;
  step_kernel *const *steps; /* if the task is one short run of the kernel; else NULL */
  const kernel *kernel;
  const fold_pass *pass;
  fold_operands operands;
  /* For any other: */
  uint32_t nplanes;
  size_t from_plane, to_plane;
  size_t first_section; /* those before it have run ahead */
} task;

typedef struct exchange_round exchange_round;

/* What a round adds to the host's steps when some field is elsewhere. */
typedef struct {
  seam_status (*prepare)(const exchange_round *r); /* before the transfer is acquired */
  seam_status (*pack)(const exchange_round *r);    /* once the host has packed */
  void (*overlap)(const exchange_round *r);        /* a failure shows in `unpack` */
  seam_status (*unpack)(const exchange_round *r);
  /* Optional: */
  seam_status (*poll)(const exchange_round *r); /* while messages are missing */
  seam_status (*abandon)(const exchange_round *r);
  bool (*begin_waits)(const exchange_round *r); /* for the messages, once it has started */
} pipeline;

/* Keeps its memory from one call to the next. Starts zeroed but for the first three members. */
struct exchange_round {
  pool *scratch_pool;
  size_t threads;
  bound_fields fields;

  channel *channel;
  const route *route;
  const pipeline *pipeline; /* NULL if all fields are on the host */
  void *pipeline_state;
  bool isolated; /* no source is also a destination */
  bool large;    /* some message exceeds BULK_BYTES */
  enum { ROUND_IDLE, ROUND_TRAVELLING, ROUND_ARRIVED } stage;
  char *scratch;
  size_t scratch_bytes;
  task *phase_starts[PHASE_COUNT + 1];
  buffer tasks, pairs;
  transfer transfer;
};

/* Values of signature.kind; 0 to 3 are those of sf_direction. */
enum { KIND_FETCH = 4, KIND_GS, KIND_GS_TRANSPOSED };

/* Defined by the fields' device. The first sets r->pipeline; the second takes its state back. */
seam_status pipeline_choose(exchange_round *r);
void pipeline_free(exchange_round *r);

seam_status round_bind_anew(exchange_round *r, const route *way);

/* Once the fields are bound and the signature is complete. */
static inline seam_status round_bind(exchange_round *r, channel *c, const route *way) {
  r->channel = c;
  return r->route == way && !r->fields.changed ? SEAM_OK : round_bind_anew(r, way);
}

/* Runs the rest of a task. Between its parts it polls `request`, unless that is NULL. */
seam_status task_run_in_parts(const exchange_round *r, task *t, seam_request *request);

INLINE seam_status round_run(const exchange_round *r, phase when, seam_request *polled) {
  seam_status status = SEAM_OK;
  for (task *t = r->phase_starts[when], *end = r->phase_starts[when + 1]; t < end; t++) {
    t->operands.sources.base = *t->from + t->from_offset;
    t->operands.entries.base = *t->to + t->to_offset;
    if (t->steps && !t->first_section && !polled)
      kernel_run_steps(t->kernel, t->steps, &t->pass->map, &t->operands);
    else if (task_run_in_parts(r, t, polled) != SEAM_OK)
      status = SEAM_ERR_MPI;
  }
  return status;
}

/* Lets the transport use the user's arrays where a message is a plain copy of part of one. */
void round_find_direct(const exchange_round *r);

INLINE seam_status round_acquire(exchange_round *r) {
  transfer *x = &r->transfer;
  x->blocking = !x->signature.split;
  x->may_be_direct = x->blocking && x->signature.op == SEAM_REPLACE;
  x->owes_peers = x->fault.found = false;
  if (r->route->has_ranges) round_find_direct(r);
  return r->channel->ops->acquire(r->channel, x);
}

/* Packs and sends. Waits for no other rank. */
INLINE seam_status round_start(exchange_round *r) {
  channel *c = r->channel;
  if (r->pipeline) TRY(r->pipeline->prepare(r));
  if (r->scratch_bytes && !(r->scratch = pool_take(r->scratch_pool, r->scratch_bytes)))
    return SEAM_ERR_MEMORY;
  r->stage = c->idle ? ROUND_ARRIVED : ROUND_TRAVELLING;
  if (!c->idle) TRY(round_acquire(r));
  TRY(round_run(r, PHASE_PACK, NULL));
  if (r->pipeline) TRY(r->pipeline->pack(r));
  return channel_start(c, &r->transfer);
}

/* Ahead of round_overlap: folds the groups of its sweep that have no entry at or past `end`. */
void round_advance(const exchange_round *r, int64_t end);

/* Folds what needs no message, and meanwhile polls `request` unless that is NULL. */
INLINE void round_overlap(const exchange_round *r, seam_request *request) {
  if (r->pipeline) r->pipeline->overlap(r);
  round_run(r, PHASE_OVERLAP, request);
}

/* SEAM_ERR_PEER, with the words for the transfer's fault. */
seam_status transfer_failure(const transfer *x);

/* Polls, and r->stage tells. Once arrived, a peer's fault is SEAM_ERR_PEER. */
INLINE seam_status round_test(exchange_round *r) {
  bool done = r->stage == ROUND_ARRIVED;
  if (!done) TRY(r->channel->ops->test(r->channel, &r->transfer, &done));
  if (!done) return r->pipeline && r->pipeline->poll ? r->pipeline->poll(r) : SEAM_OK;
  r->stage = ROUND_ARRIVED;
  return r->transfer.fault.found ? transfer_failure(&r->transfer) : SEAM_OK;
}

/* Once arrived. */
INLINE seam_status round_unpack(const exchange_round *r) {
  if (r->pipeline) TRY(r->pipeline->unpack(r));
  return round_run(r, PHASE_UNPACK, NULL);
}

/* Ends the round at any stage. */
INLINE void round_release(exchange_round *r) {
  if (r->stage != ROUND_IDLE) channel_release(r->channel, &r->transfer);
  r->stage = ROUND_IDLE;
  if (!r->scratch) return;
  pool_give(r->scratch_pool, r->scratch);
  r->scratch = NULL;
}

void round_free(exchange_round *r);

#endif
