/* Plans that cannot be destroyed cleanly: every rank gets the error, and none waits for ever. Their
 * buffers have to stay, so these tests run outside the harness and its check for leaks. */
#include "caps.h"
#include "harness.h"

static const char *const TRANSPORTS[] = {"transport=mpi", "transport=shm", "transport=rma",
                                         "transport=crystal"};

static seam_gs *plan_of_one_id(seam_ctx *ctx, const char *options) {
  seam_gs *gs;
  assert_ok(seam_gs_create(ctx, 1, (int64_t[]){1}, options, &gs));
  return gs;
}

static void assert_context_works(seam_ctx *ctx, const char *options) {
  seam_gs *gs = plan_of_one_id(ctx, options);
  int64_t value = 1;
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, I64(&value), NULL));
  assert_int_equal(value, world_size);
  assert_ok(seam_gs_destroy(&gs));
}

static void ranks_destroy_plans_in_different_orders(seam_ctx *ctx, const char *options) {
  seam_gs *plans[] = {plan_of_one_id(ctx, options), plan_of_one_id(ctx, options)};
  for (int i = 0; i < COUNT(plans); i++) {
    assert_status(seam_gs_destroy(&plans[(i + world_rank) % 2]), SEAM_ERR_PEER);
    assert_all_ranks_say("in one order");
  }
}

/* Its peers have sent by then, and it has no room even to throw their messages away. */
static void a_rank_has_no_room_for_a_call(seam_ctx *ctx, const char *options) {
  enum { COMPONENTS = 4 << 20 };
  seam_gs *gs = plan_of_one_id(ctx, options);
  seam_field wide = {.data = NEW(double, COMPONENTS), .type = SEAM_F64, .components = COMPONENTS};
  if (world_rank == 0) cap_address_space(4 << 20);
  assert_status(seam_gs_apply(gs, SEAM_SUM, 1, &wide, NULL),
                world_rank == 0 ? SEAM_ERR_MEMORY : SEAM_ERR_PEER);
  assert_error_mentions("memory");
  const seam_status status = seam_gs_destroy(&gs);
  lift_caps();
  assert_true(status == SEAM_OK || status == SEAM_ERR_MEMORY);
  assert_same_on_all_ranks(&status, sizeof status);
  free(wide.data);
}

int main(int argc, char **argv) {
  static void (*const faults[])(seam_ctx *, const char *) = {
      ranks_destroy_plans_in_different_orders, a_rank_has_no_room_for_a_call};
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  for (int fault = 0; fault < COUNT(faults); fault++)
    for (int i = 0; i < COUNT(TRANSPORTS); i++) {
      if (world_rank == 0) print_message("fault %d with %s\n", fault, TRANSPORTS[i]);
      seam_ctx *ctx;
      assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
      faults[fault](ctx, TRANSPORTS[i]);
      assert_context_works(ctx, TRANSPORTS[i]);
      assert_ok(seam_ctx_destroy(&ctx));
    }
  MPI_Finalize();
  return 0;
}
