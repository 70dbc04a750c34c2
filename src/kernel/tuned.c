/* The tuned kernels. Compiled once for each instruction set, with TABLE naming the result. */
#include "kernel/shape.h"

/* Rows are short and unaligned, so vectors wider than this would mostly split cache lines. */
#ifdef __AVX2__
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define UNROLL_TWICE _Pragma("GCC unroll 2")
#define SIZE ((ptrdiff_t)sizeof(LANE))
#define AT(address) (*(OF_LANE(stored) *)(address))
#define NO_GAPS ((const ptrdiff_t[MAX_COLUMNS]){0})

#define LANE u64
#define LANE_BYTES 8
#include "kernel/lanes.inc"
#define LANE u32
#define LANE_BYTES 4
#include "kernel/lanes.inc"
#define REAL
#define LANE f64
#define LANE_BYTES 8
#include "kernel/lanes.inc"
#define LANE f32
#define LANE_BYTES 4
#include "kernel/lanes.inc"

/* clang-format off */
/* A kernel is a form in a family. A family is a lane, an operation and one of these variants: its
 * layout, the bodies that suit it, those for blocks with some adjacent rows and with none, and
 * whether it has a second copy for arrays in cache, where even asking whether to prefetch shows. */
#define VARIANT_best   unit,   unit, fold_known_packed,  fold_known_scattered, true
#define VARIANT_known  unit,   unit, fold_known_packed,  fold_known_scattered, false
#define VARIANT_plain  unit,   unit, fold_any_packed,    fold_any_scattered,   false
#define VARIANT_scalar unit,   unit, fold_any_scattered, fold_any_scattered,   false
#define VARIANT_triple triple, wide, fold_blocks,        fold_blocks,          false
#define VARIANT_wide   wide,   wide, fold_blocks,        fold_blocks,          false

#define BODY_LIST(lane, bodies, packed, scattered)        JOIN(fold_listed_##lane, bodies)
#define BODY_NEXT_SOURCE                                  BODY_LIST
#define BODY_NEXT_ENTRY                                   BODY_LIST
#define BODY_SWEPT(lane, bodies, packed, scattered)       JOIN(fold_swept_##lane, bodies)
#define BODY_MANY(lane, bodies, packed, scattered)        JOIN(fold_many_##lane, bodies)
#define BODY_RUNS(lane, bodies, packed, scattered)        JOIN(fold_runs_##lane, bodies)
#define BODY_ALIGNED(lane, bodies, packed, scattered)     JOIN(packed, lane)
#define BODY_HALF                                         BODY_ALIGNED
#define BODY_STRIDED(lane, bodies, packed, scattered)     JOIN(scattered, lane)

#define FAMILY_NAME(lane, op, variant) lane##_##op##_##variant
#define FAMILY_TRAITS(lane, op, variant) lane, op, VARIANT_##variant
#define KERNEL_NAME(family, ...) JOIN(FAMILY_NAME family, FORM_NAME(__VA_ARGS__))
#define APPLY(macro, ...) macro(__VA_ARGS__)

#define DEFINE(family, ...)                                                                        \
  APPLY(DEFINE_KERNEL, KERNEL_NAME(family, __VA_ARGS__), FAMILY_TRAITS family, __VA_ARGS__)
#define DEFINE_KERNEL(name, lane, op, arrays, bodies, packed, scattered, twice, kind, mode, ...)   \
  static const uint32_t *name(const fold_step *step, const uint32_t *at, const fold_operands *o,   \
                              bool streamed) {                                                     \
    const shape s = {op, STEP_##kind, FOLD_##mode, __VA_ARGS__};                                   \
    const layout l = layout_##arrays(o, sizeof(lane), streamed);                                   \
    const layout cached = layout_##arrays(o, sizeof(lane), false);                                 \
    if (twice && s.nsources == 0 && !streamed)                                                     \
      return BODY_##kind(lane, bodies, packed, scattered)(s, &cached, step, at);                   \
    return BODY_##kind(lane, bodies, packed, scattered)(s, &l, step, at);                          \
  }
#define ITEM(family, ...) [FORM_NAME(__VA_ARGS__)] = KERNEL_NAME(family, __VA_ARGS__),
#define DEFINE_LOOP(lane, op)                                                                      \
  static void lane##_##op##_loop(const char *a, const char *b, char *to, char *also,               \
                                 size_t bytes) {                                                   \
    fold_arrays_##lane(op, a, b, to, also, bytes);                                                 \
  }

/* `word` is the integer lane of the same size, which does the copying. */
#define COPIES(word, variant) COPY_FORMS(ITEM, (word, SEAM_REPLACE, variant))
#define FOLDING_FORMS(X, family) SOURCE_FORMS(X, family) IN_PLACE_FORMS(X, family)

/* Faces and edges may swap their columns, so replacing has no kernels in place. */
#define REPLACING_FORMS(X, family) COPY_FORMS(X, family) SOURCE_FORMS(X, family)
#define TUNE_COPYING(lane, word, op)                                                               \
  REPLACING_FORMS(DEFINE, (word, op, plain)) REPLACING_FORMS(DEFINE, (word, op, wide))             \
  static const tuned_kernel word##_##op = {NULL, {{REPLACING_FORMS(ITEM, (word, op, plain))},      \
      {REPLACING_FORMS(ITEM, (word, op, wide))}, {REPLACING_FORMS(ITEM, (word, op, wide))}}};

/* Degrees of tuning. Entries of one lane get every form, with rows of any length or of constant
 * lengths. Wider entries get none, the commonest or all; those of three lanes may get their own. */
#define NO_FORMS(X, family)
#define COMMON_FORMS(X, family)                                                                    \
  TWO_TERM_FORMS(X, family) X(family, LIST, MERGE, 3, 1) PAIR_FORMS(X, family) BOX_FORMS(X, family)
