/* Many rounds, many plans, and offsets past 32 bits. */
#include "subject.h"
#include "watch.h"

#include <sys/mman.h>

static seam_gs *plan_of_one_id(const setting *s) {
  seam_gs *gs;
  assert_ok(seam_gs_create(s->ctx, 1, (int64_t[]){1}, s->options, &gs));
  return gs;
}

/* Has `ncalls` sums in flight, spread over the plans. Rank 1 takes the plans backwards, so two
 * plans that shared a tag would get each other's messages. */
static void assert_sums(seam_gs **plans, int nplans, int ncalls, int64_t first) {
  int64_t *values = NEW(int64_t, ncalls);
  seam_request **requests = NEW(seam_request *, ncalls);
  for (int k = 0; k < ncalls; k++) {
    int i = world_rank == 1 && nplans == ncalls ? ncalls - 1 - k : k;
    values[i] = first + i;
    assert_ok(seam_gs_begin(plans[i % nplans], SEAM_SUM, 1, I64(&values[i]), NULL, &requests[i]));
  }
  for (int i = 0; i < ncalls; i++) {
    assert_ok(seam_wait(&requests[i]));
    assert_int_equal(values[i], (first + i) * world_size);
  }
  free(values);
  free(requests);
}

TEST_ON(2, 2, tags_stay_in_bounds_over_many_rounds) {
  enum { BATCH = 16 };
  seam_traffic();
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_gs *gs = plan_of_one_id(s);
    for (int round = 0; round < LEAST_TAG_BOUND + 100; round += BATCH)
      assert_sums((seam_gs *[]){gs}, 1, BATCH, round);
    assert_ok(seam_gs_destroy(&gs));
  }
  assert_in_range(seam_traffic().largest_tag, 1, LEAST_TAG_BOUND);
}

/* More plans than tags are made one after another, and more than tags are alive at once. */
TEST_ON(2, 2, tags_stay_in_bounds_and_apart_over_many_plans) {
  tag_bound = 63;
  seam_traffic();
  FOR_EACH_SETTING(s, PLAIN_VARIANTS) {
    seam_gs *plans[100];
    for (int i = 0; i < COUNT(plans); i++) plans[i] = plan_of_one_id(s);
    assert_sums(plans, COUNT(plans), COUNT(plans), 0);
    for (int i = 0; i < COUNT(plans); i++) {
      assert_ok(seam_gs_destroy(&plans[i * 7 % COUNT(plans)]));
      plans[i * 7 % COUNT(plans)] = plan_of_one_id(s);
    }
    assert_sums(plans, COUNT(plans), COUNT(plans), 1000);
    for (int i = 0; i < COUNT(plans); i++) assert_ok(seam_gs_destroy(&plans[i]));
  }
  assert_in_range(seam_traffic().largest_tag, 1, tag_bound);
  tag_bound = LEAST_TAG_BOUND;
}

TEST_ON(2, 2, five_thousand_plans_may_be_alive) {
  static seam_gs *plans[5000];
  int count = count_of_settings(PLAIN_VARIANTS);
  for (int i = 0; i < COUNT(plans); i++)
    plans[i] = plan_of_one_id(nth_setting(PLAIN_VARIANTS, i % count));
  assert_in_range(seam_mpi_objects(), 1, 100);
  assert_sums(plans, COUNT(plans), COUNT(plans), 0);
  for (int i = 0; i < COUNT(plans); i++) assert_ok(seam_gs_destroy(&plans[i * 7 % COUNT(plans)]));
}

/* Address space that costs memory only where it is touched. */
static const size_t SPARSE_BYTES = (size_t)40 << 30;

static void *sparse_array(void) {
  void *array = mmap(NULL, SPARSE_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert_true(array != MAP_FAILED);
  return array;
}

static void set_entry(const seam_field *field, int64_t entry, double value) {
  for (int c = 0; c < field->components; c++) *(double *)oracle_at(field, entry, c) = value * c;
}

static void assert_entry(const seam_field *field, int64_t entry, double value) {
  for (int c = 0; c < field->components; c++)
    assert_true(*(double *)oracle_at(field, entry, c) == value * c);
}

TEST_ON(1, 2, offsets_may_pass_32_bits) {
  enum { LAST = 1 << 18 };
  double *array = sparse_array();
  const seam_field layouts[] = {
      {.data = array, .type = SEAM_F64, .components = (1 << 14) + 1},
      {.data = array, .type = SEAM_F64, .components = 3, .stride = (INT64_C(1) << 31) + 9}};
  pattern ids = blank_ids(LAST + 1), forest = blank_forest(LAST + 1, 1);
  for (int64_t i = 0; i < ids.n; i++) ids.ids[i] = i == 1 || i == LAST ? 7 : SEAM_NO_ID;
  forest.roots[0] = (seam_remote){world_size - 1 - world_rank, LAST};
  forest.leaves = NEW(int64_t, 1);
  forest.leaves[0] = LAST - 1;
  subject gs = open_subject(ids, EVERYTHING), sf = open_subject(forest, EVERYTHING);
  for (int n = 0; n < 2 * gs.nplans; n++) {
    const seam_field *field = &layouts[n % 2];
    set_entry(field, 1, 1);
    set_entry(field, LAST, 2);
    assert_ok(seam_gs_apply(nth_plan(&gs, n / 2), SEAM_SUM, 1, field, NULL));
    assert_entry(field, 1, 3 * world_size);
    assert_entry(field, LAST, 3 * world_size);
    set_entry(field, LAST - 1, 1);
    assert_ok(seam_sf_bcast(sf.plans[n / 2], SEAM_SUM, 1, field, field, NULL));
    assert_ok(seam_sf_reduce(sf.plans[n / 2], SEAM_SUM, 1, field, field, NULL));
    assert_entry(field, LAST, 6 * world_size + 1);
  }
  close_subject(&gs);
  close_subject(&sf);
  munmap(array, SPARSE_BYTES);
}

TEST_ON(1, 2, the_last_legal_root_and_leaf_position_work) {
  int64_t *array = sparse_array(), last = SEAM_MAX_ENTRIES - 1;
  int other = world_size - 1 - world_rank;
  FOR_EACH_SETTING(s, PLAIN_VARIANTS) {
    int64_t before = seam_memory().bytes, *roots = array, *leaves = array + SEAM_MAX_ENTRIES;
    seam_sf *sf;
    assert_ok(seam_sf_create(s->ctx, last + 1, 2, (int64_t[]){last, 0},
                             (seam_remote[]){{other, last}, {other, 0}}, s->options, &sf));
    assert_in_range(seam_memory().bytes - before, 1, 1 << 20); /* nothing kept for each position */
    roots[0] = 10 + world_rank, roots[last] = 20 + world_rank, leaves[0] = leaves[last] = 0;
    assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, I64(roots), I64(leaves), NULL));
    assert_true(leaves[0] == 10 + other && leaves[last] == 20 + other);
    assert_ok(seam_sf_destroy(&sf));
  }
  munmap(array, SPARSE_BYTES);
}
