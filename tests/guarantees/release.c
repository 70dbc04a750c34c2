/* Releasing plans in any order, and collective calls that do not match. */
#include "subject.h"
#include "watch.h"

static void release_plan(const pattern *p, void *plan) {
  seam_sf *sf = p->is_forest ? plan : NULL;
  seam_gs *gs = p->is_forest ? NULL : plan;
  assert_ok(sf ? seam_sf_release(&sf) : seam_gs_release(&gs));
  assert_true(!sf && !gs);
}

static void make_and_destroy(seam_ctx *ctx, const pattern *p, const char *options) {
  void *plan = make_plan(ctx, p, options);
  assert_plan_works(p, plan);
  destroy_plan(p, plan);
}

TEST(plans_released_in_any_order_and_at_any_time_are_freed_by_a_later_call) {
  enum { PLANS = 8 };
  pattern patterns[] = {common_ids(50), line_forest(50, (world_rank + 1) % world_size)};
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    int64_t blocks = 0;
    for (int round = 0; round < 2; round++) {
      void *plans[PLANS];
      for (int i = 0; i < PLANS; i++) {
        plans[i] = make_plan(s->ctx, &patterns[i % 2], s->options);
        assert_plan_works(&patterns[i % 2], plans[i]);
      }
      int *order = shuffled(PLANS, rank_seed(round));
      for (int i = 0; i < PLANS; i++) {
        release_plan(&patterns[order[i] % 2], plans[order[i]]);
        if (i % 2) make_and_destroy(s->ctx, &patterns[0], s->options);
      }
      free(order);
      /* The context remembers a few more of its mappings. A plan holds dozens of blocks. */
      if (round > 0) assert_in_range(seam_memory().blocks, 1, blocks + 4 * world_size);
      blocks = seam_memory().blocks;
    }
  }
  for (int i = 0; i < COUNT(patterns); i++) free_pattern(&patterns[i]);
}

TEST_ON(2, 8, releasing_waits_for_nobody_and_the_context_frees_what_is_left) {
  pattern p = common_ids(5);
  seam_ctx *ctx;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
  seam_gs *gs = make_plan(ctx, &p, NULL);
  for (int turn = 0; turn < world_size; turn++) {
    if (turn == world_rank) assert_ok(seam_gs_release(&gs));
    MPI_Barrier(MPI_COMM_WORLD);
  }
  assert_ok(seam_gs_release(&gs));
  assert_ok(seam_sf_release(NULL));
  assert_ok(seam_ctx_destroy(&ctx));
  free_pattern(&p);
}

TEST_ON(2, 8, plans_released_after_their_context_are_freed_when_another_is_created) {
  pattern p = common_ids(5);
  seam_ctx *ctx;
  seam_gs *first = NULL, *late = NULL;
  const int objects = seam_mpi_objects();
  for (int round = 0; round < 20; round++) {
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
    seam_gs *gs = make_plan(ctx, &p, NULL);
    assert_plan_works(&p, gs);
    assert_ok(seam_ctx_destroy(&ctx));
    /* Rank 0 is a round behind, and keeps the very first until the end. */
    if (world_rank == 0 && round > 1) assert_ok(seam_gs_release(&late));
    if (world_rank == 0) *(round == 0 ? &first : &late) = gs;
    if (world_rank > 0) assert_ok(seam_gs_release(&gs));
  }
  assert_ok(seam_gs_release(&late));
  assert_in_range(seam_mpi_objects() - objects, 1, 4);
  assert_ok(seam_gs_release(&first));
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
  assert_ok(seam_ctx_destroy(&ctx));
  assert_int_equal(seam_mpi_objects(), objects);
  free_pattern(&p);
}

TEST_ON(2, 8, a_call_on_a_plan_that_a_peer_has_released_is_an_error) {
  pattern p = common_ids(1);
  FOR_EACH_SETTING(s, SELF_CHECKING_VARIANTS) {
    seam_gs *gs = make_plan(s->ctx, &p, s->options);
    if (world_rank > 0)
      assert_status(seam_gs_apply(gs, SEAM_SUM, 1, F64(&(double){1}), NULL), SEAM_ERR_PEER);
    assert_ok(seam_gs_release(&gs));
    MPI_Barrier(MPI_COMM_WORLD);
  }
  free_pattern(&p);
}

TEST(releasing_drops_the_calls_in_flight) {
  seam_gs *gs;
  seam_request *request;
  assert_ok(seam_gs_create(default_context(), 1, (int64_t[]){1}, NULL, &gs));
  assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, F64(&(double){1}), NULL, &request));
  assert_ok(seam_gs_release(&gs));
  assert_status(seam_wait(&request), SEAM_ERR_STATE);
}

