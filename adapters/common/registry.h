/* Gives plans the life cycle that gslib's and PETSc's clients expect.
 *
 * Those clients have no context, duplicate communicators freely, and free their objects in any
 * order on each rank, or never. So all communicators with the same ranks share one context, and a
 * plan is only marked when its owner frees it. Once every rank has marked it, the next creation
 * on those ranks destroys it. MPI_Finalize destroys all that are left, marked or not. */
#ifndef SEAM_ADAPTERS_REGISTRY_H
#define SEAM_ADAPTERS_REGISTRY_H

#include <seam.h>

typedef struct registry registry;

/* Its owner creates one of the two plans in it, or neither. After MPI_Finalize both are NULL. */
typedef struct registered_plan {
  seam_gs *gs;
  seam_sf *sf;
  seam_ctx *ctx;
  MPI_Comm comm; /* has the plan's ranks, and lives until MPI_Finalize */
  registry *home;
  bool retired;
  struct registered_plan *older, *newer;
} registered_plan;

/* Collective. Returns NULL, or on every rank the cause of a failure. */
const char *seam_registry_add(MPI_Comm comm, registered_plan **plan);

/* Waits for nobody, and may follow MPI_Finalize. Sets *plan to NULL. */
void seam_registry_retire(registered_plan **plan);

#endif
