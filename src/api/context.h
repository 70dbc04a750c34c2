/* The context, and the life cycle that both kinds of plan share. */
#ifndef SEAM_API_CONTEXT_H
#define SEAM_API_CONTEXT_H

#include "collective/collective.h"
#include "tune/tune.h"

struct seam_ctx {
  team team;
  options options;
  device *device;    /* or NULL */
  size_t references; /* the user's, and one for each plan or split collective */
  struct feature_lists *features;
  tuner tuner;
  int plans_made;
  collectives collectives;
};

/* Fails at once, on this rank alone, for no context or no MPI: there is nobody to agree with. */
seam_status context_usable(const seam_ctx *ctx);

/* Collective. Gives a new plan its options, and fails on all ranks or none, `mine` included. `p`
 * may be NULL if `mine` is a failure. */
seam_status context_configure(seam_ctx *ctx, seam_status mine, const char *text, plan *p);

/* Fails unless there is a context with a device, which it attaches. */
seam_status context_ready_device(seam_ctx *ctx, void *stream);

void context_release(seam_ctx *ctx);

/* For the request of a collective. */
seam_status context_test(seam_request *request, bool *ready);
seam_status context_wait(seam_request *request);

/* Refuses flags that this version does not know. */
static inline seam_status check_call(const seam_call *call) {
  REQUIRE(!call || (call->flags & ~SEAM_TRANSPOSE) == 0, "call.flags has unknown bits: %#x",
          call->flags);
  return SEAM_OK;
}

seam_status describe_plan(const plan *p, int64_t entries, size_t bytes, seam_plan_info *info);
seam_status query_status(const plan *p);
seam_status describe_tuning(const plan *p, const tuning *t, seam_tuning *description);

/* Collective; fails on all ranks or none, `mine` included. Tunes a plan again for calls on fields
 * like these, and sets what->entry_bytes. */
seam_status retune(seam_ctx *ctx, plan *p, seam_status mine, int nfields, const seam_field *fields,
                   traffic *what, tuning *outcome);

#endif
