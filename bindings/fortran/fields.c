/* From Fortran's array descriptors to fields. */
#include "shim.h"

#define MARK INT64_C(0x5ea3f1e1d5ea3f1e)

_Static_assert(sizeof(fortran_field) == 12 * sizeof(int64_t), "see type(seam_field)");

bool holds_integers(descriptor *a) {
  return a->type == CFI_type_int32_t || a->type == CFI_type_int64_t;
}

/* The standard has a code only for logical(c_bool). */
static bool holds_truth(descriptor *a) {
#ifdef CFI_type_Logical
  return (a->type & CFI_type_mask) == CFI_type_Logical;
#else
  return a->type == CFI_type_Bool;
#endif
}

static seam_type type_of(descriptor *a) {
  if (a->type == CFI_type_double) return SEAM_F64;
  if (a->type == CFI_type_float) return SEAM_F32;
  if (a->type == CFI_type_double_Complex) return SEAM_COMPLEX_F64;
  if (a->type == CFI_type_float_Complex) return SEAM_COMPLEX_F32;
  if (!holds_integers(a) && a->type != CFI_type_int8_t && !holds_truth(a)) return SEAM_OPAQUE;
  const size_t size = a->elem_len;
  return size == 8 ? SEAM_I64 : size == 4 ? SEAM_I32 : size == 1 ? SEAM_I8 : SEAM_OPAQUE;
}

static const char *describe(descriptor *a, const int *component_dim, fortran_field *f) {
  if (component_dim && (*component_dim < 1 || *component_dim > a->rank))
    return "does not have the dimension that component_dim names";
  if (a->elem_len > SEAM_MAX_ENTRY_BYTES) return "has more than 1 GiB in an entry";
  if (is_assumed_size(a)) return NO_KNOWN_SIZE;
  axis entries = NO_AXIS, components = NO_AXIS;
  for (int d = 0; d < a->rank; d++)
    axis_extend(component_dim && *component_dim == d + 1 ? &components : &entries, extent_of(a, d),
                a->dim[d].sm);
  f->entries = entries.count;
  f->truth = holds_truth(a);
  f->field.data = a->base_addr;
  f->field.size = (int32_t)a->elem_len;
  return layout_field(&f->field, entries, components);
}

fortran_field seam_fortran_field(descriptor *array, const int *component_dim, const int *type,
                                 const int *space) {
  fortran_field f = {.mark = MARK,
                     .field = {.type = type ? (seam_type)*type : type_of(array),
                               .space = space ? (seam_space)*space : SEAM_HOST}};
  f.fault = describe(array, component_dim, &f);
  return f;
}

/* Derived types have either code. */
static bool is_list(descriptor *a) {
  return a->type == CFI_type_struct || a->type == CFI_type_other;
}

static bool has_form_of_list(descriptor *a) {
  return is_list(a) && a->elem_len == sizeof(fortran_field) && a->rank <= 1 && !is_assumed_size(a);
}

int field_count(descriptor *a) {
  if (!has_form_of_list(a) || a->rank == 0) return 1;
  return extent_of(a, 0) > SEAM_MAX_FIELDS ? SEAM_MAX_FIELDS + 1 : (int)extent_of(a, 0);
}

void field_read(descriptor *a, int i, const int *component_dim, fortran_field *f) {
  if (!is_list(a)) {
    f->field = (seam_field){.type = type_of(a)};
    f->fault = describe(a, component_dim, f);
    return;
  }
  f->mark = 0;
  if (has_form_of_list(a))
    *f = *(const fortran_field *)((const char *)a->base_addr + (i ? i * a->dim[0].sm : 0));
  if (f->mark != MARK)
    f->fault = "is of a derived type, and was not made by the function seam_field";
  else if (component_dim)
    f->fault = "is a seam_field, so component_dim belongs in the call that makes it";
}
