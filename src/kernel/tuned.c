/* The tuned kernels. Compiled once for each instruction set, with TABLE naming the result. */
#include "kernel/arithmetic.h"

#include <stddef.h>

/* What is constant in a kernel, so that every loop over it unrolls. */
typedef struct {
  int op;
  bool unit;
  step_kind kind;
  fold_mode mode;
  int nsources, nentries;
} shape;

/* A copy of the operands, which the stores cannot alias. */
typedef struct {
  char *sources, *entries;
  ptrdiff_t source_step, entry_step;
  size_t width;
} layout;

INLINE layout layout_of(const fold_operands *o, bool unit, ptrdiff_t size) {
  if (unit) return (layout){o->sources.base, o->entries.base, size, size, 1};
  return (layout){o->sources.base, o->entries.base, (ptrdiff_t)o->sources.step,
                  (ptrdiff_t)o->entries.step, o->width};
}

enum {
  VECTOR_BYTES = 32, /* rows are short and unaligned, so wider vectors mostly split cache lines */
  LONG_ROW = 64      /* lanes that are worth a call to memcpy */
};

#define BODY_LIST fold_lists
#define BODY_NEXT_SOURCE fold_lists
#define BODY_NEXT_ENTRY fold_lists
#define BODY_RUNS fold_runs
#define BODY_ALIGNED fold_blocks
#define BODY_REVERSED fold_blocks
#define BODY_HALF fold_blocks
#define BODY_STRIDED fold_blocks

/* `with` is a family: a lane, an operation and a layout. */
#define KERNEL_NAME(with, kind, mode, sources, entries)                                            \
  JOIN(FAMILY_NAME with, FORM_NAME(kind, mode, sources, entries))
#define FAMILY_NAME(lane, op, layout) lane##_##op##_##layout
#define FAMILY_LANE(lane, op, layout) lane
#define FAMILY_SHAPE(lane, op, layout) SEAM_##op, IS_UNIT_##layout
#define IS_UNIT_unit true
#define IS_UNIT_wide false

#define DEFINE(with, kind, mode, sources, entries)                                                 \
  static const uint32_t *KERNEL_NAME(with, kind, mode, sources, entries)(                          \
      const fold_step *step, const uint32_t *at, const fold_operands *o) {                         \
    const shape s = {FAMILY_SHAPE with, STEP_##kind, FOLD_##mode, sources, entries};               \
    const layout l = layout_of(o, s.unit, sizeof(FAMILY_LANE with));                               \
    return JOIN(BODY_##kind, FAMILY_LANE with)(s, &l, step, at);                                   \
  }
#define ITEM(with, kind, mode, sources, entries)                                                   \
  [FORM_NAME(kind, mode, sources, entries)] = KERNEL_NAME(with, kind, mode, sources, entries),

#define FOLDING_FORMS(X, with) SOURCE_FORMS(X, with) IN_PLACE_FORMS(X, with)
#define REPLACING_FORMS(X, with) COPY_FORMS(X, with) SOURCE_FORMS(X, with)
#define ITEMS(lane, word, op, layout)                                                              \
  { COPY_FORMS(ITEM, (word, REPLACE, layout)) FOLDING_FORMS(ITEM, (lane, op, layout)) }

/* Faces and edges may swap their columns, so replacing has no kernels for them. */
#define TUNE_REPLACE(word)                                                                         \
  REPLACING_FORMS(DEFINE, (word, REPLACE, unit))                                                   \
  REPLACING_FORMS(DEFINE, (word, REPLACE, wide))                                                   \
  static const tuned_kernel word##_REPLACE = {{REPLACING_FORMS(ITEM, (word, REPLACE, unit))},      \
                                              {REPLACING_FORMS(ITEM, (word, REPLACE, wide))}};

/* `word` is the integer lane of the same size, which does the copying. */
#define TUNE_UNIT(lane, word, op)                                                                  \
  FOLDING_FORMS(DEFINE, (lane, op, unit))                                                          \
  static const tuned_kernel lane##_##op = {ITEMS(lane, word, op, unit),                            \
                                           {COPY_FORMS(ITEM, (word, REPLACE, wide))}};
#define TUNE_ALL(lane, word, op)                                                                   \
  FOLDING_FORMS(DEFINE, (lane, op, unit))                                                          \
  FOLDING_FORMS(DEFINE, (lane, op, wide))                                                          \
  static const tuned_kernel lane##_##op = {ITEMS(lane, word, op, unit),                            \
                                           ITEMS(lane, word, op, wide)};

#define LANE u64
#include "kernel/tuned.inc"
#define LANE u32
#include "kernel/tuned.inc"
#define REAL
#define LANE f64
#include "kernel/tuned.inc"
#define LANE f32
#include "kernel/tuned.inc"

/* clang-format off */
#define TUNED_INTEGER(X, lane)                                                                     \
  X(ALL, lane, lane, SUM) X(UNIT, lane, lane, MIN) X(UNIT, lane, lane, MAX)
#define TUNED_REAL(X, lane, word)                                                                  \
  X(ALL, lane, word, SUM) X(UNIT, lane, word, PROD) X(UNIT, lane, word, MIN)                       \
  X(UNIT, lane, word, MAX) X(UNIT, lane, word, MEAN) X(UNIT, lane, word, SUM_INVARIANT)
#define TUNE(layouts, lane, word, op) TUNE_##layouts(lane, word, op)
#define ENTRY(layouts, lane, word, op) [SEAM_##op] = &lane##_##op,
#define BY_OP(...) (const tuned_kernel *const[LANE_OP_COUNT]){__VA_ARGS__}

TUNE_REPLACE(u64)
TUNE_REPLACE(u32)
TUNED_INTEGER(TUNE, u64)
TUNED_INTEGER(TUNE, u32)
TUNED_REAL(TUNE, f64, u64)
TUNED_REAL(TUNE, f32, u32)

tuned_kernels TABLE = {
    [LANE_F64] = BY_OP(TUNED_REAL(ENTRY, f64, u64)),
    [LANE_F32] = BY_OP(TUNED_REAL(ENTRY, f32, u32)),
    [LANE_U64] = BY_OP(TUNED_INTEGER(ENTRY, u64) [SEAM_REPLACE] = &u64_REPLACE),
    [LANE_U32] = BY_OP(TUNED_INTEGER(ENTRY, u32) [SEAM_REPLACE] = &u32_REPLACE)};
/* clang-format on */
