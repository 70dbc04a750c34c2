/* Errors, split calls and manners of the collectives. */
#include "layout.h"
#include "watch.h"

static void works_again(const layout *l) {
  batch b = f64_batch(ALLREDUCE, 5, 9);
  check(&b, l, false);
}

/* Spoils a batch of two works, and returns what the message must say. NULL after the last way. */
static const char *spoil(batch *b, int way) {
  seam_work *w = &b->works[1];
  switch (way) {
  case 0: return w->type = 0, "works[1] has no type";
  case 1: return w->type = (seam_type)99, "no seam_type";
  case 2: return w->type = SEAM_F64_I32, "not defined on the type f64_i32";
  case 3: return w->count = -1, "count is negative";
  case 4: return w->count = INT64_MAX, "more than any memory";
  case 5: return w->in = NULL, "works[1].in is NULL";
  case 6: return w->out = NULL, "works[1].out is NULL";
  case 7:
    if (b->device) return w->space = SEAM_HOST, "set .space to SEAM_DEVICE";
    return w->space = SEAM_DEVICE, "no device";
  case 8: return w->in_offset = -8, "offset out of range";
  case 9: return w->out_offset = w->in_offset + 8, "in and .out overlap";
  case 10: return *w = b->works[0], "works[0] and works[1] overlap";
  case 11: return b->nworks = -1, "works is negative: -1";
  case 12: return b->op = 0, "is no operation";
  default: return NULL;
  }
}

static void bad_arguments(const layout *l) {
  for (int way = 0;; way++) {
    batch b = f64_batch(way % 2 ? ALLREDUCE : REDUCE_SCATTER, way % 3 ? 3 : 20000, 1);
    b.works[b.nworks++] = (seam_work){.count = 4, .type = SEAM_F64};
    prepare(&b, l);
    batch spoilt = b;
    const char *cause = spoil(&spoilt, way);
    if (!cause) {
      verify_untouched(&b);
      break;
    }
    trying("%s", cause);
    const bool at_fault = world_rank == way % world_size;
    seam_request *request = NULL;
    seam_status status = batch_call(at_fault ? &spoilt : &b, l->ctx, way % 4 < 2 ? &request : NULL);
    if (at_fault) assert_null(request);
    if (status == SEAM_OK) status = seam_wait(&request);
    assert_int_equal(status, at_fault ? SEAM_ERR_ARGUMENT : SEAM_ERR_PEER);
    assert_error_mentions(cause);
    verify_untouched(&b);
    /* The rank at fault may leave Seam, and still nobody waits for it. */
    if (way % 3 == 0) MPI_Barrier(MPI_COMM_WORLD);
    if (way % 5 == 0) works_again(l);
  }
}

TEST_ON(1, 11, a_bad_argument_fails_the_call_everywhere_and_writes_nothing) {
  for_each_layout(bad_arguments);
}

static void mismatches(const layout *l) {
  for (int way = 0; way < 7; way++) {
    batch b = f64_batch(ALLREDUCE, 4, 1);
    b.works[b.nworks++] = (seam_work){.count = 2, .type = SEAM_F64};
    if (world_rank == way % world_size) {
      if (way == 0) b.op = SEAM_MAX;
      if (way == 1) b.kind = ALLGATHER;
      if (way == 2) b.works[1].type = SEAM_I64;
      if (way == 3) b.works[0].count = 50000;
      if (way == 4) b.nworks = 0;
      if (way == 6) b.op = SEAM_SUM_INVARIANT;
      if (way == 5) b.works[0].count = 2, b.works[1].count = 4;
    }
    prepare(&b, l);
    assert_status(batch_call(&b, l->ctx, NULL), SEAM_ERR_PEER);
    assert_error_mentions("the ranks disagree");
    verify_untouched(&b);
  }
  works_again(l);
}

TEST_ON(2, 11, ranks_that_disagree_all_get_an_error) { for_each_layout(mismatches); }

