/* Assertions that the mesh tests share. */
#ifndef SEAM_TESTS_MESH_CHECKS_H
#define SEAM_TESTS_MESH_CHECKS_H

#include "mesh.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

mesh open_mesh(const char *spec);
mesh_points number_all(const mesh *m, int order);

/* Opening must fail with a message that contains `cause`. */
void assert_refused(const char *spec, const char *cause);

/* Interpolates values at an element's corners to its i-th point, times order^dimension. */
uint64_t interpolate(const uint64_t *corner_values, int dimension, int order, int64_t i);

/* Two points must have one id exactly when they have one place. Frees `places`. */
void assert_ids_match_places(const mesh_points *points, uint64_t *places);

#endif
