/* An invariant sum across nodes, made of ordinary collectives on scratch arrays.
 *
 * A few terms are summed in sorted order, so they are gathered. Many are summed in fixed point: a
 * maximum finds each value's scale, and an integer sum does the rest. */
#include "collective/phases.h"

#include "kernel/invariant.h"

#include <math.h>

/* The blocks of the input, and the one that this rank's output comes from. */
static size_t count_blocks(const collectives *c, const work_list *list) {
  return list->kind == REDUCE_SCATTER ? (size_t)c->team->size : 1;
}

static size_t own_block(const collectives *c, const work_list *list) {
  return list->kind == REDUCE_SCATTER ? (size_t)c->team->rank : 0;
}

static void swap_works(collective_call *k) {
  const work_list other = k->other_works;
  k->other_works = k->works;
  k->works = other;
}

/* Runs a collective under the signature of the user's call. `then` must swap the works back. */
static seam_status run_pass(collectives *c, collective_call *k, collective_kind kind, seam_op op,
                            seam_work work, call_phase *then) {
  swap_works(k);
  k->works.isa = c->isa;
  fail_here(c, k,
            works_bind(&k->works, c->team, &(collective_arguments){kind, op, 1, &work, NULL}));
  k->works.signature = k->other_works.signature;
  k->then = then;
  return open_through_leaders(c, k);
}

static void pack_inputs(const collectives *c, const work_list *list, char *to) {
  for (size_t i = 0; i < count_blocks(c, list); i++)
    works_pack(list, (interval){0, list->bytes}, (int)i, to + i * list->bytes);
}

/* ---- Few ranks ---- */

static seam_status fold_gathered(collectives *c, collective_call *k) {
  swap_works(k);
  const work_list *list = &k->works;
  char *first = (char *)k->scratch.data + own_block(c, list) * list->bytes;
  const interval all = {0, k->status == SEAM_OK ? list->bytes : 0};
  FOR_EACH_PIECE(p, list, all) {
    const array_terms t = {c->team->size, NULL, first + p.at, count_blocks(c, list) * list->bytes};
    fold_terms(&p.work->kernel, &t, p.bytes, 1, first + p.at);
    piece_unpack(&p, 0, first + p.at);
  }
  return SEAM_OK;
}

static seam_status gather_terms(collectives *c, collective_call *k) {
  const size_t bytes = count_blocks(c, &k->works) * k->works.bytes;
  fail_here(c, k, scratch_reserve(&k->scratch, (size_t)c->team->size * bytes));
  if (k->status != SEAM_OK) return open_through_leaders(c, k);
  char *all = k->scratch.data, *own = all + (size_t)c->team->rank * bytes;
  pack_inputs(c, &k->works, own);
  const seam_work work = {.in = own, .out = all, .count = (int64_t)bytes, .type = SEAM_U8};
  return run_pass(c, k, ALLGATHER, SEAM_REPLACE, work, fold_gathered);
}

/* ---- Many ranks ---- */

/* One real or integer of the call, and what the ranks reduce for it. */
typedef struct {
  char *value;
  int32_t *scale; /* twice the exponent, plus one unless the value is zero */
  int64_t *sum;   /* high and low, as in an invariant_sum */
} scalar;

typedef void scalar_step(scalar s, int lane);

static size_t count_scalars(const work_list *list) {
  size_t count = 0;
  for (const bound_work *w = list->at; w < list->end; w++)
    count += w->bytes / lane_table[w->kernel.lane].size;
  return count;
}

/* The scratch holds the sums, the scales and the packed values, each for all blocks. */
static scalar first_scalar(const collectives *c, const collective_call *k, size_t block) {
  const size_t count = count_scalars(&k->works), all = count * count_blocks(c, &k->works);
  int64_t *sums = k->scratch.data;
  int32_t *scales = (int32_t *)(sums + 2 * all);
  return (scalar){(char *)(scales + all) + block * k->works.bytes, scales + block * count,
                  sums + 2 * block * count};
}

INLINE void for_each_scalar(const work_list *list, scalar s, scalar_step *step) {
  for (const bound_work *w = list->at; w < list->end; w++)
    for (size_t at = w->start; at < w->start + w->bytes; at += lane_table[w->kernel.lane].size) {
      step((scalar){s.value + at, s.scale++, s.sum}, w->kernel.lane);
      s.sum += 2;
    }
}

