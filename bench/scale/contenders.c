/* Each library's best way of doing each kind of pattern. */
#include "scale.h"

#ifdef WITH_PETSC
#include "petsc_peer.h"
#endif

static double *leaf_values(const share *s) {
  return s->problem.values + (s->kind == SUM ? 0 : s->forest.nroots);
}

static bool prepare_seam(plan *p) { return p->ctx; }

static const char *create_seam(void *state) {
  plan *p = state;
  const mesh_points *points = &p->share->problem.points;
  const graph *g = &p->share->forest;
  switch (p->share->kind) {
  case ALL_REDUCE: return NULL;
  case GHOSTS:
    return failure_of(seam_sf_create(p->ctx, g->nroots, g->nleaves, NULL, g->roots, NULL, &p->sf));
  default: return failure_of(seam_gs_create(p->ctx, points->n, points->ids, "ids=gslib", &p->gs));
  }
}

static const char *run_seam(void *state) {
  plan *p = state;
  const problem *data = &p->share->problem;
  const seam_field values = {.data = data->values, .type = SEAM_F64};
  if (p->gs) return failure_of(seam_gs_apply(p->gs, SEAM_SUM, 1, &values, NULL));
  const seam_field ghosts = {.data = leaf_values(p->share), .type = SEAM_F64};
  if (p->sf) return failure_of(seam_sf_bcast(p->sf, SEAM_REPLACE, 1, &values, &ghosts, NULL));
  const seam_work work = {
      .in = data->values, .out = data->values, .count = data->points.n, .type = SEAM_F64};
  return failure_of(seam_allreduce(p->ctx, SEAM_SUM, 1, &work, NULL));
}

static void destroy_seam(plan *p) {
  if (p->gs) job_require_seam(seam_gs_destroy(&p->gs));
  if (p->sf) job_require_seam(seam_sf_destroy(&p->sf));
}

static bool prepare_pairwise(plan *p) {
  p->gslib.problem = &p->share->problem;
  return p->gslib.library && p->share->kind != ALL_REDUCE;
}

static bool prepare_crystal(plan *p) {
  p->gslib.crystal = true;
  return prepare_pairwise(p);
}

/* gslib's own choice tries this method only below this many shared ids. */
static bool prepare_all_reduce(plan *p) {
  p->gslib.all_reduce = true;
  return prepare_pairwise(p) && p->share->shared_ids < 100000;
}

static const char *create_gslib(void *p) { return gslib_create(&((plan *)p)->gslib); }
static const char *run_gslib(void *p) { return gslib_sum(&((plan *)p)->gslib); }
static void destroy_gslib(plan *p) { gslib_destroy(&p->gslib); }

#ifdef WITH_PETSC
static bool prepare_petsc(plan *p) {
  if (p->share->kind == ALL_REDUCE) return false;
  p->petsc = petsc_prepare(&p->share->forest);
  petsc_set_values(p->petsc, p->share->problem.values, leaf_values(p->share), 1);
  return true;
}

static const char *create_petsc(void *p) { return petsc_create(((plan *)p)->petsc); }

static const char *run_petsc(void *state) {
  plan *p = state;
  return p->share->kind == SUM ? petsc_reduce_then_bcast(p->petsc) : petsc_bcast(p->petsc);
}

static void destroy_petsc(plan *p) { petsc_free(p->petsc); }
#endif

static bool prepare_mpi(plan *p) { return p->share->kind == ALL_REDUCE; }

static const char *run_mpi(void *state) {
  const problem *data = &((plan *)state)->share->problem;
  MPI_Allreduce(MPI_IN_PLACE, data->values, (int)data->points.n, MPI_DOUBLE, MPI_SUM,
                MPI_COMM_WORLD);
  return NULL;
}

const method methods[] = {
    {"seam", prepare_seam, create_seam, run_seam, destroy_seam},
    {"gslib-pairwise", prepare_pairwise, create_gslib, run_gslib, destroy_gslib},
    {"gslib-crystal", prepare_crystal, create_gslib, run_gslib, destroy_gslib},
    {"gslib-allreduce", prepare_all_reduce, create_gslib, run_gslib, destroy_gslib},
#ifdef WITH_PETSC
    {"petscsf", prepare_petsc, create_petsc, run_petsc, destroy_petsc},
#endif
    {"mpi", prepare_mpi, NULL, run_mpi, NULL}};
const int nmethods = COUNT(methods);
