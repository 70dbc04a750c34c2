/* Input past a limit is refused with little memory and time, and without a look at the arrays. */
#include "caps.h"
#include "subject.h"
#include "watch.h"

#include <sys/mman.h>

static const int64_t TOO_MANY[] = {SEAM_MAX_ENTRIES + INT64_C(1), INT64_C(1) << 32, INT64_MAX};

/* Caps the process, and returns an array that cannot be read. */
static void *tighten(void) {
  default_context();
  void *untouchable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  cap_address_space(64 << 20);
  cap_processor_time(30);
  seam_memory();
  return untouchable;
}

static void loosen(void *untouchable) {
  assert_in_range(seam_memory().peak_bytes, 0, 1 << 20);
  lift_caps();
  munmap(untouchable, 1);
}

#define assert_refused(call, cause)                                                                \
  (assert_status(call, SEAM_ERR_ARGUMENT), assert_all_ranks_say(cause))

TEST(too_many_entries_roots_or_leaves_are_refused_at_once) {
  void *array = tighten();
  seam_ctx *ctx = default_context();
  seam_gs *gs;
  seam_sf *sf;
  for (int i = 0; i < COUNT(TOO_MANY); i++) {
    const int64_t n = world_rank == world_size - 1 ? TOO_MANY[i] : 0;
    assert_refused(seam_gs_create(ctx, n, array, NULL, &gs), "2147483647");
    assert_refused(seam_sf_create(ctx, n, 0, NULL, NULL, NULL, &sf), "2147483647");
    assert_refused(seam_sf_create(ctx, 1, n, array, array, NULL, &sf), "2147483647");
    assert_refused(seam_sf_create_global(ctx, n, 0, NULL, NULL, NULL, &sf), "2147483647");
    assert_refused(seam_sf_create_global(ctx, 1, n, array, array, NULL, &sf), "2147483647");
    assert_refused(seam_sf_create(ctx, 1, 1, &TOO_MANY[i], &(seam_remote){0, 0}, NULL, &sf),
                   "2147483646");
  }
  loosen(array);
}

TEST(an_expansion_past_the_limit_is_refused_at_once) {
  void *array = tighten();
  seam_sf *sf, *expanded;
  int64_t leaf_offsets[3];
  assert_ok(seam_sf_create(default_context(), 1, 2, NULL,
                           (seam_remote[]){{world_rank, 0}, {world_rank, 0}}, "tune=off", &sf));
  const int64_t sizes[] = {TOO_MANY[0], INT64_MAX, SEAM_MAX_ENTRIES / 2 + 1};
  for (int i = 0; i < COUNT(sizes); i++)
    assert_refused(seam_sf_expand(sf, (int64_t[]){0, sizes[i]}, leaf_offsets, NULL, &expanded),
                   "2147483647");
  assert_ok(seam_sf_destroy(&sf));
  loosen(array);
}

static void assert_call_refused(int nfields, const seam_field *fields, const char *limit) {
  seam_gs *gs;
  assert_ok(seam_gs_create(default_context(), 1, (int64_t[]){1}, "tune=off", &gs));
  assert_refused(seam_gs_tune(gs, nfields, fields), limit);
  assert_refused(seam_gs_apply(gs, SEAM_REPLACE, nfields, fields, NULL), limit);
  assert_ok(seam_gs_destroy(&gs));
}

TEST(too_many_fields_or_too_wide_an_entry_are_refused_at_once) {
  char *array = tighten();
  assert_call_refused(SEAM_MAX_FIELDS + 1, (void *)array, "1048576");
  assert_call_refused(INT32_MAX, (void *)array, "1048576");
  const seam_field wide[] = {
      {.data = array, .type = SEAM_I8, .components = SEAM_MAX_ENTRY_BYTES + 1},
      {.data = array, .type = SEAM_OPAQUE, .components = INT32_MAX, .size = INT32_MAX},
      {.data = array, .type = SEAM_I8, .components = SEAM_MAX_ENTRY_BYTES},
      {.data = array + 1, .type = SEAM_I8}};
  assert_call_refused(1, &wide[0], "1073741824");
  assert_call_refused(1, &wide[1], "1073741824");
  assert_call_refused(2, &wide[2], "1073741824");
  loosen(array);
}
