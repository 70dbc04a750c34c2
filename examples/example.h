/* What the examples share. Seam returns its errors; these programs choose to stop at the first. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <seam.h>
#include <stdio.h>
#include <stdlib.h>

_Noreturn static inline void stop(const char *why) {
  fprintf(stderr, "%s\n", why);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  exit(EXIT_FAILURE);
}

static inline void check(seam_status status) {
  if (status != SEAM_OK) stop(seam_last_error());
}

static inline void *zeros(int64_t count, size_t size) {
  void *memory = calloc((size_t)count + 1, size);
  if (!memory) stop("out of memory");
  return memory;
}

/* Where part `part` starts when `total` items are cut into `parts` nearly equal runs. */
static inline int64_t run_start(int64_t total, int part, int parts) { return total * part / parts; }

/* Collective. Prints the verdict on all ranks' values, and returns the exit status. */
static inline int report(const char *what, int64_t wrong) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%s: %lld wrong values\n", what, (long long)wrong);
  return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

#endif
