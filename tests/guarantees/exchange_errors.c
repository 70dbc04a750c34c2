/* A mistake in an exchange reaches everyone who waits, spares the data, and ends the plan. */
#include "subject.h"

enum { N = 8, ROOM = 1 << 17 };

static double sources[ROOM], destinations[ROOM];

typedef struct {
  seam_op op;
  int nfields;
  seam_field field; /* without its data */
  bool no_data, no_fields;
  uint32_t flags;
  const char *mention;
} arguments;

static const arguments good = {.op = SEAM_SUM, .nfields = 1, .field = {.type = SEAM_F64}};

/* A gather-scatter or a broadcast. */
static seam_status exchange(const pattern *p, void *plan, arguments a, bool split) {
  seam_field from = a.field, to = a.field;
  from.data = sources;
  to.data = a.no_data ? NULL : destinations;
  const seam_field *fields = a.no_fields ? NULL : &to;
  const seam_call call = {.flags = a.flags};
  if (!split)
    return p->is_forest ? seam_sf_bcast(plan, a.op, a.nfields, &from, fields, &call)
                        : seam_gs_apply(plan, a.op, a.nfields, fields, &call);
  seam_request *request = (seam_request *)&request;
  seam_status status =
      p->is_forest ? seam_sf_bcast_begin(plan, a.op, a.nfields, &from, fields, &call, &request)
                   : seam_gs_begin(plan, a.op, a.nfields, fields, &call, &request);
  if (status == SEAM_OK) status = seam_wait(&request);
  assert_null(request);
  return status;
}

static seam_status status_of(const pattern *p, const void *plan) {
  return p->is_forest ? seam_sf_status(plan) : seam_gs_status(plan);
}

/* Every rank waits for rank 0, and rank 0 for every rank or only for itself. */
static pattern around_rank_0(bool forest) { return forest ? line_forest(N, 0) : common_ids(N); }

static const arguments mistakes[] = {
    {SEAM_SUM, 1, {0}, .mention = "type"},
    {SEAM_SUM, 1, {.type = 99}, .mention = "type"},
    {0, 1, {.type = SEAM_F64}, .mention = "op"},
    {99, 1, {.type = SEAM_F64}, .mention = "op"},
    {SEAM_BXOR, 1, {.type = SEAM_F64}, .mention = "bxor"},
    {SEAM_SUM, -1, {.type = SEAM_F64}, .mention = "-1"},
    {SEAM_SUM, 1, {.type = SEAM_F64}, .no_fields = true, .mention = "NULL"},
    {SEAM_SUM, 1, {.type = SEAM_F64}, .no_data = true, .mention = "NULL"},
    {SEAM_SUM, 1, {.type = SEAM_F64}, .flags = 1U << 30, .mention = "flags"},
    {SEAM_SUM, 1, {.type = SEAM_F64, .components = -2}, .mention = "-2"},
    {SEAM_SUM, 1, {.type = SEAM_F64, .components = INT32_MAX}, .mention = "bytes"},
    {SEAM_SUM, 1, {.type = SEAM_F64, .components = 2, .stride = N - 1}, .mention = "stride"},
    {SEAM_SUM, 1, {.type = SEAM_F64, .components = 2, .stride = -N}, .mention = "stride"},
    {SEAM_SUM, 1, {.type = SEAM_F64, .components = 3, .stride = INT64_MAX}, .mention = "stride"},
    {SEAM_SUM, 1, {.type = SEAM_F64, .length = N - 1}, .mention = "length"},
    {SEAM_SUM,
     1,
     {.type = SEAM_F64, .components = 2, .stride = 20, .length = 20 + N - 1},
     .mention = "length"},
    {SEAM_SUM, 1, {.type = SEAM_F64, .space = 7}, .mention = "seam_space"},
    {SEAM_REPLACE, 1, {.type = SEAM_OPAQUE}, .mention = "size"},
    {SEAM_REPLACE, 1, {.type = SEAM_OPAQUE, .size = -4}, .mention = "size"}};

