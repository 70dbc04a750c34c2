/* Arithmetic of the unsigned type LANE, which also serves SIGNED. */

INLINE LANE OF_LANE(combine_sum)(LANE a, LANE b) { return (LANE)(a + b); }
INLINE LANE OF_LANE(combine_sum_invariant)(LANE a, LANE b) { return (LANE)(a + b); }
INLINE LANE OF_LANE(combine_prod)(LANE a, LANE b) { return (LANE)(a * b); }
INLINE LANE OF_LANE(combine_min)(LANE a, LANE b) { return (LANE)LESSER((SIGNED)a, (SIGNED)b); }
INLINE LANE OF_LANE(combine_max)(LANE a, LANE b) { return (LANE)GREATER((SIGNED)a, (SIGNED)b); }
INLINE LANE OF_LANE(combine_unsigned_min)(LANE a, LANE b) { return LESSER(a, b); }
INLINE LANE OF_LANE(combine_unsigned_max)(LANE a, LANE b) { return GREATER(a, b); }
INLINE LANE OF_LANE(combine_replace)(LANE a, LANE b) { return (void)a, b; }
INLINE LANE OF_LANE(combine_land)(LANE a, LANE b) { return (a != 0) & (b != 0); }
INLINE LANE OF_LANE(combine_lor)(LANE a, LANE b) { return (a | b) != 0; }
INLINE LANE OF_LANE(combine_lxor)(LANE a, LANE b) { return (a != 0) ^ (b != 0); }
INLINE LANE OF_LANE(combine_band)(LANE a, LANE b) { return a & b; }
INLINE LANE OF_LANE(combine_bor)(LANE a, LANE b) { return a | b; }
INLINE LANE OF_LANE(combine_bxor)(LANE a, LANE b) { return a ^ b; }

INLINE LANE OF_LANE(combine_common_prefix)(LANE a, LANE b) {
  if (a == 0 || b == 0) return a | b;
  const uint64_t x = (uint64_t)a << __builtin_clzll(a), y = (uint64_t)b << __builtin_clzll(b);
  const int shorter = 64 - __builtin_clzll(LESSER(a, b));
  const int common = x == y ? shorter : LESSER(shorter, __builtin_clzll(x ^ y));
  return (LANE)(x >> (64 - common));
}

INLINE LANE OF_LANE(zero)(void) { return 0; }
INLINE LANE OF_LANE(one)(void) { return 1; }
INLINE LANE OF_LANE(all_ones)(void) { return (LANE)-1; }
INLINE LANE OF_LANE(largest)(void) { return (LANE)-1 >> 1; }
INLINE LANE OF_LANE(lowest)(void) { return (LANE)~OF_LANE(largest)(); }

#undef SIGNED
#define IF_FAMILY IF_INTEGER
#include "kernel/combine.inc"
