/* Optional libraries that are too old, as the first on the search path are here. The loader prefers
 * one of the same name that is already in the process. */
#include "subject.h"

#include <dlfcn.h>

/* Rank 0 alone has a good uTofu. Seam looks for it as soon as MPI has started. */
__attribute__((constructor)) static void load_good_tofu(void) {
  const char *rank = getenv("OMPI_COMM_WORLD_RANK");
  if (!rank) rank = getenv("PMI_RANK");
  if (rank && strcmp(rank, "0") == 0 && !dlopen(GOOD_TOFU, RTLD_NOW)) abort();
}

TEST_ON(2, 2, an_old_device_library_is_named) {
  seam_ctx *ctx;
  assert_status(seam_ctx_create(MPI_COMM_WORLD, "device=cuda", &ctx), SEAM_ERR_UNAVAILABLE);
  assert_all_ranks_say("too old");
  assert_error_mentions("libcuda.so.1");
}

static void assert_no_utofu(const char *cause) {
  pattern p = common_ids(10);
  void *plan;
  seam_ctx *ctx;
  assert_status(seam_ctx_create(MPI_COMM_WORLD, "transport=utofu", &ctx), SEAM_ERR_UNAVAILABLE);
  assert_error_mentions(cause);
  assert_status(try_plan(default_context(), &p, "transport=utofu", &plan), SEAM_ERR_UNAVAILABLE);
  assert_error_mentions(cause);
  plan = make_plan(default_context(), &p, "tune=+utofu");
  assert_plan_works(&p, plan);
  destroy_plan(&p, plan);
  free_pattern(&p);
}

TEST_ON(2, 2, a_transports_library_that_one_rank_lacks_fails_on_all_and_the_tuner_goes_on) {
  assert_no_utofu("utofu_get_onesided_tnis");
}
