/* What the tests of the device transports share. */
#ifndef SEAM_TEST_TRANSPORTS_H
#define SEAM_TEST_TRANSPORTS_H

#include "arrays.h"

enum { N = 300 };

static inline const char *tested_transport(void) {
  return nth_setting(EVERY_VARIANT, 0)->transport;
}
static inline bool transport_is(const char *name) { return strcmp(tested_transport(), name) == 0; }
static inline bool uses_mpi(void) { return strncmp(tested_transport(), "device-", 7) == 0; }

static inline const char *transport_with(const char *more) {
  static char options[128];
  (void)snprintf(options, sizeof options, "transport=%s %s", tested_transport(), more);
  return options;
}

static inline seam_ctx *device_context(MPI_Comm comm) {
  seam_ctx *ctx = NULL;
  assert_ok(seam_ctx_create(comm, nth_setting(EVERY_VARIANT, 0)->context_options, &ctx));
  return ctx;
}

#endif
