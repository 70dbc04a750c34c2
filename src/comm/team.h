/* A context's ranks: their private communicator, and agreement among them.
 *
 * Collective code alternates local work, team_agree and communication. A rank whose local work
 * fails must still reach the next team_agree. */
#ifndef SEAM_COMM_TEAM_H
#define SEAM_COMM_TEAM_H

#include "base/list.h"
#include "base/options.h"
#include "comm/arena.h"

#include <stdatomic.h>

enum { TAG_UNUSED, TAG_SETUP, TAG_AGREE, TAG_FIRST_PAIR };

typedef struct {
  MPI_Comm comm;
  int rank, size;
  char name[20];         /* as in "rank 3" */
  bool oversubscribed;   /* this machine has more ranks than cores */
  bool has_world;        /* the program called MPI_Init, and does not only use MPI sessions */
  const options *limits; /* on waits: the context's options, once it has them */
  /* A collective call timed out. MPI may still write to its buffers, so the team is never freed. */
  bool abandoned;
  struct machine *machine;
  const arena_file *files; /* each rank's, if the team is one node that shares memory; else NULL */
  struct tag_table *tags;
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

/* Set once MPI_Finalize has begun to end MPI, after which nothing may call it. */
extern atomic_bool mpi_has_ended;

/* Work that needs MPI, and that must be done even if the program destroys nothing. */
typedef struct {
  list listed;
  void (*run)(void *owner);
  void *owner;
} finalize_hook;

/* It runs once: when MPI_Finalize begins, or before that on request. */
void finalize_hook_add(finalize_hook *h, void (*run)(void *owner), void *owner);
void finalize_hook_run(finalize_hook *h);

static inline seam_status mpi_running(void) {
  return atomic_load_explicit(&mpi_has_ended, memory_order_relaxed)
             ? FAIL(SEAM_ERR_STATE, "Seam was called after MPI_Finalize")
             : SEAM_OK;
}

seam_status team_first_failure(const team *t, seam_status mine);

/* Collective. Gives every rank the status and the words of the lowest rank that failed. */
static inline seam_status team_agree(const team *t, seam_status mine) {
  const seam_status first = team_first_failure(t, mine);
  return first != SEAM_OK ? first : mine;
}

/* The same, but reports SEAM_ERR_PEER only if no rank has another failure. */
static inline seam_status team_agree_on_cause(const team *t, seam_status mine) {
  TRY(team_agree(t, mine == SEAM_ERR_PEER ? SEAM_OK : mine));
  return team_agree(t, mine);
}

/* Collective, once the ranks know that `culprit` has failed. Returns its status and its words. */
seam_status team_share_failure(const team *t, int culprit, seam_status mine);

/* Does what it can of some work, waits for nobody, and says whether all of it is done. */
typedef seam_status team_poll(void *work, bool *done);

/* Collective; fails on all ranks or none. Polls until every rank is done. */
seam_status team_poll_until_done(const team *t, team_poll *poll, void *work);

/* Collective, in place. */
seam_status team_minimum(const team *t, int32_t *value);
seam_status team_reduce(const team *t, int64_t *values, int count, MPI_Op op);

/* Collective. */
seam_status team_broadcast(const team *t, void *data, size_t bytes, int root);

/* Collective. The sum of the lower ranks' values. */
seam_status team_sum_below(const team *t, int64_t value, int64_t *sum);

/* Set-up messages, which need no memory. `data` must live until the next agreement. */
seam_status team_post(const team *t, int rank, const uint32_t *data, size_t count);
seam_status team_collect(const team *t, int rank, uint32_t *data, size_t count);

/* Collective, and ends with an agreement. Sends each of these ranks its item of `out`, and gets its
 * item of `in` from it; the ranks list each other. A negative rank is skipped. That also makes MPI
 * connect to them now, rather than in the first exchange. */
seam_status team_handshake(const team *t, int count, const int32_t *ranks, const void *out,
                           void *in, size_t item_bytes);

/* For qsort and bsearch, on items that start with an int32_t. */
static inline int compare_ranks(const void *a, const void *b) {
  return *(const int32_t *)a - *(const int32_t *)b;
}

#endif
