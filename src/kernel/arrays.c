#include "kernel/arrays.h"

#include "kernel/invariant.h"

enum { TILE_BYTES = 4096 }; /* of a partial result, which stays in the nearest cache */

array_kernel array_kernel_select(isa_id isa, seam_op op, seam_type type) {
  const kernel k = kernel_select(isa, op, type, 1);
  /* Two terms commute, so their plain sum is invariant. */
  const bool adds = op == SEAM_MEAN || op == SEAM_SUM_INVARIANT;
  const tuned_kernel *tuned = adds ? kernel_select(isa, SEAM_SUM, type, 1).tuned : k.tuned;
  return (array_kernel){tuned ? tuned->pair : NULL, k.lane, k.op};
}

static const uint8_t lane_bytes[LANE_COUNT] = {[LANE_F64] = 8,
                                               [LANE_F32] = 4,
                                               [LANE_U64] = 8,
                                               [LANE_U32] = 4,
                                               [LANE_U8] = 1,
                                               [LANE_COMPLEX_F32] = 8,
                                               [LANE_COMPLEX_F64] = 16,
                                               [LANE_F64_I32] = sizeof(f64_i32),
                                               [LANE_F32_I32] = sizeof(f32_i32),
                                               [LANE_I16_I32] = sizeof(i16_i32),
                                               [LANE_I32_I32] = sizeof(i32_i32),
                                               [LANE_I64_I32] = sizeof(i64_i32),
                                               [LANE_I64_I64] = sizeof(i64_i64)};

/* One group, of one source and one entry that are as wide as the arrays. */
static void run_reference(int lane, int op, fold_mode mode, int divisor, const fold_operands *o) {
  static const uint32_t indices[2];
  reference_kernels[lane][op].fold(&(fold_list){mode, 1, 1, 1, (uint32_t)divisor, indices}, o);
}

void fold_convert(size_t count, seam_type from_type, const char *from, seam_type to_type,
                  char *to) {
  run_reference(LANE_NARROW, SEAM_SUM, FOLD_ASSIGN, 1,
                &(fold_operands){{(char *)from, 0, from_type}, {to, 0, to_type}, count});
}

static void run_on_lanes(int lane, int op, fold_mode mode, int divisor, const char *from, char *to,
                         size_t bytes) {
  run_reference(lane, op, mode, divisor,
                &(fold_operands){.sources.base = (char *)from,
                                 .entries.base = to,
                                 .width = bytes / lane_bytes[lane]});
}

static void fold_in_order(const array_kernel *f, const array_terms *t, size_t at, size_t bytes,
                          char *to) {
  _Alignas(64) char tile[TILE_BYTES];
  if (f->pair) {
    for (int i = 1; i < t->count; i++)
      f->pair(i == 1 ? term_at(t, 0) + at : tile, term_at(t, i) + at, i + 1 == t->count ? to : tile,
              NULL, bytes);
    return;
  }
  memcpy(tile, term_at(t, 0) + at, bytes);
  for (int i = 1; i < t->count; i++)
    run_on_lanes(f->lane, f->op, FOLD_CHAIN, 1, term_at(t, i) + at, tile, bytes);
  memcpy(to, tile, bytes);
}

static f64 load_real(int lane, const char *from) {
  f64 wide = 0;
  f32 single = 0;
  if (lane == LANE_F64) return memcpy(&wide, from, sizeof wide), wide;
  return memcpy(&single, from, sizeof single), single;
}

/* Gives the bits that a gather-scatter would. */
static f64 sum_invariantly(int lane, const array_terms *t, size_t at) {
  if (t->count <= MAX_SORTED_TERMS) {
    f64 wide[MAX_SORTED_TERMS] = {0};
    f32 single[MAX_SORTED_TERMS] = {0};
    for (int i = 0; i < t->count; i++)
      single[i] = (f32)(wide[i] = load_real(lane, term_at(t, i) + at));
    return lane == LANE_F64 ? sorted_sum_f64(wide, t->count) : sorted_sum_f32(single, t->count);
  }
  invariant_sum sum = INVARIANT_SUM_START;
  for (int i = 0; i < t->count; i++) invariant_survey(&sum, load_real(lane, term_at(t, i) + at));
  for (int i = 0; i < t->count; i++) invariant_add(&sum, load_real(lane, term_at(t, i) + at));
  return invariant_result(&sum);
}

static void fold_invariantly(int lane, const array_terms *t, size_t at, size_t bytes, char *to) {
  for (size_t i = 0; i < bytes; i += lane_bytes[lane]) {
    const f64 wide = sum_invariantly(lane, t, at + i);
    const f32 single = (f32)wide;
    memcpy(to + i, lane == LANE_F64 ? (const void *)&wide : &single, lane_bytes[lane]);
  }
}

/* `to` holds the tile alone. */
static void fold_tile(const array_kernel *f, const array_terms *t, size_t at, size_t bytes,
                      int divisor, char *to) {
  if (t->count == 1 || f->op == SEAM_REPLACE)
    memmove(to, term_at(t, t->count - 1) + at, bytes);
  else if (f->op == SEAM_SUM_INVARIANT && t->count > 2)
    fold_invariantly(f->lane, t, at, bytes, to);
  else
    fold_in_order(f, t, at, bytes, to);
  if (f->op == SEAM_MEAN && divisor > 1)
    run_on_lanes(f->lane, SEAM_MEAN, FOLD_ASSIGN, divisor, to, to, bytes);
}

__attribute__((noinline)) void fold_tiles(const array_kernel *f, const array_terms *t, size_t bytes,
                                          int divisor, char *to) {
  for (size_t at = 0; at < bytes; at += TILE_BYTES)
    fold_tile(f, t, at, LESSER(bytes - at, (size_t)TILE_BYTES), divisor, to + at);
}

__attribute__((noinline)) void fold_back(const array_kernel *f, const array_terms *t, int own,
                                         size_t bytes, char *to) {
  if (is_one_loop(f, t)) {
    f->pair(term_at(t, 0), term_at(t, 1), to, (char *)term_at(t, 1 - own), bytes);
    return;
  }
  for (size_t at = 0; at < bytes; at += TILE_BYTES) {
    const size_t length = LESSER(bytes - at, (size_t)TILE_BYTES);
    fold_tile(f, t, at, length, t->count, to + at);
    for (int i = 0; i < t->count; i++)
      if (i != own) memcpy((char *)term_at(t, i) + at, to + at, length);
  }
}
