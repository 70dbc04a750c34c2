/* Which messages travel between nodes, and when. */
#include "subject.h"
#include "watch.h"

static int64_t sum_over_ranks(int64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

static int64_t *ascending(int64_t count) {
  int64_t *values = NEW(int64_t, count);
  for (int64_t i = 0; i < count; i++) values[i] = i + 1;
  return values;
}

/* Rank 1 has the leaf of rank 0's root. */
static seam_sf *one_edge(const char *options) {
  seam_sf *sf;
  assert_ok(seam_sf_create(default_context(), world_rank == 0, world_rank == 1, NULL,
                           &(seam_remote){0, 0}, options, &sf));
  return sf;
}

static void broadcast(seam_sf *sf, int64_t root) {
  int64_t leaf = -1;
  assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, I64(&root), I64(&leaf), NULL));
  assert_int_equal(leaf, world_rank == 1 ? root : -1);
}

TEST_ON(2, 2, a_rank_that_only_receives_answers_one_call_in_sixteen) {
  seam_sf *sf = one_edge("transport=mpi");
  seam_traffic();
  for (int call = 0; call < 160; call++) broadcast(sf, call);
  assert_int_equal(seam_traffic().sends, world_rank == 0 ? 160 : 10);
  assert_ok(seam_sf_destroy(&sf));
}

TEST_ON(2, 2, a_rank_that_only_sends_runs_ahead_but_not_without_bound) {
  static const char *const choices[] = {"transport=mpi", "transport=shm"};
  for (int i = 0; i < COUNT(choices); i++) {
    seam_sf *sf = one_edge(choices[i]);
    int64_t calls = 0, root = 0;
    seam_request *request = NULL;
    for (bool ready = true; world_rank == 0 && ready && calls < 100; root = ++calls) {
      assert_ok(seam_sf_bcast_begin(sf, SEAM_REPLACE, 1, I64(&root), I64(NULL), NULL, &request));
      for (int poll = 0; poll < 100; poll++) assert_ok(seam_test(request, &ready));
      if (ready) assert_ok(seam_wait(&request));
    }
    MPI_Bcast(&calls, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
    assert_in_range(calls, 16, 32);
    for (int64_t call = 0, leaf = -1; world_rank == 1 && call < calls; call++) {
      assert_ok(seam_sf_bcast_begin(sf, SEAM_REPLACE, 1, I64(NULL), I64(&leaf), NULL, &request));
      assert_ok(seam_wait(&request));
      assert_int_equal(leaf, call);
    }
    assert_ok(seam_wait(&request));
    assert_ok(seam_sf_destroy(&sf));
  }
}

TEST_ON(2, 2, two_ranks_that_both_expect_to_receive_get_an_error) {
  seam_sf *sf = one_edge("transport=mpi");
  int64_t root = 0, leaf = 0;
  assert_status(world_rank == 0 ? seam_sf_reduce(sf, SEAM_SUM, 1, I64(&leaf), I64(&root), NULL)
                                : seam_sf_bcast(sf, SEAM_SUM, 1, I64(&root), I64(&leaf), NULL),
                SEAM_ERR_PEER);
  assert_ok(seam_sf_destroy(&sf));
}

TEST_ON(2, 2, a_large_message_leaves_in_pieces_and_advancing_moves_it) {
  enum { N = 400000, PIECE = 1 << 20 };
  int64_t *ids = ascending(N), *values = NEW(int64_t, N);
  seam_gs *gs;
  assert_ok(seam_gs_create(default_context(), N, ids, "transport=mpi", &gs));
  for (int call = 0; call < 4; call++) {
    memcpy(values, ids, N * sizeof *ids);
    seam_request *request;
    seam_traffic();
    assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, I64(values), NULL, &request));
    const traffic begun = seam_traffic();
    assert_in_range(begun.largest_send, PIECE / 2, PIECE + 64);
    assert_ok(seam_gs_advance(request, N / 2));
    assert_true(seam_traffic().probes > 0);
    assert_ok(seam_wait(&request));
    for (int64_t i = 0; i < N; i++) assert_int_equal(values[i], 2 * ids[i]);
  }
  assert_ok(seam_gs_destroy(&gs));
  free(ids);
  free(values);
}

