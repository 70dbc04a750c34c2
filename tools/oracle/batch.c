#include "batch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Values repeat with a period that divides no span, so a long work needs few of the oracle's folds.
 */
enum { PERIOD = 61, MOST_SIZE = 40, UNWRITTEN = 0xa5 };

static int world_rank(void) {
  int rank = 0;
  return MPI_Comm_rank(MPI_COMM_WORLD, &rank), rank;
}

static int world_size(void) {
  int size = 0;
  return MPI_Comm_size(MPI_COMM_WORLD, &size), size;
}

static seam_field field_of(const seam_work *w) {
  return (seam_field){.type = w->type, .size = w->size};
}

static size_t size_of(const seam_work *w) {
  const seam_field field = field_of(w);
  return oracle_size(&field);
}

static int64_t blocks_in(const batch *b) { return b->kind == REDUCE_SCATTER ? world_size() : 1; }
static int64_t blocks_out(const batch *b) { return b->kind == ALLGATHER ? world_size() : 1; }

static void generate(const batch *b, int work, int rank, int64_t index, void *to) {
  const seam_field field = field_of(&b->works[work]);
  const uint64_t salt =
      ((uint64_t)rank * MOST_WORKS + (uint64_t)work) * PERIOD + (uint64_t)(index % PERIOD);
  oracle_generate(&field, b->op, b->extremes, oracle_mix(b->seed, salt), to);
}

/* Sets the works' offsets, and returns the bytes that they need. */
static size_t lay_out(batch *b) {
  uint64_t random = oracle_mix(b->seed, (uint64_t)world_rank());
  int64_t end = 0;
  for (int i = 0; i < b->nworks; i++) {
    seam_work *w = &b->works[i];
    const int64_t block = w->count * (int64_t)size_of(w);
    const int64_t own = b->placings[i] == IN_OWN_BLOCK ? world_rank() * block : 0;
    end += oracle_below(&random, 2) ? 1 + oracle_below(&random, 16) : 16 - end % 16;
    w->in_offset = end + (b->kind == ALLGATHER ? own : 0);
    if (b->placings[i] == APART) end += block * blocks_in(b);
    w->out_offset = end + (b->kind == REDUCE_SCATTER ? own : 0);
    end += block * blocks_out(b) * (b->placings[i] == APART ? 1 : blocks_in(b));
  }
  return (size_t)(end + 16) / 4 * 4;
}

static void fill_input(const batch *b, int work) {
  const seam_work *w = &b->works[work];
  const size_t size = size_of(w);
  char *value = b->memory + w->in_offset;
  for (int64_t j = 0, count = w->count * blocks_in(b); j < count; j++, value += size)
    if (j < PERIOD)
      generate(b, work, world_rank(), j, value);
    else
      memcpy(value, value - PERIOD * size, size);
}

const char *batch_prepare(batch *b) {
  const int64_t bytes = (int64_t)(b->bytes = lay_out(b));
  b->memory = b->window && !b->device ? b->window : oracle_alloc(bytes, 1);
  memset(b->memory, UNWRITTEN, b->bytes);
  b->on_device = b->device ? b->window : NULL;
  seam_status status = SEAM_OK;
  if (b->device && !b->window) status = seam_device_allocate(b->device, bytes, &b->on_device);
  for (int i = 0; i < b->nworks; i++) {
    b->works[i].in = b->works[i].out = b->device ? b->on_device : b->memory;
    b->works[i].space = b->device ? SEAM_DEVICE : SEAM_HOST;
    fill_input(b, i);
  }
  b->before = memcpy(oracle_alloc(bytes, 1), b->memory, b->bytes);
  if (b->device && !status)
    status = seam_device_write(b->device, b->on_device, 0, b->memory, bytes, &b->call);
  return status ? seam_last_error() : NULL;
}

void batch_free(batch *b) {
  if (b->on_device != b->window) seam_device_free(b->device, &b->on_device);
  if (b->memory != b->window) free(b->memory);
  free(b->before);
}

