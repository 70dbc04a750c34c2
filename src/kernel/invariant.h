/* A sum of many terms that does not depend on their order. Show it every term twice: to `survey`,
 * which finds their scale, and to `add`, which sums them in 60-bit fixed point, where addition is
 * associative. Each term loses less than 2^-59 of the largest, far within a plain sum's bound. */
#ifndef SEAM_KERNEL_INVARIANT_H
#define SEAM_KERNEL_INVARIANT_H

#include "kernel/narrow.h"

typedef struct {
  f64 largest;
  f64 plain; /* the result if a term is not finite or all are zero */
  bool special;
  int64_t high, low;
} invariant_sum;

#define INVARIANT_SUM_START (MAKE(invariant_sum){0, -0.0, false, 0, 0})

INLINE void invariant_survey(OWN invariant_sum *s, f64 term) {
  if (isfinite(term) && term != 0)
    s->largest = GREATER(s->largest, fabs(term));
  else
    s->plain += term;
  s->special = s->special || !isfinite(term);
}

/* 2^exponent, for exponents of normal numbers. */
INLINE f64 power_of_two(int exponent) {
  const union {
    u64 bits;
    f64 value;
  } power = {(u64)(exponent + 1023) << 52};
  return power.value;
}

/* Scales in two halves, as the whole factor may be out of range. `direction` 1 brings the largest
 * term below 2^30, and -1 undoes that. */
INLINE f64 invariant_scale(const OWN invariant_sum *s, f64 x, int direction) {
  const union {
    f64 value;
    u64 bits;
  } largest = {s->largest};
  const int exponent = direction * (1052 - (int)(largest.bits >> 52));
  return x * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

INLINE void invariant_add(OWN invariant_sum *s, f64 term) {
  if (s->special) return;
  const f64 scaled = invariant_scale(s, term, 1);
  const int64_t high = (int64_t)scaled;
  s->high += high;
  s->low += (int64_t)((scaled - (f64)high) * 0x1p30);
}

INLINE f64 invariant_result(const OWN invariant_sum *s) {
  if (s->special || s->largest == 0) return s->plain;
  return invariant_scale(s, (f64)s->high + (f64)s->low * 0x1p-30, -1);
}

#endif
