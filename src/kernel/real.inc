/* Arithmetic of the floating-point type LANE, whose bits fill a BITS or a SIGNED.
 *
 * Minima and maxima compare the bits as integers. A floating-point comparison would raise
 * FE_INVALID on a quiet NaN, and would take all subnormals for equal under denormals-are-zero. */

typedef union {
  LANE value;
  BITS bits;
} OF_LANE(bits_of);

INLINE BITS OF_LANE(to_bits)(LANE x) { return MAKE(OF_LANE(bits_of)){x}.bits; }

INLINE LANE OF_LANE(from_bits)(BITS bits) {
  OF_LANE(bits_of) x;
  x.bits = bits;
  return x.value;
}

/* Integers in the order of the numbers, with -0 below +0. */
INLINE SIGNED OF_LANE(ordinal)(LANE x) {
  const SIGNED bits = (SIGNED)OF_LANE(to_bits)(x);
  return bits ^ (SIGNED)((BITS)(bits >> (8 * sizeof bits - 1)) >> 1);
}

/* A NaN joins the bits of both, which gives a NaN that does not depend on their order. */
INLINE LANE OF_LANE(combine_min)(LANE a, LANE b) {
  const BITS x = OF_LANE(to_bits)(a), y = OF_LANE(to_bits)(b);
  const BITS least = OF_LANE(ordinal)(a) < OF_LANE(ordinal)(b) ? x : y;
  return OF_LANE(from_bits)(isnan(a) || isnan(b) ? x | y : least);
}

INLINE LANE OF_LANE(combine_max)(LANE a, LANE b) { return -OF_LANE(combine_min)(-a, -b); }
INLINE LANE OF_LANE(combine_sum)(LANE a, LANE b) { return a + b; }
INLINE LANE OF_LANE(combine_prod)(LANE a, LANE b) { return a * b; }
/* group.inc divides the mean, and orders an invariant sum of more than two terms. */
INLINE LANE OF_LANE(combine_mean)(LANE a, LANE b) { return a + b; }
INLINE LANE OF_LANE(combine_sum_invariant)(LANE a, LANE b) { return a + b; }

INLINE LANE OF_LANE(zero)(void) { return 0; }
INLINE LANE OF_LANE(one)(void) { return 1; }
INLINE LANE OF_LANE(largest)(void) { return LARGEST; }
INLINE LANE OF_LANE(lowest)(void) { return -LARGEST; }

INLINE void OF_LANE(order)(OWN LANE *low, OWN LANE *high) {
  const LANE a = *low, b = *high;
  *low = b < a ? b : a;
  *high = a > b ? a : b;
}

/* Sorts the terms and adds them up. The first two commute, so they may stay out of order. */
INLINE LANE OF_LANE(sorted_sum)(OWN LANE *terms, int count) {
  if (count <= 2) return count == 2 ? terms[0] + terms[1] : terms[0];
  UNROLL for (int j = 0; j < count; j += 2) {
    if (isnan(terms[j]) || isnan(terms[LESSER(j + 1, count - 1)]))
      return OF_LANE(from_bits)(~(BITS)0); /* sorting a NaN would raise FE_INVALID */
  }
  if (count == 8) { /* Batcher's network takes 19 swaps, where bubbling takes 27 */
    const int low[] = {0, 2, 4, 6, 0, 1, 4, 5, 1, 5, 0, 1, 2, 3, 2, 3, 1, 3, 5};
    const int high[] = {1, 3, 5, 7, 2, 3, 6, 7, 2, 6, 4, 5, 6, 7, 4, 5, 2, 4, 6};
    UNROLL for (int j = 0; j < 19; j++) OF_LANE(order)(&terms[low[j]], &terms[high[j]]);
  } else {
    UNROLL for (int end = count - 1; end > 1; end--) {
      UNROLL for (int j = 0; j < end; j++) OF_LANE(order)(&terms[j], &terms[j + 1]);
    }
  }
  LANE sum = terms[0];
  UNROLL for (int j = 1; j < count; j++) sum += terms[j];
  return sum;
}

#undef BITS
#undef SIGNED
#undef LARGEST
#define IF_FAMILY IF_REAL
#include "kernel/combine.inc"
