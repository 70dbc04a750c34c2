/* Many collectives of every kind between real processes, with random delays, on private arrays and
 * in windows. */
#include "soak.h"

enum { IN_FLIGHT = 4, MOST_VALUES = 20000 };

typedef enum { ALLREDUCE, ALLGATHER, REDUCE_SCATTER, KINDS } kind;

typedef struct {
  seam_request *request;
  int64_t *private, *window, *out;
  int64_t round, count; /* 0 once verified */
  kind kind;
} call;

static int64_t expected(const call *c, int64_t i) {
  if (c->kind == ALLGATHER) return (c->round + i % c->count) * (i / c->count + 1);
  if (c->kind == REDUCE_SCATTER) i += world_rank * c->count;
  return (c->round + i) * (world_size * (world_size + 1) / 2);
}

static void finish(call *c) {
  assert_ok(seam_wait(&c->request));
  for (int64_t i = 0; i < c->count * (c->kind == ALLGATHER ? world_size : 1); i++)
    if (c->out[i] != expected(c, i)) fail_msg("round %ld is wrong", (long)c->round);
  c->count = 0;
}

static void start(seam_ctx *ctx, call *c, int64_t round, uint64_t *random) {
  /* Each call comes four times, as only repeated ones run in windows. */
  const uint64_t lot = oracle_mix(2, (uint64_t)(round / 16 * IN_FLIGHT + round % IN_FLIGHT));
  c->round = round;
  c->kind = (kind)(lot % KINDS);
  c->count = 1 + (int64_t)((lot >> 16) % (lot % 16 ? 6 : lot % 1024 ? 1500 : MOST_VALUES));
  int64_t *in = lot >> 12 & 1 && oracle_below(random, 8) ? c->window : c->private;
  c->out = in + (int64_t)world_size * MOST_VALUES;
  for (int64_t i = 0; i < c->count * (c->kind == REDUCE_SCATTER ? world_size : 1); i++)
    in[i] = (round + i) * (world_rank + 1);
  const seam_work w = {.in = in, .out = c->out, .count = c->count, .type = SEAM_I64};
  if (c->kind == ALLGATHER)
    assert_ok(seam_allgather_begin(ctx, 1, &w, NULL, &c->request));
  else if (c->kind == REDUCE_SCATTER)
    assert_ok(seam_reduce_scatter_begin(ctx, SEAM_SUM, 1, &w, NULL, &c->request));
  else if (lot >> 13 & 1)
    assert_ok(seam_allreduce_begin(ctx, SEAM_SUM, 1, &w, NULL, &c->request));
  else
    assert_ok(seam_allreduce(ctx, SEAM_SUM, 1, &w, NULL));
}

static void soak_context(seam_ctx *ctx, int64_t rounds) {
  const int64_t values = 2 * (int64_t)world_size * MOST_VALUES;
  call calls[IN_FLIGHT] = {{0}};
  for (call *c = calls; c < calls + IN_FLIGHT; c++) {
    c->private = NEW(int64_t, values);
    assert_ok(seam_window_allocate(ctx, values * (int64_t)sizeof(int64_t), (void **)&c->window));
  }
  uint64_t random = oracle_mix(2, (uint64_t)world_rank);
  for (int64_t round = 0; round < rounds; round++) {
    finish(&calls[round % IN_FLIGHT]);
    dawdle(&random);
    start(ctx, &calls[round % IN_FLIGHT], round, &random);
    dawdle(&random);
    finish(&calls[oracle_below(&random, IN_FLIGHT)]);
  }
  for (int i = 0; i < IN_FLIGHT; i++) finish(&calls[i]);
  for (call *c = calls; c < calls + IN_FLIGHT; c++) {
    free(c->private);
    assert_ok(seam_window_free(ctx, (void **)&c->window));
  }
}

static void soak(int64_t rounds) {
  const char *const ways[] = {"transport=shm", "transport=mpi",
                              world_size > 2 ? "ranks_per_node=2" : "ranks_per_node=1"};
  for (int i = 0; i < COUNT(ways); i++) {
    trying("%s", ways[i]);
    seam_ctx *ctx;
    assert_ok(seam_ctx_create(MPI_COMM_WORLD, ways[i], &ctx));
    soak_context(ctx, rounds);
    assert_ok(seam_ctx_destroy(&ctx));
  }
}

TEST_ON(2, 8, thousands_of_collectives_with_random_delays_are_right) { soak(4000); }
TEST_ON(2, 8, a_million_collectives_with_random_delays_are_right) { soak(1000000); }