#define TUNE_WITH(lane, word, op, one, WIDE_FORMS, three)                                          \
  DEFINE_LOOP(lane, op)                                                                            \
  FOLDING_FORMS(DEFINE, (lane, op, one)) WIDE_FORMS(DEFINE, (lane, op, wide))                      \
  static const tuned_kernel lane##_##op = {lane##_##op##_loop, {                                   \
      {COPIES(word, plain) FOLDING_FORMS(ITEM, (lane, op, one))},                                  \
      {COPIES(word, wide) THREE_##three(lane, op, WIDE_FORMS)},                                    \
      {COPIES(word, wide) WIDE_FORMS(ITEM, (lane, op, wide))}}};
#define THREE_wide(lane, op, WIDE_FORMS) WIDE_FORMS(ITEM, (lane, op, wide))
#define THREE_triple(lane, op, WIDE_FORMS)                                                         \
  SOURCE_FORMS(ITEM, (lane, op, wide)) IN_PLACE_FORMS(ITEM, (lane, op, triple))
#define TUNE_PLAIN(lane, word, op) TUNE_WITH(lane, word, op, plain, NO_FORMS, wide)
#define TUNE_BROAD(lane, word, op) TUNE_WITH(lane, word, op, plain, COMMON_FORMS, wide)
#define TUNE_KNOWN(lane, word, op) TUNE_WITH(lane, word, op, known, COMMON_FORMS, wide)
#define TUNE_FULLY(lane, word, op)                                                                 \
  IN_PLACE_FORMS(DEFINE, (lane, op, triple)) TUNE_WITH(lane, word, op, best, FOLDING_FORMS, triple)

/* Two terms commute, so an invariant sum takes the plain sum's kernels for them. */
#define TUNE_SORTED(lane, word, op)                                                                \
  CROWD_FORMS(DEFINE, (lane, op, scalar)) RAW_FORMS(DEFINE, (lane, op, scalar))                    \
  static const tuned_kernel lane##_##op = {NULL, {{COPIES(word, plain)                             \
      TWO_TERM_FORMS(ITEM, (lane, SEAM_SUM, best)) PAIR_FORMS(ITEM, (lane, SEAM_SUM, best))        \
      CROWD_FORMS(ITEM, (lane, op, scalar)) RAW_FORMS(ITEM, (lane, op, scalar))}}};

/* The build time goes where users are. AVX-512 adds only comparisons of 64-bit integers at this
 * vector width, so it leaves the rest to AVX2's table. Beside another table, the portable one is
 * a last resort. */
#if defined(__AVX512F__)
#define TUNED_U64(X)                                                                               \
  X(COPYING, u64, u64, SEAM_REPLACE) X(BROAD, u64, u64, SEAM_MIN) X(BROAD, u64, u64, SEAM_MAX)
#define TUNED_U32(X)
#define TUNED_F64(X)
#define TUNED_F32(X)
#else
#ifdef LAST_RESORT
#define TUNED_INTEGER(X, lane) X(PLAIN, lane, lane, SEAM_SUM)
#define TUNED_MASKS(X)
#define TUNED_REAL(X, lane, word)                                                                  \
  X(KNOWN, lane, word, SEAM_SUM) X(PLAIN, lane, word, SEAM_PROD)                                   \
  X(PLAIN, lane, word, SEAM_MIN) X(PLAIN, lane, word, SEAM_MAX)
#else
#define TUNED_INTEGER(X, lane)                                                                     \
  X(KNOWN, lane, lane, SEAM_SUM) X(PLAIN, lane, lane, SEAM_PROD)                                   \
  X(BROAD, lane, lane, SEAM_MIN) X(BROAD, lane, lane, SEAM_MAX)
#define TUNED_MASKS(X)                                                                             \
  X(PLAIN, u32, u32, SEAM_LAND) X(PLAIN, u32, u32, SEAM_LOR)                                       \
  X(PLAIN, u32, u32, SEAM_BAND) X(PLAIN, u32, u32, SEAM_BOR)
#define TUNED_REAL(X, lane, word)                                                                  \
  X(FULLY, lane, word, SEAM_SUM) X(SORTED, lane, word, SEAM_SUM_INVARIANT)                         \
  X(KNOWN, lane, word, SEAM_PROD) X(PLAIN, lane, word, SEAM_MEAN)                                  \
  X(KNOWN, lane, word, SEAM_MIN) X(KNOWN, lane, word, SEAM_MAX)
#endif
#define TUNED_U64(X) X(COPYING, u64, u64, SEAM_REPLACE) TUNED_INTEGER(X, u64)
#define TUNED_U32(X) X(COPYING, u32, u32, SEAM_REPLACE) TUNED_INTEGER(X, u32) TUNED_MASKS(X)
#define TUNED_F64(X) TUNED_REAL(X, f64, u64)
#define TUNED_F32(X) TUNED_REAL(X, f32, u32)
#endif
#define TUNE(degree, lane, word, op) TUNE_##degree(lane, word, op)
#define ENTRY(degree, lane, word, op) [op] = &lane##_##op,
#define BY_OP(...) (const tuned_kernel *const[LANE_OP_COUNT]){NULL, __VA_ARGS__}

TUNED_U64(TUNE)
TUNED_U32(TUNE)
TUNED_F64(TUNE)
TUNED_F32(TUNE)

tuned_kernels TABLE = {[LANE_F64] = BY_OP(TUNED_F64(ENTRY)), [LANE_F32] = BY_OP(TUNED_F32(ENTRY)),
                       [LANE_U64] = BY_OP(TUNED_U64(ENTRY)), [LANE_U32] = BY_OP(TUNED_U32(ENTRY))};
/* clang-format on */
