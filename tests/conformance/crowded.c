/* Ids on many ranks, whose values pass along a tree. */
#include "subject.h"
#include "watch.h"

enum { MOST_RANKS = 64, DEFAULT_LIMIT = 32 };

/* A smaller job lowers the limit. Ids on two ranks always make an ordinary halo. */
static seam_gs *crowded_plan(const pattern *p, const char *more) {
  char options[256];
  (void)snprintf(options, sizeof options, "%s ranks_per_node=4 tune=off %s",
                 world_size > DEFAULT_LIMIT ? "" : "crowded_above=2", more);
  return make_plan(default_context(), p, options);
}

/* How many copies of an id a rank holds; negative if they are flagged. */
typedef int holding(int rank, int id);

static pattern ids_from(holding *copies, int nids) {
  pattern p = blank_ids(3 * (int64_t)nids);
  p.gslib = true;
  p.n = 0;
  for (int k = 0; k < nids; k++) {
    const int id = world_rank % 2 ? k : nids - 1 - k, count = copies(world_rank, id);
    for (int i = 0; i < abs(count); i++) p.ids[p.n++] = count < 0 ? -(id + 1) : id + 1;
  }
  return p;
}

static int everywhere(int rank, int id) { return 1 + (rank + id) % 7 / 6; }
static int one_owner(int rank, int id) { return rank == world_size - 2 ? 1 + id % 2 : -1; }
static int many_owners(int rank, int id) { return rank == id % world_size ? 1 : -1; }

/* Planes on runs and on strides of ranks, owners, an id with no contributor, and a halo. */
static int mixed(int rank, int id) {
  enum { PLANES = 12 };
  if (rank == 1 && world_size > 3) return 0;
  if (id >= PLANES) return id - PLANES == rank || id - PLANES == rank + 1 ? 2 : 0;
  const int drawn = (int)(oracle_mix((uint64_t)rank, (uint64_t)id) % 7) - 3;
  const int copies[] = {rank >= id / 2, rank % 9 != id % 9, one_owner(rank, id), -2,
                        drawn,          rank % 2 == id / 6};
  return copies[id % 6];
}

static void check_calls(pattern p, const char *options, int random_cases) {
  oracle_graph *graph = graph_of(&p);
  seam_gs *gs = crowded_plan(&p, options);
  for (int i = 0; i < 4 + random_cases; i++) {
    trying("%s, case %d", options, i);
    oracle_case c = i >= 4 ? random_case(&p, (uint64_t)i, 3)
                           : simple_case(i % 2 ? ORACLE_GS_TRANSPOSED : ORACLE_GS,
                                         i < 2 ? SEAM_SUM : SEAM_SUM_INVARIANT, 1, (uint64_t)i);
    assert_oracle(oracle_check(graph, &c, gs));
  }
  destroy_plan(&p, gs);
  oracle_graph_free(graph);
  free_pattern(&p);
}

TEST_ON(3, MOST_RANKS, crowded_ids_fold_in_the_documented_order) {
  check_calls(ids_from(everywhere, 1), "", 4);
  check_calls(ids_from(many_owners, 2 * world_size), "transport=mpi", 4);
  check_calls(ids_from(mixed, 13 + world_size), "", 16);
  check_calls(ids_from(mixed, 13 + world_size), "transport=crystal check=on", 4);
  if (world_size > 8) { /* at most 4 values go up unfolded, or 13, rather than 1 or 2,048 */
    check_calls(ids_from(mixed, 13 + world_size), "crowded_above=4", 8);
    check_calls(ids_from(everywhere, 40), "crowded_above=6", 2);
  }
  if (tested_device()) /* whose transport may keep the halo on the device */
    check_calls(ids_from(mixed, 13 + world_size), nth_setting(EVERY_VARIANT, 0)->options, 8);
}

static int64_t most_bytes_sent(seam_gs *gs, seam_op op, const seam_field *field) {
  seam_traffic();
  assert_ok(seam_gs_apply(gs, op, 1, field, NULL));
  int64_t bytes = seam_traffic().largest_send;
  MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  return bytes;
}