TEST_ON(2, 2, a_steady_medium_message_goes_in_pieces_that_need_no_rendezvous) {
  enum { N = 1000, EAGER = 64 << 10 };
  static const int widths[] = {9, 9, 9, 28, 28, 12, 1, 1, 30, 30, 40, 15, 15, 15};
  int64_t *ids = ascending(N), *values = NEW(int64_t, 40 * N);
  seam_gs *gs;
  assert_ok(seam_gs_create(default_context(), N, ids, "transport=mpi", &gs));
  for (int call = 0; call < COUNT(widths); call++) {
    const seam_field field = {.data = values, .type = SEAM_I64, .components = widths[call]};
    for (int64_t i = 0; i < widths[call] * N; i++) values[i] = i + call;
    seam_traffic();
    assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &field, NULL));
    const traffic sent = seam_traffic();
    if (call == 2 || call == 5 || call == 13) assert_in_range(sent.largest_send, EAGER / 2, EAGER);
    for (int64_t i = 0; i < widths[call] * N; i++) assert_int_equal(values[i], 2 * (i + call));
  }
  assert_ok(seam_gs_destroy(&gs));
  free(ids);
  free(values);
}

TEST_ON(4, 8, nodes_send_each_other_one_message_and_leave_large_ones_to_their_owners) {
  enum { N = 10, WIDE = 100 };
  const int nodes = (world_size + 1) / 2,
            remote_pairs = world_size * (world_size - 1) - world_size / 2 * 2;
  seam_ctx *ctx;
  seam_gs *gs;
  int64_t *ids = ascending(N), *values = ascending((int64_t)N * WIDE);
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, "ranks_per_node=2", &ctx));
  assert_ok(seam_gs_create(ctx, N, ids, "transport=node", &gs));
  seam_traffic();
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, I64(values), NULL));
  const int64_t sends = seam_traffic().sends;
  assert_int_equal(values[N - 1], N * world_size);
  assert_int_equal(sum_over_ranks(sends), nodes * (nodes - 1));
  if ((world_rank ^ 1) < world_size) assert_in_range(sends, (nodes - 1) / 2, nodes / 2);

  const seam_field wide = {.data = values, .type = SEAM_I64, .components = WIDE};
  for (int call = 0; call < 2; call++) {
    seam_traffic();
    assert_ok(seam_gs_apply(gs, SEAM_MAX, 1, &wide, NULL));
  }
  assert_int_equal(sum_over_ranks(seam_traffic().sends), nodes * (nodes - 1) + remote_pairs);
  assert_ok(seam_gs_destroy(&gs));
  assert_ok(seam_ctx_destroy(&ctx));
  free(ids);
  free(values);
}

/* Rank 0 shares an id with a rank of each other node, and rank 1 with only one of those. */
TEST_ON(5, 8, the_ranks_of_a_node_share_its_sending_whoever_has_the_peers) {
  const int neighbours = (world_size - 1) / 2;
  int64_t *ids = ascending(neighbours), values[3] = {1, 1, 1};
  if (world_rank > 0) ids[0] = world_rank < 4 ? 1 : world_rank / 2;
  const int n = world_rank == 0 ? neighbours : world_rank == 1 || world_rank % 2 == 0;
  seam_ctx *ctx;
  seam_gs *gs;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, "ranks_per_node=2", &ctx));
  assert_ok(seam_gs_create(ctx, n, ids, "transport=node", &gs));
  seam_traffic();
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, I64(values), NULL));
  if (world_rank < 2) assert_in_range(seam_traffic().sends, neighbours / 2, (neighbours + 1) / 2);
  for (int i = 0; i < n; i++) assert_int_equal(values[i], ids[i] == 1 ? 3 : 2);
  assert_ok(seam_gs_destroy(&gs));
  assert_ok(seam_ctx_destroy(&ctx));
  free(ids);
}
