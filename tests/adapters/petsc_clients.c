/* PETSc's users of forests: scatters, matrices and meshes. */
#include "plugin.h"

#include <petscdmda.h>
#include <petscdmplex.h>

static void assert_entries(Vec v, PetscScalar (*expected)(PetscInt index)) {
  const PetscScalar *entries = NULL;
  PetscInt n = 0;
  OK(VecGetLocalSize(v, &n));
  OK(VecGetArrayRead(v, &entries));
  for (PetscInt i = 0; i < n; i++) assert_true(entries[i] == expected(i));
  OK(VecRestoreArrayRead(v, &entries));
}

static void number_entries(Vec v) {
  PetscInt first = 0, end = 0;
  OK(VecGetOwnershipRange(v, &first, &end));
  for (PetscInt i = first; i < end; i++) OK(VecSetValue(v, i, i, INSERT_VALUES));
  OK(VecAssemblyBegin(v));
  OK(VecAssemblyEnd(v));
}

/* Block 0 gets the first and the last block of 2 * size, and block 1 gets block 1. */
static PetscScalar scattered(PetscInt i) { return i < 3 ? 2 * i + 3 * (2 * size - 1) : i; }

TEST(a_scatter_of_blocks_may_list_a_leaf_twice) {
  Vec x, y;
  IS from, to;
  VecScatter scatter;
  OK(VecCreateMPI(PETSC_COMM_WORLD, 6, PETSC_DETERMINE, &x));
  OK(VecCreateSeq(PETSC_COMM_SELF, 6, &y));
  number_entries(x);
  OK(VecSet(y, 0));
  const PetscInt sources[] = {0, 1, 2 * size - 1}, destinations[] = {0, 1, 0};
  OK(ISCreateBlock(PETSC_COMM_SELF, 3, 3, sources, PETSC_COPY_VALUES, &from));
  OK(ISCreateBlock(PETSC_COMM_SELF, 3, 3, destinations, PETSC_COPY_VALUES, &to));
  OK(VecScatterCreate(x, from, y, to, &scatter));
  OK(VecScatterBegin(scatter, x, y, ADD_VALUES, SCATTER_FORWARD));
  assert_carries(1, OK(VecScatterEnd(scatter, x, y, ADD_VALUES, SCATTER_FORWARD)));
  assert_entries(y, scattered);
  OK(VecScatterDestroy(&scatter) || ISDestroy(&from) || ISDestroy(&to));
  OK(VecDestroy(&x) || VecDestroy(&y));
}

enum { POINTS = 5 };

static DM make_ring(void) {
  DM da;
  OK(DMDACreate1d(PETSC_COMM_WORLD, DM_BOUNDARY_PERIODIC, POINTS * size, 1, 1, NULL, &da));
  OK(DMSetUp(da));
  return da;
}

static PetscScalar with_ghosts(PetscInt i) {
  return (POINTS * (rank + size) + i - 1) % (POINTS * size);
}

TEST(a_dmda_updates_ghosts_from_global_and_from_local_vectors) {
  DM da = make_ring();
  Vec global, local;
  OK(DMCreateGlobalVector(da, &global));
  OK(DMCreateLocalVector(da, &local));
  number_entries(global);
  assert_carries(1, OK(DMGlobalToLocal(da, global, INSERT_VALUES, local)));
  assert_entries(local, with_ghosts);
  OK(VecSetValue(local, 0, -1, INSERT_VALUES) || VecSetValue(local, POINTS + 1, -1, INSERT_VALUES));
  OK(VecAssemblyBegin(local) || VecAssemblyEnd(local));
  /* PETSc remaps a copy of the scatter, which is therefore basic. */
  OK(DMLocalToLocalBegin(da, local, INSERT_VALUES, local));
  assert_carries(0, OK(DMLocalToLocalEnd(da, local, INSERT_VALUES, local)));
  assert_entries(local, with_ghosts);
  OK(VecDestroy(&global) || VecDestroy(&local) || DMDestroy(&da));
}

TEST(matrix_products_agree_with_two_multiplications) {
  DM da = make_ring();
  Mat a, square;
  Vec x = NULL, once = NULL, twice = NULL;
  OK(DMCreateMatrix(da, &a));
  for (PetscInt i = 1; i <= POINTS; i++)
    OK(MatSetValuesLocal(a, 1, &i, 3, (PetscInt[]){i - 1, i, i + 1}, (PetscScalar[]){1, i, rank},
                         INSERT_VALUES));
  OK(MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY) || MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY));
  OK(MatMatMult(a, a, MAT_INITIAL_MATRIX, 2, &square));
  OK(DMCreateGlobalVector(da, &x) || VecDuplicate(x, &once) || VecDuplicate(x, &twice));
  number_entries(x);
  assert_carries(2, OK(MatMultTranspose(a, x, once) || MatMultTranspose(a, once, twice)));
  assert_carries(1, OK(MatMultTranspose(square, x, once)));
  PetscBool equal = PETSC_FALSE;
  OK(VecEqual(once, twice, &equal));
  assert_true(equal);
  OK(VecDestroy(&x) || VecDestroy(&once) || VecDestroy(&twice));
  OK(MatDestroy(&a) || MatDestroy(&square) || DMDestroy(&da));
}