static void check_mistake(const setting *s, bool forest, bool split, const arguments *mistake) {
  pattern p = around_rank_0(forest);
  void *plan = make_plan(s->ctx, &p, s->options);
  if (split) assert_ok(exchange(&p, plan, good, split));
  for (int i = 0; i < N; i++) sources[i] = destinations[i] = i + 1;
  seam_status expected = world_rank == 0 ? SEAM_ERR_ARGUMENT : SEAM_ERR_PEER;
  assert_status(exchange(&p, plan, world_rank == 0 ? *mistake : good, split), expected);
  assert_error_mentions(world_rank == 0 ? mistake->mention : "rank 0");
  for (int i = 0; world_rank == 0 && i < N; i++) assert_true(destinations[i] == i + 1);

  /* Ranks make different numbers of later calls, so these cannot be waiting for each other. */
  for (int i = 0; i < 1 + 3 * world_rank; i++)
    assert_status(exchange(&p, plan, good, i % 2), expected);
  assert_status(seam_gs_status(NULL), SEAM_ERR_ARGUMENT); /* replaces the last error */
  assert_status(status_of(&p, plan), expected);
  assert_error_mentions(world_rank == 0 ? mistake->mention : "rank 0");
  destroy_plan(&p, plan);

  plan = make_plan(s->ctx, &p, s->options);
  assert_plan_works(&p, plan);
  destroy_plan(&p, plan);
  free_pattern(&p);
}

TEST(a_bad_argument_ends_the_plan_for_all_who_wait_and_spares_the_context) {
  int round = 0;
  FOR_EACH_SETTING(s, CHECKED_VARIANTS) {
    for (int i = 0; i < 2 * COUNT(mistakes); i++) {
      trying("mistake %d", i / 2);
      check_mistake(s, i % 2, (i / 2 + round) % 2, &mistakes[i / 2]);
    }
    round++;
  }
}

TEST_ON(1, 1, every_illegal_pair_is_refused_by_name) {
  for (int i = 0; i < 2 * ORACLE_LAST_TYPE * ORACLE_LAST_OP; i++) {
    seam_type type = 1 + i / 2 % ORACLE_LAST_TYPE;
    seam_op op = 1 + i / 2 / ORACLE_LAST_TYPE;
    if (oracle_legal(type, op)) continue;
    pattern p = around_rank_0(i % 2);
    void *plan = make_plan(default_context(), &p, NULL);
    arguments a = {op, 1, .field = {.type = type, .size = type == SEAM_OPAQUE ? 8 : 0}};
    assert_status(exchange(&p, plan, a, false), SEAM_ERR_ARGUMENT);
    assert_error_mentions(seam_type_name(type));
    assert_error_mentions(seam_op_name(op));
    destroy_plan(&p, plan);
    free_pattern(&p);
  }
}

TEST_ON(1, 1, a_forests_sides_must_match_and_fetching_needs_an_order) {
  pattern p = line_forest(N, 0);
  const seam_field *leaves = F64(sources), *roots = F64(destinations);
  const seam_field *fetched = F64(destinations + N);
  const seam_field wide = {.data = destinations, .type = SEAM_F64, .components = 2};
  seam_sf *sf[7];
  for (int i = 0; i < COUNT(sf); i++) sf[i] = make_plan(default_context(), &p, NULL);
  const seam_status statuses[COUNT(sf)] = {
      seam_sf_reduce(sf[0], SEAM_SUM, 1, leaves, I64(destinations), NULL),
      seam_sf_reduce(sf[1], SEAM_SUM, 1, leaves, &wide, NULL),
      seam_sf_fetch_and_op(sf[2], SEAM_MEAN, 1, leaves, roots, fetched, NULL),
      seam_sf_fetch_and_op(sf[3], SEAM_SUM_INVARIANT, 1, leaves, roots, fetched, NULL),
      seam_sf_fetch_and_op(sf[4], SEAM_SUM, 1, leaves, roots, NULL, NULL),
      seam_sf_fetch_and_op(sf[5], SEAM_SUM, 1, leaves, roots, I64(fetched->data), NULL),
      seam_sf_reduce_begin(sf[6], SEAM_SUM, 1, leaves, roots, NULL, NULL)};
  for (int i = 0; i < COUNT(sf); i++) {
    trying("call %d", i);
    assert_status(statuses[i], SEAM_ERR_ARGUMENT);
    destroy_plan(&p, sf[i]);
  }
  free_pattern(&p);
}

