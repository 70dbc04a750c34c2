/* A client that knows gslib's symbols only. With -DGS_O and -DOTHER_PART, two members of a stand-in
 * for libgs.a: its own gather-scatter, and a part that calls one which the client does not. */
#include "fortran_world.h"

#include <stdio.h>
#include <stdlib.h>

#if defined(GS_O)
void gslib_gs_setup(void) { abort(); }
void fgslib_gs_op_(void) { abort(); }
void fgslib_gs_setup_(void) { abort(); }
#elif defined(OTHER_PART)
void fgslib_gs_setup_(int *handle, long long *ids, int *n, int *comm, int *np);
void fgslib_gs_op_(int *handle, void *u, int *dom, int *op, int *transpose);

double count_ranks(int size) {
  int handle = 0, one = 1, zero = 0;
  double count = 1;
  fgslib_gs_setup_(&handle, &(long long){1}, &one, &(int){FORTRAN_WORLD}, &size);
  fgslib_gs_op_(&handle, &count, &one, &one, &zero);
  return count;
}
#else
struct comm {
  int id, np;
  MPI_Comm c;
};
void *gslib_gs_setup(long long *ids, unsigned n, struct comm *comm, int unique, int method,
                     int say);
double count_ranks(int size);

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  struct comm world = {.c = MPI_COMM_WORLD};
  MPI_Comm_rank(world.c, &world.id);
  MPI_Comm_size(world.c, &world.np);
  gslib_gs_setup(NULL, 0, &world, 0, 1, 0);
  printf("counted %g\n", count_ranks(world.np));
  return MPI_Finalize();
}
#endif
