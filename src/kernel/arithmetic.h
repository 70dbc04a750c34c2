/* What each operation does to two lanes. `op` is a constant wherever these are inlined.
 * Devices compile this too, with compound.h and invariant.h, as C++ or OpenCL C. */
#ifndef SEAM_KERNEL_ARITHMETIC_H
#define SEAM_KERNEL_ARITHMETIC_H

#ifndef ON_DEVICE
#include "kernel/kernel.h"

#include <float.h>
#include <math.h>

#define UNROLL _Pragma("GCC unroll 16")
#define OWN /* the address space of a function's variables */

typedef double f64;
#endif

/* Templates are included with LANE naming a type below, and name their functions after it. */
#define JOIN_NOW(a, b) a##_##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define OF_LANE(name) JOIN(name, LANE)

typedef float f32;
typedef uint64_t u64;
typedef uint32_t u32;
typedef uint8_t u8;

/* Up to this many terms, an invariant sum adds them in ascending order. */
enum { MAX_SORTED_TERMS = 8 };

#define LANE f64
#define BITS u64
#define LARGEST DBL_MAX
#include "kernel/real.inc"
#define LANE f32
#define BITS u32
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

#endif
