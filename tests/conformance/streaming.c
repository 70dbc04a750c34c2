/* Folding early, and folding on several threads, change no bit. */
#include "subject.h"

/* Entries that only this rank holds stay scrambled until just before they are declared final. */
static void stream(const pattern *p, oracle_trial *trial, seam_gs *gs, seam_op op, int64_t step) {
  oracle_reset(trial);
  const seam_field *f = oracle_fields(trial, ORACLE_DESTINATIONS);
  bool *shared = NEW(bool, p->n);
  assert_ok(seam_gs_shared(gs, shared));
  for (int turn = 0; turn < 2; turn++) {
    seam_request *request = NULL;
    if (turn == 1) assert_ok(seam_gs_begin(gs, op, 1, f, NULL, &request));
    for (int64_t i = 0; i < p->n; i++) {
      for (int c = 0; !shared[i] && c < f->components; c++)
        *(unsigned char *)oracle_at(f, i, c) ^= 0x5a;
      if (turn == 1 && (i + 1) % step == 0) assert_ok(seam_gs_advance(request, i + 1));
    }
    assert_ok(seam_wait(&request));
  }
  assert_oracle(oracle_verify(trial));
  free(shared);
}

static void check_streams(pattern p, const char *options) {
  seam_ctx *ctx = NULL;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
  seam_gs *gs = make_plan(ctx, &p, options);
  oracle_graph *graph = graph_of(&p);
  const int64_t steps[] = {1, 512, 9001};
  const seam_op ops[] = {SEAM_SUM, SEAM_MEAN, SEAM_SUM_INVARIANT};
  for (int i = 0; i < COUNT(steps); i++) {
    oracle_case c = simple_case(ORACLE_GS, ops[i], i + 1, (uint64_t)i);
    c.layout = ORACLE_ANY_LAYOUT;
    oracle_trial *trial = oracle_prepare(graph, &c);
    trying("advancing by %lld", (long long)steps[i]);
    stream(&p, trial, gs, ops[i], steps[i]);
    oracle_trial_free(trial);
  }
  oracle_graph_free(graph);
  destroy_plan(&p, gs);
  assert_ok(seam_ctx_destroy(&ctx));
  free_pattern(&p);
}

TEST_ON(1, 3, streamed_entries_get_the_same_bits) {
  check_streams(mesh_ids("turned:6", 5), NULL);
  pattern flagged = random_ids(1, 9000, 2, false);
  flag_ids(&flagged, 1, 20);
  check_streams(flagged, NULL);
}

TEST_ON(1, 2, advancing_folds_at_once_and_refuses_bad_arguments) {
  enum { N = 500000 }; /* enough to be folded in batches */
  pattern p = blank_ids(N);
  double *values = NEW(double, N);
  for (int i = 0; i < N; i++) {
    p.ids[i] = (int64_t)world_rank * N + i / 2;
    values[i] = 1;
  }
  seam_ctx *ctx = NULL;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
  seam_gs *gs = make_plan(ctx, &p, NULL);
  seam_request *request = NULL;
  assert_status(seam_gs_advance(NULL, 0), SEAM_ERR_ARGUMENT);
  assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, F64(values), NULL, &request));
  assert_status(seam_gs_advance(request, N + 1), SEAM_ERR_ARGUMENT);
  assert_status(seam_gs_advance(request, -1), SEAM_ERR_ARGUMENT);
  assert_ok(seam_gs_advance(request, N / 2));
  assert_true(values[0] == 2 && values[N / 2] == 1);
  assert_ok(seam_gs_advance(request, 0));
  assert_ok(seam_wait(&request));
  for (int i = 0; i < N; i++) assert_true(values[i] == 2);
  destroy_plan(&p, gs);
  assert_ok(seam_ctx_destroy(&ctx));
  free(values);
  free_pattern(&p);
}

TEST_ON(1, 2, threads_give_the_same_bits) {
  if (tested_device()) skip(); /* threads fold only the host's arrays */
  seam_ctx *ctx = NULL;
  const seam_status status = seam_ctx_create(MPI_COMM_WORLD, "threads=3", &ctx);
  if (status == SEAM_ERR_UNAVAILABLE) skip();
  assert_ok(status);
  pattern patterns[] = {mesh_ids("turned:6", 7), common_ids(50000),
                        random_forest(1, 40000, 80000, SHUFFLED_LEAVES)};
  for (pattern *p = patterns; p < patterns + COUNT(patterns); p++) {
    void *plan = make_plan(ctx, p, NULL);
    oracle_graph *graph = graph_of(p);
    for (uint64_t seed = 0; seed < 3; seed++) {
      const oracle_case c =
          seed ? random_case(p, seed, 1)
               : simple_case(p->is_forest ? ORACLE_REDUCE : ORACLE_GS, SEAM_SUM, 1, 0);
      assert_oracle(oracle_check(graph, &c, plan));
    }
    oracle_graph_free(graph);
    destroy_plan(p, plan);
    free_pattern(p);
  }
  assert_ok(seam_ctx_destroy(&ctx));
  check_streams(mesh_ids("box:6", 7), "threads=2");
}
