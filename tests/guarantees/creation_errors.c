/* Creation fails on all ranks or on none, with one status and the first culprit's message. */
#include "subject.h"

/* The last rank is the one at fault. */
#define IF_CULPRIT(bad, good) (world_rank == world_size - 1 ? (bad) : (good))

static void assert_blamed(seam_status status, const void *plan, const char *mention) {
  trying("expecting \"%s\"", mention);
  assert_status(status, SEAM_ERR_ARGUMENT);
  assert_null(plan);
  assert_all_ranks_say(mention);
  char rank[32];
  (void)snprintf(rank, sizeof rank, "rank %d", world_size - 1);
  if (world_size > 1) assert_error_mentions(rank);
}

static void assert_ids_refused(int64_t n, const int64_t *ids, const char *options,
                               const char *mention) {
  static const int64_t good[] = {1, 2};
  seam_gs *gs = (seam_gs *)&gs;
  seam_status status =
      seam_gs_create(default_context(), IF_CULPRIT(n, 2), IF_CULPRIT(ids, good), options, &gs);
  assert_blamed(status, gs, mention);
}

static void assert_context_works(void) {
  check_pattern(random_ids(1, 20, 3, false), EVERY_VARIANT, 1, 0);
}

TEST(bad_ids_on_one_rank_fail_on_all) {
  assert_ids_refused(3, (int64_t[]){4, SEAM_NO_ID, -77}, NULL, "ids=gslib");
  assert_error_mentions("-77");
  assert_ids_refused(1, (int64_t[]){INT64_MIN}, "ids=gslib", "INT64_MIN");
  assert_ids_refused(-5, (int64_t[]){1}, NULL, "-5");
  assert_ids_refused(2, NULL, NULL, "NULL");
  assert_ids_refused(SEAM_MAX_ENTRIES + INT64_C(1), (int64_t[]){1}, NULL, "2147483648");
  assert_context_works();
}

