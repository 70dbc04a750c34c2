/* Results worked out by hand, which hold both the library and the oracle to the documentation. */
#include "subject.h"

#include <float.h>
#include <math.h>

/* Folds terms that share an id, dealt to the ranks in runs, and compares every copy. */
static void assert_fold(seam_type type, seam_op op, int count, const int *ranks, const void *terms,
                        const void *expected) {
  trying("%s of %s", seam_op_name(op), seam_type_name(type));
  seam_field all = {.data = (void *)terms, .type = type}, mine = all;
  size_t size = oracle_size(&all);
  double low[2], high[2];
  oracle_fold(&all, op, count, ranks, terms, low, high);
  assert_true(oracle_equal(&all, low, expected));

  int first = 0, n = 0;
  for (int i = 0; i < count; i++) first += ranks[i] < world_rank, n += ranks[i] == world_rank;
  subject s = open_subject(blank_ids(n), EVERYTHING);
  mine.data = oracle_alloc(n, size);
  for (int k = 0; k < s.nplans; k++) {
    memcpy(mine.data, oracle_at(&all, first, 0), n * size);
    assert_ok(seam_gs_apply(nth_plan(&s, k), op, 1, &mine, NULL));
    for (int i = 0; i < n; i++) assert_true(oracle_equal(&all, oracle_at(&mine, i, 0), expected));
  }
  free(mine.data);
  close_subject(&s);
}

/* The expected result, then the terms, all on rank 0 but the last. */
#define ASSERT_FOLD(c_type, type, op, ...)                                                         \
  do {                                                                                             \
    const c_type values[] = {__VA_ARGS__};                                                         \
    int ranks[COUNT(values) - 1] = {0};                                                            \
    ranks[COUNT(ranks) - 1] = world_size - 1;                                                      \
    assert_fold(type, op, COUNT(ranks), ranks, values + 1, values);                                \
  } while (0)

TEST_ON(3, 3, ranks_fold_their_own_terms_first_and_then_in_rank_order) {
  assert_fold(SEAM_F64, SEAM_SUM, 3, (int[]){0, 1, 2}, (double[]){1e16, 1, -1e16}, &(double){0});
  assert_fold(SEAM_F64, SEAM_SUM, 3, (int[]){0, 1, 2}, (double[]){1e16, -1e16, 1}, &(double){1});
  assert_fold(SEAM_F64, SEAM_SUM, 3, (int[]){0, 1, 1}, (double[]){1, 1e16, -1e16}, &(double){1});
  assert_fold(SEAM_F64, SEAM_SUM, 3, (int[]){1, 1, 1}, (double[]){1, 1e16, -1e16}, &(double){0});
}

TEST_ON(1, 2, zeros_infinities_and_nans_survive) {
  ASSERT_FOLD(double, SEAM_F64, SEAM_SUM, -0.0, -0.0, -0.0, -0.0);
  ASSERT_FOLD(double, SEAM_F64, SEAM_SUM_INVARIANT, -0.0, -0.0, -0.0, -0.0);
  ASSERT_FOLD(double, SEAM_F64, SEAM_MIN, INFINITY, INFINITY, INFINITY);
  ASSERT_FOLD(double, SEAM_F64, SEAM_MIN, -0.0, 0.0, -0.0, 0.0);
  ASSERT_FOLD(float, SEAM_F32, SEAM_MAX, 0.0F, -0.0F, 0.0F, -0.0F);
  ASSERT_FOLD(double, SEAM_F64, SEAM_MAX, NAN, NAN, 1, 2);
  ASSERT_FOLD(float, SEAM_F32, SEAM_MIN, NAN, 1, 2, NAN);
}

TEST_ON(1, 2, integers_wrap_and_logic_gives_zero_or_one) {
  ASSERT_FOLD(int32_t, SEAM_I32, SEAM_SUM, INT32_MIN, INT32_MAX, 1);
  ASSERT_FOLD(int8_t, SEAM_I8, SEAM_PROD, -112, 20, 20);
  ASSERT_FOLD(uint32_t, SEAM_U32, SEAM_MAX, UINT32_MAX, UINT32_MAX, 1);
  ASSERT_FOLD(int32_t, SEAM_I32, SEAM_LAND, 1, 2, 4);
  ASSERT_FOLD(int32_t, SEAM_I32, SEAM_LXOR, 1, 2, 4, 8);
  ASSERT_FOLD(int32_t, SEAM_I32, SEAM_LOR, 7, 7);
  ASSERT_FOLD(int32_t, SEAM_I32, SEAM_COMMON_PREFIX, 0x5, 0x5a, 0, 0x2b);
}

TEST_ON(1, 2, narrow_floats_round_once) {
  ASSERT_FOLD(uint16_t, SEAM_F16, SEAM_SUM, 0x6801, 0x6800, 0x3c00, 0x3c00);  /* 2048 + 1 + 1 */
  ASSERT_FOLD(uint16_t, SEAM_BF16, SEAM_SUM, 0x4381, 0x4380, 0x3f80, 0x3f80); /* 256 + 1 + 1 */
  ASSERT_FOLD(uint16_t, SEAM_F16, SEAM_MEAN, 0x7bff, 0x7bff, 0x7bff, 0x7bff); /* the largest */
  ASSERT_FOLD(uint16_t, SEAM_F16, SEAM_SUM, 0x7c00, 0x7bff, 0x4c00);          /* 65504 + 16 */
  ASSERT_FOLD(uint16_t, SEAM_F16, SEAM_PROD, 0x0002, 0x0003, 0x3800);         /* a subnormal tie */
  ASSERT_FOLD(uint8_t, SEAM_F8_E4M3, SEAM_SUM, 0x7e, 0x7e, 0x58);             /* 448 + 16 */
  ASSERT_FOLD(uint8_t, SEAM_F8_E4M3, SEAM_SUM, 0x7f, 0x7e, 0x59);             /* 448 + 18 */
  ASSERT_FOLD(uint8_t, SEAM_F8_E4M3, SEAM_SUM, 0x78, 0x70, 0x70);             /* 128 + 128 */
  ASSERT_FOLD(uint8_t, SEAM_F8_E5M2, SEAM_SUM, 0x7c, 0x7b, 0x7b);
}

