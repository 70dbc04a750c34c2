/* What the drop-in's files share: the handle, and how a failure ends the job. */
#ifndef SEAM_GSLIB_HANDLE_H
#define SEAM_GSLIB_HANDLE_H

#include "abi.h"
#include "registry.h"

#include <stddef.h>

/* Memory that only grows, so that a warmed-up exchange allocates nothing. */
typedef struct {
  void *data;
  size_t bytes;
} scratch;

struct gs_data {
  gslib_comm comm; /* clients read this through a cast */
  size_t n;        /* entries up to the last one with an id */
  registered_plan plan;
  scratch fields, pointers, copies;
};

/* gslib's interface cannot return an error. */
__attribute__((cold, format(printf, 1, 2))) _Noreturn void seam_gslib_fail(const char *format, ...);

#define REQUIRE(condition, ...) ((condition) ? (void)0 : seam_gslib_fail(__VA_ARGS__))
#define CHECK(call) REQUIRE((call) == SEAM_OK, "%s", seam_last_error())
#define REQUIRE_HANDLE(handle) REQUIRE(handle, "the handle is NULL")

/* Keeps the contents, and zeroes what it adds. */
void seam_gslib_grow(scratch *r, size_t bytes);

static inline void *reserve(scratch *r, size_t count, size_t size) {
  if (count * size > r->bytes) seam_gslib_grow(r, count * size);
  return r->data;
}

static inline size_t domain_size(int dom) {
  static const size_t sizes[GS_DOMAINS] = {sizeof(double), sizeof(float), sizeof(int), sizeof(long),
                                           sizeof(long long)};
  return sizes[dom];
}

#endif