TEST_ON(3, 8, the_first_rank_at_fault_gives_the_message) {
  seam_gs *gs;
  int64_t id = world_rank == 0 ? 0 : -100 - world_rank;
  assert_status(seam_gs_create(default_context(), 1, &id, NULL, &gs), SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("-101");
}

static void assert_forest_refused(int64_t nroots, int64_t nleaves, const int64_t *leaves,
                                  const seam_remote *roots, const char *mention) {
  static const seam_remote good[] = {{0, 0}};
  seam_sf *sf = (seam_sf *)&sf;
  seam_status status =
      seam_sf_create(default_context(), IF_CULPRIT(nroots, 512), IF_CULPRIT(nleaves, 1),
                     IF_CULPRIT(leaves, NULL), IF_CULPRIT(roots, good), NULL, &sf);
  assert_blamed(status, sf, mention);
}

TEST(a_bad_leaf_on_one_rank_fails_on_all_and_is_named) {
  const seam_remote bad_roots[] = {{0, 512},        {0, -1}, {0, (INT64_C(1) << 32) + 1},
                                   {world_size, 0}, {-1, 0}, {world_size - 1, 512}};
  for (int i = 0; i < COUNT(bad_roots); i++)
    assert_forest_refused(512, 3, NULL, (seam_remote[]){{0, 511}, {0, 0}, bad_roots[i]}, "leaf 2");
  const seam_remote roots[] = {{0, 1}, {0, 2}};
  assert_forest_refused(512, 2, (int64_t[]){0, -1}, roots, "leaf 1");
  assert_forest_refused(512, 2, (int64_t[]){0, INT64_C(1) << 31}, roots, "leaf 1");
  assert_context_works();
}

TEST_ON(2, 8, a_bad_root_comes_before_a_higher_ranks_bad_rank) {
  seam_sf *sf = NULL;
  const seam_remote root = world_rank == 0 ? (seam_remote){1, 5} : (seam_remote){-1, 0};
  assert_status(seam_sf_create(default_context(), 1, 1, NULL, &root, NULL, &sf), SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("rank 0: leaf 0 names root 5");
}

TEST(bad_counts_of_roots_or_leaves_fail_on_all_ranks) {
  const seam_remote roots[] = {{0, 1}};
  assert_forest_refused(-3, 0, NULL, NULL, "-3");
  assert_forest_refused(512, -4, NULL, roots, "-4");
  assert_forest_refused(512, 1, NULL, NULL, "NULL");
  assert_forest_refused(INT64_C(1) << 31, 0, NULL, NULL, "2147483648");
  assert_forest_refused(512, INT64_C(1) << 31, NULL, roots, "2147483648");
}

TEST(a_global_root_out_of_range_fails_on_all_ranks) {
  const int64_t bad[] = {-1, 4 * (int64_t)world_size, INT64_MAX};
  for (int i = 0; i < COUNT(bad); i++) {
    seam_sf *sf;
    const int64_t roots[] = {0, IF_CULPRIT(bad[i], 1)};
    seam_status status = seam_sf_create_global(default_context(), 4, 2, NULL, roots, NULL, &sf);
    assert_blamed(status, sf, "leaf 1");
  }
}

TEST(bad_offsets_fail_an_expansion_on_all_ranks_and_spare_the_forest) {
  pattern p = line_forest(2, (world_rank + 1) % world_size);
  seam_sf *sf = make_plan(default_context(), &p, NULL);
  const int64_t good[] = {0, 1, 2};
  const int64_t *bad[] = {(int64_t[]){0, 5, 4}, (int64_t[]){-1, 0, 1},
                          (int64_t[]){0, 1, INT64_C(1) << 40}, NULL};
  for (int i = 0; i < COUNT(bad); i++) {
    seam_sf *expanded;
    int64_t offsets[3];
    seam_status status = seam_sf_expand(sf, IF_CULPRIT(bad[i], good), offsets, NULL, &expanded);
    assert_blamed(status, expanded, "offset");
  }
  assert_plan_works(&p, sf);
  destroy_plan(&p, sf);
  free_pattern(&p);
}

static seam_sf *two_leaves(seam_ctx *ctx, int64_t second_position, int64_t second_root) {
  seam_sf *sf;
  const seam_remote roots[] = {{world_rank, 7}, {world_rank, second_root}};
  assert_ok(seam_sf_create(ctx, 9, 2, (int64_t[]){3, second_position}, roots, NULL, &sf));
  return sf;
}

TEST(forests_that_cannot_be_composed_or_inverted_fail_on_all_ranks) {
  seam_ctx *ctx = default_context(), *other;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &other));
  seam_sf *good = two_leaves(ctx, 4, 8), *foreign = two_leaves(other, 4, 8);
  seam_sf *repeated = two_leaves(ctx, IF_CULPRIT(3, 4), 8);
  seam_sf *shared = two_leaves(ctx, 4, IF_CULPRIT(7, 8)), *made = good;
  seam_status status = seam_sf_invert(shared, NULL, &made);
  assert_blamed(status, made, "root 7 has two leaves, at position 3 on rank");
  status = seam_sf_compose(repeated, good, NULL, &made);
  assert_blamed(status, made, "leaf 1 of the first forest is at position 3");
  assert_blamed(seam_sf_compose(good, IF_CULPRIT(foreign, good), NULL, &made), NULL, "contexts");
  assert_blamed(seam_sf_compose(good, IF_CULPRIT(NULL, good), NULL, &made), NULL, "second");
  assert_blamed(seam_sf_compose(IF_CULPRIT(NULL, good), good, NULL, &made), NULL, "first");
  assert_blamed(seam_sf_compose(good, good, NULL, IF_CULPRIT(NULL, &made)), NULL,
                "new forest is NULL");
  assert_blamed(seam_sf_invert(good, NULL, IF_CULPRIT(NULL, &made)), NULL, "new forest is NULL");
  status = seam_sf_restrict(good, NULL, NULL, IF_CULPRIT("colour=red", NULL), &made);
  assert_blamed(status, made, "colour");
  if (world_size > 1) {
    assert_status(seam_sf_compose(good, IF_CULPRIT(shared, good), NULL, &made), SEAM_ERR_PEER);
    assert_all_ranks_say("another plan");
    status = IF_CULPRIT(seam_sf_invert(good, NULL, &made),
                        seam_sf_restrict(good, NULL, NULL, NULL, &made));
    assert_status(status, SEAM_ERR_PEER);
    assert_all_ranks_say("inverting");
  }
  assert_ok(seam_sf_compose(good, shared, NULL, &made));
  seam_sf *all[] = {made, good, foreign, repeated, shared};
  for (int i = 0; i < COUNT(all); i++) assert_ok(seam_sf_destroy(&all[i]));
  assert_ok(seam_ctx_destroy(&other));
}

TEST(a_missing_output_on_one_rank_fails_on_all) {
  seam_ctx *ctx = NULL;
  seam_gs *gs = NULL;
  seam_sf *sf = NULL;
  int64_t number = 0;
  seam_numbering numbering;
  assert_blamed(seam_ctx_create(MPI_COMM_WORLD, NULL, IF_CULPRIT(NULL, &ctx)), NULL, "NULL");
  ctx = default_context();
  assert_blamed(seam_gs_create(ctx, 0, NULL, NULL, IF_CULPRIT(NULL, &gs)), NULL, "NULL");
  assert_blamed(seam_sf_create(ctx, 0, 0, NULL, NULL, NULL, IF_CULPRIT(NULL, &sf)), NULL, "NULL");
  assert_ok(seam_gs_create(ctx, 1, &number, NULL, &gs));
  assert_blamed(seam_gs_number(gs, IF_CULPRIT(NULL, &number), &numbering), NULL, "NULL");
  assert_blamed(seam_gs_forest(gs, NULL, IF_CULPRIT(NULL, &sf)), NULL, "NULL");
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(2, 2, a_null_communicator_or_an_intercommunicator_is_refused) {
  seam_ctx *ctx;
  assert_status(seam_ctx_create(MPI_COMM_NULL, NULL, &ctx), SEAM_ERR_ARGUMENT);
  MPI_Comm bridge;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - world_rank, 0, &bridge);
  assert_status(seam_ctx_create(bridge, NULL, &ctx), SEAM_ERR_ARGUMENT);
  MPI_Comm_free(&bridge);
}

