#include "batch.h"

#include <dlfcn.h>

/* Values repeat with a period that divides no span, so a long work needs few of the oracle's folds.
 */
enum { PERIOD = 61, MOST_RANKS = 32, MOST_SIZE = 40, UNWRITTEN = 0xa5 };

static int machines;

/* Stands in for a launcher that deals ranks round the machines. */
int PMPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm) {
  if (machines) return PMPI_Comm_split(comm, world_rank % machines, key, newcomm);
  __typeof__(PMPI_Comm_split_type) *real = dlsym(RTLD_NEXT, "PMPI_Comm_split_type");
  return real(comm, split_type, key, info, newcomm);
}

void open_layout(layout *l) {
  char options[200];
  int length = snprintf(options, sizeof options, "%s", l->options ? l->options : "");
  if (l->run)
    (void)snprintf(options + length, sizeof options - (size_t)length, " ranks_per_node=%d", l->run);
  machines = l->interleaved;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, options, &l->ctx));
  machines = 0;
}

void for_each_layout(void (*body)(const layout *l)) {
  layout all[] = {{0},        {.options = "transport=mpi"},           {.run = 1},
                  {.run = 3}, {.options = "transport=mpi", .run = 2}, {.interleaved = 2}};
  for (layout *l = all; l < all + COUNT(all); l++) {
    if (l->run >= world_size || l->interleaved >= world_size) continue;
    open_layout(l);
    body(l);
    assert_ok(seam_ctx_destroy(&l->ctx));
  }
}

static int node_of(const layout *l, int rank) {
  return l->interleaved ? rank % l->interleaved : l->run ? rank / l->run : 0;
}

static seam_field field_of(const seam_work *w) {
  return (seam_field){.type = w->type, .size = w->size};
}

static size_t size_of(const seam_work *w) {
  const seam_field field = field_of(w);
  return oracle_size(&field);
}

static int64_t blocks_in(const batch *b) { return b->kind == REDUCE_SCATTER ? world_size : 1; }
static int64_t blocks_out(const batch *b) { return b->kind == ALLGATHER ? world_size : 1; }

static void generate(const batch *b, int work, int rank, int64_t index, void *to) {
  const seam_field field = field_of(&b->works[work]);
  const uint64_t salt =
      ((uint64_t)work * MOST_RANKS + (uint64_t)rank) * PERIOD + (uint64_t)(index % PERIOD);
  oracle_generate(&field, b->op, b->extremes, oracle_mix(b->seed, salt), to);
}

/* Sets the works' offsets, and returns the bytes that they need. */
static size_t lay_out(batch *b) {
  uint64_t random = oracle_mix(b->seed, (uint64_t)world_rank);
  int64_t end = 0;
  for (int i = 0; i < b->nworks; i++) {
    seam_work *w = &b->works[i];
    const int64_t block = w->count * (int64_t)size_of(w);
    const int64_t own = b->placings[i] == IN_OWN_BLOCK ? world_rank * block : 0;
    end += 1 + oracle_below(&random, 16);
    w->in_offset = end + (b->kind == ALLGATHER ? own : 0);
    if (b->placings[i] == APART) end += block * blocks_in(b);
    w->out_offset = end + (b->kind == REDUCE_SCATTER ? own : 0);
    end += block * blocks_out(b) * (b->placings[i] == APART ? 1 : blocks_in(b));
  }
  return (size_t)end + 16;
}

void batch_prepare(batch *b) {
  b->bytes = lay_out(b);
  b->memory = b->window ? b->window : NEW(char, (int64_t)b->bytes);
  memset(b->memory, UNWRITTEN, b->bytes);
  for (int i = 0; i < b->nworks; i++) {
    seam_work *w = &b->works[i];
    w->in = w->out = b->memory;
    const size_t size = size_of(w);
    char *value = b->memory + w->in_offset;
    for (int64_t j = 0; j < w->count * blocks_in(b); j++, value += size)
      if (j < PERIOD)
        generate(b, i, world_rank, j, value);
      else
        memcpy(value, value - PERIOD * size, size);
  }
  b->before = memcpy(NEW(char, (int64_t)b->bytes), b->memory, b->bytes);
}

seam_status batch_call(const batch *b, seam_ctx *ctx, seam_request **request) {
  const int n = b->nworks;
  switch (b->kind) {
  case ALLREDUCE:
    return request ? seam_allreduce_begin(ctx, b->op, n, b->works, NULL, request)
                   : seam_allreduce(ctx, b->op, n, b->works, NULL);
  case ALLGATHER:
    return request ? seam_allgather_begin(ctx, n, b->works, NULL, request)
                   : seam_allgather(ctx, n, b->works, NULL);
  default:
    return request ? seam_reduce_scatter_begin(ctx, b->op, n, b->works, NULL, request)
                   : seam_reduce_scatter(ctx, b->op, n, b->works, NULL);
  }
}

/* To the oracle a node is what a rank is in a gather-scatter: its terms are folded first. */
static void expect(const batch *b, const layout *l, int work, int64_t index, void *low,
                   void *high) {
  const seam_field field = field_of(&b->works[work]);
  char terms[MOST_RANKS * MOST_SIZE];
  int nodes[MOST_RANKS], count = 0;
  for (int node = 0; node < world_size; node++)
    for (int rank = 0; rank < world_size; rank++) {
      if (node_of(l, rank) != node) continue;
      generate(b, work, rank, index, terms + (size_t)count * oracle_size(&field));
      nodes[count++] = node;
    }
  oracle_fold(&field, b->op, count, nodes, terms, low, high);
}

static bool block_is_right(const batch *b, const layout *l, int work, int block, const char *got) {
  const seam_work *w = &b->works[work];
  const seam_field field = field_of(w);
  const size_t size = oracle_size(&field);
  const int64_t first = b->kind == REDUCE_SCATTER ? world_rank * w->count : 0;
  for (int64_t j = 0; j < w->count && j < PERIOD; j++) {
    char low[MOST_SIZE], high[MOST_SIZE];
    const char *value = got + (size_t)j * size;
    if (b->kind == ALLGATHER) {
      generate(b, work, block, j, low);
      memcpy(high, low, size);
    } else {
      expect(b, l, work, first + j, low, high);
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

void batch_verify(batch *b, const layout *l) {
  for (int i = 0; i < b->nworks; i++) {
    const seam_work *w = &b->works[i];
    const size_t block = (size_t)w->count * size_of(w);
    const char *out = b->memory + w->out_offset;
    trying("'%s' run %d interleaved %d: kind %d by %s, seed %llu, work %d of %d: %lld %s placed %d",
           l->options ? l->options : "", l->run, l->interleaved, b->kind, seam_op_name(b->op),
           (unsigned long long)b->seed, i, b->nworks, (long long)w->count, seam_type_name(w->type),
           b->placings[i]);
    for (int r = 0; r < blocks_out(b); r++)
      assert_true(block_is_right(b, l, i, r, out + (size_t)r * block));
    memcpy(b->before + w->out_offset, out, block * (size_t)blocks_out(b));
  }
  batch_verify_untouched(b);
}

void batch_verify_untouched(batch *b) {
  assert_true(memcmp(b->memory, b->before, b->bytes) == 0);
  if (!b->window) free(b->memory);
  free(b->before);
}

void batch_check(batch *b, const layout *l, bool split) {
  seam_request *request = NULL;
  batch_prepare(b);
  assert_ok(batch_call(b, l->ctx, split ? &request : NULL));
  assert_ok(seam_wait(&request));
  batch_verify(b, l);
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
