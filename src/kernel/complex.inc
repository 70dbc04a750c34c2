/* Arithmetic of the complex type LANE, for the operations that mix its two PARTs. */

typedef struct {
  PART re, im;
} LANE;

INLINE LANE OF_LANE(combine_prod)(LANE a, LANE b) {
  return MAKE(LANE){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

INLINE LANE OF_LANE(zero)(void) { return MAKE(LANE){0, 0}; }
INLINE LANE OF_LANE(one)(void) { return MAKE(LANE){1, 0}; }

#undef PART
#define IF_FAMILY IF_COMPLEX
#include "kernel/combine.inc"