enum { CREATE_GS, CREATE_FOREST, CREATE_GLOBAL, NUMBER, TUNE, WINDOW, DESTROY, CALLS };

static seam_status make_call(int call, seam_ctx *ctx, seam_gs **gs) {
  seam_gs *other;
  seam_sf *sf;
  void *window;
  switch (call) {
  case CREATE_GS: return seam_gs_create(ctx, 1, (int64_t[]){1}, NULL, &other);
  case CREATE_FOREST: return seam_sf_create(ctx, 0, 0, NULL, NULL, NULL, &sf);
  case CREATE_GLOBAL: return seam_sf_create_global(ctx, 0, 0, NULL, NULL, NULL, &sf);
  case NUMBER: return seam_gs_number(*gs, (int64_t[1]){0}, &(seam_numbering){0});
  case TUNE: return seam_gs_tune(*gs, 1, F64(NULL));
  case WINDOW: return seam_window_allocate(ctx, 8, &window);
  default: return seam_gs_destroy(gs);
  }
}

TEST_ON(2, 8, ranks_that_make_different_collective_calls_all_get_an_error) {
  pattern p = common_ids(1);
  for (int i = 0; i < CALLS * CALLS; i++) {
    if (i / CALLS == i % CALLS) continue;
    trying("call %d meets call %d", i / CALLS, i % CALLS);
    seam_gs *gs = make_plan(default_context(), &p, "tune=off");
    assert_status(make_call(world_rank ? i % CALLS : i / CALLS, default_context(), &gs),
                  SEAM_ERR_PEER);
    assert_all_ranks_say("in one order");
    assert_ok(seam_gs_release(&gs));
  }
  make_and_destroy(default_context(), &p, NULL);
  free_pattern(&p);
}

TEST_ON(2, 8, ranks_that_create_a_plan_as_another_destroys_the_context_all_get_an_error) {
  for (int call = CREATE_GS; call <= CREATE_GLOBAL; call++) {
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
    assert_status(world_rank == 1 ? seam_ctx_destroy(&ctx) : make_call(call, ctx, NULL),
                  SEAM_ERR_PEER);
    assert_all_ranks_say("destroying the context");
    if (!ctx) continue;
    assert_status(make_call(call, ctx, NULL), SEAM_ERR_PEER);
    assert_status(seam_allreduce(ctx, SEAM_SUM, 0, NULL, NULL), SEAM_ERR_PEER);
    assert_status(seam_ctx_destroy(&ctx), SEAM_ERR_PEER);
  }
}

TEST_ON(2, 8, no_call_waits_for_a_rank_that_destroyed_the_context_instead_of_a_collective) {
  static const char *const layouts[] = {"", "transport=mpi", "ranks_per_node=1",
                                        "ranks_per_node=2"};
  for (int i = 0; i < COUNT(layouts) * world_size; i++) {
    trying("'%s', and rank %d leaves", layouts[i / world_size], i % world_size);
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, layouts[i / world_size], &ctx));
    if (world_rank != i % world_size) {
      assert_status(seam_allreduce(ctx, SEAM_SUM, 0, NULL, NULL), SEAM_ERR_PEER);
      assert_status(seam_allreduce(ctx, SEAM_SUM, 0, NULL, NULL), SEAM_ERR_PEER);
      assert_status(make_call(CREATE_GS, ctx, NULL), SEAM_ERR_PEER);
    }
    assert_status(seam_ctx_destroy(&ctx), SEAM_ERR_PEER);
  }
}

TEST_ON(2, 8, no_call_waits_for_a_rank_that_destroyed_the_context_and_releases_its_plan) {
  pattern p = common_ids(1);
  for (int collective = 0; collective < 2; collective++) {
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
    seam_gs *gs = make_plan(ctx, &p, NULL);
    if (world_rank > 0) {
      assert_status(collective ? seam_allreduce(ctx, SEAM_SUM, 0, NULL, NULL)
                               : make_call(WINDOW, ctx, NULL),
                    SEAM_ERR_PEER);
      assert_status(seam_gs_destroy(&gs), SEAM_ERR_PEER);
    }
    assert_status(seam_ctx_destroy(&ctx), SEAM_ERR_PEER);
    assert_ok(seam_gs_release(&gs));
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx)); /* which frees the other */
    assert_ok(seam_ctx_destroy(&ctx));
  }
  free_pattern(&p);
}
