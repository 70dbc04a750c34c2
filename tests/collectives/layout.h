/* The contexts that collectives are tested on, and batches that assert. If SEAM_TEST_DEVICE names
 * CUDA or HIP, the batches' arrays are there. */
#ifndef SEAM_TEST_LAYOUT_H
#define SEAM_TEST_LAYOUT_H

#include "harness.h"
#include "settings.h"

#include <batch.h>

#define IN_A_KERNEL "device_collectives=on"

/* A context, and how its ranks fall into nodes. */
typedef struct {
  const char *options;
  int run;         /* ranks_per_node, or 0 */
  int interleaved; /* deal the ranks round this many machines, or 0 */
  seam_ctx *ctx;
  int nodes[64];
} layout;

/* Calls `body` for one node, for several, and on the host for both without shared memory. */
void for_each_layout(void (*body)(const layout *l));
void open_layout(layout *l);

void prepare(batch *b, const layout *l);

/* Each asserts that nothing else was written, and frees the batch. */
void verify(batch *b, const layout *l);
void verify_untouched(batch *b);

/* Prepares, calls and verifies. */
void check(batch *b, const layout *l, bool split);

#define window_allocate (tested_device() ? seam_device_window_allocate : seam_window_allocate)
#define window_free (tested_device() ? seam_device_window_free : seam_window_free)

static inline batch f64_batch(kind k, int64_t count, uint64_t seed) {
  return (batch){k, SEAM_SUM, seed, .nworks = 1, .works = {{.count = count, .type = SEAM_F64}}};
}

#endif
