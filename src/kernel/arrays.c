#include "kernel/arrays.h"

#include "kernel/invariant.h"

enum { TILE_BYTES = 4096 }; /* of a partial result, which stays in the nearest cache */

array_kernel array_kernel_select(isa_id isa, seam_op op, seam_type type) {
  const kernel k = kernel_select(isa, op, type, 1);
  return (array_kernel){k.tuned ? k.tuned->arrays : NULL, k.lane, k.op};
}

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
                                 .width = bytes / lane_table[lane].size});
}

static void fold_in_order(const array_kernel *f, const array_terms *t, size_t at, size_t bytes,
                          char *to) {
  _Alignas(64) char tile[TILE_BYTES];
  if (f->two) {
    for (int i = 1; i < t->count; i++)
      f->two(i == 1 ? term_at(t, 0) + at : tile, term_at(t, i) + at, i + 1 == t->count ? to : tile,
             NULL, bytes);
    return;
  }
  memcpy(tile, term_at(t, 0) + at, bytes);
  for (int i = 1; i < t->count; i++)
    run_on_lanes(f->lane, f->op, FOLD_CHAIN, 1, term_at(t, i) + at, tile, bytes);
  memcpy(to, tile, bytes);
}

/* One value of every term. */
typedef struct {
  const array_terms *terms;
  size_t at;
  uint32_t count;
} side;

static f64 term_f64(side s, uint32_t j) {
  f64 value;
  return memcpy(&value, term_at(s.terms, (int)j) + s.at, sizeof value), value;
}

static f32 term_f32(side s, uint32_t j) {
  f32 value;
  return memcpy(&value, term_at(s.terms, (int)j) + s.at, sizeof value), value;
}

#define REAL
#define LANE f64
#include "kernel/group.inc"
#undef LANE
#define LANE f32
#include "kernel/group.inc"

static void fold_invariantly(int lane, const array_terms *t, size_t at, size_t bytes, char *to) {
  for (size_t i = 0; i < bytes; i += lane_table[lane].size) {
    const side all = {t, at + i, (uint32_t)t->count};
    if (lane == LANE_F64)
      memcpy(to + i, &(f64){sum_invariantly_f64(all, all, all.count)}, sizeof(f64));
    else
      memcpy(to + i, &(f32){sum_invariantly_f32(all, all, all.count)}, sizeof(f32));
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
    f->two(term_at(t, 0), term_at(t, 1), to, (char *)term_at(t, 1 - own), bytes);
    return;
  }
  for (size_t at = 0; at < bytes; at += TILE_BYTES) {
    const size_t length = LESSER(bytes - at, (size_t)TILE_BYTES);
    fold_tile(f, t, at, length, t->count, to + at);
    for (int i = 0; i < t->count; i++)
      if (i != own) memcpy((char *)term_at(t, i) + at, to + at, length);
  }
}
