/* Ranks in user namespaces of their own, as in rootless containers, still share memory. */
#include "subject.h"
#include "watch.h"

TEST_ON(2, 8, exchanges_and_collectives_within_the_node_send_no_message) {
  pattern p = common_ids(100);
  seam_gs *gs = make_plan(default_context(), &p, "tune=off");
  assert_string_equal(seam_gs_transport(gs), "shm");
  double u[100] = {1};
  const seam_work work = {.in = u, .out = u, .count = 1, .type = SEAM_F64};
  seam_traffic();
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, F64(u), NULL));
  assert_ok(seam_allreduce(default_context(), SEAM_SUM, 1, &work, NULL));
  const traffic sent = seam_traffic();
  assert_int_equal(sent.sends + sent.collectives, 0);
  assert_true(u[0] == world_size * world_size);
  destroy_plan(&p, gs);
  free_pattern(&p);
}
