#include "fields.h"

static const char *read_axes(descriptor *a, const int *component_dim, axis *entries,
                             axis *components) {
  if (component_dim && (*component_dim < 1 || *component_dim > a->rank))
    return "does not have the dimension that component_dim names";
  if (a->elem_len > SEAM_MAX_ENTRY_BYTES) return "has more than 1 GiB in an entry";
  if (is_assumed_size(a)) return NO_KNOWN_SIZE;
  for (int d = 0; d < a->rank; d++) {
    if (component_dim && *component_dim == d + 1)
      axis_extend(components, extent_of(a, d), a->dim[d].sm);
    else
      axis_extend(entries, extent_of(a, d), a->dim[d].sm);
  }
  return NULL;
}

fortran_field field_of_any_array(descriptor *a, const int *component_dim, seam_type type,
                                 seam_space space) {
  axis entries = NO_AXIS, components = NO_AXIS;
  seam_field f = {.data = a->base_addr, .type = type, .size = (int32_t)a->elem_len};
  const char *fault = read_axes(a, component_dim, &entries, &components);
  if (!fault) fault = layout_field(&f, entries, components);
  return (fortran_field){.data = f.data,
                         .fault = fault,
                         .entries = entries.count,
                         .stride = f.stride,
                         .length = f.length,
                         .components = f.components,
                         .size = f.size,
                         .tag = tag_of(type, space, holds_truth(a))};
}

fortran_field seam_fortran_field(descriptor *array, const int *component_dim, const int *type,
                                 const int *space) {
  if (!type && !space) return field_of_array(array, component_dim);
  return field_of_any_array(array, component_dim, type ? (seam_type)*type : type_of(array),
                            space ? (seam_space)*space : SEAM_HOST);
}
