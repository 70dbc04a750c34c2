/* What a call on a device costs: launches, copies, waits, allocations and indices. */
#include "arrays.h"
#include "watch.h"

TEST(a_warm_call_allocates_nothing_and_moves_only_the_halo) {
  pattern p = mesh_ids("box:4x4x6", 7);
  seam_gs *gs = make_plan(default_context(), &p, NULL);
  const seam_field u = device_i64(p.n);
  stand_in_controls *counts = the_stand_in(), before = {0};
  int64_t allocations = 0;
  for (int i = 0; i < 6; i++) {
    if (counts) before = *counts;
    allocations = seam_memory().calls;
    assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &u, NULL));
  }
  assert_int_equal(seam_memory().calls, allocations);
  const seam_plan_info info = plan_info(&p, gs);
  int64_t halo = 0;
  for (int i = 0; i < info.npeers; i++) halo += 8 * (info.sent[i] + info.received[i]);
  if (counts) {
    assert_int_equal(counts->allocations, before.allocations);
    assert_in_range(counts->copied_bytes - before.copied_bytes, halo, halo ? halo + 512 : 0);
    assert_int_equal(counts->launches - before.launches, halo ? 3 : 1);
    assert_int_equal(counts->host_waits > before.host_waits, halo > 0);
  }
  free_i64(u);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* More calls than a Metal queue holds by default, with up to three fields in one launch. */
TEST_ON(1, 1, a_repeated_local_call_makes_four_driver_calls_and_never_waits) {
  enum { CALLS = 100 };
  stand_in_controls *counts = the_stand_in();
  if (!counts) return;
  pattern p = mesh_ids("box:2", 3);
  seam_gs *gs = make_plan(default_context(), &p, NULL);
  seam_field u[] = {device_i64(p.n), device_i64(p.n), device_i64(2 * p.n)};
  for (int i = 0; i < COUNT(u); i++) u[i].type = SEAM_F32;
  u[2].components = 2;
  u[2].stride = p.n;
  assert_ok(seam_gs_apply(gs, SEAM_SUM, COUNT(u), u, NULL));
  const stand_in_controls before = *counts;
  for (int i = 0; i < CALLS; i++) assert_ok(seam_gs_apply(gs, SEAM_SUM, 1 + i % COUNT(u), u, NULL));
  assert_int_equal(counts->launches - before.launches, CALLS);
  assert_int_equal(counts->host_waits, before.host_waits);
  if (!testing("metal"))
    assert_in_range(counts->driver_calls - before.driver_calls, CALLS, 4 * CALLS);
  for (int i = 0; i < COUNT(u); i++) free_i64(u[i]);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

/* Plain 32-bit indices would take 2.3 bytes a point. */
TEST_ON(1, 1, a_regular_mesh_needs_next_to_no_indices) {
  pattern p = mesh_ids("box:16", 7);
  seam_gs *gs = make_plan(default_context(), &p, NULL);
  const seam_field u = device_i64(p.n);
  assert_int_equal(plan_info(&p, gs).device_bytes, 0);
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &u, NULL));
  assert_in_range(plan_info(&p, gs).device_bytes, 1, p.n / 3);
  free_i64(u);
  destroy_plan(&p, gs);
  free_pattern(&p);
}
