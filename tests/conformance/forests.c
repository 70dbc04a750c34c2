/* Star forests give the oracle's bits, whatever the graph looks like. */
#include "subject.h"

static void check_table_on(pattern p, scope in_scope) {
  subject s = open_subject(p, in_scope);
  for (oracle_exchange exchange = ORACLE_BCAST; exchange <= ORACLE_SCATTER; exchange++)
    check_whole_table(&s, exchange);
  close_subject(&s);
}

TEST(every_type_and_op_on_a_random_forest) {
  check_table_on(random_forest(1, 40, 90, REPEATED_LEAVES), EVERYTHING);
}

TEST_ON(1, 3, every_type_and_op_on_grid_faces) {
  check_table_on(halo_forest(9, 5, 3, 1, 2), EVERYTHING);
}

TEST_ON(2, 2, every_type_and_op_on_contiguous_ranges) {
  check_table_on(line_forest(300, 1 - world_rank), EVERYTHING);
}

TEST(random_forests_of_any_size) {
  static const int sizes[][2] = {{0, 1}, {3, 5}, {2, 200}, {700, 40}, {1500, 2500}};
  for (int i = 0; i < 3 * COUNT(sizes); i++) {
    trying("forest %d", i);
    const int *size = sizes[i % COUNT(sizes)];
    check_pattern(random_forest(i, size[0], size[1], i % 4), EVERYTHING, i, 6);
  }
}

TEST(many_fields_of_mixed_types_share_a_forests_call) {
  subject s = open_subject(random_forest(2, 50, 80, SHUFFLED_LEAVES), EVERYTHING);
  check_random_cases(&s, 2, 24, ORACLE_MAX_FIELDS);
  close_subject(&s);
}

TEST(halos_of_grids_split_along_each_axis) {
  for (int i = 0; i < 6; i++) {
    trying("grid %d", i);
    check_pattern(halo_forest(17 - 2 * i, 3 + i, 4, 1 + i / 3, i % 3), EVERYTHING, i, 4);
  }
}

/* Appends a block of up to three dimensions. Steps may be zero or negative, and blocks overlap. */
static void add_block(pattern *p, int64_t capacity, uint64_t *state) {
  static const int steps[] = {1, 1, 1, 1, 2, 3, 16, 37, 0, -1};
  int64_t count[3], root_step[3], leaf_step[3];
  for (int d = 0; d < 3; d++) {
    count[d] = 1 + oracle_below(state, d ? 5 : 40);
    root_step[d] = d ? d * d * (30 + oracle_below(state, 20)) : steps[oracle_below(state, 10)];
    leaf_step[d] = d ? count[d - 1] * leaf_step[d - 1] + oracle_below(state, 2) * 5
                     : steps[oracle_below(state, 6)];
  }
  int rank = (int)oracle_below(state, world_size);
  int64_t root = 40 + oracle_below(state, 100);
  int64_t leaf = oracle_below(state, 4) ? leaf_span(p) : oracle_below(state, 100);
  for (int64_t i = 0; i < count[0] * count[1] * count[2] && p->n < capacity; i++) {
    int64_t x = i % count[0], y = i / count[0] % count[1], z = i / count[0] / count[1];
    if (oracle_below(state, 400) == 0) continue;
    p->leaves[p->n] = leaf + x * leaf_step[0] + y * leaf_step[1] + z * leaf_step[2];
    p->roots[p->n++] =
        (seam_remote){rank, root + x * root_step[0] + y * root_step[1] + z * root_step[2]};
  }
}

TEST(runs_and_strided_blocks_mixed_with_gaps_and_overlaps) {
  for (int i = 0; i < 32 / world_size; i++) {
    trying("forest %d", i);
    uint64_t state = rank_seed(i);
    int64_t capacity = 100 + 200 * (i % 6);
    pattern p = blank_forest(2700, capacity);
    p.leaves = NEW(int64_t, capacity);
    for (p.n = 0; p.n < capacity;) add_block(&p, capacity, &state);
    check_pattern(p, world_size < 3 ? EVERY_ISA : EVERYTHING, i, 2);
  }
}

/* Large enough that a range might travel straight from and to the user's array. */
TEST_ON(1, 3, a_few_hundred_thousand_leaves) {
  const pattern forests[] = {line_forest(200000, (world_rank + 1) % world_size),
                             halo_forest(120, 110, 2, 2, 2),
                             random_forest(3, 60000, 200000 / world_size, ASCENDING_LEAVES)};
  for (int i = 0; i < COUNT(forests); i++) {
    trying("forest %d", i);
    subject s = open_subject(forests[i], world_size == 2 ? EVERYTHING : EVERY_VARIANT);
    for (int k = 0; k < (i == 0 ? 6 : 2); k++) {
      oracle_case c = simple_case(k % 2 ? ORACLE_REDUCE : ORACLE_BCAST,
                                  k % 3 == 1 ? SEAM_SUM : SEAM_REPLACE, 1, k);
      c.split = k & 4;
      c.in_place = i == 1 || k == 2 || k == 5;
      check_case(&s, c);
    }
    close_subject(&s);
  }
}

