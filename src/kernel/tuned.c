/* The tuned kernels. Compiled once for each instruction set, with TABLE naming the result. */
#include "kernel/invariant.h"
#include "kernel/shape.h"

/* A row is a kernel, with a function for each form that it has: f64_sum_unit_SWEPT_MERGE_0_4.
 *
 *   borrows       the kernel whose functions it takes for groups of one term, which are copies; an
 *                 invariant sum also for those of two, which commute
 *   unit, wide    which forms it has for entries of one lane, and for any others (forms.h)
 *   triple        the same for three lanes and no sources; other forms are taken from `wide`
 *   row length    whether a face's rows have code for each `fixed` length, or for `any`
 *   two loops     whether arrays in cache get a copy of each loop without the prefetching
 *
 * All else runs on the reference kernels. Each step up in a column costs build time. */
/* clang-format off */
#if defined(__AVX512F__)
/* At this vector width AVX-512 adds only comparisons of 64-bit integers. The rest is AVX2's. */
#define FOR_EACH_KERNEL(X)                                                                         \
  X(u64_replace,   u64,     SEAM_REPLACE,       u64_replace, ALL,       ALL,    NONE, any,   false) \
  X(u64_min,       u64,     SEAM_MIN,           u64_replace, ALL,       COMMON, NONE, any,   false) \
  X(u64_max,       u64,     SEAM_MAX,           u64_replace, ALL,       COMMON, NONE, any,   false)
#elif defined(LAST_RESORT)
/* The portable kernels, where the architecture has better ones. */
#define FOR_EACH_KERNEL(X)                                                                         \
  X(f64_sum,       f64,     SEAM_SUM,           u64_replace, ALL,       COMMON, NONE, fixed, false) \
  X(f64_prod,      f64,     SEAM_PROD,          u64_replace, ALL,       NONE,   NONE, any,   false) \
  X(f64_min,       f64,     SEAM_MIN,           u64_replace, ALL,       NONE,   NONE, any,   false) \
  X(f64_max,       f64,     SEAM_MAX,           u64_replace, ALL,       NONE,   NONE, any,   false) \
  X(f32_sum,       f32,     SEAM_SUM,           u32_replace, ALL,       COMMON, NONE, fixed, false) \
  X(f32_prod,      f32,     SEAM_PROD,          u32_replace, ALL,       NONE,   NONE, any,   false) \
  X(f32_min,       f32,     SEAM_MIN,           u32_replace, ALL,       NONE,   NONE, any,   false) \
  X(f32_max,       f32,     SEAM_MAX,           u32_replace, ALL,       NONE,   NONE, any,   false) \
  X(u64_replace,   u64,     SEAM_REPLACE,       u64_replace, ALL,       ALL,    NONE, any,   false) \
  X(u64_sum,       u64,     SEAM_SUM,           u64_replace, ALL,       NONE,   NONE, any,   false) \
  X(u32_replace,   u32,     SEAM_REPLACE,       u32_replace, ALL,       ALL,    NONE, any,   false) \
  X(u32_sum,       u32,     SEAM_SUM,           u32_replace, ALL,       NONE,   NONE, any,   false)
#else
#define FOR_EACH_KERNEL(X)                                                                         \
  /* name          lane     operation           borrows      unit       wide  triple length two */ \
  X(f64_sum,       f64,     SEAM_SUM,           u64_replace, ALL,       ALL,    ALL,  fixed, true)  \
  X(f64_invariant, f64,     SEAM_SUM_INVARIANT, f64_sum,     INVARIANT, NONE,   NONE, any,   false) \
  X(f64_mean,      f64,     SEAM_MEAN,          u64_replace, ALL,       NONE,   NONE, any,   false) \
  X(f64_prod,      f64,     SEAM_PROD,          u64_replace, ALL,       COMMON, NONE, fixed, false) \
  X(f64_min,       f64,     SEAM_MIN,           u64_replace, ALL,       COMMON, NONE, fixed, false) \
  X(f64_max,       f64,     SEAM_MAX,           u64_replace, ALL,       COMMON, NONE, fixed, false) \
  X(f32_sum,       f32,     SEAM_SUM,           u32_replace, ALL,       ALL,    ALL,  fixed, true)  \
  X(f32_invariant, f32,     SEAM_SUM_INVARIANT, f32_sum,     INVARIANT, NONE,   NONE, any,   false) \
  X(f32_mean,      f32,     SEAM_MEAN,          u32_replace, ALL,       NONE,   NONE, any,   false) \
  X(f32_prod,      f32,     SEAM_PROD,          u32_replace, ALL,       COMMON, NONE, fixed, false) \
  X(f32_min,       f32,     SEAM_MIN,           u32_replace, ALL,       COMMON, NONE, fixed, false) \
  X(f32_max,       f32,     SEAM_MAX,           u32_replace, ALL,       COMMON, NONE, fixed, false) \
  X(u64_replace,   u64,     SEAM_REPLACE,       u64_replace, ALL,       ALL,    NONE, any,   false) \
  X(u64_sum,       u64,     SEAM_SUM,           u64_replace, ALL,       COMMON, NONE, fixed, false) \
  X(u64_prod,      u64,     SEAM_PROD,          u64_replace, ALL,       NONE,   NONE, any,   false) \
  X(u64_min,       u64,     SEAM_MIN,           u64_replace, ALL,       COMMON, NONE, any,   false) \
  X(u64_max,       u64,     SEAM_MAX,           u64_replace, ALL,       COMMON, NONE, any,   false) \
  X(u32_replace,   u32,     SEAM_REPLACE,       u32_replace, ALL,       ALL,    NONE, any,   false) \
  X(u32_sum,       u32,     SEAM_SUM,           u32_replace, ALL,       COMMON, NONE, fixed, false) \
  X(u32_prod,      u32,     SEAM_PROD,          u32_replace, ALL,       NONE,   NONE, any,   false) \
  X(u32_min,       u32,     SEAM_MIN,           u32_replace, ALL,       COMMON, NONE, any,   false) \
  X(u32_max,       u32,     SEAM_MAX,           u32_replace, ALL,       COMMON, NONE, any,   false) \
  X(u32_land,      u32,     SEAM_LAND,          u32_replace, ALL,       NONE,   NONE, any,   false) \
  X(u32_lor,       u32,     SEAM_LOR,           u32_replace, ALL,       NONE,   NONE, any,   false) \
  X(u32_band,      u32,     SEAM_BAND,          u32_replace, ALL,       NONE,   NONE, any,   false) \
  X(u32_bor,       u32,     SEAM_BOR,           u32_replace, ALL,       NONE,   NONE, any,   false)
#endif
/* clang-format on */

/* Rows are short and unaligned, so vectors wider than this would mostly split cache lines. */
#ifdef __AVX2__
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* The loops of each lane type. WIDEST is the number of lanes in its widest vector. */
#define LANE u64
#define WIDEST (VECTOR_BYTES / 8)
#include "kernel/rows.inc"
#define LANE u32
#define WIDEST (VECTOR_BYTES / 4)
#include "kernel/rows.inc"
#define REAL
#define LANE f64
#define WIDEST (VECTOR_BYTES / 8)
#include "kernel/rows.inc"
#define LANE f32
#define WIDEST (VECTOR_BYTES / 4)
#include "kernel/rows.inc"

#include "kernel/expand.inc"
