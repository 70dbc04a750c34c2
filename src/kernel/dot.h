/* Inner products on host memory, over the values that a mask marks. */
#ifndef SEAM_KERNEL_DOT_H
#define SEAM_KERNEL_DOT_H

#include "kernel/binned.h"

/* Two rows of f64 or f32. */
typedef struct {
  const char *x, *y;
  size_t x_step, y_step; /* bytes from one value to the next */
  const uint32_t *mask;  /* a bit for each value */
  size_t count;
  bool f32, invariant;
} dot_rows;

static inline size_t dot_groups(size_t count) { return (count + DOT_GROUP - 1) / DOT_GROUP; }

dot_part dot_group(isa_id isa, const dot_rows *rows, size_t group);

/* The vector loops, compiled for each instruction set, on `count` adjacent values from `first`.
 * Both are multiples of DOT_LANES. */
typedef struct {
  /* Sums a chunk. `last` has a last term for each lane, or is NULL. */
  f64 (*plain)(const dot_rows *rows, size_t first, size_t count, const f64 *last);
  /* Sums the bins from `top` down, and returns the largest biased exponent. The sums are right only
   * if that belongs to no higher bin. */
  uint32_t (*binned)(const dot_rows *rows, size_t first, size_t count, int top, int64_t bins[BINS]);
} dot_loops;

const dot_loops *dot_loops_of(isa_id isa);

/* A binned sum with room for any number of terms. It fills one cache line. */
typedef struct {
  int64_t top, not_finite;
  struct {
    uint64_t low;
    int64_t high;
  } bins[BINS];
} binned_total;

void binned_total_add(binned_total *total, const binned_sum *part);

/* Merges two arrays of totals. */
array_loop binned_totals_merge;

/* Rounded once, to nearest. */
f64 binned_total_value(const binned_total *total);

#endif
