/* MPI_COMM_WORLD as a Fortran program passes it. */
#include <mpi.h>

#ifdef MPI_ABI_VERSION
#define FORTRAN_WORLD MPI_Comm_toint(MPI_COMM_WORLD)
#else
#define FORTRAN_WORLD MPI_Comm_c2f(MPI_COMM_WORLD)
#endif
