/* Which GPU a rank takes when its program has chosen none. */
#include "native.h"

/* With SEAM_TEST_MACHINES, MPI reports that many machines, to which the ranks are dealt in turn. */
static int machines(void) {
  const char *count = getenv("SEAM_TEST_MACHINES");
  return count ? (int)strtol(count, NULL, 10) : 1;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int PMPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *part) {
  (void)type, (void)info;
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return PMPI_Comm_split(comm, rank % machines(), key, part);
}

TEST(a_rank_takes_the_device_at_its_position_on_the_machine) {
  if (!the_stand_in()) return;
  seam_device_info info;
  assert_ok(seam_ctx_device(default_context(), &info));
  assert_string_equal(info.name, world_rank / machines() % 2 ? "stand-in 1" : "stand-in 0");
}

TEST(the_programs_own_choice_of_device_stands) {
  if (!the_stand_in()) return;
  char options[32];
  (void)snprintf(options, sizeof options, "device=%s", tested_device());
  for (int ordinal = 0; ordinal < 2; ordinal++) {
    enter_device(ordinal);
    void *own = native_allocate(8);
    seam_ctx *ctx = NULL;
    seam_device_info info;
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, options, &ctx));
    assert_ok(seam_ctx_device(ctx, &info));
    assert_string_equal(info.name, ordinal ? "stand-in 1" : "stand-in 0");
    assert_ok(seam_device_free(ctx, &own));
    assert_ok(seam_ctx_destroy(&ctx));
    leave_device();
  }
}
