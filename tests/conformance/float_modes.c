/* Results under denormals-are-zero, and the flags that a program may have set to trap. */
#include "../kernel/float_modes.h"
#include "subject.h"

#include <math.h>

enum { GROUPS = 37, MOST_COPIES = 11, MOST_TERMS = 8 * MOST_COPIES + 1, LARGEST_VALUE = 16 };

static const seam_type reals[] = {SEAM_F64,     SEAM_F32,     SEAM_F16,     SEAM_BF16,
                                  SEAM_F8_E4M3, SEAM_F8_E5M2, SEAM_F64_I32, SEAM_F32_I32};

typedef double value_source(seam_type type, uint64_t drawn);

static double subnormal(seam_type type, uint64_t drawn) {
  const uint64_t lowest_code = 1;
  return ((double)(drawn % 7) - 3) * oracle_load_real(type, &lowest_code);
}

static double sometimes_nan(seam_type type, uint64_t drawn) {
  (void)type;
  return drawn % 11 ? (double)(drawn % 5) - 2 : drawn % 2 ? NAN : -NAN;
}

/* Scaling the small ones to the large ones would underflow. */
static double far_apart(seam_type type, uint64_t drawn) {
  return type != SEAM_F64 ? 1 : drawn % 2 ? 1e300 : 1e-300;
}

typedef struct {
  seam_type type;
  seam_op op;
  value_source *values;
  int copies; /* of each group on each rank */
} trial;

/* Rank -1 has the roots' old values. */
static void write_term(const trial *t, int rank, int copy, int group, char *to) {
  const uint64_t drawn = oracle_mix(oracle_mix(rank + 1, copy), group);
  const seam_type real = t->type == SEAM_F64_I32   ? SEAM_F64
                         : t->type == SEAM_F32_I32 ? SEAM_F32
                                                   : t->type;
  oracle_store_real(real, t->values(real, drawn), to);
  if (real != t->type) memcpy(to + (real == SEAM_F64 ? 8 : 4), &(int32_t){drawn >> 40}, 4);
}

static seam_field new_field(const trial *t, int rank, int copies) {
  const seam_field f = {.data = oracle_alloc(GROUPS * copies, LARGEST_VALUE), .type = t->type};
  for (int i = 0; i < GROUPS * copies; i++)
    write_term(t, rank, i / GROUPS, i % GROUPS, oracle_at(&f, i, 0));
  return f;
}

/* Frees the results. */
static void assert_results(const trial *t, int first_rank, seam_field results, int count) {
  _Alignas(LARGEST_VALUE) char terms[MOST_TERMS * LARGEST_VALUE], low[LARGEST_VALUE],
      high[LARGEST_VALUE];
  for (int i = 0; i < count; i++) {
    int ranks[MOST_TERMS], n = 0;
    for (int rank = first_rank; rank < world_size; rank++)
      for (int copy = 0; copy < (rank < 0 ? 1 : t->copies); copy++, ranks[n++] = rank)
        write_term(t, rank, copy, i % GROUPS, terms + n * oracle_size(&results));
    oracle_fold(&results, t->op, n, ranks, terms, low, high);
    assert_true(oracle_between(&results, low, oracle_at(&results, i, 0), high));
  }
  free(results.data);
}

static void check_trial(const trial *t, seam_ctx *ctx, seam_gs *gs, seam_sf *sf) {
  trying("%s of %d %s", seam_op_name(t->op), t->copies, seam_type_name(t->type));
  const seam_field copies = new_field(t, world_rank, t->copies), roots = new_field(t, -1, 1);
  const seam_field reduced = new_field(t, world_rank, 1);
  const seam_work work = {reduced.data, reduced.data, GROUPS, .type = t->type};
  feclearexcept(FE_ALL_EXCEPT);
  flush_subnormals(t->values == subnormal);
  assert_ok(seam_sf_reduce(sf, t->op, 1, &copies, &roots, NULL));
  assert_ok(seam_gs_apply(gs, t->op, 1, &copies, NULL));
  if (t->copies == 1) assert_ok(seam_allreduce(ctx, t->op, 1, &work, NULL));
  flush_subnormals(false);
  assert_int_equal(fetestexcept(TRAPPED_FLAGS), 0);
  assert_results(t, -1, roots, world_rank == 0 ? GROUPS : 0);
  assert_results(t, 0, copies, GROUPS * t->copies);
  assert_results(t, 0, reduced, t->copies == 1 ? GROUPS : 0);
}

static void check_operations(value_source *values, const seam_op *ops, int nops) {
  for (int copies = 1; copies <= MOST_COPIES; copies += copies < 4 ? 1 : 7) {
    pattern ids = blank_ids(GROUPS * copies), forest = blank_forest(GROUPS, GROUPS * copies);
    for (int i = 0; i < GROUPS * copies; i++) ids.ids[i] = 1 + (forest.roots[i].index = i % GROUPS);
    FOR_EACH_SETTING(s, EVERY_ISA) {
      void *gs = make_plan(s->ctx, &ids, s->options), *sf = make_plan(s->ctx, &forest, s->options);
      for (int i = 0; i < COUNT(reals) * nops; i++) {
        const trial t = {reals[i / nops], ops[i % nops], values, copies};
        if (oracle_legal(t.type, t.op)) check_trial(&t, s->ctx, gs, sf);
      }
      destroy_plan(&ids, gs);
      destroy_plan(&forest, sf);
    }
    free_pattern(&ids);
    free_pattern(&forest);
  }
}

TEST_ON(1, 3, extremes_of_subnormals_are_exact_under_denormals_are_zero) {
  static const seam_op ops[] = {SEAM_MIN, SEAM_MAX, SEAM_MINLOC, SEAM_MAXLOC};
  check_operations(subnormal, ops, COUNT(ops));
}

TEST_ON(1, 3, quiet_nans_raise_no_flag) {
  static const seam_op ops[] = {SEAM_MIN,    SEAM_MAX,           SEAM_MINLOC,
                                SEAM_MAXLOC, SEAM_SUM_INVARIANT, SEAM_MEAN};
  check_operations(sometimes_nan, ops, COUNT(ops));
}

TEST_ON(1, 3, the_invariant_sum_raises_no_flag_that_the_plain_one_does_not) {
  static const seam_op ops[] = {SEAM_SUM, SEAM_SUM_INVARIANT};
  check_operations(far_apart, ops, COUNT(ops));
}