TEST_ON(1, 2, pairs_keep_the_lowest_index_among_ties) {
  typedef struct {
    double value;
    int index;
  } double_int;
  typedef struct {
    short value;
    int index;
  } short_int;
  ASSERT_FOLD(double_int, SEAM_F64_I32, SEAM_MAXLOC, {2, 4}, {2, 9}, {1, 0}, {2, 4});
  ASSERT_FOLD(double_int, SEAM_F64_I32, SEAM_MINLOC, {NAN, 5}, {NAN, 8}, {0, 0}, {NAN, 5});
  ASSERT_FOLD(double_int, SEAM_F64_I32, SEAM_MINLOC, {-0.0, 5}, {0.0, 1}, {-0.0, 5});
  ASSERT_FOLD(short_int, SEAM_I16_I32, SEAM_MINLOC, {-3, -1}, {-3, -1}, {2, -5}, {-3, 6});
}

TEST_ON(1, 2, complex_products_are_not_fused) {
  typedef struct {
    double re, im;
  } complex_f64;
  const double x = 1 + 0x1p-30; /* x * x is inexact, so fusing would leave its error behind */
  ASSERT_FOLD(complex_f64, SEAM_COMPLEX_F64, SEAM_PROD, {0, 2 + 0x1p-28}, {x, x}, {x, x});
}

TEST_ON(1, 2, the_mean_divides) {
  ASSERT_FOLD(double, SEAM_F64, SEAM_MEAN, 5.0 / 3, 1, 2, 2); /* 5 * (1.0 / 3) is one bit less */
}

TEST(ids_that_are_all_flagged_get_gslibs_identity) {
  static const seam_op ops[] = {SEAM_SUM, SEAM_PROD, SEAM_MIN, SEAM_MAX};
  static const double reals[] = {0, 1, DBL_MAX, -DBL_MAX};
  static const int32_t integers[] = {0, 1, INT32_MAX, INT32_MIN};
  pattern p = blank_ids(2);
  p.gslib = true;
  p.ids[0] = -5;
  subject s = open_subject(p, EVERY_VARIANT);
  for (int i = 0; i < COUNT(ops) * s.nplans; i++) {
    double u[] = {7, 7};
    int32_t v[] = {7, 7};
    const seam_field fields[] = {*F64(u), {.data = v, .type = SEAM_I32}};
    assert_ok(seam_gs_apply(nth_plan(&s, i / 4), ops[i % 4], 2, fields, NULL));
    assert_true(u[0] == reals[i % 4] && u[1] == 7);
    assert_true(v[0] == integers[i % 4] && v[1] == 7);
  }
  close_subject(&s);
}

TEST_ON(1, 1, the_oracle_notices_any_wrong_entry) {
  pattern p = random_ids(1, 20, 3, false);
  oracle_graph *graph = graph_of(&p);
  void *plan = make_plan(default_context(), &p, NULL);
  for (int invariant = 0; invariant < 2; invariant++) {
    oracle_case c = simple_case(ORACLE_GS, invariant ? SEAM_SUM_INVARIANT : SEAM_SUM, 2, 1);
    oracle_trial *trial = oracle_prepare(graph, &c);
    const seam_field *field = oracle_fields(trial, ORACLE_DESTINATIONS);
    for (int64_t i = 0; i < field->length; i++) {
      oracle_start(trial, plan);
      assert_oracle(oracle_finish(trial));
      ((uint64_t *)field->data)[i] ^= invariant ? 1 << 20 : 1;
      assert_false(oracle_verify(trial));
    }
    oracle_trial_free(trial);
  }
  destroy_plan(&p, plan);
  oracle_graph_free(graph);
  free_pattern(&p);
}

TEST_ON(2, 8, all_copies_of_a_pair_have_the_same_padding) {
  enum { N = 60, IDS = 20, MOST_BYTES = 16 };
  static const seam_type types[] = {SEAM_F64_I32, SEAM_I16_I32, SEAM_I64_I32};
  pattern p = blank_ids(N);
  for (int i = 0; i < N; i++) p.ids[i] = 1 + i % IDS;
  for (int crowded = 0; crowded < 2; crowded++) {
    seam_gs *gs = make_plan(default_context(), &p, crowded ? "crowded_above=1" : "");
    for (int t = 0; t < COUNT(types); t++) {
      _Alignas(8) unsigned char bytes[N * MOST_BYTES], first[IDS * MOST_BYTES];
      const seam_field field = {.data = bytes, .type = types[t]};
      const size_t size = oracle_size(&field), padding = types[t] == SEAM_I16_I32 ? 2 : 12;
      memset(bytes, 0, sizeof bytes); /* so all terms tie */
      for (size_t i = 0; i < N; i++) bytes[i * size + padding] = (unsigned char)(i + world_rank);
      assert_ok(seam_gs_apply(gs, SEAM_MINLOC, 1, &field, NULL));
      memcpy(first, bytes, IDS * size);
      MPI_Bcast(first, (int)(IDS * size), MPI_BYTE, 0, MPI_COMM_WORLD);
      for (size_t i = 0; i < N; i++)
        assert_memory_equal(bytes + i * size, first + i % IDS * size, size);
    }
    destroy_plan(&p, gs);
  }
  free_pattern(&p);
}
