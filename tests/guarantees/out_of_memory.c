/* Each of Seam's allocations fails in turn, on one rank. The harness checks for leaks. */
#include "subject.h"
#include "watch.h"

typedef struct {
  const setting *setting;
  const pattern *pattern;
  void *parent; /* a plan of that pattern */
} scene;

static bool failed_somewhere;

static void after_making(seam_status status) {
  int failed = allocation_failed();
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  failed_somewhere = failed;
  assert_status(status, failed ? SEAM_ERR_MEMORY : SEAM_OK);
  if (failed) assert_all_ranks_say("memory");
}

static void fail_each_allocation(void (*make)(const scene *), pattern p) {
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    scene scene = {s, &p, make_plan(s->ctx, &p, s->options)};
    int victim = s->ranks_per_node ? 0 : world_size - 1, count = 0;
    do {
      trying("failing allocation %d on rank %d", count, victim);
      if (world_rank == victim) fail_allocation_after(count);
      make(&scene);
      count++;
    } while (failed_somewhere);
    assert_true(count > 1);
    assert_plan_works(&p, scene.parent);
    destroy_plan(&p, scene.parent);
  }
  free_pattern(&p);
}

static void make_sibling(const scene *s) {
  void *plan;
  after_making(try_plan(s->setting->ctx, s->pattern, s->setting->options, &plan));
  assert_int_equal(plan == NULL, failed_somewhere);
  if (plan) destroy_plan(s->pattern, plan);
}

static void make_assembly_forest(const scene *s) {
  seam_sf *sf;
  after_making(seam_gs_forest(s->parent, s->setting->options, &sf));
  assert_ok(seam_sf_destroy(&sf));
}

static void make_global_forest(const scene *s) {
  seam_sf *sf;
  after_making(seam_sf_create_global(s->setting->ctx, 2, 2, NULL, (int64_t[]){1, world_rank},
                                     s->setting->options, &sf));
  assert_ok(seam_sf_destroy(&sf));
}

static void make_expansion(const scene *s) {
  seam_sf *sf;
  int64_t offsets[3];
  after_making(seam_sf_expand(s->parent, (int64_t[]){0, 2, 5}, offsets, s->setting->options, &sf));
  assert_ok(seam_sf_destroy(&sf));
}

static void make_composition(const scene *s) {
  seam_sf *sf;
  after_making(seam_sf_compose(s->parent, s->parent, s->setting->options, &sf));
  assert_ok(seam_sf_destroy(&sf));
}

static void make_inverse(const scene *s) {
  seam_sf *sf;
  after_making(seam_sf_invert(s->parent, s->setting->options, &sf));
  assert_ok(seam_sf_destroy(&sf));
}

static void make_restriction(const scene *s) {
  seam_sf *sf;
  after_making(seam_sf_restrict(s->parent, (bool[]){true, false}, NULL, s->setting->options, &sf));
  assert_ok(seam_sf_destroy(&sf));
}

static void make_checked_sibling(const scene *s) {
  setting checked = *s->setting;
  strncat(checked.options, " check=on", sizeof checked.options - strlen(checked.options) - 1);
  make_sibling(&(scene){&checked, s->pattern, s->parent});
}

static void make_numbering(const scene *s) {
  int64_t *numbers = NEW(int64_t, s->pattern->n);
  after_making(seam_gs_number(s->parent, numbers, &(seam_numbering){0}));
  free(numbers);
}

static void make_context_with_window(const scene *s) {
  seam_ctx *ctx;
  void *window = NULL;
  seam_status status = seam_ctx_create(MPI_COMM_WORLD, s->setting->context_options, &ctx);
  if (status == SEAM_OK) status = seam_window_allocate(ctx, 1000, &window);
  after_making(status);
  assert_int_equal(window == NULL, failed_somewhere);
  assert_ok(seam_ctx_destroy(&ctx));
}

TEST(out_of_memory_in_a_context_or_its_window_fails_on_all_ranks) {
  fail_each_allocation(make_context_with_window, blank_ids(0));
}

TEST(out_of_memory_in_a_gather_scatter_plan_fails_on_all_ranks) {
  fail_each_allocation(make_sibling, mesh_ids("box:3x2x2", 7));
  pattern flagged = random_ids(1, 60, 4, true);
  flag_ids(&flagged, 1, 30);
  fail_each_allocation(make_sibling, flagged);
  fail_each_allocation(make_checked_sibling, common_ids(2));
  fail_each_allocation(make_numbering, common_ids(2));
  pattern only_flagged = common_ids(2);
  flag_ids(&only_flagged, 1, 100);
  fail_each_allocation(make_numbering, only_flagged);
}

TEST(out_of_memory_in_a_forest_fails_on_all_ranks) {
  fail_each_allocation(make_sibling, random_forest(1, 20, 50, REPEATED_LEAVES));
  fail_each_allocation(make_sibling, halo_forest(16, 4, 3, 1, 2));
  fail_each_allocation(make_global_forest, blank_ids(0));
}

TEST(out_of_memory_in_a_derived_forest_fails_on_all_ranks_and_spares_the_parent) {
  fail_each_allocation(make_assembly_forest, random_ids(2, 30, 3, false));
  fail_each_allocation(make_expansion, line_forest(2, (world_rank + 1) % world_size));
  fail_each_allocation(make_composition, line_forest(2, (world_rank + 1) % world_size));
  fail_each_allocation(make_inverse, one_to_one_forest(1, 8, SHUFFLED_LEAVES));
  fail_each_allocation(make_restriction, line_forest(2, (world_rank + 1) % world_size));
}

/* Returns whether an allocation failed. A peer that had all its data by then may succeed. */
static bool starve_first_exchange(const setting *s, const pattern *p, oracle_trial *trial,
                                  int count) {
  void *plan = make_plan(s->ctx, p, s->options);
  if (world_rank == 0) fail_allocation_after(count);
  oracle_start(trial, plan);
  bool right = oracle_finish(trial);
  int failed = allocation_failed();
  MPI_Bcast(&failed, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (!right)
    assert_status(p->is_forest ? seam_sf_status(plan) : seam_gs_status(plan),
                  world_rank == 0 ? SEAM_ERR_MEMORY : SEAM_ERR_PEER);
  if (!failed) assert_oracle(right);
  destroy_plan(p, plan);
  return failed;
}

TEST(out_of_memory_in_an_exchange_ends_the_plan_without_a_hang) {
  static const oracle_exchange exchanges[] = {ORACLE_GS, ORACLE_REDUCE, ORACLE_FETCH_AND_OP,
                                              ORACLE_GATHER};
  for (int i = 0; i < 2 * COUNT(exchanges); i++) {
    pattern p = i < 2 ? random_ids(3, 100, 4, false) : random_forest(3, 30, 100, REPEATED_LEAVES);
    oracle_graph *graph = graph_of(&p);
    seam_op op = i < 4 ? (i % 2 ? SEAM_SUM_INVARIANT : SEAM_MEAN) : SEAM_REPLACE;
    oracle_case c = simple_case(exchanges[i / 2], op, i % 2 ? 200 : 1, i);
    c.split = i % 3;
    oracle_trial *trial = oracle_prepare(graph, &c);
    FOR_EACH_SETTING(s, SELF_CHECKING_VARIANTS) {
      int count = 0;
      do trying("case %d, failing allocation %d", i, count);
      while (starve_first_exchange(s, &p, trial, count++));
    }
    oracle_trial_free(trial);
    oracle_graph_free(graph);
    free_pattern(&p);
  }
}
