/* Gather-scatter gives the oracle's bits, whatever the ids look like. */
#include "subject.h"

static void check_table_on(pattern p) {
  subject s = open_subject(p, EVERYTHING);
  check_whole_table(&s, ORACLE_GS);
  if (p.gslib) check_whole_table(&s, ORACLE_GS_TRANSPOSED);
  close_subject(&s);
}

TEST(every_type_and_op_on_random_ids) { check_table_on(random_ids(1, 150, 3, false)); }

TEST(every_type_and_op_on_flagged_ids) {
  pattern p = random_ids(2, 100, 3, false);
  flag_ids(&p, 2, 40);
  check_table_on(p);
}

TEST_ON(1, 3, every_type_and_op_on_spectral_elements) { check_table_on(mesh_ids("box:3x2x2", 7)); }

TEST(dense_and_sparse_ids_of_any_count) {
  static const int sizes[] = {1, 2, 9, 33, 500, 4100};
  for (int i = 0; i < 2 * COUNT(sizes); i++) {
    trying("pattern %d", i);
    pattern p = random_ids(i, sizes[i / 2], 1 + i * i % 11, i % 2);
    if (i % 3 == 0) flag_ids(&p, i, 10 * i);
    check_pattern(p, EVERYTHING, i, 3);
  }
}

TEST(many_fields_of_mixed_types_share_a_call) {
  subject s = open_subject(random_ids(3, 120, 4, true), EVERYTHING);
  check_random_cases(&s, 3, 24, ORACLE_MAX_FIELDS);
  close_subject(&s);
}

TEST(fields_may_differ_in_stride_length_and_width) {
  subject s = open_subject(mesh_ids("box:3x3x2", 4), EVERYTHING);
  for (int i = 0; i < 18; i++) {
    oracle_case c = {.op = SEAM_SUM, .seed = i, .nfields = 1 + i % 5, .layout = i % 3};
    for (int k = 0; k < c.nfields; k++)
      c.fields[k] = (seam_field){.type = i % 4 ? SEAM_F64 : SEAM_F32,
                                 .components = i < 6 ? 1 : 1 + (i + 2 * k) % 9};
    check_case(&s, c);
  }
  close_subject(&s);
}

/* The compiler sees one rank's ids, so the larger jobs each take a share of the meshes. */
static bool this_jobs_turn(int index) { return world_size < 3 || index % world_size == 0; }

TEST(spectral_elements_of_every_order) {
  static const char *const meshes[] = {"box:3x3x2", "turned:3x2x2",       "unstructured:16",
                                       "box:5x4",   "shuffled:box:3x2x2", "turned2d:4"};
  for (int order = 1, index = 0; order <= 16; order += order < 12 ? 1 : 2) {
    for (int m = 0; m < COUNT(meshes); m++) {
      if (!this_jobs_turn(++index + order) || (order > 11 && m % 3)) continue;
      trying("%s at order %d", meshes[m], order);
      check_pattern(mesh_ids(meshes[m], order), world_size < 3 ? EVERY_ISA : EVERYTHING, index,
                    order < 6);
    }
  }
}

typedef enum { HOLES, STRAYS, SWAPS, LATE_START, EARLY_END, ALL_BUT_ONE, FLAGS, BLEMISHES } blemish;

static void spoil(pattern *p, blemish how, uint64_t seed) {
  uint64_t state = rank_seed(seed);
  if (how == FLAGS) flag_ids(p, seed, seed % 2 ? 1 : 50);
  if (p->n < 8) return;
  if (how == LATE_START) memmove(p->ids, p->ids + 3, (size_t)(p->n - 3) * sizeof *p->ids);
  if (how == LATE_START || how == EARLY_END) p->n -= 3;
  if (how == ALL_BUT_ONE) p->ids[p->n / 2] = p->ids[p->n - 1];
  for (int64_t k = 0; k < 3 + p->n / 300; k++) {
    int64_t i = oracle_below(&state, p->n - 1), id = p->ids[i];
    if (how == HOLES) p->ids[i] = SEAM_NO_ID;
    if (how == STRAYS) p->ids[i] = p->ids[oracle_below(&state, p->n)];
    if (how == SWAPS) p->ids[i] = p->ids[i + 1], p->ids[i + 1] = id;
  }
}

