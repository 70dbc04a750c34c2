/* cmocka on many ranks, with a count of the calls that reach libseam. An adapter keeps its contexts
 * until MPI ends, so these tests cannot use the harness, which allows nothing to outlive a test. */
#ifndef SEAM_TEST_ADAPTERS_SUITE_H
#define SEAM_TEST_ADAPTERS_SUITE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <seam.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { MAX_RANKS = 8 };

extern int rank, size;

/* Completed by libseam so far, and alive in it now. */
extern int exchanges, plans, contexts;

/* Each test also fails unless Seam carried an exchange in it. */
#define TEST(name) static void name(__attribute__((unused)) void **state)
#define LISTED(name) cmocka_unit_test(name)
int run_suite(const struct CMUnitTest *tests, int count);

/* A number below `bound` that depends only on the other arguments. */
int draw(int seed, int of_rank, int index, int bound);

#endif