/* Each rank begins everything before the next begins anything, and waits in its own order. */
static void in_flight(const layout *l) {
  enum { CALLS = 7 };
  batch all[CALLS];
  seam_request *requests[CALLS];
  if (world_rank > 0)
    MPI_Recv(NULL, 0, MPI_INT, world_rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < CALLS; i++) {
    all[i] = random_batch((uint64_t)i, i == 3 ? 30000 : 20);
    prepare(&all[i], l);
    assert_ok(batch_call(&all[i], l->ctx, &requests[i]));
  }
  bool ready = false;
  assert_ok(seam_test(requests[0], &ready));
  if (world_rank + 1 < world_size) {
    assert_false(ready);
    MPI_Send(NULL, 0, MPI_INT, world_rank + 1, 0, MPI_COMM_WORLD);
  }
  while (!ready) {
    assert_ok(seam_test(requests[0], &ready));
    pause_ms(1);
  }
  for (int i = 0; i < CALLS; i++) {
    const int which = (3 * i + world_rank) % CALLS;
    assert_ok(seam_wait(&requests[which]));
    verify(&all[which], l);
  }
}

TEST_ON(1, 11, begin_waits_for_nobody_and_waits_come_in_any_order) { for_each_layout(in_flight); }

static void beside_an_exchange(const layout *l) {
  seam_gs *gs = NULL;
  assert_ok(seam_gs_create(l->ctx, 1, &(int64_t){0}, "tune=off", &gs));
  batch b = f64_batch(ALLREDUCE, 60000, 2);
  prepare(&b, l);
  seam_request *request = NULL;
  assert_ok(batch_call(&b, l->ctx, &request));
  if (world_rank == 0) assert_ok(seam_wait(&request));
  double one = 1;
  assert_ok(seam_gs_apply(gs, SEAM_SUM, 1, F64(&one), NULL));
  assert_ok(seam_wait(&request));
  verify(&b, l);
  assert_ok(seam_gs_destroy(&gs));
}

TEST_ON(2, 3, waiting_in_an_exchange_moves_a_collective) { for_each_layout(beside_an_exchange); }

