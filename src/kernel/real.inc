/* Arithmetic of the floating-point type LANE, whose bits fill a BITS, and which has a LETTER in
 * assembly language. */

/* A comparison picks its second operand on a tie or a NaN. Joining the bits of both orders keeps
 * the sign of -0 and any NaN, without a branch. */
INLINE LANE OF_LANE(least)(LANE a, LANE b) {
#ifdef TAKE_LEAST
  LANE spare = 0;
  TAKE_LEAST(a, b, spare);
  return a;
#else
  union {
    LANE value;
    BITS bits;
  } one = {a < b ? a : b}, other = {b < a ? b : a};
  one.bits |= other.bits;
  return one.value;
#endif
}

INLINE LANE OF_LANE(combine)(int op, LANE a, LANE b) {
  switch (op) {
  case SEAM_PROD: return a * b;
  case SEAM_MIN: return OF_LANE(least)(a, b);
  case SEAM_MAX: return -OF_LANE(least)(-a, -b);
  default: return a + b;
  }
}

INLINE LANE OF_LANE(identity)(int op) {
  return op == SEAM_MIN ? LARGEST : op == SEAM_MAX ? -LARGEST : op == SEAM_PROD ? 1 : 0;
}

/* A swap or nothing, so a NaN survives. */
INLINE void OF_LANE(order)(OWN LANE *low, OWN LANE *high) {
  const LANE a = *low, b = *high;
  *low = b < a ? b : a;
  *high = a > b ? a : b;
}

/* Sorts the terms and adds them up. The first two commute, so they may stay out of order. */
INLINE LANE OF_LANE(sorted_sum)(OWN LANE *terms, int count) {
  UNROLL for (int end = count - 1; end > 1; end--) {
    UNROLL for (int j = 0; j < end; j++) OF_LANE(order)(&terms[j], &terms[j + 1]);
  }
  LANE sum = terms[0];
  UNROLL for (int j = 1; j < count; j++) sum += terms[j];
  return sum;
}

#undef LANE
#undef BITS
#undef LETTER
#undef LARGEST