TEST_ON(1, 1, null_handles_are_refused) {
  seam_gs *gs;
  seam_sf *sf;
  seam_request *request;
  seam_plan_info info;
  const seam_feature *features;
  int64_t value = 0;
  int count;
  const seam_status statuses[] = {
      seam_gs_create(NULL, 0, NULL, NULL, &gs),
      seam_sf_create(NULL, 0, 0, NULL, NULL, NULL, &sf),
      seam_sf_create_global(NULL, 0, 0, NULL, NULL, NULL, &sf),
      seam_ctx_features(NULL, SEAM_ISAS, &count, &features),
      seam_ctx_features(default_context(), 0, &count, &features),
      seam_ctx_features(default_context(), SEAM_ISAS, NULL, NULL),
      seam_gs_apply(NULL, SEAM_SUM, 1, I64(&value), NULL),
      seam_gs_begin(NULL, SEAM_SUM, 1, I64(&value), NULL, &request),
      seam_gs_shared(NULL, &(bool){0}),
      seam_gs_multiplicity(NULL, &value),
      seam_gs_number(NULL, &value, &(seam_numbering){0}),
      seam_gs_forest(NULL, NULL, &sf),
      seam_gs_info(NULL, &info),
      seam_gs_status(NULL),
      seam_sf_bcast(NULL, SEAM_SUM, 1, I64(&value), I64(&value), NULL),
      seam_sf_reduce(NULL, SEAM_SUM, 1, I64(&value), I64(&value), NULL),
      seam_sf_fetch_and_op(NULL, SEAM_SUM, 1, I64(&value), I64(&value), I64(&value), NULL),
      seam_sf_gather(NULL, 1, I64(&value), I64(&value), NULL),
      seam_sf_scatter(NULL, 1, I64(&value), I64(&value), NULL),
      seam_sf_expand(NULL, &value, &value, NULL, &sf),
      seam_sf_compose(NULL, NULL, NULL, &sf),
      seam_sf_invert(NULL, NULL, &sf),
      seam_sf_restrict(NULL, NULL, NULL, NULL, &sf),
      seam_sf_degrees(NULL, &value),
      seam_sf_graph(NULL, NULL, NULL, NULL, NULL),
      seam_sf_roots_of(NULL, 0, &value, NULL),
      seam_sf_info(NULL, &info),
      seam_sf_status(NULL),
      seam_wait(NULL),
      seam_test(NULL, NULL)};
  for (int i = 0; i < COUNT(statuses); i++) {
    trying("call %d", i);
    assert_status(statuses[i], SEAM_ERR_ARGUMENT);
  }
  assert_null(seam_gs_transport(NULL));
  assert_null(seam_sf_transport(NULL));
}

TEST_ON(1, 1, every_value_has_a_name_and_no_other_does) {
  assert_string_equal(seam_status_name(SEAM_ERR_PEER), "SEAM_ERR_PEER");
  assert_string_equal(seam_type_name(SEAM_F64), "f64");
  assert_string_equal(seam_op_name(SEAM_SUM), "sum");
  assert_string_equal(seam_version(), SEAM_VERSION);
  for (int i = -2; i < 100; i++) {
    assert_int_equal(seam_status_name(i) != NULL, 0 <= i && i <= SEAM_ERR_TIMEOUT);
    assert_int_equal(seam_type_name(i) != NULL, 1 <= i && i <= ORACLE_LAST_TYPE);
    assert_int_equal(seam_op_name(i) != NULL, 1 <= i && i <= ORACLE_LAST_OP);
  }
}

/* Rank 0 has `zeros` entries at id 0, and the last rank one more. Id 1 has two copies. */
static seam_status try_zeros(int zeros, bool with_others, const char *options) {
  int64_t ids[64] = {0}, n = (world_rank == 0) * zeros + (world_rank == world_size - 1);
  if (with_others && world_rank == 0) ids[n++] = 1;
  if (with_others && world_rank == world_size - 1) ids[n++] = 1;
  seam_gs *gs;
  const seam_status status = seam_gs_create(default_context(), n, ids, options, &gs);
  assert_ok(seam_gs_destroy(&gs));
  return status;
}

TEST(id_0_on_far_more_entries_than_any_other_is_refused_unless_its_meaning_is_given) {
  assert_status(try_zeros(32, true, NULL), SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("ids=gslib");
  assert_error_mentions("ids=plain");
  assert_error_mentions("33 copies");
  assert_ok(try_zeros(31, true, NULL));
  assert_ok(try_zeros(32, false, NULL));
  assert_ok(try_zeros(32, true, "ids=plain"));
  assert_ok(try_zeros(32, true, "ids=gslib"));
}
