/* A command-line program on MPI_COMM_WORLD: rank 0 prints, and all ranks end together. */
#ifndef SEAM_TOOLS_JOB_H
#define SEAM_TOOLS_JOB_H

#include <getopt.h>
#include <seam.h>
#include <stddef.h>

#define JOB_FORMAT(index) __attribute__((format(printf, index, (index) + 1)))
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { JOB_FAILED = 1, JOB_MISUSED = 2 };

/* `name` starts each error message. */
void job_start(const char *name, int *argc, char ***argv);
int job_rank(void);
int job_size(void);

/* Rank 0 writes to standard output. */
JOB_FORMAT(1) void job_print(const char *format, ...);

/* Rank 0 writes a line to standard error, unless the job began or wrote one in the last 2 seconds.
 */
JOB_FORMAT(1) void job_progress(const char *format, ...);

/* The rest are collective. */

/* Fails if the output could not be written. */
_Noreturn void job_exit(int code);

/* True if `ok` on all ranks. Otherwise all get the `message` of the first rank at fault. */
enum { JOB_MESSAGE_SIZE = 2048 };
bool job_agree(bool ok, char message[JOB_MESSAGE_SIZE]);

/* Unless `ok` on all ranks, ends the job with the message of the first rank at fault. */
JOB_FORMAT(2) void job_require(bool ok, const char *format, ...);
void job_require_seam(seam_status status);

/* Zeroed memory, never NULL. */
void *job_allocate(int64_t count, size_t size);

double job_max(double value);
int64_t job_sum(int64_t value);

/* Arguments, which are the same on all ranks. Bad ones end the job with JOB_MISUSED. */
JOB_FORMAT(1) _Noreturn void job_misused(const char *format, ...);

/* getopt_long, where -h stands for the option whose value is 'h'. */
int job_next_option(int argc, char **argv, const struct option *options);

/* The value of the option `name`, from `least` to `most`. */
double job_parse_real(const char *name, const char *text, double least, double most);
int64_t job_parse_integer(const char *name, const char *text, int64_t least, int64_t most);

#endif
