/* An invariant sum across nodes, made of ordinary collectives on scratch arrays.
 *
 * A few terms are summed in sorted order, so they are brought together. Many are summed in fixed
 * point: a maximum finds each value's scale, and an integer sum does the rest. */
#include "collective/phases.h"

#include "kernel/invariant.h"

#include <limits.h>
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

/* Runs a collective under the signature of the user's call and, if it succeeds, `then`. */
static seam_status run_pass(collectives *c, collective_call *k, collective_kind kind, seam_op op,
                            seam_work work, call_phase *then) {
  swap_works(k);
  fail_here(c, k, works_bind(&k->works, c, &(collective_arguments){kind, op, 1, &work, NULL}));
  k->works.signature = k->other_works.signature;
  k->after_pass = then;
  return start_through_leaders(c, k);
}

seam_status end_pass(collectives *c, collective_call *k) {
  call_phase *then = k->after_pass;
  k->after_pass = NULL;
  swap_works(k);
  return has_failed(k) ? SEAM_OK : then(c, k);
}

static void pack_inputs(const collectives *c, const work_list *list, char *to) {
  for (size_t i = 0; i < count_blocks(c, list); i++)
    works_pack(list, (interval){0, list->bytes}, (int)i, to + i * list->bytes);
}

/* ---- Few ranks, and short calls: every rank gathers all terms ---- */

/* Folds terms that each hold `part`, and lie `stride` bytes apart. */
static void fold_spaced(const collectives *c, const work_list *list, interval part,
                        const char *first, size_t stride, char *to) {
  FOR_EACH_PIECE(p, list, part) {
    const array_terms t = {c->team->size, NULL, first + (p.at - part.from), stride};
    fold_terms(&p.work->kernel, &t, p.bytes, 1, to + (p.at - part.from));
  }
}

static seam_status fold_gathered(collectives *c, collective_call *k) {
  const work_list *list = &k->works;
  const interval all = {0, list->bytes};
  char *first = (char *)k->scratch.memory.data + own_block(c, list) * list->bytes;
  fold_spaced(c, list, all, first, count_blocks(c, list) * list->bytes, first);
  works_unpack(list, all, 0, first);
  return SEAM_OK;
}

static seam_status gather_terms(collectives *c, collective_call *k) {
  const size_t bytes = count_blocks(c, &k->works) * k->works.bytes;
  fail_here(c, k, scratch_reserve(&k->scratch, (size_t)c->team->size * bytes));
  if (has_failed(k)) return start_through_leaders(c, k);
  char *all = k->scratch.memory.data, *own = all + (size_t)c->team->rank * bytes;
  pack_inputs(c, &k->works, own);
  const seam_work work = {.in = own, .out = all, .count = (int64_t)bytes, .type = SEAM_U8};
  return run_pass(c, k, ALLGATHER, SEAM_REPLACE, work, fold_gathered);
}

/* ---- Few ranks, and long calls: every rank gets all terms of one share ---- */

enum { LEAST_SHARED_BYTES = 8192 };

/* A rank's share is a slice of an all-reduce, or its block of a reduce-scatter. */
static size_t share_bytes(const collectives *c, const work_list *list) {
  return list->kind == REDUCE_SCATTER
             ? list->bytes
             : slice_bytes((interval){0, list->bytes}, c->team->size, CUT_ALIGNMENT);
}

/* In the scratch: all ranks' shares of this rank's input, then all ranks' terms of its own share.
 */
typedef struct {
  MPI_Request requests[2 * MAX_SORTED_TERMS];
  char shares[];
} transposition;

static char *share_at(const collectives *c, const collective_call *k, int index) {
  return ((transposition *)k->scratch.memory.data)->shares +
         (size_t)index * share_bytes(c, &k->works);
}

static seam_status unpack_shares(collectives *c, collective_call *k) {
  works_unpack(&k->works, (interval){0, k->works.bytes}, 0, share_at(c, k, 0));
  return SEAM_OK;
}