/* With this limit, a sum passes on at most 4 values of an id at once, and an exact fold one. */
TEST_ON(9, MOST_RANKS, no_message_holds_all_values_of_a_crowded_id) {
  enum { IDS = 20, HEADER = 32 };
  pattern p = common_ids(IDS);
  seam_gs *gs = crowded_plan(&p, "transport=mpi crowded_above=4");
  double reals[IDS] = {0};
  int64_t integers[IDS] = {0};
  assert_in_range(most_bytes_sent(gs, SEAM_SUM, F64(reals)), 1, HEADER + 4 * sizeof reals);
  assert_int_equal(most_bytes_sent(gs, SEAM_MAX, F64(reals)), HEADER + sizeof reals);
  assert_int_equal(most_bytes_sent(gs, SEAM_SUM, I64(integers)), HEADER + sizeof integers);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* Enough of them to need several roots; and so many that the tree takes one bit at a level, and
 * that their owner would be overloaded. */
TEST_ON(5, MOST_RANKS, many_crowded_ids_are_spread_over_several_ranks) {
  if (world_size > 8) check_calls(ids_from(everywhere, 700), "", 0);
  if (world_size == 5) check_calls(ids_from(one_owner, 54000), "", 0);
}

TEST_ON(3, MOST_RANKS, crowded_ids_are_counted_and_numbered) {
  enum { MOST_IDS = 13 + MOST_RANKS };
  const int nids = 13 + world_size;
  int64_t copies[MOST_IDS] = {0}, expected[MOST_IDS], total = 0;
  for (int rank = 0; rank < world_size; rank++)
    for (int k = 0; k < nids; k++) {
      const int id = rank % 2 ? k : nids - 1 - k;
      if (mixed(rank, id) && !copies[id]) expected[id] = total++;
      copies[id] += abs(mixed(rank, id));
    }
  pattern p = ids_from(mixed, nids);
  seam_gs *gs = crowded_plan(&p, "");
  int64_t counts[3 * MOST_IDS], numbers[3 * MOST_IDS];
  double values[3 * MOST_IDS], ones[3 * MOST_IDS], dot = 0;
  bool shared[3 * MOST_IDS];
  seam_numbering numbering;
  assert_ok(seam_gs_shared(gs, shared));
  assert_ok(seam_gs_multiplicity(gs, counts));
  assert_ok(seam_gs_number(gs, numbers, &numbering));
  assert_int_equal(numbering.total, total);
  for (int64_t i = 0; i < p.n; i++) {
    const int id = (int)llabs(p.ids[i]) - 1;
    assert_int_equal(shared[i], copies[id] > abs(mixed(world_rank, id)));
    assert_int_equal(counts[i], copies[id]);
    assert_int_equal(numbers[i], expected[id]);
    values[i] = (double)numbers[i] + 1;
    ones[i] = 1;
  }
  assert_ok(seam_gs_dot(gs, SEAM_SUM, 1, F64(values), F64(ones), &dot, NULL));
  assert_true(2 * dot == (double)(total * (total + 1)));
  destroy_plan(&p, gs);
  free_pattern(&p);
}

TEST_ON(3, MOST_RANKS, a_plan_with_crowded_ids_describes_the_peers_that_it_has) {
  pattern p = common_ids(5);
  seam_gs *gs = crowded_plan(&p, "transport=mpi");
  const seam_plan_info info = plan_info(&p, gs);
  int64_t sent[MOST_RANKS] = {0}, received[MOST_RANKS] = {0}, announced[MOST_RANKS];
  uint64_t peers = 0;
  for (int i = 0; i < info.npeers; i++) {
    assert_true(i == 0 || info.peers[i] > info.peers[i - 1]);
    assert_true(info.sent[i] >= p.n && info.received[i] >= p.n);
    peers |= UINT64_C(1) << info.peers[i];
    sent[info.peers[i]] = info.sent[i];
    received[info.peers[i]] = info.received[i];
  }
  MPI_Alltoall(sent, 1, MPI_INT64_T, announced, 1, MPI_INT64_T, MPI_COMM_WORLD);
  assert_memory_equal(received, announced, world_size * sizeof *received);
  int links = info.npeers;
  MPI_Allreduce(MPI_IN_PLACE, &links, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  assert_int_equal(links, 2 * (world_size - 1));
  seam_traffic();
  assert_plan_works(&p, gs);
  assert_int_equal(seam_traffic().destinations, peers);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* Three ranks hold the ids, one more than the limit. */
TEST_ON(12, DEFAULT_LIMIT, a_few_ids_just_above_the_limit_are_not_crowded) {
  for (int many = 0; many < 2; many++) {
    pattern p = common_ids(world_rank < 3 ? (world_size - 1) / 3 + many : 0);
    seam_gs *gs = crowded_plan(&p, "");
    int links = plan_info(&p, gs).npeers;
    MPI_Allreduce(MPI_IN_PLACE, &links, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    assert_int_equal(links, many ? 4 : 6);
    assert_plan_works(&p, gs);
    destroy_plan(&p, gs);
    free_pattern(&p);
  }
}

/* Ranks 1 and up share a crowded id. Rank 0 stays outside Seam until they are done. */
TEST_ON(4, MOST_RANKS, a_call_needs_no_rank_without_crowded_ids_to_pass_them_on) {
  pattern p = common_ids(world_rank > 0);
  seam_gs *gs = crowded_plan(&p, "");
  int64_t value = 1;
  seam_request *request;
  if (world_rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, I64(&value), NULL, &request));
  assert_ok(seam_wait(&request));
  if (world_rank > 0) MPI_Barrier(MPI_COMM_WORLD);
  assert_int_equal(value, world_rank > 0 ? world_size - 1 : 1);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

TEST_ON(3, MOST_RANKS, a_fault_reaches_every_rank_that_waits_for_a_crowded_id) {
  enum { BAD_ARGUMENT, OTHER_OPERATION, OTHER_FORM, DESTROYED, FAULTS };
  pattern p = common_ids(3);
  for (int i = 0; i < 2 * FAULTS; i++) {
    trying("fault %d on the %s rank", i / 2, i % 2 ? "last" : "first");
    const int fault = world_rank == (i % 2 ? world_size - 1 : 0) ? i / 2 : -1;
    seam_gs *gs = crowded_plan(&p, "");
    double values[3] = {1, 2, 3};
    const seam_field *field = F64(fault == BAD_ARGUMENT ? NULL : values);
    seam_request *request;
    if (fault == DESTROYED) {
      assert_ok(seam_gs_release(&gs));
    } else if (fault == OTHER_FORM) {
      assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, field, NULL, &request));
      assert_status(seam_wait(&request), SEAM_ERR_PEER);
    } else {
      assert_status(
          seam_gs_apply(gs, fault == OTHER_OPERATION ? SEAM_MAX : SEAM_SUM, 1, field, NULL),
          fault == BAD_ARGUMENT ? SEAM_ERR_ARGUMENT : SEAM_ERR_PEER);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    assert_true(values[0] == 1 && values[2] == 3);
    assert_ok(seam_gs_release(&gs));
  }
  free_pattern(&p);
}

/* On 8 ranks, no two that disagree here are in the same step on the link between them. */
TEST_ON(3, MOST_RANKS, ranks_that_disagree_on_transposing_crowded_ids_get_an_error) {
  pattern p = ids_from(many_owners, world_size);
  seam_gs *gs = crowded_plan(&p, "");
  double values[MOST_RANKS] = {0};
  const seam_call call = {.flags = (world_rank + 1) % 4 < 2 ? SEAM_TRANSPOSE : 0};
  assert_status(seam_gs_apply(gs, SEAM_SUM, 1, F64(values), &call), SEAM_ERR_PEER);
  MPI_Barrier(MPI_COMM_WORLD);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

TEST_ON(3, MOST_RANKS, id_0_is_weighed_against_crowded_ids_too) {
  int64_t ids[18] = {7};
  for (int zeros = 16; zeros <= 17; zeros++) {
    seam_gs *gs;
    assert_status(
        seam_gs_create(default_context(), 1 + zeros, ids, "crowded_above=2 tune=off", &gs),
        zeros == 16 ? SEAM_OK : SEAM_ERR_ARGUMENT);
    assert_ok(seam_gs_destroy(&gs));
  }
}
