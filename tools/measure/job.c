#include "job.h"

#include "runtimes.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *job_name;
static int rank, size;
static double last_progress;

#define FORMAT_INTO(message, format)                                                               \
  do {                                                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    (void)vsnprintf(message, sizeof(message), format, arguments);                                  \
    va_end(arguments);                                                                             \
  } while (0)

void job_start(const char *name, int *argc, char ***argv) {
  job_name = name;
  runtimes_consider(getenv("SEAM_OPTIONS"));
  for (int i = 1; i < *argc; i++) runtimes_consider(strchr((*argv)[i], '='));
  runtimes_start(argc, argv, MPI_THREAD_SINGLE);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  last_progress = MPI_Wtime();
}

int job_rank(void) { return rank; }
int job_size(void) { return size; }

static void tell(const char *message) {
  if (rank == 0) (void)fprintf(stderr, "%s: %s\n", job_name, message);
}

void job_print(const char *format, ...) {
  if (rank != 0) return;
  va_list arguments;
  va_start(arguments, format);
  (void)vprintf(format, arguments);
  va_end(arguments);
  if (strchr(format, '\n')) (void)fflush(stdout);
}

void job_progress(const char *format, ...) {
  if (MPI_Wtime() - last_progress < 2) return;
  last_progress = MPI_Wtime();
  char message[JOB_MESSAGE_SIZE];
  FORMAT_INTO(message, format);
  tell(message);
}

void job_exit(int code) {
  if (fflush(stdout) != 0 || ferror(stdout)) {
    tell("the output could not be written");
    code = JOB_FAILED;
  }
  /* A launcher may kill the job when the first rank fails, so rank 0 must have printed by then. */
  MPI_Barrier(MPI_COMM_WORLD);
  runtimes_end();
  exit(code);
}

bool job_agree(bool ok, char message[JOB_MESSAGE_SIZE]) {
  int first = ok ? size : rank;
  MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (first < size) MPI_Bcast(message, JOB_MESSAGE_SIZE, MPI_CHAR, first, MPI_COMM_WORLD);
  return first == size;
}

void job_require(bool ok, const char *format, ...) {
  char message[JOB_MESSAGE_SIZE] = "";
  if (!ok) FORMAT_INTO(message, format);
  if (job_agree(ok, message) && ok) return;
  tell(message);
  job_exit(JOB_FAILED);
}

void job_require_seam(seam_status status) {
  job_require(status == SEAM_OK, "%s", status == SEAM_OK ? "" : seam_last_error());
}

void *job_allocate(int64_t count, size_t item_size) {
  void *memory = calloc(count > 0 ? (size_t)count : 1, item_size);
  job_require(memory, "rank %d has no memory for %.3g bytes", rank,
              (double)count * (double)item_size);
  return memory;
}

double job_max(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return value;
}

int64_t job_sum(int64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

void job_misused(const char *format, ...) {
  char message[JOB_MESSAGE_SIZE];
  FORMAT_INTO(message, format);
  if (rank == 0) (void)fprintf(stderr, "%s: %s; try --help\n", job_name, message);
  job_exit(JOB_MISUSED);
}

int job_next_option(int argc, char **argv, const struct option *options) {
  int option = getopt_long(argc, argv, ":h", options, NULL);
  if (option == ':') job_misused("%s needs a value", argv[optind - 1]);
  if (option != '?') return option;
  if (optopt && strncmp(argv[optind - 1], "--", 2) != 0)
    job_misused("unknown option '-%c'", optopt);
  job_misused(optopt ? "'%s' takes no value" : "unknown option '%s'", argv[optind - 1]);
}

double job_parse_real(const char *name, const char *text, double least, double most) {
  char *end;
  double value = strtod(text, &end);
  bool parsed = end != text;
  while (isspace((unsigned char)*end)) end++;
  if (!parsed || *end || !(value >= least && value <= most))
    job_misused("%s takes a number from %.10g to %.10g, not '%s'", name, least, most, text);
  return value;
}

int64_t job_parse_integer(const char *name, const char *text, int64_t least, int64_t most) {
  double value = job_parse_real(name, text, (double)least, (double)most);
  if (value != (double)(int64_t)value) job_misused("%s takes a whole number, not '%s'", name, text);
  return (int64_t)value;
}