static PetscScalar one(PetscInt i) { return (void)i, 1; }

/* Some versions give the forest of a DMPlex's section no type, whatever -sf_type says. */
TEST(a_dmplex_is_distributed_and_its_section_reaches_seam_on_request) {
  DM dm;
  PetscSection section;
  PetscSF sf = NULL;
  Vec global = NULL, local = NULL;
  PetscInt first = 0, end = 0;
  PetscBool untyped = PETSC_FALSE, carried = PETSC_FALSE;
  OK(PetscOptionsInsertString(NULL, "-dm_plex_simplex 0 -dm_plex_box_faces 4,4"));
  OK(DMCreate(PETSC_COMM_WORLD, &dm) || DMSetType(dm, DMPLEX) || DMSetFromOptions(dm));
  OK(PetscSectionCreate(PETSC_COMM_WORLD, &section) || DMPlexGetDepthStratum(dm, 0, &first, &end));
  OK(PetscSectionSetChart(section, first, end));
  for (PetscInt p = first; p < end; p++) OK(PetscSectionSetDof(section, p, 1));
  OK(PetscSectionSetUp(section) || DMSetLocalSection(dm, section));
  OK(DMCreateGlobalVector(dm, &global) || DMCreateLocalVector(dm, &local));
  OK(VecSet(global, 1) || VecSet(local, 0) || DMGetSectionSF(dm, &sf) || PetscSFSetUp(sf));
  OK(PetscOptionsHasName(NULL, NULL, "-sf_seam_untyped", &untyped));
  OK(PetscObjectTypeCompare((PetscObject)sf, "seam", &carried));
  if (untyped || PETSC_VERSION_LT(3, 19, 0)) assert_true(carried);
  if (!untyped && PETSC_VERSION_GE(3, 26, 0)) assert_false(carried);
  assert_carries(carried, OK(DMGlobalToLocal(dm, global, INSERT_VALUES, local)));
  assert_entries(local, one);
  OK(VecDestroy(&global) || VecDestroy(&local) || PetscSectionDestroy(&section) || DMDestroy(&dm));
}

static void assert_type_after_use(const char *named, const char *expected) {
  PetscSF sf;
  int got = -1;
  OK(PetscSFCreate(PETSC_COMM_WORLD, &sf) || (named && PetscSFSetType(sf, named)));
  OK(PetscObjectSetName((PetscObject)sf, "last rank's \"number\""));
  OK(PetscSFSetGraph(sf, 1, 1, NULL, PETSC_COPY_VALUES, &(PetscSFNode){size - 1, 0},
                     PETSC_COPY_VALUES));
  OK(PetscSFBcastBegin(sf, MPI_INT, &rank, &got, MPI_REPLACE));
  OK(PetscSFBcastEnd(sf, MPI_INT, &rank, &got, MPI_REPLACE));
  assert_int_equal(got, size - 1);
  assert_type(sf, expected);
  OK(PetscSFDestroy(&sf));
}

TEST(only_untyped_forests_are_claimed_and_only_on_request) {
  PetscBool untyped = PETSC_FALSE;
  OK(PetscOptionsHasName(NULL, NULL, "-sf_seam_untyped", &untyped));
  assert_type_after_use(NULL, untyped ? "seam" : PETSCSFBASIC);
  assert_type_after_use(PETSCSFBASIC, PETSCSFBASIC);
  assert_type_after_use("seam", "seam");
  assert_non_null(strstr(forest_options, "name=\"last rank's \" "));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      LISTED(a_scatter_of_blocks_may_list_a_leaf_twice),
      LISTED(a_dmda_updates_ghosts_from_global_and_from_local_vectors),
      LISTED(matrix_products_agree_with_two_multiplications),
      LISTED(a_dmplex_is_distributed_and_its_section_reaches_seam_on_request),
      LISTED(only_untyped_forests_are_claimed_and_only_on_request)};
  OK(PetscInitialize(&argc, &argv, NULL, NULL));
  run_suite(tests, COUNT(tests));
  OK(PetscFinalize());
  assert_int_equal(plans, 0);
  return 0;
}
