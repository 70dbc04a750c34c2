/* The tuned kernels. Compiled once for each instruction set, with TABLE naming the result. */
#include "kernel/invariant.h"
#include "kernel/shape.h"

/* A row is a kernel, with a function for each form that it has: f64_sum_unit_SWEPT_MERGE_0_4_ANY.
 * After its name, lane type and operation come:
 *
 *   borrows       the kernel whose functions it takes for groups of one term, which are copies; an
 *                 invariant sum also for those of two, which commute
 *   unit, wide    its level of forms (forms.h) for entries of one lane, and for any others
 *   2 or 3        whether entries of two or three lanes take the `wide` functions, or their `own`
 *   orders        its level of forms with rows of constant length, for entries of one lane
 *   loops         2 if arrays in cache get a copy of each loop without the prefetching
 *
 * All else runs on the reference kernels. Each step up in a column costs build time. */
/* clang-format off */
#if defined(__AVX512F__)
/* At this vector width AVX-512 adds only comparisons of 64-bit integers. The rest is AVX2's. */
#define FOR_EACH_KERNEL(X)                                                                         \
  X(u64_min,       u64,      SEAM_MIN,           u64_min,     ALL,       COMMON, wide,   FEW,   1) \
  X(u64_max,       u64,      SEAM_MAX,           u64_min,     ALL,       COMMON, wide,   FEW,   1)
