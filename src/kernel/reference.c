/* The reference kernels of every lane type. */
#include "kernel/compound.h"
#include "kernel/invariant.h"

/* Entries of one lane: constants replace the loop over lanes and the multiplications. */
INLINE bool is_unit(const fold_operands *o, size_t size) {
  return o->width == 1 && o->sources.step == size && o->entries.step == size;
}

INLINE fold_operands as_unit(const fold_operands *o, size_t size) {
  return (fold_operands){.sources = {.base = o->sources.base, .step = size},
                         .entries = {.base = o->entries.base, .step = size},
                         .width = 1};
}

/* A list with constants for its shape. */
INLINE fold_list reshaped(const fold_list *list, fold_mode mode, uint32_t nsources,
                          uint32_t nentries) {
  return (fold_list){mode, list->count, nsources, nentries, list->divisor, list->indices};
}

#define REAL
#define OPS(X) X(SEAM_SUM) X(SEAM_PROD) X(SEAM_MIN) X(SEAM_MAX) X(SEAM_MEAN) X(SEAM_SUM_INVARIANT)
#define LANE f64
#include "kernel/reference.inc"
#define LANE f32
#include "kernel/reference.inc"
#define OWN_STORAGE
#define LANE narrow
#include "kernel/reference.inc"
#undef OWN_STORAGE
#undef REAL
#undef OPS

/* clang-format off */
#define OPS(X)                                                                                     \
  X(SEAM_SUM) X(SEAM_PROD) X(SEAM_MIN) X(SEAM_MAX) X(OP_UNSIGNED_MIN) X(OP_UNSIGNED_MAX)           \
  X(SEAM_REPLACE) X(SEAM_LAND) X(SEAM_LOR) X(SEAM_LXOR) X(SEAM_BAND) X(SEAM_BOR) X(SEAM_BXOR)      \
  X(SEAM_COMMON_PREFIX)
/* clang-format on */
#define LANE u64
#include "kernel/reference.inc"
#define LANE u32
#include "kernel/reference.inc"
#define LANE u8
#include "kernel/reference.inc"
#undef OPS

#define OPS(X) X(SEAM_PROD)
#define LANE complex_f32
#include "kernel/reference.inc"
#define LANE complex_f64
#include "kernel/reference.inc"
#undef OPS

#define OPS(X) X(SEAM_MINLOC) X(SEAM_MAXLOC)
#define LANE f64_i32
#include "kernel/reference.inc"
#define LANE f32_i32
#include "kernel/reference.inc"
#define LANE i16_i32
#include "kernel/reference.inc"
#define LANE i32_i32
#include "kernel/reference.inc"
#define LANE i64_i32
#include "kernel/reference.inc"
#define LANE i64_i64
#include "kernel/reference.inc"
#undef OPS

const reference_kernel *const reference_kernels[LANE_COUNT] = {
    [LANE_F64] = kernels_f64,
    [LANE_F32] = kernels_f32,
    [LANE_U64] = kernels_u64,
    [LANE_U32] = kernels_u32,
    [LANE_U8] = kernels_u8,
    [LANE_NARROW] = kernels_narrow,
    [LANE_COMPLEX_F32] = kernels_complex_f32,
    [LANE_COMPLEX_F64] = kernels_complex_f64,
    [LANE_F64_I32] = kernels_f64_i32,
    [LANE_F32_I32] = kernels_f32_i32,
    [LANE_I16_I32] = kernels_i16_i32,
    [LANE_I32_I32] = kernels_i32_i32,
    [LANE_I64_I32] = kernels_i64_i32,
    [LANE_I64_I64] = kernels_i64_i64,
};
