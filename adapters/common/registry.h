/* Contexts for gslib's and PETSc's clients, who have none.
 *
 * Those clients duplicate communicators freely, and free their objects in any order on each rank,
 * or never. So all communicators with the same ranks share one context, and plans are released.
 * Destroying a context is collective: one without plans goes in a later set-up that all its ranks
 * take part in. MPI_Finalize ends what is left. */
#ifndef SEAM_ADAPTERS_REGISTRY_H
#define SEAM_ADAPTERS_REGISTRY_H

#include <seam.h>

/* Part of its owner, who creates one of the two plans in it. After MPI_Finalize both are NULL. */
typedef struct registered_plan {
  seam_gs *gs;
  seam_sf *sf;
  seam_ctx *ctx;
  MPI_Comm comm;                        /* has the plan's ranks, and lives as long as the plan */
  struct registered_plan *next, **link; /* in its context's list; `link` points at this one */
} registered_plan;

/* Collective. Sets the context and the communicator of a zeroed plan. Fails on all ranks or none.
 */
seam_status seam_registry_add(MPI_Comm comm, registered_plan *plan);

/* Waits for nobody, and may follow MPI_Finalize. Zeroes the plan, which may be zero already. */
void seam_registry_release(registered_plan *plan);

#endif
