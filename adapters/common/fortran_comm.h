/* The communicator behind a Fortran handle, for the gslib drop-in and the Fortran module. */
#ifndef SEAM_ADAPTERS_FORTRAN_COMM_H
#define SEAM_ADAPTERS_FORTRAN_COMM_H

#include <mpi.h>

/* MPI 5's standard ABI has neither MPI_Fint nor MPI_Comm_f2c. */
static inline MPI_Comm comm_from_fortran(int handle) {
#ifdef MPI_ABI_VERSION
  return MPI_Comm_fromint(handle);
#else
  return MPI_Comm_f2c(handle);
#endif
}

#endif
