/* cmocka on many ranks, with a count of the calls that reach libseam. An adapter keeps a context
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

/* So far: exchanges completed, contexts made, calls of MPI_Comm_compare, values in MPI_Allreduce.
 */
extern int exchanges, contexts_made, comparisons, reduced_values;

/* Neither destroyed nor released. */
extern int plans, contexts;

/* Given to the latest seam_sf_create. */
extern char forest_options[256];

/* Made by the latest seam_gs_create. */
extern const seam_gs *latest_gs;

/* Each test also fails unless Seam carried an exchange in it. */
#define TEST(name) static void name(__attribute__((unused)) void **state)
#define LISTED(name) cmocka_unit_test(name)
int run_suite(const struct CMUnitTest *tests, int count);

/* A number below `bound` that depends only on the other arguments. */
int draw(int seed, int of_rank, int index, int bound);

#endif