/* Such messages are packed in sections. The shared roots are crowded, dense and sparse. */
TEST_ON(2, 3, large_messages_of_several_fields) {
  static const int nroots[] = {3000, 20000, 400000};
  for (int i = 0; i < COUNT(nroots); i++) {
    trying("forest %d", i);
    subject s = open_subject(random_forest(i, nroots[i], 40000, i + 1), PLAIN_VARIANTS);
    for (int k = 0; k < 2; k++) {
      oracle_case c = simple_case(k ? ORACLE_REDUCE : ORACLE_BCAST, SEAM_SUM, 2 + i, k);
      c.fields[c.nfields++] = (seam_field){.type = SEAM_I32, .components = 3, .stride = k};
      c.split = (i + k) % 2;
      check_case(&s, c);
    }
    close_subject(&s);
  }
}

TEST(overlapping_sources_are_read_first) {
  enum { N = 20000 };
  for (int hop = 0; hop < 2; hop++) {
    int from = (world_rank + hop) % world_size;
    subject s = open_subject(line_forest(N, from), EVERYTHING);
    int64_t *array = NEW(int64_t, N + 6);
    for (int k = 0; k < 3 * s.nplans; k++) {
      static const int shifts[] = {-3, 1, 0};
      int64_t *roots = array + 3, *leaves = roots + shifts[k % 3];
      for (int64_t i = 0; i < N; i++) roots[i] = i * 10 + world_rank;
      assert_ok(seam_sf_bcast(nth_plan(&s, k / 3), SEAM_REPLACE, 1, I64(roots), I64(leaves), NULL));
      for (int64_t i = 0; i < N; i++) assert_int_equal(leaves[i], i * 10 + from);
    }
    free(array);
    close_subject(&s);
  }
}

TEST(one_fields_destination_may_be_anothers_source) {
  subject s = open_subject(line_forest(1, world_rank), EVERY_VARIANT);
  for (int i = 0; i < s.nplans; i++) {
    int64_t a = 1, b = 2;
    const seam_field roots[] = {*I64(&a), *I64(&b)}, leaves[] = {*I64(&b), *I64(&a)};
    assert_ok(seam_sf_bcast(nth_plan(&s, i), SEAM_REPLACE, 2, roots, leaves, NULL));
    assert_true(a == 2 && b == 1);
  }
  close_subject(&s);
}

TEST(fetch_and_op_may_write_over_its_leaves) {
  subject s = open_subject(line_forest(1, 0), EVERY_VARIANT);
  for (int i = 0; i < s.nplans; i++) {
    int64_t counter = 100, leaf = 3;
    assert_ok(seam_sf_fetch_and_op(nth_plan(&s, i), SEAM_SUM, 1, I64(&leaf), I64(&counter),
                                   I64(&leaf), NULL));
    assert_int_equal(leaf, 100 + 3 * world_rank);
    assert_int_equal(counter, world_rank == 0 ? 100 + 3 * world_size : 100);
  }
  close_subject(&s);
}

TEST(forests_may_be_empty_or_leave_ranks_out) {
  trying("nothing at all");
  check_pattern(blank_forest(0, 0), EVERY_VARIANT, 1, 8);
  trying("roots alone");
  check_pattern(blank_forest(5, 0), EVERY_VARIANT, 2, 8);
  trying("only the first and last rank");
  pattern p = line_forest(30, world_rank == 0 ? world_size - 1 : -1);
  if (world_rank < world_size - 1) p.nroots = 0;
  check_pattern(p, EVERY_VARIANT, 3, 12);
}

TEST_ON(2, 8, a_lopsided_forest_works_both_ways_with_large_messages) {
  pattern p = line_forest(world_rank <= 1 ? 40000 : 3, world_rank == 0 ? -1 : 0);
  subject s = open_subject(p, EVERY_VARIANT);
  check_case(&s, simple_case(ORACLE_REDUCE, SEAM_SUM, 4, 1));
  check_case(&s, simple_case(ORACLE_BCAST, SEAM_REPLACE, 4, 2));
  check_case(&s, simple_case(ORACLE_FETCH_AND_OP, SEAM_SUM, 2, 3));
  close_subject(&s);
}
