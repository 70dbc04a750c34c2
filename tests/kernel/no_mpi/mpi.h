/* All that seam.h needs of MPI, for building the kernels alone. */
typedef int MPI_Comm;
