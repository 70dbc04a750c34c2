/* Machines that are short of something. The default falls back; a forced transport says why not. */
#include "caps.h"
#include "subject.h"
#include "watch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#define ON_LAST_RANK (world_rank == world_size - 1)

/* Crowded ranks do not tune unless told to, and tuning opens every transport. */
#define TUNED "tune=on tune_budget=5s"

static seam_ctx *new_context(void) {
  seam_ctx *ctx;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
  return ctx;
}

static void assert_works(seam_ctx *ctx, const char *options, const char *transport) {
  trying("\"%s\"", options);
  pattern p = common_ids(5000);
  seam_gs *gs = make_plan(ctx, &p, options);
  if (transport) assert_string_equal(seam_gs_transport(gs), transport);
  assert_plan_works(&p, gs);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

static void assert_unavailable(seam_ctx *ctx, const char *options, const char *cause) {
  trying("\"%s\"", options);
  seam_gs *gs;
  assert_status(seam_gs_create(ctx, 1, (int64_t[]){1}, options, &gs), SEAM_ERR_UNAVAILABLE);
  assert_all_ranks_say(cause);
}

/* Takes the context over. */
static void assert_falls_back(seam_ctx *ctx, const char *cause) {
  assert_works(ctx, "tune=off", "mpi");
  assert_works(ctx, TUNED, NULL);
  assert_unavailable(ctx, "transport=shm", cause);
  assert_ok(seam_ctx_destroy(&ctx));
}

TEST_ON(2, 8, a_file_size_limit_on_one_rank_makes_the_default_fall_back) {
  if (ON_LAST_RANK) cap_file_size(4096);
  assert_falls_back(new_context(), "ulimit -f");
  lift_caps();
}

TEST_ON(2, 8, a_rank_with_no_descriptor_left_makes_the_default_fall_back) {
  for (int spare = 0; spare < 2; spare++) {
    if (ON_LAST_RANK) cap_descriptors(spare);
    assert_falls_back(new_context(), strerror(EMFILE));
    lift_caps();
  }
}

TEST_ON(2, 8, contexts_and_their_plans_hold_no_descriptors) {
  seam_ctx *contexts[20];
  cap_descriptors(2);
  for (int i = 0; i < COUNT(contexts); i++) contexts[i] = new_context();
  cap_descriptors(0);
  for (int i = 0; i < COUNT(contexts); i++) {
    assert_works(contexts[i], "tune=off", "shm");
    if (i == 0) assert_works(contexts[i], TUNED, NULL);
    assert_ok(seam_ctx_destroy(&contexts[i]));
  }
  lift_caps();
}

TEST_ON(3, 64, a_part_of_the_job_knows_when_the_whole_outnumbers_the_cores) {
  if (world_size <= sysconf(_SC_NPROCESSORS_ONLN)) return;
  MPI_Comm pair;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank / 2, 0, &pair);
  seam_ctx *ctx;
  seam_gs *gs;
  seam_tuning tuning;
  assert_ok(seam_ctx_create(pair, NULL, &ctx));
  assert_ok(seam_gs_create(ctx, 1, (int64_t[]){1}, NULL, &gs));
  assert_ok(seam_gs_tuning(gs, &tuning));
  if (world_rank < 2) assert_true(tuning.skipped && strstr(tuning.skipped, "outnumber cores"));
  assert_ok(seam_gs_destroy(&gs));
  assert_ok(seam_ctx_destroy(&ctx));
  MPI_Comm_free(&pair);
}

TEST_ON(2, 8, a_call_too_wide_for_the_file_size_limit_ends_its_plan_with_the_cause) {
  enum { COMPONENTS = 1 << 18 };
  if (ON_LAST_RANK) cap_file_size(1 << 20);
  seam_ctx *ctx = new_context();
  seam_gs *gs;
  assert_ok(seam_gs_create(ctx, 1, (int64_t[]){1}, "transport=shm", &gs));
  seam_field wide = {.data = NEW(double, COMPONENTS), .type = SEAM_F64, .components = COMPONENTS};
  assert_status(seam_gs_apply(gs, SEAM_SUM, 1, &wide, NULL),
                ON_LAST_RANK ? SEAM_ERR_UNAVAILABLE : SEAM_ERR_PEER);
  assert_error_mentions("ulimit -f");
  assert_ok(seam_gs_destroy(&gs));
  assert_works(ctx, "transport=shm", "shm");
  assert_ok(seam_ctx_destroy(&ctx));
  free(wide.data);
  lift_caps();
}

/* Collective. Only this thread sees the mount. Without the privilege, the test is skipped. */
static bool cover_with_one_page(const char *folder) {
  int allowed = unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
  MPI_Allreduce(MPI_IN_PLACE, &allowed, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  if (!allowed) print_message("skipped: mounting over %s needs root\n", folder);
  if (allowed) assert_int_equal(mount("tmpfs", folder, "tmpfs", 0, "nr_blocks=1"), 0);
  return allowed;
}

TEST_ON(2, 8, a_tiny_or_full_dev_shm_does_not_trouble_the_default) {
  if (!cover_with_one_page("/dev/shm")) return;
  const int filler = open("/dev/shm/filler", O_CREAT | O_WRONLY, 0600);
  for (int full = 0; full < 2; full++) {
    if (full) assert_int_equal(write(filler, "x", 1), 1);
    seam_ctx *ctx = new_context();
    assert_works(ctx, "tune=off", "shm");
    assert_works(ctx, TUNED, NULL);
    assert_unavailable(ctx, "transport=rma", "too little memory");
    assert_ok(seam_ctx_destroy(&ctx));
  }
  close(filler);
  assert_int_equal(umount("/dev/shm"), 0);
}

/* As in containers with namespaces of their own. Without descriptors for sockets, nothing is left.
 */
TEST_ON(2, 8, ranks_that_cannot_see_each_other_in_proc_use_sockets_or_fall_back) {
  if (!cover_with_one_page("/proc")) return;
  seam_ctx *ctx = new_context();
  assert_works(ctx, "tune=off", "shm");
  assert_ok(seam_ctx_destroy(&ctx));
  cap_descriptors(1);
  assert_falls_back(new_context(), "cannot open a peer's memory at /proc/");
  lift_caps();
  assert_int_equal(umount("/proc"), 0);
}

TEST_ON(3, 8, a_node_without_shared_memory_costs_only_itself) {
  if (ON_LAST_RANK) cap_file_size(4096);
  seam_ctx *ctx;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, "ranks_per_node=2", &ctx));
  assert_works(ctx, "transport=shm", "shm");
  seam_gs *gs;
  assert_ok(seam_gs_create(ctx, 1, (int64_t[]){world_rank / 2}, "tune=off", &gs));
  seam_traffic();
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, F64(&(double){1}), NULL));
  assert_int_equal(seam_traffic().sends, world_size % 2 == 0 && world_rank >= world_size - 2);
  assert_ok(seam_gs_destroy(&gs));
  assert_ok(seam_ctx_destroy(&ctx));
  lift_caps();
}
