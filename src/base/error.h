/* Failures: a status to return and, per thread, the words that explain it. */
#ifndef SEAM_BASE_ERROR_H
#define SEAM_BASE_ERROR_H

#include <seam.h>

enum { ERROR_TEXT_SIZE = 512 };

__attribute__((format(printf, 1, 2), cold)) void error_describe(const char *format, ...);
const char *error_text(void);

/* Records the words and yields the status. The arguments may include error_text(). */
#define FAIL(status, ...) (error_describe(__VA_ARGS__), (seam_status)(status))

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
