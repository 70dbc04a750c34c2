/* A seeded batch of works, and what the oracle says that a collective on MPI_COMM_WORLD makes of
 * it. A call that returns text gives NULL, or what went wrong on this rank. */
#ifndef SEAM_ORACLE_BATCH_H
#define SEAM_ORACLE_BATCH_H

#include "oracle.h"

enum { MOST_WORKS = 40 };

typedef enum { ALLREDUCE, ALLGATHER, REDUCE_SCATTER, KINDS } kind;
typedef enum { APART, IN_OWN_BLOCK, AT_ONE_ADDRESS, PLACINGS } placing;

/* Up to `placings`, equal on all ranks. Only the works' counts, types and sizes are given. */
typedef struct {
  kind kind;
  seam_op op;
  uint64_t seed;
  bool extremes;
  int nworks;
  seam_work works[MOST_WORKS];
  placing placings[MOST_WORKS];
  seam_ctx *device; /* whose device holds the arrays, if not NULL */
  void *window;     /* holds the arrays, if not NULL */
  seam_call call;

  char *memory, *before; /* on the host */
  void *on_device;
  size_t bytes;
} batch;

/* Every type that the operation allows, with `count` values of each. */
batch table_batch(kind k, seam_op op, int64_t count, bool extremes);
batch random_batch(uint64_t seed, int64_t most_values);

/* A window of this size holds any random batch. */
int64_t random_batch_bytes(int64_t most_values);

/* Lays out the arrays, with gaps of any alignment between them, and fills them. */
const char *batch_prepare(batch *b);
void batch_free(batch *b);

/* A NULL `request` makes the blocking call. */
seam_status batch_call(const batch *b, seam_ctx *ctx, seam_request **request);

/* Checks the outputs, and that nothing else was written. nodes[r] is rank r's node, and the nodes'
 * numbers ascend with their lowest ranks. Without `nodes`, nothing at all may have been written. */
const char *batch_judge(batch *b, const int *nodes);

/* Collective. Prepares, calls, judges and frees. On all ranks' devices, an invariant sum must also
 * have the bits that it has on the host. */
const char *batch_try(batch *b, seam_ctx *ctx, const int *nodes, bool split);

#endif
