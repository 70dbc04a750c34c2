/* Says an MPI datatype and operation in Seam's terms. */
#ifndef SEAM_PETSC_UNIT_H
#define SEAM_PETSC_UNIT_H

#include <seam.h>

/* Sets the operation, and the field's type, components and size. Returns false if Seam has no
 * kernel for the pair, as for a user's own operation. */
bool unit_translate(MPI_Datatype unit, MPI_Op op, seam_field *field, seam_op *operation);

#endif
