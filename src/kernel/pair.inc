/* Arithmetic of the value-index pair LANE. Its value is an integer, or has the type REAL_VALUE.
 * With ONE_WORD both halves are 32-bit integers. */

INLINE LANE OF_LANE(zero)(void) {
  const LANE x = {0};
  return x;
}

#if defined(ONE_WORD) && !defined(ON_DEVICE) /* Oclgrind cannot rotate */
/* Two signed halves. With the value on top and some bits flipped, the lower word wins. */
INLINE LANE OF_LANE(winner)(bool least, LANE a, LANE b) {
  union {
    LANE pair;
    u64 bits;
  } x = {a}, y = {b}, probe = {{1, 0}};
  const int turn = probe.bits == 1 ? 32 : 0;
  const u64 flips = least ? 0x8000000080000000 : 0x7fffffff80000000;
  const u64 first = (x.bits << turn | x.bits >> turn) ^ flips;
  const u64 second = (y.bits << turn | y.bits >> turn) ^ flips;
  const u64 best = LESSER(first, second) ^ flips;
  x.bits = best << turn | best >> turn;
  return x.pair;
}
#else
/* The lower score wins. All NaNs tie, and beat any number. */
INLINE int64_t OF_LANE(score)(bool least, LANE x) {
#ifdef REAL_VALUE
  const int64_t ordinal = JOIN(ordinal, REAL_VALUE)(x.value);
  return isnan(x.value) ? INT64_MIN : least ? ordinal : ~ordinal;
#else
  return least ? x.value : ~x.value;
#endif
}

INLINE LANE OF_LANE(winner)(bool least, LANE a, LANE b) {
  const int64_t first = OF_LANE(score)(least, a), second = OF_LANE(score)(least, b);
  const LANE best = second < first || (second == first && b.index < a.index) ? b : a;
  LANE x = OF_LANE(zero)(); /* so that no term's padding reaches the result */
  x.value = best.value, x.index = best.index;
  return x;
}
#endif

INLINE LANE OF_LANE(combine_minloc)(LANE a, LANE b) { return OF_LANE(winner)(true, a, b); }
INLINE LANE OF_LANE(combine_maxloc)(LANE a, LANE b) { return OF_LANE(winner)(false, a, b); }

INLINE LANE OF_LANE(extreme)(bool largest) {
  LANE x = OF_LANE(zero)();
  x.value = largest ? LARGEST : LOWEST, x.index = LAST_INDEX;
  return x;
}

INLINE LANE OF_LANE(largest)(void) { return OF_LANE(extreme)(true); }
INLINE LANE OF_LANE(lowest)(void) { return OF_LANE(extreme)(false); }

#undef ONE_WORD
#undef REAL_VALUE
#undef LOWEST
#undef LARGEST
#undef LAST_INDEX
#define IF_FAMILY IF_PAIR
#include "kernel/combine.inc"
