/* The option string: its grammar, who overrides whom, and what is refused. */
#include "subject.h"

static seam_status create_with(seam_ctx *ctx, const char *options, seam_gs **gs) {
  trying("\"%s\"", options ? options : "(null)");
  return seam_gs_create(ctx, 1, (int64_t[]){1}, options, gs);
}

static void assert_transport(seam_ctx *ctx, const char *options, const char *expected) {
  seam_gs *gs;
  assert_ok(create_with(ctx, options, &gs));
  assert_string_equal(seam_gs_transport(gs), expected);
  assert_ok(seam_gs_destroy(&gs));
}

static void assert_refused(const char *options, seam_status expected, const char *mention) {
  seam_gs *gs = (seam_gs *)&gs;
  assert_status(create_with(default_context(), options, &gs), expected);
  assert_null(gs);
  assert_all_ranks_say(mention);
}

TEST(options_may_be_typed_in_many_ways) {
  static const char *const spellings[] = {
      "transport=mpi isa=generic",         "transport=mpi;isa=generic",
      "TRANSPORT=MPI ISA=Generic",         "transport = mpi ; isa =generic;",
      " ;; isa= generic   transport=mpi ", "isa=generic\ttransport=mpi\n",
      "isa=generic\r\ntransport=mpi\r\n"};
  for (int i = 0; i < COUNT(spellings); i++) {
    seam_gs *gs; /* Each rank spells them its own way. */
    assert_ok(create_with(default_context(), spellings[(i + world_rank) % COUNT(spellings)], &gs));
    seam_plan_info info;
    assert_ok(seam_gs_info(gs, &info));
    assert_string_equal(info.isa, "generic");
    assert_string_equal(seam_gs_transport(gs), "mpi");
    assert_ok(seam_gs_destroy(&gs));
  }
}

TEST(no_options_mean_the_defaults) {
  static const char *const spellings[] = {NULL, "", " ", ";", "transport=auto isa=auto"};
  for (int i = 0; i < COUNT(spellings); i++) {
    seam_gs *gs;
    assert_ok(create_with(default_context(), spellings[(i + world_rank) % COUNT(spellings)], &gs));
    char name[32] = "";
    (void)snprintf(name, sizeof name, "%s", seam_gs_transport(gs));
    assert_string_not_equal(name, "auto");
    assert_same_on_all_ranks(name, sizeof name);
    assert_ok(seam_gs_destroy(&gs));
  }
}

TEST(a_plan_overrides_its_context_and_the_environment_overrides_both) {
  seam_ctx *ctx;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, "transport=mpi", &ctx));
  assert_transport(ctx, NULL, "mpi");
  assert_transport(ctx, "transport=shm", "shm");
  assert_transport(ctx, "isa=generic", "mpi");
  assert_ok(seam_ctx_destroy(&ctx));

  setenv("SEAM_OPTIONS", " Transport = MPI;", 1);
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, "transport=shm", &ctx));
  assert_transport(ctx, NULL, "mpi");
  assert_transport(ctx, "transport=shm", "mpi");
  assert_ok(seam_ctx_destroy(&ctx));
  unsetenv("SEAM_OPTIONS");
}

TEST(a_bad_environment_is_named_and_may_not_change_results) {
  static const char *const values[][2] = {{"ids=gslib", "ids"}, {"colour=red", "colour"}};
  for (int i = 0; i < COUNT(values); i++) {
    if (world_rank == world_size - 1) setenv("SEAM_OPTIONS", values[i][0], 1);
    seam_ctx *ctx;
    assert_status(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx), SEAM_ERR_ARGUMENT);
    assert_all_ranks_say("SEAM_OPTIONS");
    assert_error_mentions(values[i][1]);
    unsetenv("SEAM_OPTIONS");
  }
}

TEST_ON(2, 8, a_rank_without_an_environment_takes_that_of_the_lowest_rank_with_one) {
  for (int holder = 0; holder < world_size; holder += world_size - 1) {
    if (world_rank == holder) setenv("SEAM_OPTIONS", "transport=mpi", 1);
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
    assert_transport(ctx, "transport=shm", "mpi");
    if (world_rank != holder) setenv("SEAM_OPTIONS", "transport=crystal", 1);
    seam_gs *gs;
    assert_status(seam_gs_create(ctx, 0, NULL, NULL, &gs), SEAM_ERR_ARGUMENT);
    assert_all_ranks_say("disagree on option transport");
    unsetenv("SEAM_OPTIONS");
    assert_ok(seam_ctx_destroy(&ctx));
  }
}

