/* The plug-in's reading of datatypes, compiled as for a PETSc in quad precision. */
#include "suite.h"

#include <petscsys.h>

static MPI_Datatype quad, complex_quad;
static MPI_Op quad_sum;

#undef PETSC_HAVE_REAL___FLOAT128
#undef MPIU_SUM
#define PETSC_HAVE_REAL___FLOAT128 1
#define PETSC_USE_REAL___FLOAT128 1
#define MPIU___FLOAT128 quad
#define MPIU___COMPLEX128 complex_quad
#define MPIU_SUM quad_sum

#include "unit.c" // NOLINT(bugprone-suspicious-include)

static void never_called(void *in, void *inout, int *count, MPI_Datatype *unit) {
  (void)in, (void)inout, (void)count, (void)unit;
  fail();
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Datatype block, copy;
  MPI_Type_contiguous(2, MPI_DOUBLE, &quad);
  MPI_Type_contiguous(4, MPI_DOUBLE, &complex_quad);
  MPI_Type_contiguous(3, quad, &block);
  MPI_Type_dup(quad, &copy);
  MPI_Op_create(never_called, true, &quad_sum);
  MPI_Datatype units[] = {quad, complex_quad, block, copy};
  const int bytes[] = {16, 32, 48, 16};
  seam_field field;
  seam_op op;
  for (int i = 0; i < COUNT(units); i++) {
    assert_false(unit_translate(units[i], MPIU_SUM, &field, &op));
    assert_false(unit_translate(units[i], MPI_SUM, &field, &op));
    assert_false(unit_translate(units[i], MPI_MAX, &field, &op));
    assert_true(unit_translate(units[i], MPI_REPLACE, &field, &op));
    assert_true(field.type == SEAM_OPAQUE && field.size == bytes[i]);
  }
  assert_true(unit_translate(MPI_DOUBLE, MPI_SUM, &field, &op) && field.type == SEAM_F64);
  for (int i = 0; i < COUNT(units); i++) MPI_Type_free(&units[i]);
  MPI_Op_free(&quad_sum);
  return MPI_Finalize();
}
