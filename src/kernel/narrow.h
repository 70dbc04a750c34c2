/* Floats narrower than 32 bits: exact widening, and rounding to nearest even. */
#ifndef SEAM_KERNEL_NARROW_H
#define SEAM_KERNEL_NARROW_H

#include "kernel/arithmetic.h"

typedef struct {
  int exponent_bits, fraction_bits;
  bool has_infinity; /* else the top exponent holds numbers too, and only all ones is a NaN */
} narrow_format;

INLINE narrow_format format_of(seam_type type) {
  switch (type) {
  case SEAM_F16: return MAKE(narrow_format){5, 10, true};
  case SEAM_BF16: return MAKE(narrow_format){8, 7, true};
  case SEAM_F8_E5M2: return MAKE(narrow_format){5, 2, true};
  default: return MAKE(narrow_format){4, 3, false};
  }
}

INLINE u32 sign_bit(narrow_format f) { return 1U << (f.exponent_bits + f.fraction_bits); }

/* The lowest magnitude that is not a number. */
INLINE u32 first_special(narrow_format f) {
  return sign_bit(f) - (f.has_infinity ? 1U << f.fraction_bits : 1);
}

/* How much larger an f32's exponent field is for the same value. */
INLINE u32 rebias(narrow_format f) { return 128U - (1U << (f.exponent_bits - 1)); }

INLINE f32 widen(narrow_format f, u32 code) {
  const u32 magnitude = code & (sign_bit(f) - 1);
  u32 wide = (magnitude << (23 - f.fraction_bits)) + (rebias(f) << 23);
  if (magnitude >= first_special(f)) {
    wide |= 0x7f800000;
  } else if (magnitude >> f.fraction_bits == 0 && rebias(f) > 0) {
    const f32 unit = from_bits_f32((rebias(f) + 1 - (u32)f.fraction_bits) << 23);
    wide = to_bits_f32((f32)magnitude * unit);
  }
  return from_bits_f32(wide | (code & sign_bit(f) ? 0x80000000 : 0));
}

INLINE u32 round_to_narrow(narrow_format f, f32 value) {
  const u32 wide = to_bits_f32(value);
  const u32 sign = wide >> 31 ? sign_bit(f) : 0, magnitude = wide & 0x7fffffff;
  if (magnitude > 0x7f800000) return sign | (sign_bit(f) - 1);
  u32 exact = magnitude - (rebias(f) << 23), dropped = 23 - (u32)f.fraction_bits;
  if (magnitude >> 23 <= rebias(f) && rebias(f) > 0) {
    exact = (magnitude & 0x7fffff) | 0x800000;
    dropped = LESSER(dropped + rebias(f) + 1 - (magnitude >> 23), 31);
  }
  const u32 rounded = (exact + (1U << (dropped - 1)) - 1 + (exact >> dropped & 1)) >> dropped;
  return sign | LESSER(rounded, first_special(f));
}

/* The narrow lane: f32 arithmetic, with identities that its storage can hold. */
typedef f32 narrow;
#define combine_narrow combine_f32
#define sorted_sum_narrow sorted_sum_f32

INLINE narrow identity_of_narrow(int op, seam_type storage) {
  const narrow_format f = format_of(storage);
  const f32 largest = widen(f, first_special(f) - 1);
  return combine_max_f32(-largest, combine_min_f32(largest, identity_of_f32(op)));
}

#endif
