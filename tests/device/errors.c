/* Bad input and failing devices give errors that name the cause, on every rank. */
#include "arrays.h"

enum { N = 64 };

/* Rank 0 passes `bad`, and the others a good field. */
static void assert_refused(seam_field bad, const seam_call *call, seam_status status,
                           const char *words) {
  pattern p = common_ids(N);
  seam_gs *gs = make_plan(default_context(), &p, NULL);
  const seam_field good = device_i64(N);
  assert_status(world_rank == 0 ? seam_gs_apply(gs, SEAM_SUM, 1, &bad, call)
                                : seam_gs_apply(gs, SEAM_SUM, 1, &good, NULL),
                world_rank == 0 ? status : SEAM_ERR_PEER);
  assert_error_mentions(words);
  free_i64(good);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

TEST(a_field_must_be_where_it_says) {
  int64_t host[N] = {0};
  const seam_field u = device_i64(N + 1);
  assert_refused((seam_field){.data = host, .type = SEAM_I64, .space = SEAM_DEVICE}, NULL,
                 SEAM_ERR_ARGUMENT, "host pointer");
  assert_refused((seam_field){.data = u.data, .type = SEAM_I64, .space = 2}, NULL,
                 SEAM_ERR_ARGUMENT, "no seam_space");
  seam_field moved = u;
  moved.offset = 4;
  assert_refused(moved, NULL, SEAM_ERR_ARGUMENT, "not aligned to 8");
  moved.offset = -8;
  assert_refused(moved, NULL, SEAM_ERR_ARGUMENT, "offset is out of range");
  moved.offset = 16;
  if (testing("opencl")) {
    assert_refused(moved, NULL, SEAM_ERR_ARGUMENT, "buffer has 520 bytes, but 528");
    assert_refused(u, &(seam_call){.stream = host}, SEAM_ERR_ARGUMENT, "no queue");
  } else {
    assert_refused(*I64(u.data), NULL, SEAM_ERR_ARGUMENT, "set .space to SEAM_DEVICE");
  }
  free_i64(u);
}

static seam_ctx *new_context(void) {
  char options[32];
  (void)snprintf(options, sizeof options, "device=%s", tested_device());
  seam_ctx *ctx = NULL;
  assert_ok(seam_ctx_create(MPI_COMM_SELF, options, &ctx));
  return ctx;
}

TEST_ON(1, 1, memory_of_another_device_or_context_is_refused) {
  if (!testing("opencl") && !the_stand_in()) return;
  seam_ctx *other = new_context();
  seam_field u = {.type = SEAM_I64, .space = SEAM_DEVICE};
  if (!testing("opencl")) enter_device(1);
  assert_ok(seam_device_allocate(other, N * 8, &u.data));
  assert_refused(u, NULL, SEAM_ERR_ARGUMENT,
                 testing("opencl") ? "another OpenCL context" : "on device 1");
  if (!testing("opencl")) leave_device();
  assert_ok(seam_device_free(other, &u.data));
  assert_ok(seam_ctx_destroy(&other));
}

TEST(a_device_belongs_to_the_context) {
  seam_ctx *plain = NULL;
  seam_gs *gs = NULL;
  void *memory = NULL;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &plain));
  assert_status(seam_gs_create(plain, 0, NULL, "device=opencl", &gs), SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("give device=opencl to seam_ctx_create");
  assert_status(seam_device_allocate(plain, 8, &memory), SEAM_ERR_ARGUMENT);
  assert_error_mentions("has no device");
  assert_ok(seam_ctx_destroy(&plain));
}

TEST_ON(1, 1, the_devices_own_failures_are_reported) {
  void *memory = NULL;
  assert_status(seam_device_allocate(default_context(), (int64_t)1 << 50, &memory),
                SEAM_ERR_MEMORY);
  const seam_kernel k = {.source = "KERNEL { undeclared = 1; }", .blocks = 1};
  assert_status(seam_device_launch(default_context(), &k, NULL), SEAM_ERR_DEVICE);
  assert_error_mentions("did not compile");
}

TEST(a_fault_on_the_stream_ends_the_plan) {
  stand_in_controls *controls = the_stand_in();
  if (!controls) return;
  pattern p = common_ids(N);
  seam_gs *gs = make_plan(default_context(), &p, NULL);
  const seam_field u = device_i64(N);
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, &u, NULL));
  assert_ok(seam_gs_status(gs));
  controls->fault = world_rank == 0 ? 700 : 0;
  assert_status(seam_gs_status(gs), world_rank == 0 ? SEAM_ERR_DEVICE : SEAM_OK);
  controls->fault = 0;
  assert_status(seam_gs_apply(gs, SEAM_SUM, 1, &u, NULL),
                world_rank == 0 ? SEAM_ERR_DEVICE : SEAM_ERR_PEER);
  assert_error_mentions("error 700");
  free_i64(u);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

TEST_ON(1, 1, a_device_that_gives_wrong_results_is_never_used) {
  stand_in_controls *controls = the_stand_in();
  if (!controls) return;
  seam_ctx *ctx = new_context();
  seam_device_info info;
  controls->skips_kernels = true;
  assert_status(seam_ctx_device(ctx, &info), SEAM_ERR_DEVICE);
  assert_error_mentions("failed its first check");
  controls->skips_kernels = false;
  assert_ok(seam_ctx_destroy(&ctx));
}

/* Oclgrind must report this one, or its silence about Seam's kernels means nothing. */
TEST_ON(1, 1, a_race_is_the_kernels_own_affair) {
  const seam_field u = device_i64(1);
  const seam_kernel k = {"KERNEL { if (THREAD < 2) *(GLOBAL int64_t *)m0 = 7; }", 1,
                         .memory = {u.data}};
  assert_ok(seam_device_launch(default_context(), &k, NULL));
  assert_line(&u, 7, 0, NULL);
  free_i64(u);
}
