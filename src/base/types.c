#include "base/types.h"

#include <stddef.h>

enum {
  ANY = 1 << SEAM_REPLACE,
  NUMBER = ANY | 1 << SEAM_SUM | 1 << SEAM_PROD | 1 << SEAM_SUM_INVARIANT,
  ORDERED = 1 << SEAM_MIN | 1 << SEAM_MAX,
  COMPLEX = NUMBER | 1 << SEAM_MEAN,
  REAL = COMPLEX | ORDERED,
  LOGICAL = 1 << SEAM_LAND | 1 << SEAM_LOR | 1 << SEAM_LXOR,
  BITWISE = 1 << SEAM_BAND | 1 << SEAM_BOR | 1 << SEAM_BXOR,
  BYTE = NUMBER | ORDERED | LOGICAL | BITWISE,
  INTEGER = BYTE | 1 << SEAM_COMMON_PREFIX,
  PAIR = ANY | 1 << SEAM_MINLOC | 1 << SEAM_MAXLOC
};

const type_traits type_table[TYPE_COUNT] = {
    [SEAM_F64] = {"f64", 8, REAL},
    [SEAM_F32] = {"f32", 4, REAL},
    [SEAM_I32] = {"i32", 4, INTEGER},
    [SEAM_I64] = {"i64", 8, INTEGER},
    [SEAM_U32] = {"u32", 4, INTEGER},
    [SEAM_U64] = {"u64", 8, INTEGER},
    [SEAM_I8] = {"i8", 1, BYTE},
    [SEAM_U8] = {"u8", 1, BYTE},
    [SEAM_F16] = {"f16", 2, REAL},
    [SEAM_BF16] = {"bf16", 2, REAL},
    [SEAM_F8_E4M3] = {"f8_e4m3", 1, REAL},
    [SEAM_F8_E5M2] = {"f8_e5m2", 1, REAL},
    [SEAM_COMPLEX_F32] = {"complex_f32", 8, COMPLEX},
    [SEAM_COMPLEX_F64] = {"complex_f64", 16, COMPLEX},
    [SEAM_F64_I32] = {"f64_i32", sizeof(f64_i32), PAIR},
    [SEAM_F32_I32] = {"f32_i32", sizeof(f32_i32), PAIR},
    [SEAM_I16_I32] = {"i16_i32", sizeof(i16_i32), PAIR},
    [SEAM_I32_I32] = {"i32_i32", sizeof(i32_i32), PAIR},
    [SEAM_I64_I32] = {"i64_i32", sizeof(i64_i32), PAIR},
    [SEAM_I64_I64] = {"i64_i64", sizeof(i64_i64), PAIR},
    [SEAM_OPAQUE] = {"opaque", 0, ANY},
};

static const char *const op_names[OP_COUNT] = {
    [SEAM_SUM] = "sum",
    [SEAM_PROD] = "prod",
    [SEAM_MIN] = "min",
    [SEAM_MAX] = "max",
    [SEAM_REPLACE] = "replace",
    [SEAM_MINLOC] = "minloc",
    [SEAM_MAXLOC] = "maxloc",
    [SEAM_LAND] = "land",
    [SEAM_LOR] = "lor",
    [SEAM_LXOR] = "lxor",
    [SEAM_BAND] = "band",
    [SEAM_BOR] = "bor",
    [SEAM_BXOR] = "bxor",
    [SEAM_MEAN] = "mean",
    [SEAM_SUM_INVARIANT] = "sum_invariant",
    [SEAM_COMMON_PREFIX] = "common_prefix",
};

const char *type_name(seam_type type) {
  return (unsigned)type < TYPE_COUNT ? type_table[type].name : NULL;
}

const char *op_name(seam_op op) { return (unsigned)op < OP_COUNT ? op_names[op] : NULL; }
