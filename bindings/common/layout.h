/* Turns the axes of a Fortran or NumPy array into a seam_field, or says why that cannot be done. */
#ifndef SEAM_BINDINGS_LAYOUT_H
#define SEAM_BINDINGS_LAYOUT_H

#include <seam.h>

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

/* The bytes in a value of the type: 0 for SEAM_OPAQUE, and -1 for no type. */
int32_t layout_value_size(seam_type type);

/* Completes a field whose data, type, size and space are set; `size` is needed for every type.
 * Returns NULL, or the fault as words that follow the array's name. */
const char *layout_field(seam_field *field, axis entries, axis components);

/* Truth values travel as integers, and only some operations keep them valid. */
const char *layout_check_truth(seam_op op);

#endif
