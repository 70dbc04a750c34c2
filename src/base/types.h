/* The one table of types, and of the operations that are legal on each. */
#ifndef SEAM_BASE_TYPES_H
#define SEAM_BASE_TYPES_H

#include "base/error.h"
#include "base/pairs.h"

enum { TYPE_COUNT = SEAM_OPAQUE + 1, OP_COUNT = SEAM_COMMON_PREFIX + 1 };

typedef struct {
  const char *name;
  uint32_t size; /* 0 for opaque records */
  uint32_t ops;  /* a bit for each legal operation */
} type_traits;

extern const type_traits type_table[TYPE_COUNT];

/* NULL for no such value. */
const char *type_name(seam_type type);
const char *op_name(seam_op op);

static inline bool type_is_narrow(seam_type type) {
  return type >= SEAM_F16 && type <= SEAM_F8_E5M2;
}

static inline bool type_allows(seam_type type, seam_op op) {
  return (unsigned)type < TYPE_COUNT && (unsigned)op < OP_COUNT && type_table[type].ops >> op & 1;
}

#endif
