/* Only C can turn a Fortran communicator into an MPI_Comm. */
#include <seam.h>

seam_status create_context(MPI_Fint comm, seam_ctx **ctx) {
  return seam_ctx_create(MPI_Comm_f2c(comm), "", ctx);
}