TEST(almost_structured_ids) {
  static const int orders[] = {2, 3, 5, 7, 8};
  for (int i = 0; i < BLEMISHES * COUNT(orders); i++) {
    if (!this_jobs_turn(i)) continue;
    trying("blemish %d at order %d", i % BLEMISHES, orders[i / BLEMISHES]);
    pattern p = mesh_ids(i % 3 ? "box:4x3x2" : "turned:4x3x2", orders[i / BLEMISHES]);
    spoil(&p, i % BLEMISHES, i);
    check_pattern(p, EVERY_ISA, i, 1);
  }
}

TEST(elements_that_meet_themselves_or_differ_in_order) {
  /* A periodic box that is one element wide, followed by elements of another order. */
  enum { SIDE = 6, ELEMENTS = 5, POINTS = SIDE * SIDE * SIDE };
  pattern tail = mesh_ids("box:3x3x2", 3), p = blank_ids(ELEMENTS * POINTS + tail.n);
  for (int64_t i = 0; i < p.n - tail.n; i++) {
    int64_t x = i % SIDE % (SIDE - 1), y = i / SIDE % SIDE % (SIDE - 1);
    int64_t z = (world_rank * ELEMENTS + i / POINTS) * (SIDE - 1) + i % POINTS / SIDE / SIDE;
    p.ids[i] = 100000 + x + SIDE * (y + SIDE * (z % ((int64_t)world_size * ELEMENTS * (SIDE - 1))));
  }
  for (int64_t i = 0; i < tail.n; i++) p.ids[p.n - tail.n + i] = tail.ids[i];
  free_pattern(&tail);
  check_pattern(p, EVERYTHING, 4, 6);
}

TEST_ON(1, 3, a_few_hundred_thousand_entries) {
  static const struct {
    const char *spec;
    int order;
  } meshes[] = {{"box:10x8x8", 7}, {"turned:10x10x9", 5}, {"box:30x30x10", 2}, {"box:12x9x8", 6}};
  for (int i = 0; i < COUNT(meshes); i++) {
    if (!this_jobs_turn(i)) continue;
    trying("%s", meshes[i].spec);
    pattern p = mesh_ids(meshes[i].spec, meshes[i].order);
    if (i == 3) spoil(&p, STRAYS, i);
    check_pattern(p, world_size == 2 ? EVERYTHING : EVERY_ISA, i + 1, 0);
  }
  trying("random ids");
  check_pattern(random_ids(5, 200000 / world_size, 2, true), EVERY_VARIANT, 5, 0);
}

TEST(one_id_may_have_100000_copies) {
  subject s = open_subject(blank_ids(100000 / world_size + 1), EVERY_VARIANT);
  static const seam_op ops[] = {SEAM_SUM, SEAM_MEAN, SEAM_SUM_INVARIANT, SEAM_MAX};
  for (int i = 0; i < COUNT(ops); i++) check_case(&s, simple_case(ORACLE_GS, ops[i], 1, i));
  close_subject(&s);
}

TEST(ranks_may_have_nothing) {
  trying("one element");
  check_pattern(mesh_ids("box:1x1x1", 3), EVERY_VARIANT, 1, 4);
  trying("two elements");
  check_pattern(mesh_ids("box:2x1x1", 3), EVERY_VARIANT, 2, 4);
  trying("no entries at all");
  check_pattern(blank_ids(0), EVERY_VARIANT, 3, 4);
  trying("no ids at all");
  pattern p = blank_ids(5);
  for (int i = 0; i < p.n; i++) p.ids[i] = SEAM_NO_ID;
  check_pattern(p, EVERY_VARIANT, 4, 4);
}

TEST_ON(3, 8, an_isolated_rank_does_not_hold_up_connected_ones) {
  for (int isolated = 0; isolated < 3; isolated++) {
    pattern p = random_ids(6, 60, 4, false);
    for (int64_t i = 0; world_rank == isolated && i < p.n; i++) p.ids[i] += 1000000;
    check_pattern(p, EVERY_VARIANT, isolated, 4);
  }
}

TEST_ON(2, 8, flags_may_leave_one_direction_empty) {
  pattern p = common_ids(50);
  flag_ids(&p, 7, world_rank == 1 ? 0 : 100);
  check_pattern(p, EVERY_VARIANT, 7, 12);
}