/* Rank 1 comes only once its synchronous send has met rank 0's receive. */
static void beside_a_message(const layout *l) {
  enum { BYTES = 1 << 20 };
  char *message = NEW(char, BYTES);
  MPI_Request receive = MPI_REQUEST_NULL;
  if (world_rank == 0) MPI_Irecv(message, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &receive);
  if (world_rank == 1) {
    pause_ms(20);
    MPI_Ssend(message, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
  seam_traffic();
  works_again(l);
  assert_int_equal(seam_traffic().on_world, 0);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  free(message);
}

TEST_ON(2, 3, the_users_messages_move_during_a_collective) { for_each_layout(beside_a_message); }

static void warmed_up(const layout *l) {
  batch b = f64_batch(ALLREDUCE, 3000, 1);
  prepare(&b, l);
  assert_ok(batch_call(&b, l->ctx, NULL));
  const int64_t calls = seam_memory().calls;
  seam_traffic();
  assert_ok(batch_call(&b, l->ctx, NULL));
  assert_int_equal(seam_memory().calls, calls);
  const traffic used = seam_traffic();
  const bool leads =
      l->interleaved ? world_rank < l->interleaved : l->run && world_rank % l->run == 0;
  if (!l->options) assert_int_equal(used.sends + used.collectives > 0, leads);
  verify(&b, l);
}

TEST(a_warm_call_allocates_nothing_and_only_leaders_use_mpi) { for_each_layout(warmed_up); }

/* Each call differs from the one before it in one thing. */
TEST_ON(1, 3, a_repeated_call_notices_every_change) {
  layout l = {0};
  open_layout(&l);
  int64_t in[2] = {1, 2}, out[3] = {0};
  seam_work w = {.in = in, .out = out, .count = 1, .type = SEAM_I64};
  for (int change = 0; change < 6; change++) {
    w.out_offset += change == 1 ? 8 : 0;
    w.in_offset += change == 2 ? 8 : 0;
    if (change == 3) w.out = &out[1];
    if (change == 4) in[1] = 7;
    const seam_op op = change == 5 ? SEAM_MAX : SEAM_SUM;
    assert_ok(seam_allreduce(l.ctx, op, 1, &w, NULL));
    assert_int_equal(((int64_t *)w.out)[w.out_offset / 8],
                     in[w.in_offset / 8] * (op == SEAM_SUM ? world_size : 1));
  }
  assert_status(seam_allreduce(l.ctx, SEAM_MAX, 1, &w, &(seam_call){.flags = 1}),
                SEAM_ERR_ARGUMENT);
  assert_ok(seam_ctx_destroy(&l.ctx));
}

static void out_of_memory(const layout *l) {
  for (int allowed = 0, failed = 1; failed; allowed++) {
    layout fresh = *l;
    open_layout(&fresh);
    if (tested_device()) works_again(&fresh); /* a kernel that cannot be set up is unavailable */
    batch b = f64_batch(REDUCE_SCATTER, 9000, 1);
    if (l->run % 2) b.op = SEAM_SUM_INVARIANT;
    prepare(&b, &fresh);
    if (world_rank == 0) fail_allocation_after(allowed);
    const seam_status status = batch_call(&b, fresh.ctx, NULL);
    failed = allocation_failed();
    MPI_Bcast(&failed, 1, MPI_INT, 0, MPI_COMM_WORLD);
    assert_int_equal(status, !failed ? SEAM_OK : world_rank == 0 ? SEAM_ERR_MEMORY : SEAM_ERR_PEER);
    if (failed)
      verify_untouched(&b);
    else
      verify(&b, l);
    works_again(&fresh);
    assert_ok(seam_ctx_destroy(&fresh.ctx));
  }
}

TEST_ON(1, 3, running_out_of_memory_fails_one_call) { for_each_layout(out_of_memory); }

TEST_ON(1, 3, a_split_call_keeps_its_context_alive) {
  layout l = {0};
  open_layout(&l);
  batch b = f64_batch(ALLGATHER, 40000, 3);
  prepare(&b, &(layout){.ctx = tested_device() ? default_context() : NULL});
  seam_request *request = NULL;
  assert_ok(batch_call(&b, l.ctx, &request));
  assert_ok(seam_ctx_destroy(&l.ctx));
  assert_ok(seam_wait(&request));
  verify(&b, &l);
}

static void bad_windows(const layout *l) {
  void *window = &window;
  assert_status(window_allocate(l->ctx, world_rank == 0 ? -1 : 8, &window), SEAM_ERR_ARGUMENT);
  assert_all_ranks_say("rank 0: bytes is negative");
  assert_null(window);
  assert_status(window_allocate(l->ctx, world_rank == 0 ? INT64_C(1) << 46 : 8, &window),
                SEAM_ERR_MEMORY);
  assert_status(window_free(l->ctx, &(void *){&window}), SEAM_ERR_ARGUMENT);

  assert_ok(window_allocate(l->ctx, 8, &window));
  seam_request *request = NULL;
  assert_ok(seam_allreduce_begin(l->ctx, SEAM_SUM, 0, NULL, NULL, &request));
  assert_status(window_free(l->ctx, &window), SEAM_ERR_STATE);
  assert_ok(seam_wait(&request));
  assert_ok(window_free(l->ctx, &window));
}

TEST_ON(1, 3, windows_refuse_misuse) { for_each_layout(bad_windows); }

/* A plan that fails to be destroyed is released, and goes with the context. */
static void meets_another_call(const layout *l) {
  seam_gs *gs = NULL, *other = NULL;
  assert_ok(seam_gs_create(l->ctx, 1, &(int64_t){0}, "tune=off", &gs));
  for (int way = 0; way < 3; way++) {
    batch b = f64_batch(ALLREDUCE, way ? 13 : 30000, 1);
    prepare(&b, l);
    const seam_status status = world_rank != way % world_size ? batch_call(&b, l->ctx, NULL)
                               : way < 2 ? seam_gs_create(l->ctx, 0, NULL, NULL, &other)
                                         : seam_gs_destroy(&gs);
    assert_int_equal(status, SEAM_ERR_PEER);
    assert_error_mentions("made another collective call");
    assert_error_mentions("made an all-reduce");
    assert_null(other);
    verify_untouched(&b);
    works_again(l);
  }
  assert_ok(seam_gs_release(&gs));
}

TEST_ON(2, 11, a_collective_that_meets_a_creation_or_destruction_fails) {
  for_each_layout(meets_another_call);
}
