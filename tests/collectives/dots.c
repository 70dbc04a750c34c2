/* Inner products: what they count, and what their bits depend on. */
#include "layout.h"
#include "patterns.h"
#include "watch.h"

#include <float.h>
#include <math.h>

/* Every type and layout of a pair. `gap` strides a field. */
static const struct {
  seam_type type;
  int components, x_gap, y_gap;
} shapes[] = {{SEAM_F64, 1, 0, 0}, {SEAM_F32, 1, 0, 0}, {SEAM_F64, 3, 0, 0},
              {SEAM_F32, 2, 1, 5}, {SEAM_F64, 2, 3, 0}, {SEAM_F32, 3, 0, 2}};
enum { PAIRS = COUNT(shapes), OFFSET = 8 };

typedef struct {
  seam_field x[PAIRS], y[PAIRS];
} pairs;

/* Of either sign, and spread over 2^-spread to 2^spread. */
static double value_of(int64_t key, int salt, int spread) {
  uint64_t state = oracle_mix((uint64_t)key, (uint64_t)salt);
  const double fraction = (double)(int64_t)oracle_random(&state) * 0x1p-63;
  return ldexp(fraction, (int)oracle_below(&state, 2 * spread + 1) - spread);
}

static seam_field make_field(int64_t n, const int64_t *keys, int pair, int side, int spread) {
  const int gap = side ? shapes[pair].y_gap : shapes[pair].x_gap;
  seam_field f = {.type = shapes[pair].type, .components = shapes[pair].components};
  f.stride = gap ? n + gap : 0;
  f.length = (n + gap) * f.components;
  char *memory = NEW(char, OFFSET + 8 * f.length);
  f.data = memory + OFFSET;
  for (int64_t i = 0; i < n; i++)
    for (int c = 0; c < f.components; c++)
      oracle_store_real(f.type, value_of(keys[i], 8 * pair + 4 * side + c, spread),
                        oracle_at(&f, i, c));
  f.data = memory;
  f.offset = OFFSET;
  return f;
}

static pairs make_pairs(int64_t n, const int64_t *keys, int spread) {
  pairs p;
  for (int i = 0; i < PAIRS; i++) {
    p.x[i] = make_field(n, keys, i, 0, spread);
    p.y[i] = make_field(n, keys, i, 1, spread);
  }
  return p;
}

static void free_pairs(const pairs *p) {
  for (int i = 0; i < PAIRS; i++) free(p->x[i].data), free(p->y[i].data);
}

/* An entry's id or, if it has none, a negative number of its own. */
static int64_t *keys_of(const pattern *p) {
  int64_t *keys = NEW(int64_t, p->n);
  for (int64_t i = 0; i < p->n; i++) {
    const bool has_id = p->gslib ? p->ids[i] != 0 : p->ids[i] != SEAM_NO_ID;
    keys[i] = has_id ? llabs(p->ids[i]) : -1 - (i * world_size + world_rank);
  }
  return keys;
}

