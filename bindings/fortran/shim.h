/* The C half of the Fortran module. Its calls take arrays as descriptors straight from the user's
 * program: on the way to a Fortran procedure, gfortran copies sections such as points%x. */
#ifndef SEAM_BINDINGS_FORTRAN_SHIM_H
#define SEAM_BINDINGS_FORTRAN_SHIM_H

#include "calls.h"

#include <ISO_Fortran_binding.h>

typedef const CFI_cdesc_t descriptor;

/* The module's type(seam_ctx), type(seam_gs) and type(seam_sf). */
typedef struct {
  void *handle;
  int64_t entries; /* of a gather-scatter; a context's ranks */
} fortran_plan;

static inline bool holds_integers(descriptor *a) {
  return a->type == CFI_type_int32_t || a->type == CFI_type_int64_t;
}

/* gfortran gives a(5:2) a negative extent. Only a last one of -1 stands for a(*). */
static inline int64_t extent_of(descriptor *a, int d) {
  return a->dim[d].extent < 0 ? 0 : a->dim[d].extent;
}

static inline bool is_assumed_size(descriptor *a) {
  return a->rank > 0 && a->dim[a->rank - 1].extent == -1;
}

#define NO_KNOWN_SIZE "has no known size; pass a section of it, such as u(1:n)"

static inline bool mpi_is_running(void) {
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started && !ended;
}

/* Records a failure that no other rank waits for, and returns SEAM_ERR_ARGUMENT. */
__attribute__((format(printf, 1, 2), visibility("hidden"))) seam_status
fail_alone(const char *format, ...);

/* Hands the status to `stat` or, if that is absent and the call failed, stops the program. */
void seam_fortran_report(seam_status status, int *stat);

#endif
