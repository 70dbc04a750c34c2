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

typedef enum { BCAST, REDUCE, FETCH } exchange_kind;

/* What PETSc passes to both halves of an exchange, and all that tells one from another. */
typedef struct {
  exchange_kind kind;
  MPI_Datatype unit;
  MPI_Op op;
  const void *roots, *leaves;
  void *fetched;
} exchange;

typedef struct {
  exchange exchange;
  seam_request *request; /* NULL if the fallback has it */
} pending;

/* What a broadcast sends to other ranks, or receives from them. */
typedef struct {
  PetscLogDouble messages, entries;
} traffic;

typedef struct {
  registered_plan *plan;
  PetscSF fallback; /* a basic twin, made for the first operation that Seam lacks */
  traffic of_roots, of_leaves;
  pending *pending; /* oldest first */
  size_t npending, capacity;
  PetscInt64 carried, handed_over;
  struct {
    PetscMPIInt count, *ranks;
    PetscInt *offsets, *roots;
  } leaf_ranks; /* made on first use */
} forest;

/* Fills in the begin and end of each exchange. */
void forest_set_exchanges(PetscSF sf);

/* Makes `sf` basic, also where untyped forests become seam. */
PetscErrorCode forest_make_basic(PetscSF sf);

#endif