seam_status batch_call(const batch *b, seam_ctx *ctx, seam_request **request) {
  const int n = b->nworks;
  switch (b->kind) {
  case ALLREDUCE:
    return request ? seam_allreduce_begin(ctx, b->op, n, b->works, &b->call, request)
                   : seam_allreduce(ctx, b->op, n, b->works, &b->call);
  case ALLGATHER:
    return request ? seam_allgather_begin(ctx, n, b->works, &b->call, request)
                   : seam_allgather(ctx, n, b->works, &b->call);
  default:
    return request ? seam_reduce_scatter_begin(ctx, b->op, n, b->works, &b->call, request)
                   : seam_reduce_scatter(ctx, b->op, n, b->works, &b->call);
  }
}

/* The ranks in the order of the fold. */
typedef struct {
  int count, *ranks, *nodes;
  char *terms;
} fold_order;

static fold_order order_ranks(const int *nodes) {
  const int size = world_size();
  fold_order o = {0, oracle_alloc(size, sizeof(int)), oracle_alloc(size, sizeof(int)),
                  oracle_alloc(size, MOST_SIZE)};
  for (int node = 0; o.count < size; node++)
    for (int rank = 0; rank < size; rank++)
      if (nodes[rank] == node) o.ranks[o.count] = rank, o.nodes[o.count++] = node;
  return o;
}

static void expect(const batch *b, const fold_order *o, int work, int64_t index, void *low,
                   void *high) {
  const seam_field field = field_of(&b->works[work]);
  for (int i = 0; i < o->count; i++)
    generate(b, work, o->ranks[i], index, o->terms + (size_t)i * oracle_size(&field));
  oracle_fold_nodes(&field, b->op, o->count, o->nodes, o->terms, low, high);
}

static bool block_is_right(const batch *b, const fold_order *o, int work, int block) {
  const seam_work *w = &b->works[work];
  const seam_field field = field_of(w);
  const size_t size = oracle_size(&field);
  const char *got = b->memory + w->out_offset + (size_t)(block * w->count) * size;
  const int64_t first = b->kind == REDUCE_SCATTER ? world_rank() * w->count : 0;
  for (int64_t j = 0; j < w->count && j < PERIOD; j++) {
    char low[MOST_SIZE], high[MOST_SIZE];
    const char *value = got + (size_t)j * size;
    if (b->kind == ALLGATHER) {
      generate(b, work, block, j, low);
      memcpy(high, low, size);
    } else {
      expect(b, o, work, first + j, low, high);
    }
    if (!oracle_between(&field, low, value, high)) return false;
    for (int64_t k = j + PERIOD; k < w->count; k += PERIOD) {
      const char *repeated = got + (size_t)k * size;
      if (memcmp(repeated, value, size) != 0 && !oracle_equal(&field, repeated, value))
        return false;
    }
  }
  return true;
}

static const char *blame(const batch *b, int work, const char *fault) {
  static const char *const kinds[] = {"all-reduce", "all-gather", "reduce-scatter"};
  static _Thread_local char text[256];
  const seam_work *w = &b->works[work];
  snprintf(text, sizeof text, "%s by %s, seed %llu, work %d of %d (%lld %s, placing %d): %s",
           kinds[b->kind], seam_op_name(b->op), (unsigned long long)b->seed, work, b->nworks,
           (long long)w->count, seam_type_name(w->type), b->placings[work], fault);
  return text;
}

static const char *judge_outputs(batch *b, const int *nodes) {
  const fold_order o = order_ranks(nodes);
  const char *failure = NULL;
  for (int i = 0; i < b->nworks && !failure; i++) {
    const seam_work *w = &b->works[i];
    for (int r = 0; r < blocks_out(b) && !failure; r++)
      if (!block_is_right(b, &o, i, r)) failure = blame(b, i, "not the oracle's bits");
    memcpy(b->before + w->out_offset, b->memory + w->out_offset,
           (size_t)(w->count * blocks_out(b)) * size_of(w));
  }
  free(o.ranks);
  free(o.nodes);
  free(o.terms);
  return failure;
}