TEST_ON(1, 2, a_name_may_be_quoted_and_has_a_limit) {
  assert_transport(default_context(), "name = 'mass; matrix' transport=mpi", "mpi");
  assert_transport(default_context(), world_rank ? "name=u;transport=mpi" : "transport=mpi", "mpi");
  assert_refused("name=\"open", SEAM_ERR_ARGUMENT, "closing quote");
  assert_refused("name=0123456789012345678901234567890123456789012345678901234567890123",
                 SEAM_ERR_ARGUMENT, "63 bytes");
}

TEST(a_context_passes_gslib_ids_on_to_its_plans) {
  seam_ctx *ctx;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, "ids=gslib", &ctx));
  pattern p = random_ids(1, 20, 3, false);
  flag_ids(&p, 1, 50);
  seam_gs *gs;
  assert_ok(seam_gs_create(ctx, p.n, p.ids, NULL, &gs));
  assert_plan_works(&p, gs);
  destroy_plan(&p, gs);
  free_pattern(&p);
  p = line_forest(3, 0);
  void *sf = make_plan(ctx, &p, NULL);
  assert_plan_works(&p, sf);
  destroy_plan(&p, sf);
  free_pattern(&p);
  assert_ok(seam_ctx_destroy(&ctx));
}

static const seam_feature *features_of(seam_ctx *ctx, seam_topic topic, int *count) {
  const seam_feature *features;
  assert_ok(seam_ctx_features(ctx, topic, count, &features));
  return features;
}

TEST(an_unknown_key_or_value_is_quoted_beside_the_valid_ones) {
  int count;
  const seam_feature *keys = features_of(default_context(), SEAM_OPTIONS, &count);
  assert_refused("isa=generic trasnport=mpi", SEAM_ERR_ARGUMENT, "trasnport");
  for (int i = 0; i < count; i++) {
    assert_error_mentions(keys[i].name);
    assert_true(strlen(keys[i].help) > 0 && strlen(keys[i].values) > 0);
  }
  assert_refused("transport=pigeon", SEAM_ERR_ARGUMENT, "pigeon");
  assert_error_mentions("shm");
  assert_refused("isa=%s%n", SEAM_ERR_ARGUMENT, "%s%n");
  assert_error_mentions("generic");
}

TEST(malformed_options_are_refused) {
  static const char *const cases[][2] = {{"transport", "transport"},
                                         {"transport=", "transport"},
                                         {"=mpi", "unknown option"},
                                         {"transport==mpi", "transport"},
                                         {"transport=mp", "mp"},
                                         {"transport=mpi,shm", "mpi,shm"},
                                         {"trans=mpi", "trans"},
                                         {"transport=mpi generic", "generic"},
                                         {"ranks_per_node=-1", "-1"},
                                         {"ranks_per_node=2x", "2x"},
                                         {"ranks_per_node=1.5", "1.5"},
                                         {"ranks_per_node=4294967298", "4294967298"},
                                         {"message_limit=99999999999999999999999", "9999"},
                                         {"message_limit=0", "message_limit"}};
  for (int i = 0; i < COUNT(cases); i++) {
    trying("\"%s\"", cases[i][0]);
    seam_ctx *ctx = (seam_ctx *)&ctx;
    assert_status(seam_ctx_create(MPI_COMM_WORLD, cases[i][0], &ctx), SEAM_ERR_ARGUMENT);
    assert_null(ctx);
    assert_all_ranks_say(cases[i][1]);
  }
}

TEST(a_feature_that_cannot_run_is_refused_with_its_reason) {
  static const char *const keys[] = {
      [SEAM_TRANSPORTS] = "transport", [SEAM_ISAS] = "isa", [SEAM_DEVICES] = "device"};
  int refused = 0;
  for (seam_topic topic = SEAM_TRANSPORTS; topic <= SEAM_DEVICES; topic++) {
    int count;
    const seam_feature *features = features_of(default_context(), topic, &count);
    for (const seam_feature *f = features; f < features + count; f++) {
      if (!f->reason) continue;
      char options[64];
      (void)snprintf(options, sizeof options, "%s=%s", keys[topic], f->name);
      trying("\"%s\"", options);
      seam_ctx *ctx;
      assert_status(seam_ctx_create(MPI_COMM_WORLD, options, &ctx), SEAM_ERR_UNAVAILABLE);
      assert_all_ranks_say(f->reason);
      if (topic != SEAM_DEVICES) assert_refused(options, SEAM_ERR_UNAVAILABLE, f->reason);
      refused++;
    }
  }
  assert_true(refused > 0); /* no CPU has both AVX2 and NEON */
}

