/* PetscSF as a contender. PETSC_OPTIONS in the environment reaches it, as in -sf_type neighbor. */
#ifndef SEAM_BENCH_PETSC_PEER_H
#define SEAM_BENCH_PETSC_PEER_H

#include "graphs.h"

typedef struct petsc_forest petsc_forest;

/* These are collective, and a failure ends the job. */
void petsc_start(void);
void petsc_finish(void);

/* Puts the graph in PETSc's form, which petsc_create then uses without copying. */
petsc_forest *petsc_prepare(const graph *g);
petsc_forest *petsc_gather_scatter(const mesh_points *points); /* created, in its best form */
void petsc_set_values(petsc_forest *f, double *roots, double *leaves, int components);
bool petsc_has_kernel(seam_type type); /* else it would call MPI_Reduce_local for each leaf */
void petsc_set_fold(petsc_forest *f, const seam_field *values,
                    seam_op op);         /* one array, in place */
void petsc_choose_seam(petsc_forest *f); /* loads the plug-in; call it before petsc_create */
void petsc_free(petsc_forest *f);

const char *petsc_create(void *forest);
const char *petsc_destroy(void *forest);

/* The broadcast replaces, and the reduction sums. */
const char *petsc_bcast(void *forest);
const char *petsc_bcast_then_reduce(void *forest);
const char *petsc_reduce_then_bcast(void *forest);

#endif
