/* What each operation does to two lanes, for every lane type. `op` is a constant wherever these are
 * inlined. Devices compile this too, as C++ or OpenCL C. */
#ifndef SEAM_KERNEL_ARITHMETIC_H
#define SEAM_KERNEL_ARITHMETIC_H

#ifndef ON_DEVICE
#include "kernel/kernel.h"

#include <float.h>
#include <math.h>
#include <stddef.h>

/* Clang would unroll by a count before it inlines the constants, in ten times the time. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* some loops have no constant length */
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 24")
#endif
#define UNROLL_TWICE _Pragma("GCC unroll 2")
#define OWN /* the address space of a function's variables */

typedef double f64;
#endif

/* Templates are included with LANE naming a type below, and name their functions after it. */
#define JOIN_NOW(a, b) a##_##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define OF_LANE(name) JOIN(name, LANE)

/* Goes before the braces of a struct's value. NVRTC has no compound literals. */
#ifdef __cplusplus
#define MAKE(type) type
#else
#define MAKE(type) (type)
#endif

typedef float f32;
typedef uint64_t u64;
typedef uint32_t u32;
typedef uint8_t u8;

#define LANE f64
#define BITS u64
#define SIGNED int64_t
#define LARGEST DBL_MAX
#include "kernel/real.inc"
#define LANE f32
#define BITS u32
#define SIGNED int32_t
#define LARGEST FLT_MAX
#include "kernel/real.inc"

#define LANE u64
#define SIGNED int64_t
#include "kernel/integer.inc"
#define LANE u32
#define SIGNED int32_t
#include "kernel/integer.inc"
#define LANE u8
#define SIGNED int8_t
#include "kernel/integer.inc"

#define LANE complex_f32
#define PART f32
#include "kernel/complex.inc"
#define LANE complex_f64
#define PART f64
#include "kernel/complex.inc"

#define LANE f64_i32
#define REAL_VALUE f64
#define LOWEST (-DBL_MAX)
#define LARGEST DBL_MAX
#define LAST_INDEX INT32_MAX
#include "kernel/pair.inc"
#define LANE f32_i32
#define REAL_VALUE f32
#define LOWEST (-FLT_MAX)
#define LARGEST FLT_MAX
#define LAST_INDEX INT32_MAX
#include "kernel/pair.inc"
#define LANE i16_i32
#define LOWEST INT16_MIN
#define LARGEST INT16_MAX
#define LAST_INDEX INT32_MAX
#include "kernel/pair.inc"
#define LANE i32_i32
#define ONE_WORD
#define LOWEST INT32_MIN
#define LARGEST INT32_MAX
#define LAST_INDEX INT32_MAX
#include "kernel/pair.inc"
#define LANE i64_i32
#define LOWEST INT64_MIN
#define LARGEST INT64_MAX
#define LAST_INDEX INT32_MAX
#include "kernel/pair.inc"
#define LANE i64_i64
#define LOWEST INT64_MIN
#define LARGEST INT64_MAX
#define LAST_INDEX INT64_MAX
#include "kernel/pair.inc"

#endif