TEST(features_say_which_of_them_the_options_selected) {
  seam_ctx *ctx;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, "transport=mpi isa=generic", &ctx));
  for (seam_topic topic = SEAM_TRANSPORTS; topic <= SEAM_ISAS; topic++) {
    int count, selected = 0;
    const seam_feature *features = features_of(ctx, topic, &count);
    for (int i = 0; i < count; i++) {
      if (!features[i].selected) continue;
      assert_string_equal(features[i].name, topic == SEAM_ISAS ? "generic" : "mpi");
      selected++;
    }
    assert_int_equal(selected, 1);
  }
  assert_ok(seam_ctx_destroy(&ctx));
}

TEST_ON(2, 8, ranks_that_disagree_on_an_option_get_an_error) {
  bool odd_one = world_rank == world_size - 1;
  assert_refused(odd_one ? "transport=mpi" : "transport=shm", SEAM_ERR_ARGUMENT, "transport");
  assert_refused(odd_one ? "ids=gslib" : NULL, SEAM_ERR_ARGUMENT, "ids");
  assert_refused(odd_one ? "message_limit=4096" : NULL, SEAM_ERR_ARGUMENT, "message_limit");
  assert_refused(odd_one ? "colour=red" : NULL, SEAM_ERR_ARGUMENT, "colour");
  seam_ctx *ctx;
  assert_status(seam_ctx_create(MPI_COMM_WORLD, odd_one ? "ranks_per_node=1" : NULL, &ctx),
                SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("ranks_per_node");
}

TEST_ON(2, 8, ranks_may_use_different_instruction_sets) {
  pattern p = mesh_ids("box:3x2x2", 7);
  void *plan = make_plan(default_context(), &p, world_rank == 0 ? "isa=generic" : NULL);
  assert_plan_works(&p, plan);
  destroy_plan(&p, plan);
  free_pattern(&p);
}

/* Pieces of real options, separators, stray bytes and overlong words. */
static char *fuzzed_options(uint64_t *state) {
  static const char *const pieces[] = {"transport=mpi ",
                                       "isa=generic;",
                                       "transport",
                                       "isa",
                                       "ids",
                                       "ranks_per_node",
                                       "message_limit",
                                       "mpi",
                                       "SHM",
                                       "auto",
                                       "gslib",
                                       "=",
                                       "=",
                                       "=",
                                       " ",
                                       ";",
                                       ",",
                                       "\t",
                                       "1",
                                       "4096",
                                       "-",
                                       "9223372036854775808",
                                       "%n",
                                       "\""};
  char text[8192] = "";
  size_t length = 0;
  for (int64_t n = oracle_below(state, 7); n > 0; n--) {
    int64_t pick = oracle_below(state, COUNT(pieces) + 2);
    if (pick < COUNT(pieces)) {
      length += (size_t)snprintf(text + length, sizeof text - length, "%s", pieces[pick]);
    } else {
      size_t run = pick == COUNT(pieces) ? 1 : (size_t)oracle_below(state, 1200);
      memset(text + length, 1 + (int)oracle_below(state, 255), run);
      length += run;
    }
  }
  return strdup(text); /* of the exact size, so that a sanitizer sees any overrun */
}

TEST_ON(1, 1, any_option_string_gives_a_working_plan_or_a_message) {
  uint64_t state = 1;
  int accepted = 0, refused = 0;
  for (int i = 0; i < 20000; i++) {
    char *options = fuzzed_options(&state);
    seam_gs *gs;
    trying("\"%s\"", options);
    if (seam_gs_create(default_context(), 2, (int64_t[]){1, 1}, options, &gs) == SEAM_OK) {
      double u[] = {1, 2};
      assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, F64(u), NULL));
      assert_true(u[0] == 3 && u[1] == 3);
      assert_ok(seam_gs_destroy(&gs));
      accepted++;
    } else {
      assert_null(gs);
      assert_in_range(strlen(seam_last_error()), 10, ERROR_BYTES);
      refused++;
    }
    free(options);
  }
  assert_true(accepted > 1000 && refused > 1000);
}
