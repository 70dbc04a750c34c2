#include "shim.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void seam_fortran_flush(void); /* in Fortran, which alone can flush its units */

seam_status fail_alone(const char *format, ...) {
  char cause[CAUSE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  seam_explain_next_failure(cause);
  return seam_wait(NULL);
}

void seam_fortran_report(seam_status status, int *stat) {
  if (stat) *stat = (int)status;
  if (stat || status == SEAM_OK) return;
  seam_fortran_flush();
  fprintf(stderr, "%s: %s\n", seam_status_name(status), seam_last_error());
  /* Not every launcher ends the other ranks when one exits. */
  if (mpi_is_running()) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  exit(EXIT_FAILURE);
}