static seam_status fold_share(collectives *c, collective_call *k) {
  const size_t bytes = share_bytes(c, &k->works);
  const interval all = {0, k->works.bytes};
  const bool scatters = k->works.kind == REDUCE_SCATTER;
  char *own = share_at(c, k, c->team->rank);
  fold_spaced(c, &k->works, scatters ? all : slice_of(all, bytes, c->team->rank),
              share_at(c, k, c->team->size), bytes, own);
  if (scatters) return works_unpack(&k->works, all, 0, own), SEAM_OK;
  const seam_work work = {
      .in = own, .out = share_at(c, k, 0), .count = (int64_t)bytes, .type = SEAM_U8};
  return run_pass(c, k, ALLGATHER, SEAM_REPLACE, work, unpack_shares);
}

static seam_status test_shares(collectives *c, collective_call *k, bool *arrived) {
  MPI_Status statuses[2 * MAX_SORTED_TERMS];
  int done = 0;
  TRY_MPI(MPI_Testall(2 * c->team->size, ((transposition *)k->scratch.memory.data)->requests, &done,
                      statuses));
  *arrived = done;
  return SEAM_OK;
}

/* The ranks agree on the call by now, so each knows the length of what it receives. */
static seam_status send_shares(collectives *c, collective_call *k) {
  static const other_step step = {test_shares, "other ranks' terms"};
  pack_inputs(c, &k->works, share_at(c, k, 0));
  MPI_Request *request = ((transposition *)k->scratch.memory.data)->requests;
  const int bytes = (int)share_bytes(c, &k->works), tag = c->node.tags.tag + 1;
  for (int rank = 0; rank < c->team->size; rank++) {
    TRY_MPI(MPI_Irecv(share_at(c, k, c->team->size + rank), bytes, MPI_BYTE, rank, tag,
                      c->node.tags.comm, request++));
    TRY_MPI(
        MPI_Isend(share_at(c, k, rank), bytes, MPI_BYTE, rank, tag, c->node.tags.comm, request++));
  }
  c->awaited = &step;
  k->next = fold_share;
  return SEAM_OK;
}

/* An empty pass compares the calls. */
static seam_status transpose_terms(collectives *c, collective_call *k) {
  const size_t bytes =
      sizeof(transposition) + 2 * (size_t)c->team->size * share_bytes(c, &k->works);
  fail_here(c, k, scratch_reserve(&k->scratch, bytes));
  return run_pass(c, k, ALLREDUCE, SEAM_SUM, (seam_work){.type = SEAM_U8}, send_shares);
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
  int64_t *sums = k->scratch.memory.data;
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
  const scalar own = first_scalar(c, k, own_block(c, &k->works));
  for_each_scalar(&k->works, own, from_fixed_point);
  works_unpack(&k->works, (interval){0, k->works.bytes}, 0, own.value);
  return SEAM_OK;
}

static seam_status take_scales(collectives *c, collective_call *k) {
  for (size_t i = 0; i < count_blocks(c, &k->works); i++)
    for_each_scalar(&k->works, first_scalar(c, k, i), to_fixed_point);
  const seam_work work = {.in = k->scratch.memory.data,
                          .out = first_scalar(c, k, own_block(c, &k->works)).sum,
                          .count = 2 * (int64_t)count_scalars(&k->works),
                          .type = SEAM_I64};
  return run_pass(c, k, k->works.kind, SEAM_SUM, work, take_sums);
}

static seam_status reduce_scales(collectives *c, collective_call *k) {
  const size_t blocks = count_blocks(c, &k->works), count = blocks * count_scalars(&k->works);
  const size_t bytes = count * (2 * sizeof(int64_t) + sizeof(int32_t)) + blocks * k->works.bytes;
  fail_here(c, k, scratch_reserve(&k->scratch, bytes));
  if (has_failed(k)) return start_through_leaders(c, k);
  const scalar first = first_scalar(c, k, 0);
  pack_inputs(c, &k->works, first.value);
  for (size_t i = 0; i < blocks; i++) for_each_scalar(&k->works, first_scalar(c, k, i), find_scale);
  const seam_work work = {
      .in = first.scale, .out = first.scale, .count = (int64_t)count, .type = SEAM_I32};
  return run_pass(c, k, ALLREDUCE, SEAM_MAX, work, take_scales);
}

seam_status start_invariant_sum(collectives *c, collective_call *k) {
  if (c->team->size > MAX_SORTED_TERMS) return reduce_scales(c, k);
  const size_t share = share_bytes(c, &k->works);
  return share >= LEAST_SHARED_BYTES && share <= INT_MAX ? transpose_terms(c, k)
                                                         : gather_terms(c, k);
}
