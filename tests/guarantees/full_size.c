/* Limits that the other tests lower, at their full size. Needs about 9 GiB of memory. */
#include "subject.h"
#include "watch.h"

TEST_ON(2, 2, a_message_may_pass_2_gib) {
  enum { ENTRIES = 4097, COMPONENTS = 1 << 16 };
  const int64_t count = (int64_t)ENTRIES * COMPONENTS;
  int64_t *values = NEW(int64_t, count);
  const seam_field mine = {.data = values, .type = SEAM_I64, .components = COMPONENTS};
  const seam_field none = {.type = SEAM_I64, .components = COMPONENTS};
  pattern p = line_forest(ENTRIES, world_rank - 1);
  if (world_rank == 1) p.nroots = 0;
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_sf *sf = make_plan(s->ctx, &p, s->options);
    for (int64_t i = 0; i < count; i++) values[i] = world_rank ? 1 : i;
    assert_ok(seam_sf_bcast(sf, SEAM_SUM, 1, p.nroots ? &mine : &none, p.n ? &mine : &none, NULL));
    int64_t wrong = 0;
    for (int64_t i = 0; i < count; i++) wrong += values[i] != i + world_rank;
    assert_int_equal(wrong, 0);
    destroy_plan(&p, sf);
  }
  free_pattern(&p);
  free(values);
}

TEST_ON(2, 2, more_plans_than_the_least_tag_bound_may_be_alive) {
  static void *plans[LEAST_TAG_BOUND + 100];
  pattern p = common_ids(1);
  seam_traffic();
  for (int i = 0; i < COUNT(plans); i++)
    plans[i] = make_plan(default_context(), &p, "transport=mpi");
  for (int i = 0; i < COUNT(plans); i++) assert_plan_works(&p, plans[i]);
  for (int i = 0; i < COUNT(plans); i++) destroy_plan(&p, plans[i]);
  assert_in_range(seam_traffic().largest_tag, 1, LEAST_TAG_BOUND);
  free_pattern(&p);
}