#elif defined(LAST_RESORT)
/* The portable kernels, where the architecture has better ones. */
#define FOR_EACH_KERNEL(X)                                                                         \
  X(f64_sum,       f64,      SEAM_SUM,           u64_replace, ALL,       COMMON, wide,   EDGES, 1) \
  X(f64_prod,      f64,      SEAM_PROD,          u64_replace, ALL,       NONE,   wide,   NONE,  1) \
  X(f64_min,       f64,      SEAM_MIN,           u64_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(f64_max,       f64,      SEAM_MAX,           u64_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(f32_sum,       f32,      SEAM_SUM,           u32_replace, ALL,       COMMON, wide,   EDGES, 1) \
  X(f32_prod,      f32,      SEAM_PROD,          u32_replace, ALL,       NONE,   wide,   NONE,  1) \
  X(f32_min,       f32,      SEAM_MIN,           u32_replace, ALL,       NONE,   wide,   NONE,  1) \
  X(f32_max,       f32,      SEAM_MAX,           u32_replace, ALL,       NONE,   wide,   NONE,  1) \
  X(u64_replace,   u64,      SEAM_REPLACE,       u64_replace, ALL,       ALL,    wide,   NONE,  1) \
  X(u64_sum,       u64,      SEAM_SUM,           u64_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(u32_replace,   u32,      SEAM_REPLACE,       u32_replace, ALL,       ALL,    wide,   NONE,  1) \
  X(u32_sum,       u32,      SEAM_SUM,           u32_replace, ALL,       NONE,   wide,   FEW,   1)
#else
#define FOR_EACH_KERNEL(X)                                                                         \
  X(f64_sum,       f64,      SEAM_SUM,           u64_replace, ALL,       ALL,    own,    EDGES, 2) \
  X(f64_invariant, f64,      SEAM_SUM_INVARIANT, f64_sum,     INVARIANT, NONE,   wide,   EDGES, 1) \
  X(f64_mean,      f64,      SEAM_MEAN,          u64_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(f64_prod,      f64,      SEAM_PROD,          u64_replace, ALL,       COMMON, wide,   MOST,  1) \
  X(f64_min,       f64,      SEAM_MIN,           u64_replace, ALL,       COMMON, wide,   MOST,  1) \
  X(f64_max,       f64,      SEAM_MAX,           u64_replace, ALL,       COMMON, wide,   MOST,  1) \
  X(f32_sum,       f32,      SEAM_SUM,           u32_replace, ALL,       ALL,    own,    EDGES, 2) \
  X(f32_invariant, f32,      SEAM_SUM_INVARIANT, f32_sum,     INVARIANT, NONE,   wide,   FEW,   1) \
  X(f32_mean,      f32,      SEAM_MEAN,          u32_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(f32_prod,      f32,      SEAM_PROD,          u32_replace, ALL,       COMMON, wide,   MOST,  1) \
  X(f32_min,       f32,      SEAM_MIN,           u32_replace, ALL,       COMMON, wide,   MOST,  1) \
  X(f32_max,       f32,      SEAM_MAX,           u32_replace, ALL,       COMMON, wide,   MOST,  1) \
  X(u64_replace,   u64,      SEAM_REPLACE,       u64_replace, ALL,       ALL,    own,    NONE,  1) \
  X(u64_sum,       u64,      SEAM_SUM,           u64_replace, ALL,       COMMON, wide,   EDGES, 1) \
  X(u64_prod,      u64,      SEAM_PROD,          u64_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(u64_min,       u64,      SEAM_MIN,           u64_replace, ALL,       COMMON, wide,   FEW,   1) \
  X(u64_max,       u64,      SEAM_MAX,           u64_replace, ALL,       COMMON, wide,   FEW,   1) \
  X(u32_replace,   u32,      SEAM_REPLACE,       u32_replace, ALL,       ALL,    own,    NONE,  1) \
  X(u32_sum,       u32,      SEAM_SUM,           u32_replace, ALL,       COMMON, wide,   EDGES, 1) \
  X(u32_prod,      u32,      SEAM_PROD,          u32_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(u32_min,       u32,      SEAM_MIN,           u32_replace, ALL,       COMMON, wide,   FEW,   1) \
  X(u32_max,       u32,      SEAM_MAX,           u32_replace, ALL,       COMMON, wide,   FEW,   1) \
  X(u32_land,      u32,      SEAM_LAND,          u32_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(u32_lor,       u32,      SEAM_LOR,           u32_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(u32_band,      u32,      SEAM_BAND,          u32_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(u32_bor,       u32,      SEAM_BOR,           u32_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(u64_prefix,    u64,      SEAM_COMMON_PREFIX, u64_replace, COMMON,    NONE,   wide,   NONE,  1) \
  X(u8_replace,    u8,       SEAM_REPLACE,       u8_replace,  COMMON,    NONE,   wide,   NONE,  1) \
  X(i8_min,        u8,       SEAM_MIN,           u8_replace,  COMMON,    NONE,   wide,   NONE,  1) \
  X(i8_max,        u8,       SEAM_MAX,           u8_replace,  COMMON,    NONE,   wide,   FEW,   1) \
  X(u8_min,        u8,       OP_UNSIGNED_MIN,    u8_replace,  COMMON,    NONE,   wide,   NONE,  1) \
  X(u8_max,        u8,       OP_UNSIGNED_MAX,    u8_replace,  ALL,       NONE,   wide,   FEW,   1) \
  X(u8_sum,        u8,       SEAM_SUM,           u8_replace,  COMMON,    NONE,   wide,   NONE,  1) \
  X(u8_land,       u8,       SEAM_LAND,          u8_replace,  COMMON,    NONE,   wide,   FEW,   1) \
  X(u8_lor,        u8,       SEAM_LOR,           u8_replace,  ALL,       NONE,   wide,   FEW,   1) \
  X(u8_bor,        u8,       SEAM_BOR,           u8_replace,  COMMON,    NONE,   wide,   NONE,  1) \
  X(i32_minloc,    i32_word, SEAM_MINLOC,        u64_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(i32_maxloc,    i32_word, SEAM_MAXLOC,        u64_replace, ALL,       NONE,   wide,   FEW,   1) \
  X(i64_minloc,    i64_i64,  SEAM_MINLOC,        i64_minloc,  COMMON,    NONE,   wide,   NONE,  1) \
  X(i64_maxloc,    i64_i64,  SEAM_MAXLOC,        i64_minloc,  COMMON,    NONE,   wide,   NONE,  1)
#endif
/* clang-format on */

/* Rows are short and unaligned, so vectors wider than this would mostly split cache lines. */
#ifdef __AVX2__
#define LANES_OF_64_BITS 4
#define LANES_OF_32_BITS 8
#else
#define LANES_OF_64_BITS 2
#define LANES_OF_32_BITS 4
#endif

/* An i32_i32 held in one word. Compilers would split the struct, and store it twice. */
typedef u64 i32_word;
enum { LANE_OF_i32_word = LANE_I32_I32 };

INLINE i32_word combine_i32_word(int op, i32_word a, i32_word b) {
  union {
    i32_word word;
    i32_i32 pair;
  } x = {a}, y = {b};
  x.pair = combine_i32_i32(op, x.pair, y.pair);
  return x.word;
}

/* The loops of each lane type. WIDEST is the number of lanes in its widest vector. */
#define LANE u64
#define WIDEST LANES_OF_64_BITS
#include "kernel/lanes.inc"
#define LANE u32
#define WIDEST LANES_OF_32_BITS
#include "kernel/lanes.inc"
#define LANE u8
#define WIDEST 8
#include "kernel/lanes.inc"
#define LANE i32_word
#define WIDEST 1
#include "kernel/lanes.inc"
#define LANE i64_i64
#define WIDEST 1
#include "kernel/lanes.inc"
#define REAL
#define LANE f64
#define WIDEST LANES_OF_64_BITS
#include "kernel/lanes.inc"
#define LANE f32
#define WIDEST LANES_OF_32_BITS
#include "kernel/lanes.inc"

#include "kernel/expand.inc"
