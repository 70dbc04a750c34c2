/* A seeded batch of works, and what the oracle says that a collective makes of it. */
#ifndef SEAM_TEST_BATCH_H
#define SEAM_TEST_BATCH_H

#include "harness.h"

enum { MOST_WORKS = 40 };

typedef enum { ALLREDUCE, ALLGATHER, REDUCE_SCATTER, KINDS } kind;
typedef enum { APART, IN_OWN_BLOCK, AT_ONE_ADDRESS, PLACINGS } placing;

/* A context, and how its ranks fall into nodes. */
typedef struct {
  const char *options;
  int run;         /* ranks_per_node, or 0 */
  int interleaved; /* deal the ranks round this many machines, or 0 */
  seam_ctx *ctx;
} layout;

/* Calls `body` for one node, for several, and for both without shared memory. */
void for_each_layout(void (*body)(const layout *l));
void open_layout(layout *l);

/* Up to `works`, equal on all ranks. Only the works' counts, types and sizes are given. */
typedef struct {
  kind kind;
  seam_op op;
  uint64_t seed;
  bool extremes;
  int nworks;
  seam_work works[MOST_WORKS];
  placing placings[MOST_WORKS];
  char *window; /* holds the arrays, if not NULL */

  char *memory, *before;
  size_t bytes;
} batch;

/* Lays out the arrays, with gaps of any alignment between them, and fills them. */
void batch_prepare(batch *b);

/* A NULL `request` makes the blocking call. */
seam_status batch_call(const batch *b, seam_ctx *ctx, seam_request **request);

/* Each asserts that nothing else was written, and frees the batch. */
void batch_verify(batch *b, const layout *l);
void batch_verify_untouched(batch *b);

/* Prepares, calls and verifies. */
void batch_check(batch *b, const layout *l, bool split);

batch random_batch(uint64_t seed, int64_t most_values);

static inline batch f64_batch(kind k, int64_t count, uint64_t seed) {
  return (batch){k, SEAM_SUM, seed, .nworks = 1, .works = {{.count = count, .type = SEAM_F64}}};
}

#endif
