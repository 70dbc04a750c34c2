/* cmocka on many ranks. A failed assertion aborts its process, so the launcher ends the others.
 * Every test also fails if it leaves memory or an MPI object of Seam's behind.
 * A test program takes a pattern for the tests to run: `mpirun -n 3 ./conformance '*fetch*'`. */
#ifndef SEAM_TEST_HARNESS_H
#define SEAM_TEST_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <oracle.h>
#include <seam.h>

extern int world_rank, world_size;

/* Defines a test that runs in jobs of `least` to `most` ranks. */
#define TEST_ON(least, most, name)                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) {                                      \
    add_test(#name, name, least, most);                                                            \
  }                                                                                                \
  static void name(void)
#define TEST(name) TEST_ON(1, 8, name)

void add_test(const char *name, void (*body)(void), int least, int most);

/* Starts MPI, runs the tests and ends MPI. */
int run_all_tests(int argc, char **argv, int thread_level);

/* Says what the test is trying now; shown if it fails. */
__attribute__((format(printf, 1, 2))) void trying(const char *format, ...);

#define assert_status(call, expected) check_status(call, expected, #call, __FILE__, __LINE__)
#define assert_ok(call) assert_status(call, SEAM_OK)
void check_status(seam_status got, seam_status expected, const char *call, const char *file,
                  int line);

#define assert_oracle(verdict)                                                                     \
  _assert_true(verdict, oracle_failure(), __FILE__, __LINE__) /* the text is a fixed buffer */
#define assert_error_mentions(text)                                                                \
  _assert_true(strstr(seam_last_error(), text) != NULL, seam_last_error(), __FILE__, __LINE__)

/* Collective over the world. */
void assert_same_on_all_ranks(const void *data, size_t bytes);

/* Collective. The last error is the same on all ranks, and contains `text`. */
#define assert_all_ranks_say(text)                                                                 \
  (assert_error_mentions(text), assert_same_on_all_ranks(padded_last_error(), ERROR_BYTES))
enum { ERROR_BYTES = 2048 };
const char *padded_last_error(void);

void pause_ms(int milliseconds);

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define NEW(type, count) ((type *)oracle_alloc(count, sizeof(type)))
#define F64(array) (&(seam_field){.data = (array), .type = SEAM_F64})
#define I64(array) (&(seam_field){.data = (array), .type = SEAM_I64})

#endif