static int compare_keys(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* All ranks' keys, each once. */
static int64_t *distinct_keys(int n, const int64_t *keys, int64_t *count) {
  int counts[64], starts[65] = {0};
  MPI_Allgather(&n, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
  for (int r = 0; r < world_size; r++) starts[r + 1] = starts[r] + counts[r];
  int64_t *all = NEW(int64_t, starts[world_size]);
  MPI_Allgatherv(keys, n, MPI_INT64_T, all, counts, starts, MPI_INT64_T, MPI_COMM_WORLD);
  qsort(all, (size_t)starts[world_size], sizeof *all, compare_keys);
  *count = 0;
  for (int i = 0; i < starts[world_size]; i++)
    if (i == 0 || all[i] != all[i - 1]) all[(*count)++] = all[i];
  return all;
}

/* The sum of the rounded products to twice a double's precision, and the sum of their sizes. */
static double accurate_dot(seam_field x, seam_field y, int64_t n, double *sizes) {
  volatile double sum = 0, lost = 0;
  x.data = (char *)x.data + OFFSET, y.data = (char *)y.data + OFFSET;
  x.offset = y.offset = 0;
  *sizes = 0;
  for (int64_t i = 0; i < n; i++)
    for (int c = 0; c < x.components; c++) {
      const volatile double term = oracle_load_real(x.type, oracle_at(&x, i, c)) *
                                   oracle_load_real(y.type, oracle_at(&y, i, c));
      const volatile double next = sum + term, added = next - sum;
      lost += (sum - (next - added)) + (term - added);
      sum = next;
      *sizes += fabs(term);
    }
  return sum + lost;
}

/* With a tested device, all pairs but the second go there. */
static void run_dot(seam_ctx *ctx, seam_gs *gs, seam_op op, pairs p, bool on_device, bool split,
                    double *results) {
  for (int i = 0; on_device && i < 2 * PAIRS; i++) {
    seam_field *f = &(i % 2 ? p.y : p.x)[i / 2];
    if (i / 2 == 1) continue;
    const void *values = f->data;
    assert_ok(seam_device_allocate(ctx, OFFSET + 8 * f->length, &f->data));
    assert_ok(seam_device_write(ctx, f->data, 0, values, OFFSET + 8 * f->length, NULL));
    f->space = SEAM_DEVICE;
  }
  seam_request *request = NULL;
  assert_ok(split ? seam_gs_dot_begin(gs, op, PAIRS, p.x, p.y, results, NULL, &request)
                  : seam_gs_dot(gs, op, PAIRS, p.x, p.y, results, NULL));
  assert_ok(seam_wait(&request));
  for (int i = 0; on_device && i < 2 * PAIRS; i++)
    if (i / 2 != 1) assert_ok(seam_device_free(ctx, &(i % 2 ? p.y : p.x)[i / 2].data));
}

/* The invariant products of the distinct keys on one rank. */
static void dots_alone(int64_t n, const pairs *p, double *results) {
  int64_t *ids = NEW(int64_t, n);
  for (int64_t i = 0; i < n; i++) ids[i] = i;
  seam_ctx *ctx = NULL;
  seam_gs *gs = NULL;
  assert_ok(seam_ctx_create(MPI_COMM_SELF, "device=none", &ctx));
  assert_ok(seam_gs_create(ctx, n, ids, NULL, &gs));
  run_dot(ctx, gs, SEAM_SUM_INVARIANT, *p, false, false, results);
  assert_ok(seam_gs_destroy(&gs));
  assert_ok(seam_ctx_destroy(&ctx));
  free(ids);
}

/* Takes the pattern over. */
static void check_dots(seam_ctx *ctx, pattern ids, int spread, int nways, const char *const *ways) {
  int64_t count = 0, *keys = keys_of(&ids), *distinct = distinct_keys((int)ids.n, keys, &count);
  const pairs own = make_pairs(ids.n, keys, spread), all = make_pairs(count, distinct, spread);
  double alone[PAIRS], first[PAIRS], got[PAIRS];
  dots_alone(count, &all, alone);
  for (int way = 0; way < nways; way++) {
    char options[200];
    (void)snprintf(options, sizeof options, "tune=off ids=%s %s", ids.gslib ? "gslib" : "plain",
                   ways[way]);
    trying("%s", options);
    seam_gs *gs = NULL;
    assert_ok(seam_gs_create(ctx, ids.n, ids.ids, options, &gs));
    const bool on_device = tested_device() && way > 0;
    run_dot(ctx, gs, SEAM_SUM_INVARIANT, own, on_device, way % 2, got);
    assert_memory_equal(got, alone, sizeof got);
    run_dot(ctx, gs, SEAM_SUM, own, on_device, way % 2 == 0, way ? got : first);
    if (way) assert_memory_equal(got, first, sizeof got);
    assert_ok(seam_gs_destroy(&gs));
  }
  assert_same_on_all_ranks(first, sizeof first);
  for (int i = 0; i < PAIRS; i++) {
    double sizes = 0;
    const double exact = accurate_dot(all.x[i], all.y[i], count, &sizes);
    assert_true(fabs(alone[i] - exact) <= DBL_EPSILON * fabs(exact));
    assert_true(fabs(first[i] - exact) <= 64 * DBL_EPSILON * sizes);
  }
  free_pairs(&own), free_pairs(&all), free_pattern(&ids);
  free(keys), free(distinct);
}

TEST(a_dot_has_the_same_bits_with_any_instruction_set_threads_or_device) {
  char isas[8][40];
  const char *ways[12] = {"transport=mpi", "transport=shm"};
  int nways = 2;
  seam_gs *gs = NULL;
  if (seam_gs_create(default_context(), 0, NULL, "threads=3", &gs) == SEAM_OK)
    ways[nways++] = "threads=3";
  assert_ok(seam_gs_destroy(&gs));
  FOR_EACH_SETTING(s, EVERY_ISA) {
    (void)snprintf(isas[nways - 2], sizeof *isas, "isa=%s", s->isa);
    ways[nways] = isas[nways - 2];
    nways++;
  }
  if (tested_device()) nways = 2;
  check_dots(default_context(), random_ids(1, world_rank ? 3000 : 37000, 2, false), 1, nways, ways);
  check_dots(default_context(), random_ids(2, 2500, 3, true), 60, nways, ways);
}

static void on_any_pattern(const layout *l) {
  const char *const ways[] = {"", ""};
  pattern flagged = random_ids(3, 300, 4, false);
  flag_ids(&flagged, 4, 50);
  check_dots(l->ctx, flagged, 20, 2, ways);
  check_dots(l->ctx, mesh_ids("box:3", 2), 3, 2, ways);
  check_dots(l->ctx, common_ids(world_rank == 0 ? 0 : 70), 3, 2, ways);
}

TEST_ON(1, 11, a_dot_counts_each_id_once_on_any_nodes) { for_each_layout(on_any_pattern); }

TEST_ON(33, 64, a_dot_counts_once_an_id_that_many_ranks_hold) {
  check_dots(default_context(), common_ids(world_rank % 50 == 0 ? 0 : 9), 3, 1,
             (const char *[]){""});
}

/* The sum of `terms`, which lie among zeros at places that depend on the rank count. */
static double sum_of(seam_gs *gs, int64_t n, seam_op op, const double terms[4]) {
  seam_field both[] = {*F64(NEW(double, n)), *F64(NEW(double, n))};
  double *x = both[0].data, *y = both[1].data, result = 0;
  for (int64_t i = 0; i < n; i++) y[i] = 1;
  for (int i = world_rank; i < 4; i += world_size) x[(i * 701 + world_size) % n] = terms[i];
  for (int i = 0; tested_device() && i < 2; i++) {
    assert_ok(seam_device_allocate(default_context(), 8 * n, &both[i].data));
    assert_ok(seam_device_write(default_context(), both[i].data, 0, i ? y : x, 8 * n, NULL));
    both[i].space = SEAM_DEVICE;
  }
  assert_ok(seam_gs_dot(gs, op, 1, &both[0], &both[1], &result, NULL));
  for (int i = 0; tested_device() && i < 2; i++)
    assert_ok(seam_device_free(default_context(), &both[i].data));
  free(x), free(y);
  return result;
}

TEST(a_dot_rounds_once_and_treats_extremes_as_a_plain_sum) {
  const struct {
    double terms[4], sum;
    bool also_plain;
  } cases[] = {{{0, -0.0}, 0, true},
               {{1, INFINITY, -3}, INFINITY, true},
               {{-INFINITY, DBL_MAX}, -INFINITY, true},
               {{INFINITY, 2, -INFINITY}, NAN, true},
               {{1, 2, NAN}, NAN, true},
               {{DBL_MAX, DBL_MAX}, INFINITY, true},
               {{-DBL_MAX, -0x1p970}, -INFINITY, true},
               {{DBL_MAX, 1, -0x1p1023}, DBL_MAX - 0x1p1023, true},
               {{5e-324, 5e-324, -0x1p-1060}, 0x1p-1073 - 0x1p-1060, true},
               {{DBL_MAX, DBL_MAX, -DBL_MAX}, DBL_MAX, false},
               {{1e20, 1.5, -1e20}, 1.5, false},
               {{1, 0x1p-53}, 1, true},
               {{1, 0x1p-53, 0x1p-90}, 1 + 0x1p-52, false},
               {{-1, -0x1p-53, -0x1p-90}, -1 - 0x1p-52, false},
               {{0x1p28, 0x1p-25, 0x1p-100}, 0x1p28 + 0x1p-24, false}};
  pattern p = blank_ids(2110);
  for (int64_t i = 0; i < p.n; i++) p.ids[i] = SEAM_NO_ID;
  FOR_EACH_SETTING(s, EVERY_ISA) {
    seam_gs *gs = NULL;
    assert_ok(seam_gs_create(default_context(), p.n, p.ids, s->options, &gs));
    for (int i = 0; i < 2 * COUNT(cases); i++) {
      if (i % 2 && !cases[i / 2].also_plain) continue;
      const double got = sum_of(gs, p.n, i % 2 ? SEAM_SUM : SEAM_SUM_INVARIANT, cases[i / 2].terms);
      if (!oracle_equal(F64(NULL), &got, &cases[i / 2].sum)) fail_msg("case %d gave %a", i, got);
    }
    assert_ok(seam_gs_destroy(&gs));
  }
  free_pattern(&p);
}

typedef struct {
  seam_gs *gs;
  seam_op op;
  int npairs;
  seam_field x, y;
  double *results;
  seam_call call;
} dot_call;

/* Returns what the message must say, or NULL after the last way. From way 9 on, each rank's call is
 * right in itself. */
static const char *spoil(dot_call *d, int way, seam_gs *other) {
  switch (way) {
  case 0: return d->op = SEAM_MAX, "take SEAM_SUM or SEAM_SUM_INVARIANT";
  case 1: return d->npairs = -1, "x is negative: -1";
  case 2: return d->results = NULL, "results is NULL";
  case 3: return d->y.data = NULL, "y[0].data is NULL";
  case 4: return d->x.type = d->y.type = SEAM_I64, "take f64 or f32";
  case 5: return d->y.components = 2, "but x[0] has 1";
  case 6: return d->x.length = 1, "x[0].length is 1";
  case 7: return d->x.space = SEAM_DEVICE, tested_device() ? "both be on the host" : "no device";
  case 8: return d->call.flags = SEAM_TRANSPOSE, "have no flags";
  case 9: return d->op = SEAM_SUM_INVARIANT, "an inner product by sum_invariant";
  case 10: return d->x.components = d->y.components = 2, "the ranks disagree";
  case 11: return d->npairs = 0, "with npairs 0";
  case 12: return d->gs = other, "on the context's plan 1";
  default: return NULL;
  }
}

static void bad_dots(const layout *l) {
  seam_gs *plans[2] = {NULL};
  for (int i = 0; i < 2; i++)
    assert_ok(seam_gs_create(l->ctx, 2, (int64_t[]){1, 2}, "tune=off", &plans[i]));
  double values[] = {3, 4, 5, 6}, result = -1;
  for (int way = 0; way < (world_size > 1 ? 13 : 9); way++) {
    const dot_call good = {plans[0], SEAM_SUM, 1, *F64(values), *F64(values), &result, {0}};
    dot_call spoilt = good;
    const char *cause = spoil(&spoilt, way, plans[1]);
    const bool at_fault = world_rank == way % world_size;
    const dot_call *d = at_fault ? &spoilt : &good;
    assert_status(seam_gs_dot(d->gs, d->op, d->npairs, &d->x, &d->y, d->results, &d->call),
                  at_fault && way < 9 ? SEAM_ERR_ARGUMENT : SEAM_ERR_PEER);
    assert_error_mentions(cause);
    assert_true(result == -1);
  }
  /* A split product needs neither its fields nor its plan after `begin`. */
  seam_request *request = NULL;
  assert_ok(seam_gs_dot_begin(plans[0], SEAM_SUM_INVARIANT, 1, F64(values), F64(values), &result,
                              NULL, &request));
  values[0] = 0;
  for (int i = 0; i < 2; i++) assert_ok(seam_gs_destroy(&plans[i]));
  assert_ok(seam_wait(&request));
  assert_true(result == 25);
}

TEST_ON(1, 3, a_bad_dot_fails_everywhere_and_writes_nothing) { for_each_layout(bad_dots); }

TEST_ON(1, 3, a_dot_survives_lack_of_memory_and_then_allocates_nothing) {
  seam_gs *gs = NULL;
  assert_ok(seam_gs_create(default_context(), 1, (int64_t[]){7}, "tune=off", &gs));
  double x = 3, result = 0;
  int failures = 0;
  for (int failed = 1; failed; failures += failed) {
    if (world_rank == 0) fail_allocation_after(failures / 2);
    const seam_status status = seam_gs_dot(gs, SEAM_SUM, 1, F64(&x), F64(&x), &result, NULL);
    failed = allocation_failed();
    MPI_Bcast(&failed, 1, MPI_INT, 0, MPI_COMM_WORLD);
    assert_int_equal(status, !failed ? SEAM_OK : world_rank == 0 ? SEAM_ERR_MEMORY : SEAM_ERR_PEER);
  }
  const int64_t calls = seam_memory().calls;
  assert_ok(seam_gs_dot(gs, SEAM_SUM, 1, F64(&x), F64(&x), &result, NULL));
  assert_true(failures > 0 && result == 9 && seam_memory().calls == calls);
  assert_ok(seam_gs_destroy(&gs));
}
