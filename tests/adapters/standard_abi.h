/* Makes any mpi.h look like that of MPI 5's standard ABI, as far as Fortran's handles go. */
#include <mpi.h>

#ifndef MPI_ABI_VERSION
#define MPI_ABI_VERSION 1
MPI_Comm MPI_Comm_fromint(int comm);
#undef MPI_Fint
#undef MPI_Comm_f2c
#undef MPI_Comm_c2f
#pragma GCC poison MPI_Fint MPI_Comm_f2c MPI_Comm_c2f
#endif
