/* Who owns what, and destruction in any order. */
#include "subject.h"

TEST(a_plan_keeps_its_context_alive) {
  pattern patterns[] = {random_ids(1, 30, 3, false), random_forest(1, 10, 30, SHUFFLED_LEAVES)};
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, s->context_options, &ctx));
    void *plans[COUNT(patterns)];
    for (int i = 0; i < COUNT(plans); i++) plans[i] = make_plan(ctx, &patterns[i], s->options);
    assert_ok(seam_ctx_destroy(&ctx));
    assert_null(ctx);
    for (int i = 0; i < COUNT(plans); i++) {
      assert_plan_works(&patterns[i], plans[i]);
      destroy_plan(&patterns[i], plans[i]);
    }
  }
  for (int i = 0; i < COUNT(patterns); i++) free_pattern(&patterns[i]);
}

TEST(creation_copies_what_it_needs) {
  for (int forest = 0; forest < 2; forest++) {
    pattern copies[2];
    for (int i = 0; i < 2; i++)
      copies[i] = forest ? random_forest(2, 10, 30, SHUFFLED_LEAVES) : random_ids(2, 30, 3, true);
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    char options[] = "transport=mpi";
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(comm, options, &ctx));
    MPI_Comm_free(&comm);
    memset(options, '?', sizeof options - 1);
    void *plan = make_plan(ctx, &copies[0], NULL);
    memset(forest ? copies[0].leaves : copies[0].ids, 0x7f, copies[0].n * sizeof(int64_t));
    if (forest) memset(copies[0].roots, 0x7f, copies[0].n * sizeof(seam_remote));
    free_pattern(&copies[0]);
    assert_plan_works(&copies[1], plan);
    destroy_plan(&copies[1], plan);
    assert_ok(seam_ctx_destroy(&ctx));
    free_pattern(&copies[1]);
  }
}

TEST_ON(1, 1, ending_nothing_is_harmless) {
  bool ready = false;
  assert_ok(seam_test(NULL, &ready));
  assert_true(ready);
  assert_ok(seam_wait(&(seam_request *){NULL}));
  assert_ok(seam_gs_destroy(&(seam_gs *){NULL}));
  assert_ok(seam_sf_destroy(&(seam_sf *){NULL}));
  assert_ok(seam_ctx_destroy(&(seam_ctx *){NULL}));
}

static seam_request *begin_any(const pattern *p, void *plan, int which, double *array) {
  seam_request *request;
  const seam_field *a = F64(array), *b = F64(array + p->n), *c = F64(array + 2 * p->n);
  if (!p->is_forest)
    assert_ok(seam_gs_begin(plan, SEAM_SUM, 1, a, NULL, &request));
  else if (which % 2)
    assert_ok(seam_sf_fetch_and_op_begin(plan, SEAM_SUM, 1, a, b, c, NULL, &request));
  else
    assert_ok(seam_sf_bcast_begin(plan, SEAM_REPLACE, 1, a, b, NULL, &request));
  return request;
}

/* With `uneven`, each rank has begun a different number of calls. */
static void destroy_in_flight(const setting *s, const pattern *p, bool uneven) {
  enum { CALLS = 5 };
  seam_ctx *ctx;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, s->context_options, &ctx));
  void *plan = make_plan(ctx, p, s->options);
  int count = uneven ? CALLS * world_rank / world_size : CALLS;
  seam_request *requests[CALLS];
  double *arrays = NEW(double, 3 * p->n * CALLS);
  for (int i = 0; i < count; i++) requests[i] = begin_any(p, plan, i, arrays + 3 * p->n * i);
  destroy_plan(p, plan);
  free(arrays);

  plan = make_plan(ctx, p, s->options);
  assert_plan_works(p, plan);
  destroy_plan(p, plan);
  assert_ok(seam_ctx_destroy(&ctx));
  for (int i = 0; i < count; i++) {
    bool ready = false;
    assert_ok(seam_test(requests[i], &ready));
    assert_true(ready);
    assert_status(seam_wait(&requests[i]), SEAM_ERR_STATE);
    assert_null(requests[i]);
  }
}

TEST(destruction_drops_calls_in_flight_and_leaves_no_message_for_the_next_plan) {
  int next = (world_rank + 1) % world_size;
  pattern patterns[] = {common_ids(4), common_ids(20000), line_forest(4, next),
                        line_forest(20000, next)};
  for (int i = 0; i < 2 * COUNT(patterns); i++) {
    trying("pattern %d, %s", i / 2, i % 2 ? "uneven" : "even");
    FOR_EACH_SETTING(s, EVERY_VARIANT)
    destroy_in_flight(s, &patterns[i / 2], i % 2);
  }
  for (int i = 0; i < COUNT(patterns); i++) free_pattern(&patterns[i]);
}

TEST_ON(3, 8, contexts_work_on_parts_of_the_job_in_any_rank_order) {
  MPI_Comm part;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, -world_rank, &part);
  pattern p = random_ids(3, 50, 5, false);
  oracle_graph *graph = oracle_ids(part, p.n, p.ids, false);
  FOR_EACH_SETTING(s, PLAIN_VARIANTS) {
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(part, s->context_options, &ctx));
    void *plan = make_plan(ctx, &p, s->options);
    for (int i = 0; i < 5 + world_rank % 2; i++) {
      oracle_case c = random_case(&p, i, 2);
      assert_oracle(oracle_check(graph, &c, plan));
    }
    destroy_plan(&p, plan);
    assert_ok(seam_ctx_destroy(&ctx));
  }
  oracle_graph_free(graph);
  free_pattern(&p);
  MPI_Comm_free(&part);
}
