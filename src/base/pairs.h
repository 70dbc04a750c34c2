/* The value-index pairs, on the host and on devices. */
#ifndef SEAM_BASE_PAIRS_H
#define SEAM_BASE_PAIRS_H

#ifndef ON_DEVICE
#include <stdint.h>
#endif

#define DEFINE_PAIR(name, value_type, index_type)                                                  \
  typedef struct {                                                                                 \
    value_type value;                                                                              \
    index_type index;                                                                              \
  } name

DEFINE_PAIR(f64_i32, double, int32_t);
DEFINE_PAIR(f32_i32, float, int32_t);
DEFINE_PAIR(i16_i32, int16_t, int32_t);
DEFINE_PAIR(i32_i32, int32_t, int32_t);
DEFINE_PAIR(i64_i32, int64_t, int32_t);
DEFINE_PAIR(i64_i64, int64_t, int64_t);

#endif