const char *batch_judge(batch *b, const int *nodes) {
  if (b->device &&
      seam_device_read(b->device, b->on_device, 0, b->memory, (int64_t)b->bytes, &b->call))
    return seam_last_error();
  const char *failure = nodes ? judge_outputs(b, nodes) : NULL;
  if (failure || memcmp(b->memory, b->before, b->bytes) == 0) return failure;
  return "a collective wrote where it must not";
}

/* Makes the call whatever fails before, since the peers do. */
static const char *run(batch *b, seam_ctx *ctx, const int *nodes, bool split) {
  const char *failure = batch_prepare(b);
  seam_request *request = NULL;
  if (batch_call(b, ctx, split ? &request : NULL) || seam_wait(&request)) return seam_last_error();
  if (!failure) failure = batch_judge(b, nodes);
  return seam_ctx_status(ctx) ? seam_last_error() : failure;
}

static const char *compare_outputs(const batch *b, const batch *host) {
  for (int i = 0; i < b->nworks; i++) {
    const seam_field field = field_of(&b->works[i]);
    for (int64_t j = 0; j < b->works[i].count; j++) {
      const int64_t at = b->works[i].out_offset + j * (int64_t)oracle_size(&field);
      if (!oracle_equal(&field, b->memory + at, host->memory + at))
        return blame(b, i, "not the host's bits");
    }
  }
  return NULL;
}

const char *batch_try(batch *b, seam_ctx *ctx, const int *nodes, bool split) {
  batch host = *b;
  host.device = NULL;
  host.window = NULL;
  const char *failure = run(b, ctx, nodes, split);
  if (b->op == SEAM_SUM_INVARIANT && b->device) {
    const char *on_host = run(&host, ctx, nodes, split);
    if (!failure) failure = on_host ? on_host : compare_outputs(b, &host);
    batch_free(&host);
  }
  batch_free(b);
  return failure;
}

batch table_batch(kind k, seam_op op, int64_t count, bool extremes) {
  batch b = {k, op, op, .extremes = extremes};
  for (seam_type type = SEAM_F64; type <= ORACLE_LAST_TYPE; type++)
    if (oracle_legal(type, op))
      b.works[b.nworks++] = (seam_work){.count = count, .type = type, .size = 7};
  return b;
}

batch random_batch(uint64_t seed, int64_t most_values) {
  uint64_t random = oracle_mix(seed, 1);
  batch b = {.kind = (kind)(seed % KINDS), .seed = seed};
  b.op = (seam_op)(1 + oracle_below(&random, ORACLE_LAST_OP));
  if (oracle_below(&random, 3) == 0)
    b.op = oracle_below(&random, 3) ? SEAM_SUM : SEAM_SUM_INVARIANT;
  if (b.kind == ALLGATHER) b.op = SEAM_REPLACE;
  b.extremes = oracle_below(&random, 4) == 0 && b.op != SEAM_SUM_INVARIANT;
  b.nworks = 1 + (int)oracle_below(&random, oracle_below(&random, 2) ? MOST_WORKS : 4);
  for (int i = 0; i < b.nworks; i++) {
    seam_work *w = &b.works[i];
    do w->type = (seam_type)(1 + oracle_below(&random, ORACLE_LAST_TYPE));
    while (!oracle_legal(w->type, b.op));
    if (w->type == SEAM_OPAQUE) w->size = 1 + (int32_t)oracle_below(&random, MOST_SIZE);
    w->count = oracle_below(&random, oracle_below(&random, 3) ? 2 + 2 * most_values / b.nworks : 4);
    b.placings[i] = (placing)oracle_below(&random, PLACINGS);
  }
  return b;
}

int64_t random_batch_bytes(int64_t most_values) {
  return (2 * most_values + INT64_C(4) * MOST_WORKS) * MOST_SIZE * (world_size() + 1);
}