TEST_ON(2, 8, neighbours_that_disagree_get_an_error) {
  static const arguments others[] = {
      {SEAM_MAX, 1, .field = {.type = SEAM_F64}},
      {SEAM_SUM, 1, .field = {.type = SEAM_I64}},
      {SEAM_SUM, 1, .field = {.type = SEAM_F32, .components = 2}},
      {SEAM_SUM, 1, .field = {.type = SEAM_F32}},
      {SEAM_SUM, 1, .field = {.type = SEAM_F64, .components = 2}},
      {SEAM_SUM, 1, .field = {.type = SEAM_F64, .components = ROOM / N}},
      {SEAM_SUM_INVARIANT, 1, .field = {.type = SEAM_F64}}};
  FOR_EACH_SETTING(s, CHECKED_VARIANTS) {
    for (int i = 0; i < 8 * COUNT(others); i++) {
      trying("disagreement %d, variant %d", i / 8, i % 8);
      bool forest = i & 1, warmed_up = i & 2, differs = (world_rank == 0) == !(i & 4);
      pattern p = around_rank_0(forest);
      void *plan = make_plan(s->ctx, &p, s->options);
      arguments mine = differs ? others[i / 8] : good;
      for (int k = 0; warmed_up && k < 3; k++) assert_ok(exchange(&p, plan, good, false));
      seam_status status = exchange(&p, plan, mine, i % 3 == 0);
      /* A broadcast's sender waits for nobody, and need not learn of it. */
      if (!forest || world_rank > 0 || status != SEAM_OK) assert_status(status, SEAM_ERR_PEER);
      destroy_plan(&p, plan);
      free_pattern(&p);
    }
  }
}

TEST_ON(2, 2, neighbours_that_go_in_opposite_directions_get_an_error) {
  pattern forest = line_forest(N, 1 - world_rank), ids = common_ids(N);
  flag_ids(&ids, 1, 30);
  const seam_field *from = F64(sources), *to = F64(destinations);
  FOR_EACH_SETTING(s, CHECKED_VARIANTS) {
    seam_sf *sf = make_plan(s->ctx, &forest, s->options);
    assert_status((world_rank ? seam_sf_bcast : seam_sf_reduce)(sf, SEAM_SUM, 1, from, to, NULL),
                  SEAM_ERR_PEER);
    destroy_plan(&forest, sf);
    seam_gs *gs = make_plan(s->ctx, &ids, s->options);
    seam_call call = {.flags = world_rank ? SEAM_TRANSPOSE : 0};
    assert_status(seam_gs_apply(gs, SEAM_SUM, 1, to, &call), SEAM_ERR_PEER);
    destroy_plan(&ids, gs);
  }
  free_pattern(&forest);
  free_pattern(&ids);
}

TEST_ON(3, 8, an_error_travels_along_a_chain_with_the_later_calls) {
  pattern ids = blank_ids(2);
  ids.ids[0] = world_rank, ids.ids[1] = world_rank + 1;
  pattern patterns[] = {ids, line_forest(N, world_rank - 1)};
  for (pattern *p = patterns; p < patterns + COUNT(patterns); p++) {
    FOR_EACH_SETTING(s, CHECKED_VARIANTS) {
      void *plan = make_plan(s->ctx, p, s->options);
      for (int round = 0; round < world_size; round++) {
        seam_status status = exchange(p, plan, world_rank + round ? good : mistakes[0], false);
        if (world_rank <= round + 1)
          assert_status(status, world_rank ? SEAM_ERR_PEER : SEAM_ERR_ARGUMENT);
      }
      destroy_plan(p, plan);
    }
    free_pattern(p);
  }
}

TEST_ON(2, 8, a_failed_receiver_does_not_strand_a_sender) {
  pattern p = line_forest(N, world_rank == 1 ? 0 : -1);
  FOR_EACH_SETTING(s, SELF_CHECKING_VARIANTS) {
    for (int components = 1; components <= ROOM / N; components *= ROOM / N) {
      seam_sf *sf = make_plan(s->ctx, &p, s->options);
      arguments wide = {SEAM_SUM, 1, .field = {.type = SEAM_F64, .components = components}};
      if (world_rank == 1) assert_status(exchange(&p, sf, mistakes[0], false), SEAM_ERR_ARGUMENT);
      for (int round = 0; world_rank != 1 && round < 20; round++) {
        seam_status status = exchange(&p, sf, wide, false);
        if (status != SEAM_OK) assert_status(status, SEAM_ERR_PEER);
      }
      MPI_Barrier(MPI_COMM_WORLD);
      destroy_plan(&p, sf);
    }
  }
  free_pattern(&p);
}

TEST_ON(2, 8, a_fetch_fails_for_leaves_whose_root_or_fellow_leaf_failed) {
  pattern p = line_forest(N, 0);
  const seam_field *roots = F64(destinations), *fetched = F64(destinations + N);
  FOR_EACH_SETTING(s, CHECKED_VARIANTS) {
    for (int culprit = 0; culprit < 2; culprit++) {
      seam_sf *sf = make_plan(s->ctx, &p, s->options);
      const seam_field *leaves = F64(world_rank == culprit ? NULL : sources);
      assert_status(seam_sf_fetch_and_op(sf, SEAM_SUM, 1, leaves, roots, fetched, NULL),
                    world_rank == culprit ? SEAM_ERR_ARGUMENT : SEAM_ERR_PEER);
      destroy_plan(&p, sf);
    }
  }
  free_pattern(&p);
}

