/* Failures: a status to return and, per thread, the words that explain it. */
#ifndef SEAM_BASE_ERROR_H
#define SEAM_BASE_ERROR_H

#include <seam.h>
#include <string.h>

enum { ERROR_TEXT_SIZE = 512 };

__attribute__((format(printf, 1, 2), cold)) void error_describe(const char *format, ...);
const char *error_text(void);

/* Records the words and yields the status. The arguments may include error_text(). */
#define FAIL(status, ...) (error_describe(__VA_ARGS__), (seam_status)(status))

/* A failure, kept for a later call or another thread. Starts zeroed. */
typedef struct {
  seam_status status;
  char cause[ERROR_TEXT_SIZE];
} kept_error;

/* Keeps this thread's last failure, unless one is kept already. Returns whether `status` is none.
 */
static inline bool error_keep(kept_error *e, seam_status status) {
  if (status == SEAM_OK || e->status != SEAM_OK) return status == SEAM_OK;
  e->status = status;
  memcpy(e->cause, error_text(), sizeof e->cause);
  return false;
}

static inline seam_status error_raise(const kept_error *e) {
  return e->status == SEAM_OK ? SEAM_OK : FAIL(e->status, "%s", e->cause);
}

#define TRY(call)                                                                                  \
  do {                                                                                             \
    const seam_status tried = (call);                                                              \
    if (tried != SEAM_OK) return tried;                                                            \
  } while (0)

#define REQUIRE(condition, ...)                                                                    \
  do {                                                                                             \
    if (!(condition)) return FAIL(SEAM_ERR_ARGUMENT, __VA_ARGS__);                                 \
  } while (0)

#endif
