/* Living beside the user's own MPI calls. A breach here shows as a hang. */
#include "subject.h"
#include "watch.h"

#include <sched.h>
#include <unistd.h>

static void tell(int rank) { MPI_Send(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD); }
static void hear(int rank) {
  MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Inside an MPI call, until the rank before has passed the turn on. */
static void await_turn(void) {
  if (world_rank > 0) hear(world_rank - 1);
}

static void pass_turn(void) {
  if (world_rank + 1 < world_size) tell(world_rank + 1);
}

enum { CALLS = 6 };
typedef void schedule(oracle_trial **trials, void *plan);

/* Small and large calls, on a fresh plan and again on a warm one. */
static void run_schedule(schedule *run, scope in_scope, bool with_fetches) {
  const pattern patterns[] = {common_ids(3), common_ids(12000), line_forest(3, world_rank - 1),
                              line_forest(12000, (world_rank + 1) % world_size)};
  for (int k = 0; k < COUNT(patterns); k++) {
    trying("pattern %d", k);
    subject s = open_subject(patterns[k], in_scope);
    oracle_trial *trials[CALLS];
    for (int i = 0; i < CALLS; i++) {
      oracle_exchange exchange = s.pattern.is_forest ? ORACLE_BCAST + i % (2 + with_fetches) : 0;
      oracle_case c = simple_case(exchange, SEAM_SUM, i == 3 ? 9 : 1, i);
      c.split = true;
      trials[i] = oracle_prepare(s.graph, &c);
    }
    for (int n = 0; n < 2 * s.nplans; n++) run(trials, nth_plan(&s, n / 2));
    for (int i = 0; i < CALLS; i++) oracle_trial_free(trials[i]);
    close_subject(&s);
  }
}

static void begin_in_turn(oracle_trial **trials, void *plan) {
  await_turn();
  for (int i = 0; i < CALLS; i++) oracle_start(trials[i], plan);
  pass_turn();
  for (int i = 0; i < CALLS; i++) assert_oracle(oracle_finish(trials[i]));
}

TEST_ON(2, 8, begin_waits_for_nobody) { run_schedule(begin_in_turn, EVERY_VARIANT, true); }

static void wait_in_turn(oracle_trial **trials, void *plan) {
  for (int i = 0; i < CALLS; i++) oracle_start(trials[i], plan);
  await_turn();
  for (int i = CALLS; i-- > 0;) assert_oracle(oracle_finish(trials[i]));
  pass_turn();
}

TEST_ON(2, 8, a_wait_completes_while_the_peers_sit_in_an_mpi_call) {
  run_schedule(wait_in_turn, PLAIN_VARIANTS, false);
}

TEST_ON(2, 2, a_call_is_not_ready_before_its_peer_has_begun) {
  subject s = open_subject(common_ids(1), EVERY_VARIANT);
  for (int n = 0; n < s.nplans; n++) {
    int64_t value = 1;
    seam_request *request;
    await_turn();
    assert_ok(seam_gs_begin(nth_plan(&s, n), SEAM_SUM, 1, I64(&value), NULL, &request));
    for (int i = 0; world_rank == 0 && i < 10; i++) {
      bool ready = true;
      assert_ok(seam_test(request, &ready));
      assert_false(ready);
    }
    pass_turn();
    assert_ok(seam_wait(&request));
    assert_int_equal(value, 2);
  }
  close_subject(&s);
}

TEST_ON(2, 2, the_users_messages_move_while_seam_waits) {
  enum { BYTES = 1 << 22 };
  char *message = NEW(char, BYTES);
  subject s = open_subject(common_ids(1), EVERY_VARIANT);
  for (int n = 0; n < s.nplans; n++) {
    MPI_Request receive;
    if (world_rank == 0) MPI_Irecv(message, BYTES, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &receive);
    await_turn();
    pass_turn();
    if (world_rank == 1) {
      pause_ms(5);
      MPI_Ssend(message, BYTES, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    }
    assert_ok(seam_gs_apply(nth_plan(&s, n), SEAM_SUM, 1, F64(&(double){1}), NULL));
    if (world_rank == 0) MPI_Wait(&receive, MPI_STATUS_IGNORE);
  }
  close_subject(&s);
  free(message);
}

static void use_everything(void) {
  check_pattern(random_ids(1, 40, 3, true), EVERY_VARIANT, 1, 3);
  check_pattern(random_forest(1, 20, 40, REPEATED_LEAVES), EVERY_VARIANT, 1, 8);
  release_settings();
}

TEST(the_users_communicator_is_left_alone) {
  MPI_Request any;
  MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &any);
  seam_traffic();
  use_everything();
  assert_int_equal(seam_traffic().on_world, 0);
  MPI_Status status;
  MPI_Send(NULL, 0, MPI_BYTE, world_rank, 4321, MPI_COMM_WORLD);
  MPI_Wait(&any, &status);
  assert_int_equal(status.MPI_TAG, 4321);

  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  assert_true(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
}

TEST(the_library_prints_nothing) {
  FILE *capture = tmpfile();
  assert_non_null(capture);
  (void)fflush(NULL);
  int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
  dup2(fileno(capture), STDOUT_FILENO);
  dup2(fileno(capture), STDERR_FILENO);
  seam_ctx *ctx = NULL;
  seam_gs *gs = NULL;
  seam_ctx_create(MPI_COMM_WORLD, "colour=red", &ctx);
  seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx);
  seam_gs_create(ctx, 1, (int64_t[]){1}, NULL, &gs);
  seam_status worked = seam_gs_apply(gs, SEAM_SUM, 1, F64(&(double){1}), NULL);
  seam_gs_apply(gs, SEAM_BXOR, 1, F64(&(double){1}), NULL);
  seam_gs_destroy(&gs);
  seam_ctx_destroy(&ctx);
  (void)fflush(NULL);
  dup2(out, STDOUT_FILENO);
  dup2(err, STDERR_FILENO);
  close(out);
  close(err);
  assert_ok(worked);
  assert_int_equal(lseek(fileno(capture), 0, SEEK_END), 0);
  (void)fclose(capture);
}

TEST_ON(2, 2, a_waiting_rank_yields_when_ranks_outnumber_cores) {
  cpu_set_t usual, one;
  int core = sched_getcpu();
  MPI_Bcast(&core, 1, MPI_INT, 0, MPI_COMM_WORLD);
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  assert_int_equal(sched_getaffinity(0, sizeof usual, &usual), 0);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  subject s = open_subject(common_ids(1), PLAIN_VARIANTS);
  for (int n = 0; n < s.nplans; n++) {
    int yields = 0;
    for (int round = 0; round < 100 && yields == 0; round++) {
      seam_traffic();
      if (world_rank == 1) pause_ms(10);
      assert_ok(seam_gs_apply(nth_plan(&s, n), SEAM_SUM, 1, F64(&(double){1}), NULL));
      yields = seam_traffic().yields > 0;
      MPI_Bcast(&yields, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    assert_true(yields);
  }
  close_subject(&s);
  assert_int_equal(sched_setaffinity(0, sizeof usual, &usual), 0);
}
