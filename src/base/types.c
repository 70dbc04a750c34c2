#include "base/types.h"

#include <stddef.h>

#define TYPE_ROW(type, name, bytes, family, lane) [type] = {#name, bytes, FAMILY_##family, lane},
const type_traits type_table[TYPE_COUNT] = {FOR_EACH_TYPE(TYPE_ROW)};

#define LANE_ROW(lane, name, bytes, alignment) [lane] = {#name, bytes, alignment},
const lane_traits lane_table[LANE_COUNT] = {FOR_EACH_LANE_TYPE(LANE_ROW)};

#define RULE_ROW(op, name, identity, real, complex, integer, pair)                                 \
  [op] = {TAKES_##real, TAKES_##complex, TAKES_##integer,                                          \
          TAKES_##pair, [FAMILY_OPAQUE] = (op) == SEAM_REPLACE ? TAKES_bits : TAKES_no},
const uint8_t op_rules[OP_COUNT][FAMILY_OPAQUE + 1] = {FOR_EACH_OP(RULE_ROW)};

/* An enumerator of seam.h that has no row fails the build here. */
#pragma GCC diagnostic error "-Wswitch"
#define NAME_CASE(enumerator, name, ...)                                                           \
  case enumerator: return #name;

const char *type_name(seam_type type) {
  switch (type) { FOR_EACH_TYPE(NAME_CASE) }
  return NULL;
}

const char *op_name(seam_op op) {
  switch (op) { FOR_EACH_OP(NAME_CASE) }
  return NULL;
}
