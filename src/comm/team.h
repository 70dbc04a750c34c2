/* A context's ranks: their private communicator, and agreement among them.
 *
 * Collective code alternates fallible local work, team_agree and communication, and never returns
 * between them. */
#ifndef SEAM_COMM_TEAM_H
#define SEAM_COMM_TEAM_H

#include "base/memory.h"
#include "base/options.h"

#include <stdatomic.h>

enum { TAG_UNUSED, TAG_SETUP, TAG_AGREE, TAG_FIRST_LANE };

typedef struct {
  MPI_Comm comm;
  int rank, size;
  bool crowded;          /* this node has more ranks than cores */
  atomic_bool finalized; /* MPI has ended, so nothing may call it */
  int finalize_key;
  const options *limits; /* on waits: the context's options, once it has them */
  /* A collective call timed out. MPI may still write to `agreement`, so the team is never freed. */
  bool abandoned;
  int64_t agreement[2 * OPTION_COUNT + 1];
  struct node *node;
  struct lanes *lanes;
  struct device *device; /* the context's, or NULL */
  struct gpu_commons *commons;
} team;

__attribute__((cold)) void describe_mpi_error(int code, const char *call);

static inline seam_status mpi_status(int code, const char *call) {
  if (code == MPI_SUCCESS) return SEAM_OK;
  describe_mpi_error(code, call);
  return SEAM_ERR_MPI;
}

#define MPI_STATUS_OF(call) mpi_status(call, #call)
#define TRY_MPI(call) TRY(mpi_status(call, #call))

/* Collective. A team needs no memory of its own, so its ranks can always agree on a failure. */
seam_status team_join(MPI_Comm comm, team *t);
void team_leave(team *t);

/* Arranges for t->finalized to be set. The team must not move afterwards. */
seam_status team_watch_finalize(team *t);

static inline seam_status team_running(const team *t) {
  return atomic_load_explicit(&t->finalized, memory_order_relaxed)
             ? FAIL(SEAM_ERR_STATE, "Seam was called after MPI_Finalize")
             : SEAM_OK;
}

seam_status team_first_failure(const team *t, seam_status mine);

/* Collective. Gives every rank the status and the words of the first rank that failed. */
static inline seam_status team_agree(const team *t, seam_status mine) {
  const seam_status first = team_first_failure(t, mine);
  return first != SEAM_OK ? first : mine;
}

/* The same, but for the cause of a failed exchange rather than for what it did to the peers. */
static inline seam_status team_agree_on_cause(const team *t, seam_status mine) {
  TRY(team_agree(t, mine == SEAM_ERR_PEER ? SEAM_OK : mine));
  return team_agree(t, mine);
}

/* Collective. As team_agree, and fails if the ranks differ in an option that must match. Gives up
 * as team_muster does. */
seam_status team_agree_on_options(team *t, seam_status mine, const options *o);

/* Opens a collective call. Given a timeout, waits that long past the stall time for all ranks to
 * come, and then fails and abandons the team. A rank that comes later does the same. */
seam_status team_muster(team *t, const options *o);

/* Does what it can of some work, waits for nobody, and says whether all of it is done. */
typedef seam_status team_poll(void *work, bool *done);

/* Collective. Polls until every rank is done with a lane's channel. Fails on all ranks if one fails
 * or is at another lane, since it would keep the rest waiting. */
seam_status team_settle(const team *t, size_t lane, team_poll *poll, void *work);

/* Collective, in place. */
seam_status team_reduce(const team *t, int64_t *values, int count, MPI_Op op);

/* Collective. The sum of the lower ranks' values. */
seam_status team_sum_below(const team *t, int64_t value, int64_t *sum);

/* Set-up messages, which need no memory. `data` must live until the next agreement. */
seam_status team_post(const team *t, int rank, const uint32_t *data, size_t count);
seam_status team_collect(const team *t, int rank, uint32_t *data, size_t count);

#endif
