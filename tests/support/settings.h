/* The ways of running an exchange that must all give one result: the only list of them. */
#ifndef SEAM_TEST_SETTINGS_H
#define SEAM_TEST_SETTINGS_H

#include <seam.h>

/* A variant is a usable transport with one choice of its options. If SEAM_TEST_TRANSPORTS lists
 * some, as in "openshmem,caf", their runtimes are started, and only they are covered. With a device
 * it names one. */
typedef enum {
  EVERYTHING,             /* every variant, and the plain ones with every instruction set */
  EVERY_ISA,              /* with the default transport */
  EVERY_VARIANT,          /* with the default instruction set */
  CHECKED_VARIANTS,       /* the same, with check=on where a transport needs it to notice errors */
  SELF_CHECKING_VARIANTS, /* those that do not need it */
  PLAIN_VARIANTS,         /* mpi and shm, which promise the most */
  SCOPES
} scope;

typedef struct {
  char transport[32], isa[32];
  int ranks_per_node;
  char context_options[32], options[128];
  seam_ctx *ctx; /* on the world; lives until the test ends */
} setting;

#define MAX_SETTINGS 128

#define FOR_EACH_SETTING(s, in_scope)                                                              \
  for (const setting *(s) = nth_setting(in_scope, 0), *first_##s = (s); (s);                       \
       (s) = nth_setting(in_scope, (int)((s)-first_##s) + 1))

/* Collective. NULL past the last one. */
const setting *nth_setting(scope in_scope, int n);

int count_of_settings(scope in_scope);

/* Collective. A context on the world with no options, which lives until the test ends. */
seam_ctx *default_context(void);

/* The device that SEAM_TEST_DEVICE names, or NULL. With one, the oracle's arrays are there, and a
 * single context, which keeps the kernels that it has compiled, lives until the last test ends. */
const char *tested_device(void);

/* For the harness. find_settings reports what it has to skip. */
void find_settings(void);
void release_settings(void);
const char *current_setting(void);

#endif