static bool is_real(int lane) { return lane == LANE_F64 || lane == LANE_F32; }

static f64 load_real(scalar s, int lane) {
  f64 wide;
  f32 narrow;
  if (lane == LANE_F64) return memcpy(&wide, s.value, sizeof wide), wide;
  return memcpy(&narrow, s.value, sizeof narrow), narrow;
}

static u64 largest_of(scalar s) { return (u64)(*s.scale >> 1) << 52 | (u64)(*s.scale & 1); }

static void find_scale(scalar s, int lane) {
  const u64 magnitude = is_real(lane) ? magnitude_bits(load_real(s, lane)) : 0;
  *s.scale = (int32_t)(magnitude >> 52 << 1 | (magnitude != 0));
}

/* If the largest term is zero or not finite, `high` and `low` count the terms like it that pull
 * the result up and down. A NaN does both. */
static void to_fixed_point(scalar s, int lane) {
  invariant_sum sum = {.largest = largest_of(s)};
  const f64 term = is_real(lane) ? load_real(s, lane) : 0;
  if (!is_real(lane)) {
    memcpy(&sum.high, s.value, lane_table[lane].size);
  } else if (!is_zero_or_not_finite(sum.largest)) {
    invariant_add(&sum, term);
  } else if (!sum.largest || !isfinite(term)) {
    sum.high = isnan(term) || !signbit(term);
    sum.low = isnan(term) || signbit(term);
  }
  s.sum[0] = sum.high;
  s.sum[1] = sum.low;
}

static void from_fixed_point(scalar s, int lane) {
  invariant_sum sum = {.largest = largest_of(s), .high = s.sum[0], .low = s.sum[1]};
  const f64 size = !sum.largest ? 0 : sum.high && sum.low ? NAN : INFINITY;
  sum.plain = sum.high ? size : -size;
  if (lane == LANE_F64) memcpy(s.value, &(f64){invariant_result(&sum)}, sizeof(f64));
  if (lane == LANE_F32) memcpy(s.value, &(f32){(f32)invariant_result(&sum)}, sizeof(f32));
  if (!is_real(lane)) memcpy(s.value, &sum.high, lane_table[lane].size);
}

static seam_status take_sums(collectives *c, collective_call *k) {
  swap_works(k);
  if (k->status != SEAM_OK) return SEAM_OK;
  const scalar own = first_scalar(c, k, own_block(c, &k->works));
  for_each_scalar(&k->works, own, from_fixed_point);
  works_unpack(&k->works, (interval){0, k->works.bytes}, 0, own.value);
  return SEAM_OK;
}

static seam_status take_scales(collectives *c, collective_call *k) {
  swap_works(k);
  if (k->status != SEAM_OK) return SEAM_OK;
  for (size_t i = 0; i < count_blocks(c, &k->works); i++)
    for_each_scalar(&k->works, first_scalar(c, k, i), to_fixed_point);
  const seam_work work = {.in = k->scratch.data,
                          .out = first_scalar(c, k, own_block(c, &k->works)).sum,
                          .count = 2 * (int64_t)count_scalars(&k->works),
                          .type = SEAM_I64};
  return run_pass(c, k, k->works.kind, SEAM_SUM, work, take_sums);
}

static seam_status reduce_scales(collectives *c, collective_call *k) {
  const size_t blocks = count_blocks(c, &k->works), count = blocks * count_scalars(&k->works);
  const size_t bytes = count * (2 * sizeof(int64_t) + sizeof(int32_t)) + blocks * k->works.bytes;
  fail_here(c, k, scratch_reserve(&k->scratch, bytes));
  if (k->status != SEAM_OK) return open_through_leaders(c, k);
  const scalar first = first_scalar(c, k, 0);
  pack_inputs(c, &k->works, first.value);
  for (size_t i = 0; i < blocks; i++) for_each_scalar(&k->works, first_scalar(c, k, i), find_scale);
  const seam_work work = {
      .in = first.scale, .out = first.scale, .count = (int64_t)count, .type = SEAM_I32};
  return run_pass(c, k, ALLREDUCE, SEAM_MAX, work, take_scales);
}

seam_status open_invariant_sum(collectives *c, collective_call *k) {
  return c->team->size <= MAX_SORTED_TERMS ? gather_terms(c, k) : reduce_scales(c, k);
}
