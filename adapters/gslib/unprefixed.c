/* The Fortran calls under the names that Nekbone's copy of gslib gives them. They are weak, so
 * that a program may use the same names for something else. */
#include "handle.h"

#define WEAK __attribute__((weak))

static const int *checked(const int *dom) {
  REQUIRE(
      *dom == 1,
      "the datatype is %d, which differs between the copies of gslib that have no prefix; pass 1 "
      "(real*8), or call fgslib_gs_op, where 2 is integer and 3 is integer*8",
      *dom);
  return dom;
}

WEAK void gs_setup_(int *handle, const int64_t *ids, const int *n, const int *comm, const int *np) {
  fgslib_gs_setup_(handle, ids, n, comm, np);
}

WEAK void gs_free_(const int *handle) { fgslib_gs_free_(handle); }

WEAK void gs_op_(const int *handle, void *u, const int *dom, const int *op, const int *transpose) {
  fgslib_gs_op_(handle, u, checked(dom), op, transpose);
}

WEAK void gs_op_vec_(const int *handle, void *u, const int *n, const int *dom, const int *op,
                     const int *transpose) {
  fgslib_gs_op_vec_(handle, u, n, checked(dom), op, transpose);
}

WEAK void gs_op_many_(const int *handle, void *u1, void *u2, void *u3, void *u4, void *u5, void *u6,
                      const int *n, const int *dom, const int *op, const int *transpose) {
  fgslib_gs_op_many_(handle, u1, u2, u3, u4, u5, u6, n, checked(dom), op, transpose);
}

WEAK void gs_op_fields_(const int *handle, void *u, const int *stride, const int *n, const int *dom,
                        const int *op, const int *transpose) {
  fgslib_gs_op_fields_(handle, u, stride, n, checked(dom), op, transpose);
}
