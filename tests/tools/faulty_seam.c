/* Linked into a second copy of the command, to show that it notices a wrong result: on the last
 * rank, a blocking f64 sum gets the last bit of its first value wrong, and a split all-gather
 * forgets its last work. */
#include <seam.h>

#include <math.h>

__typeof__(seam_gs_apply) __real_seam_gs_apply;

seam_status __wrap_seam_gs_apply(seam_gs *gs, seam_op op, int nfields, const seam_field *fields,
                                 const seam_call *call) {
  seam_status status = __real_seam_gs_apply(gs, op, nfields, fields, call);
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double *first = fields[0].data;
  if (rank == size - 1 && op == SEAM_SUM && fields[0].type == SEAM_F64)
    *first = nextafter(*first, INFINITY);
  return status;
}

__typeof__(seam_allgather_begin) __real_seam_allgather_begin;

seam_status __wrap_seam_allgather_begin(seam_ctx *ctx, int nworks, const seam_work *works,
                                        const seam_call *call, seam_request **request) {
  return __real_seam_allgather_begin(ctx, nworks - 1, works, call, request);
}
