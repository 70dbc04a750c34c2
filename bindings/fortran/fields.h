/* From Fortran's array descriptors to fields. */
#ifndef SEAM_BINDINGS_FORTRAN_FIELDS_H
#define SEAM_BINDINGS_FORTRAN_FIELDS_H

#include "layout.h"
#include "shim.h"

#define HOT static inline __attribute__((always_inline))

/* The module's type(seam_field), which is copied about and so kept small. Making one cannot fail;
 * the exchange reports its fault. */
typedef uint64_t word_pair __attribute__((vector_size(16), aligned(8)));
typedef union {
  struct {
    void *data;
    const char *fault;
    int64_t entries, length, stride, offset;
    int32_t components, size;
    uint64_t tag; /* FIELD_MARK, the flags and the type */
  };
  word_pair pairs[4];
} fortran_field;

_Static_assert(sizeof(fortran_field) == 8 * sizeof(int64_t), "see type(seam_field)");

/* The mark tells these from the user's own derived types. */
#define FIELD_MARK UINT64_C(0x5ea3f1e1d5ea0000)
enum { TAG_TYPE = 0xff, TAG_DEVICE = 0x100, TAG_TRUTH = 0x200, TAG_ALL = 0xffff };

/* The standard has a code only for logical(c_bool). */
HOT bool holds_truth(descriptor *a) {
#ifdef CFI_type_Logical
  return (a->type & CFI_type_mask) == CFI_type_Logical;
#else
  return a->type == CFI_type_Bool;
#endif
}

HOT seam_type type_of(descriptor *a) {
  if (__builtin_expect(a->type == CFI_type_double, 1)) return SEAM_F64;
  if (a->type == CFI_type_float) return SEAM_F32;
  if (a->type == CFI_type_double_Complex) return SEAM_COMPLEX_F64;
  if (a->type == CFI_type_float_Complex) return SEAM_COMPLEX_F32;
  if (!holds_integers(a) && a->type != CFI_type_int8_t && !holds_truth(a)) return SEAM_OPAQUE;
  const size_t size = a->elem_len;
  return size == 8 ? SEAM_I64 : size == 4 ? SEAM_I32 : size == 1 ? SEAM_I8 : SEAM_OPAQUE;
}

HOT uint64_t tag_of(seam_type type, seam_space space, bool truth) {
  return FIELD_MARK | (type <= SEAM_OPAQUE ? type : 0) | (space != SEAM_HOST ? TAG_DEVICE : 0) |
         (truth ? TAG_TRUTH : 0);
}

__attribute__((visibility("hidden"))) fortran_field
field_of_any_array(descriptor *a, const int *component_dim, seam_type type, seam_space space);

/* The usual array holds contiguous numbers, and has no components. */
HOT fortran_field field_of_array(descriptor *a, const int *component_dim) {
  const seam_type type = type_of(a);
  int64_t count = 1;
  bool usual = !component_dim && type != SEAM_OPAQUE;
  for (int d = 0; usual && d < a->rank; d++) {
    usual = a->dim[d].sm == count * (int64_t)a->elem_len && a->dim[d].extent > 0;
    count *= a->dim[d].extent;
  }
  if (__builtin_expect(!usual, 0)) return field_of_any_array(a, component_dim, type, SEAM_HOST);
  /* Fortran copies this 16 bytes at a time, which would stall behind narrower stores. */
  return (fortran_field){.pairs = {{(uintptr_t)a->base_addr, 0},
                                   {(uint64_t)count, (uint64_t)count},
                                   {0, 0},
                                   {0, tag_of(type, SEAM_HOST, holds_truth(a))}}};
}

/* An argument of an exchange is an array, or a list: an array of type(seam_field). */
HOT bool is_derived(descriptor *a) {
  return a->type == CFI_type_struct || a->type == CFI_type_other;
}

HOT bool may_be_list(descriptor *a) {
  return is_derived(a) && a->elem_len == sizeof(fortran_field) && a->rank <= 1 &&
         !is_assumed_size(a);
}

HOT int field_count(descriptor *a) {
  if (!may_be_list(a) || a->rank == 0) return 1;
  return extent_of(a, 0) > SEAM_MAX_FIELDS ? SEAM_MAX_FIELDS + 1 : (int)extent_of(a, 0);
}

#endif
