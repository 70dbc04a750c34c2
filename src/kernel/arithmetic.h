/* What each operation does to two lanes. `op` is a constant wherever these are inlined.
 * Devices compile this too, with compound.h and invariant.h, as C++ or OpenCL C. */
#ifndef SEAM_KERNEL_ARITHMETIC_H
#define SEAM_KERNEL_ARITHMETIC_H

#ifndef ON_DEVICE
#include "kernel/kernel.h"

#include <float.h>
#include <math.h>

/* Clang would unroll by a count before it inlines the constants, in ten times the time. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* some loops have no constant length */
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
#define OWN /* the address space of a function's variables */

/* What least() does to `a`, in a third of the instructions that compilers find. */
#if defined(__AVX__)
#define TAKE_LEAST(a, b, spare)                                                                    \
  __asm__("vmins" LETTER " %0, %2, %1; vmins" LETTER " %2, %0, %0; vorps %1, %0, %0"               \
          : "+x"(a), "=&x"(spare)                                                                  \
          : "x"(b))
#elif defined(__SSE2__)
#define TAKE_LEAST(a, b, spare)                                                                    \
  __asm__("movaps %2, %1; mins" LETTER " %0, %1; mins" LETTER " %2, %0; orps %1, %0"               \
          : "+x"(a), "=&x"(spare)                                                                  \
          : "x"(b))
#elif defined(__aarch64__)
#define TAKE_LEAST(a, b, spare)                                                                    \
  __asm__("fmin %" LETTER "0, %" LETTER "0, %" LETTER "2" : "+w"(a), "=w"(spare) : "w"(b))
#endif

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
#define LETTER "d"
#define LARGEST DBL_MAX
#include "kernel/real.inc"
#define LANE f32
#define BITS u32
#define LETTER "s"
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
