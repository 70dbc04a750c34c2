/* Arithmetic of the value-index pair LANE. Its value is an integer, or has the type REAL_VALUE. */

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
  return second < first || (second == first && b.index < a.index) ? b : a;
}

INLINE LANE OF_LANE(combine_minloc)(LANE a, LANE b) { return OF_LANE(winner)(true, a, b); }
INLINE LANE OF_LANE(combine_maxloc)(LANE a, LANE b) { return OF_LANE(winner)(false, a, b); }

INLINE LANE OF_LANE(zero)(void) { return MAKE(LANE){0, 0}; }
INLINE LANE OF_LANE(largest)(void) { return MAKE(LANE){LARGEST, LAST_INDEX}; }
INLINE LANE OF_LANE(lowest)(void) { return MAKE(LANE){LOWEST, LAST_INDEX}; }

#undef REAL_VALUE
#undef LOWEST
#undef LARGEST
#undef LAST_INDEX
#define IF_FAMILY IF_PAIR
#include "kernel/combine.inc"
