/* The binary interface of gslib's gs.o, as gslib builds it by default: 32-bit local integers,
 * 64-bit ids, and the prefixes gslib_ and fgslib_. Clients go on including gslib's own headers. */
#ifndef SEAM_GSLIB_ABI_H
#define SEAM_GSLIB_ABI_H

#include <seam.h>

typedef struct {
  unsigned id, np;
  MPI_Comm c;
} gslib_comm;

typedef struct gs_data gs_data; /* begins with a gslib_comm */

enum { GS_DOUBLE, GS_FLOAT, GS_INT, GS_LONG, GS_LONG_LONG, GS_DOMAINS };
enum { GS_ADD, GS_MUL, GS_MIN, GS_MAX, GS_BPR, GS_OPS };
enum { GS_AUTO, GS_PAIRWISE, GS_CRYSTAL_ROUTER, GS_ALL_REDUCE, GS_METHODS };

SEAM_API gs_data *gslib_gs_setup(const int64_t *ids, unsigned n, const gslib_comm *comm, int unique,
                                 int method, int verbose);
SEAM_API void gslib_gs_free(gs_data *handle);
SEAM_API void gslib_gs_unique(int64_t *ids, unsigned n, const gslib_comm *comm);
SEAM_API gs_data *gslib_gs_hf2c(int handle);
SEAM_API void gslib_pw_data_nmsg(gs_data *handle, int *count);
SEAM_API void gslib_pw_data_size(gs_data *handle, int *sizes);

/* `buffer` is gslib's scratch space, which Seam has no use for. */
SEAM_API void gslib_gs(void *u, int dom, int op, unsigned transpose, gs_data *handle, void *buffer);
SEAM_API void gslib_gs_vec(void *u, unsigned vn, int dom, int op, unsigned transpose,
                           gs_data *handle, void *buffer);
SEAM_API void gslib_gs_many(void *const *u, unsigned vn, int dom, int op, unsigned transpose,
                            gs_data *handle, void *buffer);
SEAM_API void gslib_igs(void *u, int dom, int op, unsigned transpose, gs_data *handle, void *buffer,
                        int *ticket);
SEAM_API void gslib_igs_vec(void *u, unsigned vn, int dom, int op, unsigned transpose,
                            gs_data *handle, void *buffer, int *ticket);
SEAM_API void gslib_igs_many(void *const *u, unsigned vn, int dom, int op, unsigned transpose,
                             gs_data *handle, void *buffer, int *ticket);
SEAM_API void gslib_gs_wait(int ticket);

/* Fortran numbers its datatypes (real*8, integer, integer*8) and its operations from 1. */
SEAM_API void fgslib_gs_setup_(int *handle, const int64_t *ids, const int *n, const int *comm,
                               const int *np);
SEAM_API void fgslib_gs_setup_pick_(int *handle, const int64_t *ids, const int *n, const int *comm,
                                    const int *np, const int *method);
SEAM_API void fgslib_gs_free_(const int *handle);
SEAM_API void fgslib_gs_unique_(int64_t *ids, const int *n, const int *comm, const int *np);
SEAM_API void fgslib_gs_op_(const int *handle, void *u, const int *dom, const int *op,
                            const int *transpose);
SEAM_API void fgslib_gs_op_vec_(const int *handle, void *u, const int *n, const int *dom,
                                const int *op, const int *transpose);
SEAM_API void fgslib_gs_op_many_(const int *handle, void *u1, void *u2, void *u3, void *u4,
                                 void *u5, void *u6, const int *n, const int *dom, const int *op,
                                 const int *transpose);
SEAM_API void fgslib_gs_op_fields_(const int *handle, void *u, const int *stride, const int *n,
                                   const int *dom, const int *op, const int *transpose);
SEAM_API void fgslib_igs_op_(const int *handle, void *u, const int *dom, const int *op,
                             const int *transpose, int *ticket);
SEAM_API void fgslib_igs_op_vec_(const int *handle, void *u, const int *n, const int *dom,
                                 const int *op, const int *transpose, int *ticket);
SEAM_API void fgslib_igs_op_many_(const int *handle, void *u1, void *u2, void *u3, void *u4,
                                  void *u5, void *u6, const int *n, const int *dom, const int *op,
                                  const int *transpose, int *ticket);
SEAM_API void fgslib_gs_op_wait_(const int *ticket);

/* Nekbone's copy of gslib has no Fortran prefix. */
SEAM_API __typeof__(fgslib_gs_setup_) gs_setup_;
SEAM_API __typeof__(fgslib_gs_free_) gs_free_;
SEAM_API __typeof__(fgslib_gs_op_) gs_op_;
SEAM_API __typeof__(fgslib_gs_op_vec_) gs_op_vec_;
SEAM_API __typeof__(fgslib_gs_op_many_) gs_op_many_;
SEAM_API __typeof__(fgslib_gs_op_fields_) gs_op_fields_;

#endif
