/* Only memory limits the calls in flight. */
#include "caps.h"
#include "subject.h"

static seam_gs *plan_of_one_id(const setting *s) {
  seam_gs *gs;
  assert_ok(seam_gs_create(s->ctx, 1, (int64_t[]){1}, s->options, &gs));
  return gs;
}

TEST_ON(2, 8, a_thousand_calls_may_be_in_flight) {
  enum { CALLS = 1000 };
  static int64_t values[CALLS];
  static seam_request *requests[CALLS];
  FOR_EACH_SETTING(s, EVERY_VARIANT) {
    seam_gs *gs = plan_of_one_id(s);
    for (int i = 0; i < CALLS; i++) {
      values[i] = i;
      assert_ok(seam_gs_begin(gs, SEAM_SUM, 1, I64(&values[i]), NULL, &requests[i]));
    }
    for (int i = CALLS; i-- > 0;) {
      assert_ok(seam_wait(&requests[i]));
      assert_int_equal(values[i], i * world_size);
    }
    assert_ok(seam_gs_destroy(&gs));
  }
}

TEST_ON(2, 8, a_rank_that_never_waits_is_refused_once_its_memory_is_used_up) {
  enum { COMPONENTS = 1 << 19, MOST_CALLS = 200 };
  double *values = NEW(double, (int64_t)COMPONENTS *MOST_CALLS); /* address space, mostly */
  FOR_EACH_SETTING(s, PLAIN_VARIANTS) {
    seam_gs *gs = plan_of_one_id(s);
    seam_request *requests[MOST_CALLS];
    int begun = 0;
    if (world_rank == 0) {
      cap_address_space(32 << 20);
      cap_processor_time(30);
      seam_field field = {.data = values, .type = SEAM_F64, .components = COMPONENTS};
      seam_status status = SEAM_OK;
      for (; status == SEAM_OK && begun < MOST_CALLS; begun++) {
        field.data = values + (int64_t)begun * COMPONENTS;
        status = seam_gs_begin(gs, SEAM_SUM, 1, &field, NULL, &requests[begun]);
      }
      lift_caps();
      assert_status(status, SEAM_ERR_MEMORY);
      assert_error_mentions("memory");
      assert_true(--begun > 0);
    }
    assert_ok(seam_gs_destroy(&gs));
    while (begun > 0) assert_status(seam_wait(&requests[--begun]), SEAM_ERR_STATE);
  }
  free(values);
}
