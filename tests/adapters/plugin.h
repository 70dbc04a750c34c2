/* The tests of the PETSc plug-in. They run under -sf_type seam, and compare with the type basic. */
#ifndef SEAM_TEST_ADAPTERS_PLUGIN_H
#define SEAM_TEST_ADAPTERS_PLUGIN_H

#include "suite.h"

#include <petscsf.h>

#define OK(call) assert_int_equal(call, 0)

/* The statement makes Seam carry exactly `count` exchanges. */
#define assert_carries(count, statement)                                                           \
  do {                                                                                             \
    const int before = exchanges;                                                                  \
    statement;                                                                                     \
    assert_int_equal(exchanges - before, count);                                                   \
  } while (0)

static inline void assert_type(PetscSF sf, const char *expected) {
  PetscSFType type = NULL;
  OK(PetscSFGetType(sf, &type));
  assert_string_equal(type, expected);
}

#endif
