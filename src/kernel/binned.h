/* A sum of any number of doubles whose bits do not depend on their order or grouping, after Demmel
 * and Nguyen. Devices compile this too.
 *
 * The range of a double is cut into fixed bins of 48 bits. Each term is split exactly into one
 * integer for each bin, and the three bins from the largest term's downwards are summed. A term
 * thus loses less than 2^-95 of the largest. */
#ifndef SEAM_KERNEL_BINNED_H
#define SEAM_KERNEL_BINNED_H

#include "kernel/arithmetic.h"

enum { BINS = 3, BIN_BITS = 48, LAST_BIN = 43 };
enum { HAS_PLUS_INFINITY = 1, HAS_MINUS_INFINITY = 2 }; /* a NaN counts as both */

/* Holds up to 2^15 terms. */
typedef struct {
  int32_t top; /* bins[i] counts units of 2^(48 (top - i) - 1074) */
  int32_t not_finite;
  int64_t bins[BINS];
} binned_sum;

#define BINNED_SUM_START (MAKE(binned_sum){BINS - 1, 0, {0, 0, 0}})

/* The lowest bin above which a term with this biased exponent has no part. */
INLINE int bin_of_exponent(u32 exponent) { return (int)(exponent + 52) / BIN_BITS; }

/* Adding this rounds a term to the bin's unit, and leaves the count of units in the low bits. */
INLINE f64 bin_extractor(int bin) {
  return from_bits_f64((u64)(1 + BIN_BITS * bin) << 52 | (u64)1 << 51);
}

INLINE void binned_raise(OWN binned_sum *s, int top) {
  for (; s->top < top; s->top++) {
    UNROLL for (int i = BINS - 1; i > 0; i--) s->bins[i] = s->bins[i - 1];
    s->bins[0] = 0;
  }
}

INLINE void binned_add(OWN binned_sum *s, f64 term) {
  const u64 bits = to_bits_f64(term);
  const u32 exponent = (u32)(bits >> 52) & 2047;
  if (exponent == 2047) {
    s->not_finite |= bits << 12   ? HAS_PLUS_INFINITY | HAS_MINUS_INFINITY
                     : bits >> 63 ? HAS_MINUS_INFINITY
                                  : HAS_PLUS_INFINITY;
    return;
  }
  binned_raise(s, bin_of_exponent(exponent));
  /* The last bin's extractor would overflow, so everything moves one bin down. */
  const int top = s->top == LAST_BIN ? LAST_BIN - 1 : s->top;
  if (top < s->top) term = exponent > 1024 ? term * 0x1p-48 : 0;
  UNROLL for (int i = 0; i < BINS; i++) {
    const f64 extractor = bin_extractor(top - i), rounded = term + extractor;
    s->bins[i] += (int64_t)(to_bits_f64(rounded) - to_bits_f64(extractor));
    term -= rounded - extractor;
  }
}

INLINE void binned_merge(OWN binned_sum *s, binned_sum other) {
  binned_raise(s, other.top);
  binned_raise(&other, s->top);
  s->not_finite |= other.not_finite;
  UNROLL for (int i = 0; i < BINS; i++) s->bins[i] += other.bins[i];
}

/* ---- The order of an inner product ----
 * Values are cut into groups, and those into chunks. Lane j of a chunk sums its values j, j + 32
 * and so on, and the upper half of the lanes is then added to the lower until one is left. A group
 * adds its chunks in order. That suits any width of vector, and a GPU's warps. */
enum { DOT_LANES = 32, DOT_CHUNK = 2048, DOT_GROUP_CHUNKS = 8 };
enum { DOT_GROUP = DOT_GROUP_CHUNKS * DOT_CHUNK };

/* A group's result. */
typedef union {
  f64 plain;
  binned_sum binned;
} dot_part;

#endif
