#include "petsc_peer.h"

#include "job.h"

#include <petscsf.h>
#include <stdlib.h>

struct petsc_forest {
  PetscSF sf;
  bool on_seam;
  PetscInt nroots, nleaves;
  PetscInt *leaves;
  PetscSFNode *roots;
  MPI_Datatype unit;
  MPI_Op op;
  bool owns_unit;
  void *root_values, *leaf_values;
};

static const char *failure_if(bool failed) { return failed ? "PETSc reported an error" : NULL; }

/* As in any real program, something keeps PETSc from duplicating the communicator for each forest.
 */
static MPI_Comm held;

void petsc_start(void) {
  /* Its signal handler would report a closed pipe, or a crash elsewhere, as PETSc's fault. */
  job_require(!PetscInitializeNoArguments() && !PetscPopSignalHandler(), "PETSc did not start");
  job_require(!PetscCommDuplicate(PETSC_COMM_WORLD, &held, NULL), "PETSc did not start");
  job_print("PETSc %d.%d.%d\n", PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR, PETSC_VERSION_SUBMINOR);
}

void petsc_finish(void) {
  job_require(!PetscCommDestroy(&held) && !PetscFinalize(), "PETSc did not finish");
}

petsc_forest *petsc_prepare(const graph *g) {
  petsc_forest *f = job_allocate(1, sizeof *f);
  *f = (petsc_forest){.nroots = (PetscInt)g->nroots,
                      .nleaves = (PetscInt)g->nleaves,
                      .leaves = g->leaves ? job_allocate(g->nleaves, sizeof(PetscInt)) : NULL,
                      .roots = job_allocate(g->nleaves, sizeof(PetscSFNode)),
                      .unit = MPI_DOUBLE,
                      .op = MPI_SUM};
  for (int64_t i = 0; i < g->nleaves; i++) {
    if (g->leaves) f->leaves[i] = (PetscInt)g->leaves[i];
    f->roots[i] = (PetscSFNode){.rank = g->roots[i].rank, .index = (PetscInt)g->roots[i].index};
  }
  return f;
}

petsc_forest *petsc_gather_scatter(const mesh_points *points) {
  graph g = graph_of_points(points);
  petsc_forest *f = petsc_prepare(&g);
  graph_free(&g);
  job_require(!petsc_create(f), "PETSc could not create a forest");
  return f;
}

static void set_unit(petsc_forest *f, MPI_Datatype type, int components) {
  f->unit = type;
  f->owns_unit = components > 1;
  if (!f->owns_unit) return;
  MPI_Type_contiguous(components, type, &f->unit);
  MPI_Type_commit(&f->unit);
}

void petsc_set_values(petsc_forest *f, double *roots, double *leaves, int components) {
  f->root_values = roots;
  f->leaf_values = leaves;
  set_unit(f, MPI_DOUBLE, components);
}

static MPI_Datatype unit_of(seam_type type) {
  switch (type) {
  case SEAM_F64: return MPI_DOUBLE;
  case SEAM_I32: return MPI_INT;
  case SEAM_U8: return MPI_UNSIGNED_CHAR;
  case SEAM_I32_I32: return MPI_2INT;
  default: return MPI_DATATYPE_NULL;
  }
}

bool petsc_has_kernel(seam_type type) { return unit_of(type) != MPI_DATATYPE_NULL; }

void petsc_set_fold(petsc_forest *f, const seam_field *values, seam_op op) {
  const MPI_Op ops[] = {[SEAM_SUM] = MPI_SUM,  [SEAM_PROD] = MPI_PROD,     [SEAM_MIN] = MPI_MIN,
                        [SEAM_MAX] = MPI_MAX,  [SEAM_MAXLOC] = MPI_MAXLOC, [SEAM_LOR] = MPI_LOR,
                        [SEAM_BAND] = MPI_BAND};
  f->root_values = f->leaf_values = values->data;
  f->op = ops[op];
  set_unit(f, unit_of(values->type), values->components);
}

void petsc_choose_seam(petsc_forest *f) {
  job_require(!PetscDLLibraryAppend(PETSC_COMM_WORLD, &PetscDLLibrariesLoaded, PLUG_IN_PATH),
              "PETSc could not load %s", PLUG_IN_PATH);
  f->on_seam = true;
}

void petsc_free(petsc_forest *f) {
  job_require(!petsc_destroy(f), "PETSc could not destroy a forest");
  if (f->owns_unit) MPI_Type_free(&f->unit);
  free(f->leaves);
  free(f->roots);
  free(f);
}

const char *petsc_create(void *forest) {
  petsc_forest *f = forest;
  return failure_if(PetscSFCreate(PETSC_COMM_WORLD, &f->sf) ||
                    (getenv("PETSC_OPTIONS") && PetscSFSetFromOptions(f->sf)) ||
                    (f->on_seam && PetscSFSetType(f->sf, "seam")) ||
                    PetscSFSetGraph(f->sf, f->nroots, f->nleaves, f->leaves, PETSC_USE_POINTER,
                                    f->roots, PETSC_USE_POINTER) ||
                    PetscSFSetUp(f->sf));
}

const char *petsc_destroy(void *forest) {
  return failure_if(PetscSFDestroy(&((petsc_forest *)forest)->sf));
}

static bool bcast_fails(petsc_forest *f) {
  return PetscSFBcastBegin(f->sf, f->unit, f->root_values, f->leaf_values, MPI_REPLACE) ||
         PetscSFBcastEnd(f->sf, f->unit, f->root_values, f->leaf_values, MPI_REPLACE);
}

static bool reduce_fails(petsc_forest *f) {
  return PetscSFReduceBegin(f->sf, f->unit, f->leaf_values, f->root_values, f->op) ||
         PetscSFReduceEnd(f->sf, f->unit, f->leaf_values, f->root_values, f->op);
}

const char *petsc_bcast(void *forest) { return failure_if(bcast_fails(forest)); }

const char *petsc_bcast_then_reduce(void *forest) {
  return failure_if(bcast_fails(forest) || reduce_fails(forest));
}

const char *petsc_reduce_then_bcast(void *forest) {
  return failure_if(reduce_fails(forest) || bcast_fails(forest));
}
