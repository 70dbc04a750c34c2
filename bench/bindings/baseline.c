/* The calls of overhead.f90 and overhead.py, made from C on the same plans and arrays. */
#include <seam.h>

enum { APPLY = 1, APPLY_THREE, BCAST, BEGIN_AND_WAIT };

/* Seconds for `count` calls, or a negative number if one fails. `values` is three arrays. */
double time_c_calls(int which, int count, seam_gs *gs, seam_sf *sf, double values[3][16]) {
  const seam_field f[] = {{.data = values[0], .type = SEAM_F64},
                          {.data = values[1], .type = SEAM_F64},
                          {.data = values[2], .type = SEAM_F64}};
  seam_request *request;
  bool failed = false;
  const double start = MPI_Wtime();
  for (int i = 0; i < count && !failed; i++) {
    if (which == BCAST)
      failed = seam_sf_bcast(sf, SEAM_REPLACE, 1, &f[0], &f[1], NULL);
    else if (which == BEGIN_AND_WAIT)
      failed = seam_gs_begin(gs, SEAM_SUM, 1, f, NULL, &request) || seam_wait(&request);
    else
      failed = seam_gs_apply(gs, SEAM_SUM, which == APPLY ? 1 : 3, f, NULL);
  }
  return failed ? -1 : MPI_Wtime() - start;
}
