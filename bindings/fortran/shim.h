/* The C half of the Fortran module. Its calls take arrays as descriptors straight from the user's
 * program: on the way to a Fortran procedure, gfortran copies sections such as points%x. */
#ifndef SEAM_BINDINGS_FORTRAN_SHIM_H
#define SEAM_BINDINGS_FORTRAN_SHIM_H

#include "calls.h"
#include "layout.h"

#include <ISO_Fortran_binding.h>

typedef const CFI_cdesc_t descriptor;

/* The module's type(seam_gs) and type(seam_sf). */
typedef struct {
  void *handle;
  int64_t entries; /* of a gather-scatter */
} fortran_plan;

/* The module's type(seam_field). Making one cannot fail; the exchange reports its fault. */
typedef struct {
  int64_t mark; /* tells these from the user's own derived types */
  seam_field field;
  int64_t entries;
  const char *fault;
  int64_t truth;
} fortran_field;

/* An array, or an array of type(seam_field), as an argument of an exchange. */
int field_count(descriptor *argument);
void field_read(descriptor *argument, int i, const int *component_dim, fortran_field *f);

bool holds_integers(descriptor *array);

/* gfortran gives a(5:2) a negative extent. Only a last one of -1 stands for a(*). */
static inline int64_t extent_of(descriptor *a, int d) {
  return a->dim[d].extent < 0 ? 0 : a->dim[d].extent;
}

static inline bool is_assumed_size(descriptor *a) {
  return a->rank > 0 && a->dim[a->rank - 1].extent == -1;
}

#define NO_KNOWN_SIZE "has no known size; pass a section of it, such as u(1:n)"

/* Hands the status to `stat` or, if that is absent and the call failed, stops the program. */
void seam_fortran_report(seam_status status, int *stat);

#endif
