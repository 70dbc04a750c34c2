/* Arrays in device memory, exchanged through copies on the host.
 *
 * Handing such a call to basic would need all ranks to agree, and they need not: PETSc takes an
 * empty rank's NULL array for host memory. So each rank copies for itself, through a basic forest
 * of its own, which knows PETSc's devices and streams. */
#include "forest.h"

enum { ROOTS, LEAVES, FETCHED };

/* A forest on this rank that links each listed position of one array to the same of another. */
static PetscErrorCode make_copier(PetscSF sf, PetscInt count, const PetscInt *listed,
                                  PetscSF *copier) {
  PetscInt *positions = NULL;
  PetscSFNode *roots = NULL;
  PetscFunctionBegin;
  PetscCall(PetscMalloc1(count, &positions));
  PetscCall(PetscArraycpy(positions, listed, count));
  PetscCall(PetscSortRemoveDupsInt(&count, positions));
  PetscCall(PetscMalloc1(count, &roots));
  for (PetscInt i = 0; i < count; i++) roots[i] = (PetscSFNode){0, positions[i]};
  PetscCall(forest_create_basic(sf, PETSC_COMM_SELF, copier));
  PetscCall(PetscSFSetGraph(*copier, count ? positions[count - 1] + 1 : 0, count, positions,
                            PETSC_OWN_POINTER, roots, PETSC_OWN_POINTER));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode make_copiers(PetscSF sf) {
  forest *f = sf->data;
  rank_count nranks = 0;
  const PetscInt *offsets = NULL, *roots = NULL;
  PetscFunctionBegin;
  PetscCall(forest_get_leaf_ranks(sf, &nranks, NULL, &offsets, &roots));
  PetscCall(make_copier(sf, offsets[nranks], roots, &f->root_copier));
  PetscCall(make_copier(sf, sf->nleaves, sf->rmine, &f->leaf_copier));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode copy(PetscSF copier, MPI_Datatype unit, PetscMemType from_memory,
                           const void *from, PetscMemType to_memory, void *to) {
  PetscFunctionBegin;
  PetscCall(PetscSFBcastWithMemTypeBegin(copier, unit, for_basic(from_memory), from,
                                         for_basic(to_memory), to, MPI_REPLACE));
  PetscCall(PetscSFBcastEnd(copier, unit, from, to, MPI_REPLACE));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscSF copier_of(const forest *f, int array) {
  return array == ROOTS ? f->root_copier : f->leaf_copier;
}

static PetscMemType memory_of(const exchange *x, int array) {
  return array == ROOTS ? x->root_memory : x->leaf_memory;
}

static void *data_of(const exchange *x, int array) {
  return array == ROOTS ? x->roots : array == LEAVES ? x->leaves : x->fetched;
}

static bool is_read(const exchange *x, int array) {
  return array == LEAVES ? x->kind != BCAST || x->op != MPI_REPLACE : array == ROOTS;
}

static bool is_written(const exchange *x, int array) {
  return array == ROOTS ? x->kind != BCAST : array == FETCHED || x->kind == BCAST;
}

PetscErrorCode staging_begin(PetscSF sf, pending *p, exchange *on_host) {
  forest *f = sf->data;
  const exchange *x = &p->exchange;
  MPI_Aint lower = 0, extent = 0;
  PetscFunctionBegin;
  if (!f->leaf_copier) PetscCall(make_copiers(sf));
  PetscCallMPI(MPI_Type_get_extent(x->unit, &lower, &extent));
  void **arrays[] = {&on_host->roots, &on_host->leaves, &on_host->fetched};
  for (int a = ROOTS; a <= FETCHED; a++) {
    if (!data_of(x, a) || PetscMemTypeHost(memory_of(x, a))) continue;
    const PetscInt entries = a == ROOTS ? sf->nroots : f->leaf_copier->nroots;
    PetscCall(PetscMalloc((size_t)entries * (size_t)extent, &p->host_copies[a]));
    *arrays[a] = p->host_copies[a];
    if (is_read(x, a) && entries > 0)
      PetscCall(copy(copier_of(f, a), x->unit, memory_of(x, a), data_of(x, a), PETSC_MEMTYPE_HOST,
                     p->host_copies[a]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode staging_copy_back(PetscSF sf, const pending *p, MPI_Datatype unit) {
  const exchange *x = &p->exchange;
  PetscFunctionBegin;
  for (int a = ROOTS; a <= FETCHED; a++)
    if (p->host_copies[a] && is_written(x, a))
      PetscCall(copy(copier_of(sf->data, a), unit, PETSC_MEMTYPE_HOST, p->host_copies[a],
                     memory_of(x, a), data_of(x, a)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode staging_free(pending *p) {
  PetscFunctionBegin;
  for (int a = ROOTS; a <= FETCHED; a++) PetscCall(PetscFree(p->host_copies[a]));
  PetscFunctionReturn(PETSC_SUCCESS);
}
