/* The host's own arithmetic, and what it needs of the headers that a device lacks. */
#ifdef LACKS_F64
/* Lets the shared arithmetic compile. The host refuses whatever would need the real thing. */
#define double float
#undef DBL_MAX
#define DBL_MAX FLT_MAX
#endif
typedef double f64;
#ifndef FLT_MAX
#define FLT_MAX 0x1.fffffep127f
#endif
#ifndef DBL_MAX
#define DBL_MAX 0x1.fffffffffffffp1023
#endif
#ifndef INT16_MAX
#define INT16_MAX 32767
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MAX 9223372036854775807L
#define INT64_MIN (-INT64_MAX - 1)
#endif
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define UNROLL
#define seam_type int

#include "base/operations.h"
#include "base/pairs.h"
#include "kernel/invariant.h"
#include "kernel/narrow.h"
