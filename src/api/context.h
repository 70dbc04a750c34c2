/* The context, and the life cycle that both kinds of plan share. */
#ifndef SEAM_API_CONTEXT_H
#define SEAM_API_CONTEXT_H

#include "collective/collective.h"
#include "transport/gpu/context.h"
#include "tune/tune.h"

/* Heads a seam_gs or a seam_sf. */
typedef struct plan_handle {
  plan plan;
  seam_ctx *ctx;
  tuning tuning;
  size_t slot;                                /* in its context's table; equal on all ranks */
  void (*free_pattern)(struct plan_handle *); /* the rest of the seam_gs or seam_sf */
  struct plan_handle *next_released;
} plan_handle;

/* A context's plans, and which of them this rank has released. */
typedef struct {
  size_t nslots, nvacant, nreleased;
  buffer handles, vacant;               /* by slot; and a stack of slots */
  buffer released;                      /* a bit for each slot */
  uint64_t digest;                      /* of those bits */
  bool changed;                         /* they have, since the ranks last compared them */
  _Atomic(plan_handle *) just_released; /* by any thread, and not yet among the bits */
} plan_table;

struct seam_ctx {
  /* Two views of the same members. Device transports find the device from the team's address. */
  union {
    device_team with_device;
    struct {
      team team;
      device *device; /* or NULL */
    };
  };
  options options;
  atomic_size_t users; /* the user's handle, split collectives, and plans that are not released */
  plan_table plans;
  int64_t number; /* equal on its ranks, and unlike that of their other contexts */
  list leftover;
  struct feature_lists *features;
  tuner tuner;
  collectives collectives;
};

/* Fails at once, on this rank alone, for no context or no MPI: there is nobody to agree with. */
seam_status context_usable(const seam_ctx *ctx);

/* Ends one use. The last frees the context, unless a released plan still waits for other ranks. */
void context_release(seam_ctx *ctx);

/* After its last use. Collective if the ranks know that they have `on_all_ranks` come that far. */
void context_free(seam_ctx *ctx, bool on_all_ranks);

/* Keeps such a context until leftovers_free. Any thread may call it. */
void leftover_add(seam_ctx *ctx);

/* Collective. Numbers a new context, and frees the earlier ones that all its ranks have kept. */
seam_status leftovers_free(seam_ctx *ctx);

/* ---- Opening a set-up call (opening.c) ---- */

typedef enum {
  CALL_CREATE_CONTEXT,
  CALL_DESTROY_CONTEXT,
  CALL_CREATE_GS,
  CALL_CREATE_FOREST,
  CALL_CREATE_GLOBAL_FOREST,
  CALL_DERIVE_FOREST,
  CALL_COMPOSE_FORESTS,
  CALL_INVERT_FOREST,
  CALL_RESTRICT_FOREST,
  CALL_NUMBER_IDS,
  CALL_TUNE,
  CALL_DESTROY_PLAN,
  CALL_ALLOCATE_WINDOW,
  CALL_ALLOCATE_DEVICE_WINDOW,
  CALL_FREE_DEVICE_WINDOW
} context_call;

/* Starts each set-up call on the context, or on its plan `subject`. Fails on all ranks if one
 * makes another call, or has failed with `mine`. Frees the plans that every rank has released. */
seam_status context_open_call(seam_ctx *ctx, context_call call, const plan_handle *subject,
                              seam_status mine);

/* The same for a creation: also applies `text` and SEAM_OPTIONS to *o, and checks the result. */
seam_status context_open_creation(seam_ctx *ctx, context_call call, seam_status mine,
                                  const char *text, options *o);

/* ---- The life of a plan (lifetime.c) ---- */

/* Collective; fails on all ranks or none. Allocates `size` zeroed bytes that start with a handle,
 * and gives the plan its options. `result` names the user's output if that is NULL. Follow it with
 * handle_finish, also after a failure. */
seam_status handle_begin(seam_ctx *ctx, context_call call, const char *text, const char *result,
                         size_t size, plan_handle **made);

/* Lists the plan in its context or, unless `status` is SEAM_OK, frees it. Returns the status. */
seam_status handle_finish(plan_handle *h, seam_status status);

/* As seam_gs_destroy and seam_gs_release. Both take NULL. */
seam_status handle_destroy(plan_handle *h);
seam_status handle_release(plan_handle *h);

/* Local. Enters what other threads have released into the table. */
void plans_note_released(plan_table *table);

/* Collective. Frees the plans that all ranks have released. With `alike`, they have released the
 * same ones. */
seam_status plans_free_released(seam_ctx *ctx, bool alike);

/* Fails unless there is a context with a device, which it attaches. */
seam_status context_ready_device(seam_ctx *ctx, void *stream);

/* Begins a collective, which keeps the context until its wait. */
seam_status context_begin(seam_ctx *ctx, collective_preparer *prepare, const void *arguments,
                          seam_request **request);

/* Refuses flags that this version does not know. */
static inline seam_status check_call(const seam_call *call) {
  REQUIRE(!call || (call->flags & ~SEAM_TRANSPOSE) == 0, "call.flags has unknown bits: %#x",
          call->flags);
  return SEAM_OK;
}

seam_status describe_plan(const plan *p, int64_t entries, size_t bytes, seam_plan_info *info);
seam_status query_status(const plan *constant);
seam_status describe_tuning(const plan *p, const tuning *t, seam_tuning *description);

/* Collective; fails on all ranks or none, `mine` included. Tunes a plan again for calls on fields
 * like these, and sets what->entry_bytes. */
seam_status retune(plan_handle *h, seam_status mine, int nfields, const seam_field *fields,
                   traffic *what);

#endif
