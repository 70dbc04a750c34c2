#include "layout.h"

#include <stddef.h>

static const struct {
  int32_t size, alignment;
} values[] = {[SEAM_F64] = {8, 8},         [SEAM_F32] = {4, 4},          [SEAM_I32] = {4, 4},
              [SEAM_I64] = {8, 8},         [SEAM_U32] = {4, 4},          [SEAM_U64] = {8, 8},
              [SEAM_I8] = {1, 1},          [SEAM_U8] = {1, 1},           [SEAM_F16] = {2, 2},
              [SEAM_BF16] = {2, 2},        [SEAM_F8_E4M3] = {1, 1},      [SEAM_F8_E5M2] = {1, 1},
              [SEAM_COMPLEX_F32] = {8, 4}, [SEAM_COMPLEX_F64] = {16, 8}, [SEAM_F64_I32] = {16, 8},
              [SEAM_F32_I32] = {8, 4},     [SEAM_I16_I32] = {8, 4},      [SEAM_I32_I32] = {8, 4},
              [SEAM_I64_I32] = {16, 8},    [SEAM_I64_I64] = {16, 8},     [SEAM_OPAQUE] = {0, 1}};

int32_t layout_value_size(seam_type type) {
  return type >= SEAM_F64 && type <= SEAM_OPAQUE ? values[type].size : -1;
}

static bool steps_by(axis a, int64_t bytes) { return a.count == 1 || (a.even && a.step == bytes); }

const char *layout_field(seam_field *f, axis entries, axis components) {
  const int64_t size = f->size;
  if (layout_value_size(f->type) < 0) return "has a type that Seam does not know";
  if (f->type != SEAM_OPAQUE && size != values[f->type].size)
    return "has elements of another size than its type";
  if (components.count < 1 || size < 1) return "has no values in an entry";
  if (components.count > SEAM_MAX_ENTRY_BYTES) return "has more than 1 GiB in an entry";
  if (f->type != SEAM_OPAQUE) f->size = 0;
  f->components = (int32_t)components.count;
  f->length = entries.count * components.count;
  if (f->length == 0) {
    f->data = NULL; /* a length of 0 is not checked, but this is */
    return NULL;
  }
  if ((uintptr_t)f->data & (uintptr_t)(values[f->type].alignment - 1))
    return "is not aligned for its type";
  if (steps_by(components, size) && steps_by(entries, components.count * size)) return NULL;
  if (!steps_by(entries, size) || !components.even || components.step < entries.count * size ||
      components.step % size != 0)
    return "is not contiguous, as a whole or component by component, and Seam does not copy arrays";
  f->stride = components.step / size;
  f->length = (components.count - 1) * f->stride + entries.count;
  return NULL;
}

const char *layout_check_truth(seam_op op) {
  return op == SEAM_REPLACE || op == SEAM_LAND || op == SEAM_LOR || op == SEAM_LXOR
             ? NULL
             : "holds truth values, which take only the operations replace, land, lor and lxor";
}
