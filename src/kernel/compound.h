/* Arithmetic of the lanes that only reference kernels have: complex numbers, value-index pairs and
 * narrow floats. */
#ifndef SEAM_KERNEL_COMPOUND_H
#define SEAM_KERNEL_COMPOUND_H

#include "kernel/narrow.h"

/* Complex lanes only multiply; their other operations run on real lanes. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared
#define DEFINE_COMPLEX(name, part)                                                                 \
  typedef struct {                                                                                 \
    part re, im;                                                                                   \
  } name;                                                                                          \
  INLINE name combine_##name(int op, name a, name b) {                                             \
    return (void)op, MAKE(name){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};             \
  }                                                                                                \
  INLINE name identity_##name(int op) { return (void)op, MAKE(name){1, 0}; }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_COMPLEX(complex_f32, f32)
DEFINE_COMPLEX(complex_f64, f64)

/* A NaN beats any number. If neither value beats the other, they tie. */
INLINE bool integer_beats(int op, int64_t a, int64_t b) {
  return op == SEAM_MINLOC ? a < b : a > b;
}

INLINE bool real_beats(int op, f64 a, f64 b) {
  if (a == b) return integer_beats(op, !signbit(a), !signbit(b));
  return (op == SEAM_MINLOC ? a < b : a > b) || (isnan(a) && !isnan(b));
}

#define DEFINE_LOCATION(name, beats, least, most, last_index)                                      \
  INLINE name combine_##name(int op, name a, name b) {                                             \
    if (beats(op, a.value, b.value)) return a;                                                     \
    return beats(op, b.value, a.value) || b.index < a.index ? b : a;                               \
  }                                                                                                \
  INLINE name identity_##name(int op) {                                                            \
    return op == SEAM_MINLOC ? MAKE(name){most, last_index} : MAKE(name){least, last_index};       \
  }

DEFINE_LOCATION(f64_i32, real_beats, -DBL_MAX, DBL_MAX, INT32_MAX)
DEFINE_LOCATION(f32_i32, real_beats, -FLT_MAX, FLT_MAX, INT32_MAX)
DEFINE_LOCATION(i16_i32, integer_beats, INT16_MIN, INT16_MAX, INT32_MAX)
DEFINE_LOCATION(i32_i32, integer_beats, INT32_MIN, INT32_MAX, INT32_MAX)
DEFINE_LOCATION(i64_i32, integer_beats, INT64_MIN, INT64_MAX, INT32_MAX)
DEFINE_LOCATION(i64_i64, integer_beats, INT64_MIN, INT64_MAX, INT64_MAX)

typedef f32 narrow;
#define combine_narrow combine_f32
#define sorted_sum_narrow sorted_sum_f32

INLINE narrow identity_narrow(int op, seam_type storage) {
  const narrow_format f = format_of(storage);
  const f32 largest = widen(f, first_special(f) - 1);
  return op == SEAM_MIN ? largest : op == SEAM_MAX ? -largest : identity_f32(op);
}

#ifndef ON_DEVICE
static inline narrow load_narrow(const fold_array *a, uint32_t index, size_t lane) {
  const char *entry = a->base + index * a->step;
  uint16_t half = 0;
  f32 wide = 0;
  switch (a->storage) {
  case SEAM_F8_E4M3: return widen(format_of(SEAM_F8_E4M3), (u8)entry[lane]);
  case SEAM_F8_E5M2: return widen(format_of(SEAM_F8_E5M2), (u8)entry[lane]);
  case SEAM_F32: memcpy(&wide, entry + lane * sizeof wide, sizeof wide); return wide;
  default: memcpy(&half, entry + lane * sizeof half, sizeof half);
  }
  return a->storage == SEAM_F16 ? widen(format_of(SEAM_F16), half)
                                : widen(format_of(SEAM_BF16), half);
}

static inline void store_narrow(const fold_array *a, uint32_t index, size_t lane, narrow value) {
  char *entry = a->base + index * a->step;
  uint16_t half = 0;
  switch (a->storage) {
  case SEAM_F8_E4M3: entry[lane] = (char)round_to_narrow(format_of(SEAM_F8_E4M3), value); return;
  case SEAM_F8_E5M2: entry[lane] = (char)round_to_narrow(format_of(SEAM_F8_E5M2), value); return;
  case SEAM_F32: memcpy(entry + lane * sizeof value, &value, sizeof value); return;
  case SEAM_F16: half = (uint16_t)round_to_narrow(format_of(SEAM_F16), value); break;
  default: half = (uint16_t)round_to_narrow(format_of(SEAM_BF16), value);
  }
  memcpy(entry + lane * sizeof half, &half, sizeof half);
}
#endif

#endif
