/* Turns the axes of a Fortran or NumPy array into a seam_field, or says why that cannot be done.
 * It is all inline because a Fortran call may cost only 50 ns more than one from C. */
#ifndef SEAM_BINDINGS_LAYOUT_H
#define SEAM_BINDINGS_LAYOUT_H

#include <seam.h>
#include <stddef.h>

/* Some axes of an array, read as one. */
typedef struct {
  int64_t count;
  int64_t step; /* in bytes; only means something if `even` and count > 1 */
  bool even;
} axis;

#define NO_AXIS ((axis){.count = 1, .even = true})

/* Adds an axis that varies more slowly than those before it. */
static inline void axis_extend(axis *a, int64_t extent, int64_t step) {
  if (a->count == 1)
    a->step = step;
  else if (extent > 1 && step != a->step * a->count)
    a->even = false;
  a->count *= extent;
}

static const struct {
  int32_t size, alignment;
} value_layouts[] = {
    [SEAM_F64] = {8, 8},         [SEAM_F32] = {4, 4},          [SEAM_I32] = {4, 4},
    [SEAM_I64] = {8, 8},         [SEAM_U32] = {4, 4},          [SEAM_U64] = {8, 8},
    [SEAM_I8] = {1, 1},          [SEAM_U8] = {1, 1},           [SEAM_F16] = {2, 2},
    [SEAM_BF16] = {2, 2},        [SEAM_F8_E4M3] = {1, 1},      [SEAM_F8_E5M2] = {1, 1},
    [SEAM_COMPLEX_F32] = {8, 4}, [SEAM_COMPLEX_F64] = {16, 8}, [SEAM_F64_I32] = {16, 8},
    [SEAM_F32_I32] = {8, 4},     [SEAM_I16_I32] = {8, 4},      [SEAM_I32_I32] = {8, 4},
    [SEAM_I64_I32] = {16, 8},    [SEAM_I64_I64] = {16, 8},     [SEAM_OPAQUE] = {0, 1}};

static inline bool steps_by(axis a, int64_t bytes) {
  return a.count == 1 || (a.even && a.step == bytes);
}

#define NOT_CONTIGUOUS                                                                             \
  "is not contiguous, as a whole or component by component, and Seam does not copy arrays"

/* Completes a field whose data, type, size and space are set; `size` is needed for every type.
 * Returns NULL, or the fault as words that follow the array's name. */
static inline const char *layout_field(seam_field *f, axis entries, axis components) {
  const int64_t size = f->size;
  if (f->type < SEAM_F64 || f->type > SEAM_OPAQUE) return "has a type that Seam does not know";
  if (f->type != SEAM_OPAQUE && size != value_layouts[f->type].size)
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
  if ((uintptr_t)f->data & (uintptr_t)(value_layouts[f->type].alignment - 1))
    return "is not aligned for its type";
  if (steps_by(components, size) && steps_by(entries, components.count * size)) return NULL;
  if (!steps_by(entries, size) || !components.even || components.step < entries.count * size ||
      components.step % size != 0)
    return NOT_CONTIGUOUS;
  f->stride = components.step / size;
  f->length = (components.count - 1) * f->stride + entries.count;
  return NULL;
}

/* The library would refuse this too, but without naming what the user's language calls the type. */
static inline bool is_undefined_on_opaque(seam_type type, seam_op op) {
  return type == SEAM_OPAQUE && op != SEAM_REPLACE && seam_op_name(op);
}

/* Truth values travel as integers, and only some operations keep them valid. */
static inline const char *layout_check_truth(seam_op op) {
  return op == SEAM_REPLACE || op == SEAM_LAND || op == SEAM_LOR || op == SEAM_LXOR
             ? NULL
             : "holds truth values, which take only the operations replace, land, lor and lxor";
}

#endif
