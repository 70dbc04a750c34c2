/* stranded OPTIONS...: plans that cannot be destroyed cleanly. Every rank gets the error, and none
 * waits for ever. Their buffers have to stay, so this runs outside the harness's check for leaks.
 */
#include "caps.h"
#include "harness.h"

#include <malloc.h>
#include <runtimes.h>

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

/* The other plan has other peers, and maybe another transport. One rank takes it first. */
static void ranks_destroy_plans_in_different_orders(seam_ctx *ctx, const char *options, int first) {
  seam_gs *plans[] = {plan_of_one_id(ctx, options), NULL};
  const char *others = first == 0 ? "transport=mpi" : options;
  assert_ok(seam_gs_create(ctx, 1, (int64_t[]){world_rank / 2}, others, &plans[1]));
  for (int i = 0; i < COUNT(plans); i++) {
    assert_status(seam_gs_destroy(&plans[(i + (world_rank == first)) % 2]), SEAM_ERR_PEER);
    assert_all_ranks_say("in one order");
  }
}

/* Its peers have sent by then, and it has no room even to throw their messages away. Earlier calls
 * change which buffers a transport has, and which it has promised. */
static void a_rank_has_no_room_for_a_call(seam_ctx *ctx, const char *options, int earlier) {
  enum { COMPONENTS = 3 << 18 };
  seam_gs *gs = plan_of_one_id(ctx, options);
  seam_field wide = {.data = NEW(double, COMPONENTS), .type = SEAM_F64, .components = COMPONENTS};
  for (int i = 0; i < earlier; i++)
    assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, i == 0 ? &wide : F64(wide.data), NULL));
  wide.components *= 2;
  free(wide.data);
  wide.data = NEW(double, wide.components);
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

/* After a mismatch one rank has a call more to make, by when the others are done with the context.
 */
static void a_rank_is_left_alone_with_the_context(void) {
  seam_ctx *ctx;
  seam_gs *other;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
  seam_gs *gs = plan_of_one_id(ctx, NULL);
  assert_status(world_rank ? seam_gs_destroy(&gs) : seam_gs_create(ctx, 0, NULL, NULL, &other),
                SEAM_ERR_PEER);
  assert_status(seam_gs_destroy(&gs), world_rank ? SEAM_OK : SEAM_ERR_PEER);
  assert_status(seam_ctx_destroy(&ctx), SEAM_ERR_PEER);
  assert_error_mentions("in one order");
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  enum { CASES = 2 };
  static void (*const faults[])(seam_ctx *, const char *, int) = {
      ranks_destroy_plans_in_different_orders, a_rank_has_no_room_for_a_call};
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  mallopt(M_MMAP_THRESHOLD, 1 << 20); /* or freed buffers would stay, as room under the cap */
  for (int i = 1; i < argc; i++) runtimes_consider(argv[i]);
  runtimes_start(&argc, &argv, MPI_THREAD_SINGLE);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  for (int n = 0; n < COUNT(faults) * CASES; n++)
    for (int i = 1; i < argc; i++) {
      if (world_rank == 0) print_message("fault %d.%d with %s\n", n / CASES, n % CASES, argv[i]);
      seam_ctx *ctx;
      const char *nodes = strstr(argv[i], "=node") ? "ranks_per_node=2" : NULL;
      assert_ok(seam_ctx_create(MPI_COMM_WORLD, nodes, &ctx));
      faults[n / CASES](ctx, argv[i], 2 * (n % CASES));
      assert_context_works(ctx, argv[i]);
      assert_ok(seam_ctx_destroy(&ctx));
    }
  a_rank_is_left_alone_with_the_context();
  runtimes_end();
  return argc < 2;
}
