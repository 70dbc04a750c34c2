/* The one table of types, and which operations are legal on each. */
#ifndef SEAM_BASE_TYPES_H
#define SEAM_BASE_TYPES_H

#include "base/error.h"
#include "base/operations.h"
#include "base/pairs.h"

/* A value is one or more lanes that fold on their own, so that few lane types serve every type. */
/* clang-format off */
#define FOR_EACH_TYPE(X)                                                                           \
  /* enumerator       name         bytes            family   lane */                               \
  X(SEAM_F64,         f64,         8,               REAL,    LANE_F64)                             \
  X(SEAM_F32,         f32,         4,               REAL,    LANE_F32)                             \
  X(SEAM_I32,         i32,         4,               INTEGER, LANE_U32)                             \
  X(SEAM_I64,         i64,         8,               INTEGER, LANE_U64)                             \
  X(SEAM_U32,         u32,         4,               INTEGER, LANE_U32)                             \
  X(SEAM_U64,         u64,         8,               INTEGER, LANE_U64)                             \
  X(SEAM_I8,          i8,          1,               INTEGER, LANE_U8)                              \
  X(SEAM_U8,          u8,          1,               INTEGER, LANE_U8)                              \
  X(SEAM_F16,         f16,         2,               REAL,    LANE_NARROW)                          \
  X(SEAM_BF16,        bf16,        2,               REAL,    LANE_NARROW)                          \
  X(SEAM_F8_E4M3,     f8_e4m3,     1,               REAL,    LANE_NARROW)                          \
  X(SEAM_F8_E5M2,     f8_e5m2,     1,               REAL,    LANE_NARROW)                          \
  X(SEAM_COMPLEX_F32, complex_f32, 8,               COMPLEX, LANE_COMPLEX_F32)                     \
  X(SEAM_COMPLEX_F64, complex_f64, 16,              COMPLEX, LANE_COMPLEX_F64)                     \
  X(SEAM_F64_I32,     f64_i32,     sizeof(f64_i32), PAIR,    LANE_F64_I32)                         \
  X(SEAM_F32_I32,     f32_i32,     sizeof(f32_i32), PAIR,    LANE_F32_I32)                         \
  X(SEAM_I16_I32,     i16_i32,     sizeof(i16_i32), PAIR,    LANE_I16_I32)                         \
  X(SEAM_I32_I32,     i32_i32,     sizeof(i32_i32), PAIR,    LANE_I32_I32)                         \
  X(SEAM_I64_I32,     i64_i32,     sizeof(i64_i32), PAIR,    LANE_I64_I32)                         \
  X(SEAM_I64_I64,     i64_i64,     sizeof(i64_i64), PAIR,    LANE_I64_I64)                         \
  X(SEAM_OPAQUE,      opaque,      0,               OPAQUE,  LANE_U8)

/* A narrow lane is f32 arithmetic, on arrays that say how they are stored. */
#define FOR_EACH_LANE_TYPE(X)                                                                      \
  /* enumerator       C type       bytes            alignment */                                   \
  X(LANE_F64,         f64,         8,               8)                                             \
  X(LANE_F32,         f32,         4,               4)                                             \
  X(LANE_U64,         u64,         8,               8)                                             \
  X(LANE_U32,         u32,         4,               4)                                             \
  X(LANE_U8,          u8,          1,               1)                                             \
  X(LANE_NARROW,      narrow,      4,               4)                                             \
  X(LANE_COMPLEX_F32, complex_f32, 8,               4)                                             \
  X(LANE_COMPLEX_F64, complex_f64, 16,              8)                                             \
  X(LANE_F64_I32,     f64_i32,     sizeof(f64_i32), 8)                                             \
  X(LANE_F32_I32,     f32_i32,     sizeof(f32_i32), 4)                                             \
  X(LANE_I16_I32,     i16_i32,     sizeof(i16_i32), 4)                                             \
  X(LANE_I32_I32,     i32_i32,     sizeof(i32_i32), 4)                                             \
  X(LANE_I64_I32,     i64_i32,     sizeof(i64_i32), 8)                                             \
  X(LANE_I64_I64,     i64_i64,     sizeof(i64_i64), 8)
/* clang-format on */

/* Types and operations are numbered from 1. */
#define ROW_NUMBER(enumerator, ...) ROW_OF_##enumerator,
enum { ROW_OF_NO_TYPE, FOR_EACH_TYPE(ROW_NUMBER) TYPE_COUNT };
enum { ROW_OF_NO_OP, FOR_EACH_OP(ROW_NUMBER) OP_COUNT };
enum { OP_UNSIGNED_MIN = OP_COUNT, OP_UNSIGNED_MAX, LANE_OP_COUNT };

#define LANE_ENUMERATOR(enumerator, ...) enumerator,
typedef enum { FOR_EACH_LANE_TYPE(LANE_ENUMERATOR) LANE_COUNT } lane_type;

typedef enum {
  FAMILY_REAL,
  FAMILY_COMPLEX,
  FAMILY_INTEGER,
  FAMILY_PAIR,
  FAMILY_OPAQUE
} type_family;

typedef struct {
  const char *name;
  uint32_t size; /* 0 for opaque records */
  uint8_t family, lane;
} type_traits;

typedef struct {
  const char *name;
  uint8_t size, alignment;
} lane_traits;

/* The words in the table of operations. */
typedef enum { TAKES_no, TAKES_yes, TAKES_wide, TAKES_parts, TAKES_bits } op_rule;

extern const type_traits type_table[TYPE_COUNT];
extern const lane_traits lane_table[LANE_COUNT];
extern const uint8_t op_rules[OP_COUNT][FAMILY_OPAQUE + 1];

/* NULL for no such value. */
const char *type_name(seam_type type);
const char *op_name(seam_op op);

static inline bool type_is_narrow(seam_type type) {
  return type >= SEAM_F16 && type <= SEAM_F8_E5M2;
}

static inline bool type_allows(seam_type type, seam_op op) {
  if (type == 0 || (unsigned)type >= TYPE_COUNT || (unsigned)op >= OP_COUNT) return false;
  const op_rule rule = op_rules[op][type_table[type].family];
  return rule == TAKES_wide ? type_table[type].size > 1 : rule != TAKES_no;
}

#endif
