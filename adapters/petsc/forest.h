/* The state of a PetscSF of type seam. */
#ifndef SEAM_PETSC_FOREST_H
#define SEAM_PETSC_FOREST_H

#include "registry.h"

#include <petsc/private/sfimpl.h>

#if PETSC_VERSION_LT(3, 19, 0)
#define PETSC_SUCCESS 0
#endif

#define PETSCSFSEAM "seam"

#define CHECK_SEAM(call)                                                                           \
  PetscCheck((call) == SEAM_OK, PETSC_COMM_SELF, PETSC_ERR_LIB, "Seam: %s", seam_last_error())

/* PetscInt in older versions, PetscMPIInt in newer. */
typedef __typeof__(((PetscSF)NULL)->nranks) rank_count;

typedef enum { BCAST, REDUCE, FETCH } exchange_kind;

/* What PETSc passes to both halves of an exchange, and all that tells one from another. */
typedef struct {
  exchange_kind kind;
  MPI_Datatype unit;
  MPI_Op op;
  void *roots, *leaves, *fetched;
  PetscMemType root_memory, leaf_memory; /* given to the first half only */
} exchange;

typedef struct pending {
  exchange exchange;
  seam_request *request; /* NULL if the fallback has it */
  void *host_copies[3];  /* of the roots, leaves and fetched values, if those are on a device */
  struct pending *next;
} pending;

/* What a broadcast sends to other ranks, or receives from them. */
typedef struct {
  PetscLogDouble messages, entries;
} traffic;

typedef struct {
  registered_plan plan;
  PetscSF fallback;                 /* a basic copy, made for the first operation that Seam lacks */
  PetscSF root_copier, leaf_copier; /* see staging.c */
  traffic of_roots, of_leaves;
  pending *oldest, *newest; /* the exchanges that have begun and not ended */
  pending first;            /* serves when no other is pending, and so spares an allocation */
  PetscInt64 on_seam, on_basic;
  struct {
    PetscMPIInt count, *ranks;
    PetscInt *offsets, *roots;
  } leaf_ranks; /* made on first use */
} forest;

/* A PETSc that was built for no device has only host memory, whatever a caller says. */
static inline PetscMemType for_basic(PetscMemType memory) {
  return PetscDefined(HAVE_DEVICE) ? memory : PETSC_MEMTYPE_HOST;
}

/* An empty basic forest with the settings of `like`, whose calls are not logged. */
PetscErrorCode forest_create_basic(PetscSF like, MPI_Comm comm, PetscSF *basic);

/* Fills in the begin and end of each exchange. */
void forest_set_exchanges(PetscSF sf);

PetscErrorCode forest_list_root_ranks(PetscSF sf, const seam_plan_info *info);
PetscErrorCode forest_get_leaf_ranks(PetscSF sf, rank_count *count, const PetscMPIInt **ranks,
                                     const PetscInt **offsets, const PetscInt **roots);

/* Replaces the device arrays in `on_host` with copies, which `p` owns. */
PetscErrorCode staging_begin(PetscSF sf, pending *p, exchange *on_host);
PetscErrorCode staging_copy_back(PetscSF sf, const pending *p, MPI_Datatype unit);
PetscErrorCode staging_free(pending *p);

#endif
