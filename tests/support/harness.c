#include "harness.h"

#include "settings.h"
#include "watch.h"

#include <fnmatch.h>
#include <runtimes.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { MAX_TESTS = 256, HANG_SECONDS = 400 };

typedef struct {
  const char *name;
  void (*body)(void);
  int least, most;
} test;

int world_rank, world_size;

static test tests[MAX_TESTS];
static int ntests;
static char attempt[256];
static const char *running = "";
static const test *last_test;

void add_test(const char *name, void (*body)(void), int least, int most) {
  if (ntests == MAX_TESTS) abort();
  tests[ntests++] = (test){name, body, least, most};
}

void trying(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(attempt, sizeof attempt, format, arguments);
  va_end(arguments);
}

void check_status(seam_status got, seam_status expected, const char *call, const char *file,
                  int line) {
  if (got == expected) return;
  print_error("%s\n  gave %s, not %s; the last error is: %s\n", call, seam_status_name(got),
              seam_status_name(expected), seam_last_error());
  _fail(file, line);
}

void assert_same_on_all_ranks(const void *data, size_t bytes) {
  char *first = NEW(char, (int64_t)bytes);
  memcpy(first, data, bytes);
  MPI_Bcast(first, (int)bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
  assert_memory_equal(data, first, bytes);
  free(first);
}

const char *padded_last_error(void) {
  static char text[ERROR_BYTES];
  return strncpy(text, seam_last_error(), sizeof text - 1);
}

void pause_ms(int milliseconds) {
  nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000L}, NULL);
}

// NOLINTBEGIN(bugprone-signal-handler): the process has failed already
static void say_where(int signal_number) {
  dprintf(STDERR_FILENO, "\n[  FAILED  ] %s%s on rank %d of %d, with \"%s\": %s\n", running,
          signal_number == SIGALRM ? " hung" : "", world_rank, world_size, current_setting(),
          attempt);
  _exit(EXIT_FAILURE);
}
// NOLINTEND(bugprone-signal-handler)

static void run_one(void **state) {
  const test *t = *state;
  running = t->name;
  attempt[0] = '\0';
  alarm(HANG_SECONDS);
  double start = MPI_Wtime();
  t->body();
  if (!tested_device() || t == last_test) {
    release_settings();
    trying("checking for leaks");
    assert_int_equal(seam_memory().blocks, 0);
    assert_int_equal(seam_mpi_objects(), 0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (MPI_Wtime() - start > 1) print_message("took %.1f s\n", MPI_Wtime() - start);
}

int run_all_tests(int argc, char **argv, int thread_level) {
  runtimes_consider(getenv("SEAM_TEST_TRANSPORTS"));
  int provided = runtimes_start(&argc, &argv, thread_level);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  if (provided < thread_level || (world_rank > 0 && !freopen("/dev/null", "w", stdout)))
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  (void)signal(SIGABRT, say_where);
  (void)signal(SIGALRM, say_where);
  watch_allocations();
  find_settings();

  static struct CMUnitTest chosen[MAX_TESTS];
  size_t count = 0;
  for (test *t = tests; t < tests + ntests; t++)
    if (t->least <= world_size && world_size <= t->most &&
        (argc < 2 || fnmatch(argv[1], t->name, FNM_EXTMATCH) == 0))
      chosen[count++] = (struct CMUnitTest){t->name, run_one, .initial_state = t};
  last_test = count ? chosen[count - 1].initial_state : NULL;
  int failures = world_rank == 0 ? _cmocka_run_group_tests(argv[0], chosen, count, NULL, NULL) : 0;
  /* The other ranks need only cmocka's assertions, which abort. */
  for (size_t i = 0; world_rank > 0 && i < count; i++) run_one(&chosen[i].initial_state);
  runtimes_end();
  return failures > 0 || count == 0;
}
