/* gslib's Fortran interface, over its C one. A handle is a number, which is never given twice. */
#include "fortran_comm.h"
#include "handle.h"

enum { LISTED_ARRAYS = 6 };

static scratch handles;
static int nhandles;

/* As in gslib, a freed handle gives NULL. */
gs_data *gslib_gs_hf2c(int handle) {
  REQUIRE(handle >= 0 && handle < nhandles, "the handle %d did not come from gs_setup", handle);
  return ((gs_data **)handles.data)[handle];
}

static gs_data *from_handle(const int *handle) {
  gs_data *found = gslib_gs_hf2c(*handle);
  REQUIRE(found, "the handle %d has been freed", *handle);
  return found;
}

static int from_domain(const int *dom) {
  static const int domains[] = {GS_DOUBLE, GS_INT, GS_LONG_LONG};
  REQUIRE(*dom >= 1 && *dom <= 3,
          "the datatype is %d; pass 1 (real*8), 2 (integer) or 3 (integer*8)", *dom);
  return domains[*dom - 1];
}

static int from_op(const int *op) {
  REQUIRE(*op >= 1 && *op <= 4,
          "the operation is %d; pass 1 (sum), 2 (product), 3 (min) or 4 (max)", *op);
  return *op - 1;
}

static unsigned from_count(const int *n) {
  REQUIRE(*n >= 0, "n is negative: %d", *n);
  return (unsigned)*n;
}

static unsigned from_array_count(const int *n) {
  REQUIRE(*n <= LISTED_ARRAYS, "gs_op_many takes at most %d arrays, but n is %d; use gs_op_fields",
          LISTED_ARRAYS, *n);
  return from_count(n);
}

static gslib_comm from_comm(const int *comm, const int *np) {
  MPI_Comm c = comm_from_fortran(*comm);
  int rank = 0, size = 0;
  MPI_Comm_rank(c, &rank);
  MPI_Comm_size(c, &size);
  REQUIRE(size == *np, "np is %d, but the communicator has %d ranks", *np, size);
  return (gslib_comm){(unsigned)rank, (unsigned)size, c};
}

void fgslib_gs_setup_pick_(int *handle, const int64_t *ids, const int *n, const int *comm,
                           const int *np, const int *method) {
  const gslib_comm c = from_comm(comm, np);
  gs_data **all = reserve(&handles, (size_t)nhandles + 1, sizeof *all);
  all[nhandles] = gslib_gs_setup(ids, from_count(n), &c, false, *method, true);
  *handle = nhandles++;
}

void fgslib_gs_setup_(int *handle, const int64_t *ids, const int *n, const int *comm,
                      const int *np) {
  fgslib_gs_setup_pick_(handle, ids, n, comm, np, &(int){GS_AUTO});
}

void fgslib_gs_free_(const int *handle) {
  gslib_gs_free(from_handle(handle));
  ((gs_data **)handles.data)[*handle] = NULL;
}

void fgslib_gs_unique_(int64_t *ids, const int *n, const int *comm, const int *np) {
  const gslib_comm c = from_comm(comm, np);
  gslib_gs_unique(ids, from_count(n), &c);
}

void fgslib_gs_op_(const int *handle, void *u, const int *dom, const int *op,
                   const int *transpose) {
  gslib_gs(u, from_domain(dom), from_op(op), *transpose != 0, from_handle(handle), NULL);
}

void fgslib_gs_op_vec_(const int *handle, void *u, const int *n, const int *dom, const int *op,
                       const int *transpose) {
  gslib_gs_vec(u, from_count(n), from_domain(dom), from_op(op), *transpose != 0,
               from_handle(handle), NULL);
}

void fgslib_gs_op_many_(const int *handle, void *u1, void *u2, void *u3, void *u4, void *u5,
                        void *u6, const int *n, const int *dom, const int *op,
                        const int *transpose) {
  gslib_gs_many((void *[]){u1, u2, u3, u4, u5, u6}, from_array_count(n), from_domain(dom),
                from_op(op), *transpose != 0, from_handle(handle), NULL);
}

void fgslib_gs_op_fields_(const int *handle, void *u, const int *stride, const int *n,
                          const int *dom, const int *op, const int *transpose) {
  gs_data *h = from_handle(handle);
  const int domain = from_domain(dom), operation = from_op(op);
  if (*n < 0) return; /* as gslib does */
  REQUIRE(*n <= SEAM_MAX_FIELDS, "there are %d fields; the limit is %d", *n, SEAM_MAX_FIELDS);
  void **arrays = reserve(&h->pointers, (size_t)*n, sizeof *arrays);
  const ptrdiff_t step = *stride * (ptrdiff_t)domain_size(domain);
  for (int i = 0; i < *n; i++) arrays[i] = u ? (char *)u + i * step : NULL;
  gslib_gs_many(arrays, (unsigned)*n, domain, operation, *transpose != 0, h, NULL);
}

void fgslib_igs_op_(const int *handle, void *u, const int *dom, const int *op, const int *transpose,
                    int *ticket) {
  fgslib_igs_op_vec_(handle, u, &(int){1}, dom, op, transpose, ticket);
}

void fgslib_igs_op_vec_(const int *handle, void *u, const int *n, const int *dom, const int *op,
                        const int *transpose, int *ticket) {
  gslib_igs_vec(u, from_count(n), from_domain(dom), from_op(op), *transpose != 0,
                from_handle(handle), NULL, ticket);
}

void fgslib_igs_op_many_(const int *handle, void *u1, void *u2, void *u3, void *u4, void *u5,
                         void *u6, const int *n, const int *dom, const int *op,
                         const int *transpose, int *ticket) {
  gslib_igs_many((void *[]){u1, u2, u3, u4, u5, u6}, from_array_count(n), from_domain(dom),
                 from_op(op), *transpose != 0, from_handle(handle), NULL, ticket);
}

void fgslib_gs_op_wait_(const int *ticket) { gslib_gs_wait(*ticket); }
