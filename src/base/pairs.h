/* The value-index pairs, on the host and on devices. */
#ifndef SEAM_BASE_PAIRS_H
#define SEAM_BASE_PAIRS_H

#ifndef ON_DEVICE
#include <stdint.h>
#endif

/* Padding has a name, since the compiler may otherwise leave stray bytes there. */
// clang-format off
typedef struct { double value; int32_t index, padding; } f64_i32;
typedef struct { float value; int32_t index; } f32_i32;
typedef struct { int16_t value, padding; int32_t index; } i16_i32;
typedef struct { int32_t value, index; } i32_i32;
typedef struct { int64_t value; int32_t index, padding; } i64_i32;
typedef struct { int64_t value, index; } i64_i64;
// clang-format on

#endif
