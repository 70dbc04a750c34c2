#include "collectives.h"

#include "batch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every rank holds all ranks' blocks, so the longest calls' size is set for the whole job. */
enum { RANDOM_BATCHES = 24, JOB_VALUES = 40000, FEW_VALUES = 20 };

/* Each rank's node, by its lowest rank. */
static void divide_machines(const int *machines, int run, int *nodes) {
  for (int rank = 0; rank < job_size(); rank++)
    for (nodes[rank] = rank / run * run; machines[nodes[rank]] != machines[rank];) nodes[rank]++;
}

/* Seam does not give an option's value, so the run of ranks is the one that explains a sum. */
static int *find_nodes(seam_ctx *ctx, bool divided) {
  int *machines = job_allocate(job_size(), sizeof(int)), lowest = job_rank();
  int *nodes = job_allocate(job_size(), sizeof(int));
  MPI_Comm machine;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, lowest, MPI_INFO_NULL, &machine);
  MPI_Bcast(&lowest, 1, MPI_INT, 0, machine);
  MPI_Comm_free(&machine);
  MPI_Allgather(&lowest, 1, MPI_INT, machines, 1, MPI_INT, MPI_COMM_WORLD);
  for (int run = divided ? 1 : job_size(); run <= job_size(); run++) {
    divide_machines(machines, run, nodes);
    batch sum = table_batch(ALLREDUCE, SEAM_SUM, 100, false);
    if (job_max(batch_try(&sum, ctx, nodes, false) != NULL) == 0) break;
  }
  free(machines);
  return nodes;
}

/* A rank that sees a wrong result goes on, since its peers do. */
static void try_batch(seam_ctx *ctx, const int *nodes, batch b, collective_check *c) {
  b.device = c->device ? ctx : NULL;
  const char *failure = batch_try(&b, ctx, nodes, c->calls++ % 2);
  if (failure && !c->failure[0]) snprintf(c->failure, sizeof c->failure, "%s", failure);
}

static void try_random_batches(seam_ctx *ctx, const int *nodes, collective_check *c) {
  const int64_t many = FEW_VALUES + JOB_VALUES / job_size();
  void *window = NULL;
  job_require_seam((c->device ? seam_device_window_allocate
                              : seam_window_allocate)(ctx, random_batch_bytes(many), &window));
  for (uint64_t seed = 0; seed < RANDOM_BATCHES; seed++) {
    batch b = random_batch(seed, seed % 4 == 0 ? FEW_VALUES : many);
    b.window = seed % 4 < 2 ? NULL : window;
    /* Works at one address are copied all the same. */
    for (int i = 0; b.window && i < b.nworks; i++) b.placings[i] %= AT_ONE_ADDRESS;
    try_batch(ctx, nodes, b, c);
  }
  job_require_seam((c->device ? seam_device_window_free : seam_window_free)(ctx, &window));
}

void check_collectives(seam_ctx *ctx, bool divided, collective_check *c) {
  job_progress("checking collectives");
  int *nodes = find_nodes(ctx, divided);
  for (seam_op op = SEAM_SUM; op <= ORACLE_LAST_OP; op++)
    for (kind k = 0; k < KINDS; k++)
      if (k != ALLGATHER || op == SEAM_REPLACE)
        try_batch(ctx, nodes, table_batch(k, op, FEW_VALUES, c->calls % 4 < 2), c);
  try_random_batches(ctx, nodes, c);
  job_agree(!c->failure[0], c->failure);
  free(nodes);
}

/* A kernel that runs and gives wrong sums is refused too, but that is a fault to report. */
const char *collective_kernel_unavailable(seam_ctx *ctx) {
  static char reason[JOB_MESSAGE_SIZE];
  void *x = NULL;
  if (job_max(seam_device_allocate(ctx, sizeof(int64_t), &x)) == SEAM_OK) {
    const seam_work work = {.in = x, .out = x, .count = 1, .type = SEAM_I64, .space = SEAM_DEVICE};
    const bool refused = seam_allreduce(ctx, SEAM_SUM, 1, &work, NULL) == SEAM_ERR_UNAVAILABLE &&
                         !strstr(seam_last_error(), "first check");
    snprintf(reason, sizeof reason, "%s", refused ? seam_last_error() : "");
  }
  const char *result = x && *reason ? reason : NULL;
  seam_device_free(ctx, &x);
  return result;
}
