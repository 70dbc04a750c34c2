/* A sum of many terms that does not depend on their order. Show it every term twice: to `survey`,
 * which finds their scale, and to `add`, which sums them in 60-bit fixed point, where addition is
 * associative. Each term loses less than 2^-59 of the largest, far within a plain sum's bound.
 * Terms are scaled as integers, which raises no floating-point flag. */
#ifndef SEAM_KERNEL_INVARIANT_H
#define SEAM_KERNEL_INVARIANT_H

#include "kernel/arithmetic.h"

/* Up to this many terms, an invariant sum adds them in ascending order instead. */
enum { MAX_SORTED_TERMS = 8 };

typedef struct {
  u64 largest;       /* the bits of the largest magnitude */
  f64 plain;         /* the result if a term is not finite or all are zero */
  int64_t high, low; /* sums of the terms' upper and lower 30 bits */
} invariant_sum;

#define INVARIANT_SUM_START (MAKE(invariant_sum){0, -0.0, 0, 0})

INLINE u64 magnitude_bits(f64 x) { return to_bits_f64(x) << 1 >> 1; }
INLINE bool is_zero_or_not_finite(u64 magnitude) { return !magnitude || magnitude >> 52 == 2047; }

INLINE void invariant_survey(OWN invariant_sum *s, f64 term) {
  s->largest = GREATER(s->largest, magnitude_bits(term));
  if (is_zero_or_not_finite(magnitude_bits(term))) s->plain += term;
}

INLINE void invariant_add(OWN invariant_sum *s, f64 term) {
  const u64 magnitude = magnitude_bits(term), exponent = GREATER(magnitude >> 52, 1);
  const u64 significand = magnitude - ((exponent - 1) << 52);
  const u64 fixed = significand << 8 >> LESSER((s->largest >> 52) + 1 - exponent, 63);
  const int64_t sign = to_bits_f64(term) >> 63 ? -1 : 1;
  s->high += sign * (int64_t)(fixed >> 30);
  s->low += sign * (int64_t)(fixed & 0x3fffffff);
}

/* 2^exponent, for exponents of normal numbers. */
INLINE f64 power_of_two(int exponent) { return from_bits_f64((u64)(exponent + 1023) << 52); }

/* In two halves, as the whole factor may be out of range. */
INLINE f64 times_power_of_two(f64 x, int exponent) {
  return x * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

INLINE f64 invariant_result(const OWN invariant_sum *s) {
  if (is_zero_or_not_finite(s->largest)) return s->plain;
  return times_power_of_two((f64)s->high + (f64)s->low * 0x1p-30, (int)(s->largest >> 52) - 1052);
}

#endif
