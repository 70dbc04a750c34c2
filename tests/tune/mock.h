/* Gives Seam a clock that only the test moves, and makes MPI slow or faulty on demand. */
#ifndef SEAM_TEST_MOCK_H
#define SEAM_TEST_MOCK_H

#include "subject.h"

#define MICROSECONDS INT64_C(1000)
#define SECONDS INT64_C(1000000000)

/* Times are in nanoseconds on that clock. Reset it to {0} before the test ends. */
extern struct mock {
  bool on;
  int64_t now, per_reading;
  int64_t per_send, per_collective, per_put; /* what mpi, neighbor and rma pay for a payload */
  int64_t first_send;                        /* paid once */
  int64_t per_communicator;                  /* what opening neighbor costs */
  bool garbles_sends;
  int64_t alarm_time;
  void (*alarm)(void); /* called once, by the first reading past that time */
} mock;

/* Messages of at least this many bytes are payloads. */
enum { PAYLOAD_BYTES = 800 };

/* What this rank wrote to standard error in between, in a fixed buffer. */
void start_listening(void);
const char *stop_listening(void);

int count_occurrences(const char *text, const char *part);

seam_tuning tuning_of(const seam_gs *gs);

/* Fails the test if the table has no such row. */
seam_candidate row_of(const seam_tuning *t, const char *transport);

/* Every rank shares 100 ids with all others. */
seam_gs *common_plan(seam_ctx *ctx, const char *options);

#endif