/* Rank 1's leaves only send at first, and then wait for a reply that rank 0 never sends. */
TEST_ON(2, 2, a_fetch_fails_if_the_roots_rank_makes_another_call) {
  pattern p = line_forest(N, world_rank ? 0 : -1);
  const seam_field *leaves = F64(sources), *roots = F64(destinations);
  FOR_EACH_SETTING(s, CHECKED_VARIANTS) {
    for (int reduces = 0; reduces < 2; reduces++) {
      seam_sf *sf = make_plan(s->ctx, &p, s->options);
      seam_request *first = NULL;
      if (world_rank == 1) {
        assert_ok(seam_sf_fetch_and_op_begin(sf, SEAM_SUM, 1, leaves, roots, F64(destinations + N),
                                             NULL, &first));
        assert_status(seam_wait(&first), SEAM_ERR_PEER);
      } else {
        (reduces ? seam_sf_reduce_begin : seam_sf_bcast_begin)(sf, SEAM_SUM, 1, leaves, roots, NULL,
                                                               &first);
        assert_status(seam_sf_reduce(sf, SEAM_SUM, 1, leaves, F64(destinations + N), NULL),
                      SEAM_ERR_PEER);
        const seam_status status = seam_wait(&first);
        if (reduces) assert_status(status, SEAM_ERR_PEER);
      }
      destroy_plan(&p, sf);
    }
  }
  free_pattern(&p);
}

TEST_ON(2, 8, an_error_among_calls_in_flight_gives_no_wrong_result_and_no_hang) {
  enum { CALLS = 8, BAD = 5 };
  pattern p = common_ids(1);
  FOR_EACH_SETTING(s, CHECKED_VARIANTS) {
    seam_gs *gs = make_plan(s->ctx, &p, s->options);
    seam_request *requests[CALLS];
    seam_status statuses[CALLS];
    int64_t values[CALLS];
    for (int i = 0; i < CALLS; i++) {
      values[i] = i;
      seam_op op = world_rank == 0 && i == BAD ? SEAM_MINLOC : SEAM_SUM;
      statuses[i] = seam_gs_begin(gs, op, 1, I64(&values[i]), NULL, &requests[i]);
    }
    for (int k = 0; k < CALLS; k++) {
      int i = world_rank % 2 ? CALLS - 1 - k : k;
      if (statuses[i] == SEAM_OK) statuses[i] = seam_wait(&requests[i]);
      if (statuses[i] == SEAM_OK) assert_int_equal(values[i], i * world_size);
      if (i >= BAD) assert_status(statuses[i], world_rank ? SEAM_ERR_PEER : SEAM_ERR_ARGUMENT);
    }
    destroy_plan(&p, gs);
  }
  free_pattern(&p);
}

/* The root hears of the fault, and of the other leaf's being ready, in one look at its messages. */
TEST_ON(3, 8, a_root_may_reuse_its_array_as_soon_as_its_broadcast_has_failed) {
  enum { ROOTS = 1 << 20 };
  pattern p = line_forest(ROOTS, world_rank ? 0 : -1);
  seam_sf *sf = make_plan(default_context(), &p, "transport=mpi");
  volatile int64_t *values = NEW(int64_t, 2 * ROOTS);
  for (int i = 0; i < ROOTS; i++) values[i] = world_rank ? 0 : 7;
  seam_field roots = {.data = (void *)values, .type = SEAM_I64}, leaves = roots;
  leaves.data = world_rank == 1 ? NULL : (void *)(values + ROOTS);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 20 && world_rank == 0; i++) {
    pause_ms(10);
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
  }
  const seam_status status = seam_sf_bcast(sf, SEAM_REPLACE, 1, &roots, &leaves, NULL);
  for (int i = ROOTS - 1; i >= 0; i--) values[i] = -1;
  if (world_rank < 2) assert_status(status, world_rank ? SEAM_ERR_ARGUMENT : SEAM_ERR_PEER);
  for (int i = 0; i < ROOTS && status == SEAM_OK; i++) assert_int_equal(values[ROOTS + i], 7);
  destroy_plan(&p, sf);
  free((void *)values);
  free_pattern(&p);
}
