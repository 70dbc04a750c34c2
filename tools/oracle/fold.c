/* The meaning of each operation, and the order of a fold. */
#include "types.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static seam_type scalar_of(seam_type type) {
  return oracle_facts(type)->part ? oracle_facts(type)->part : type;
}

/* Rounds to the type that `type` accumulates in. One f64 operation on two f32 values, rounded to
 * f32, is that f32 operation. `volatile` keeps the compiler from fusing across the rounding. */
static double rounded(seam_type type, double exact) {
  volatile double result = scalar_of(type) == SEAM_F64 ? exact : (float)exact;
  return result;
}

static bool below(seam_type type, number a, number b) {
  switch (oracle_facts(scalar_of(type))->family) {
  case REAL: return oracle_real_below(a.re, b.re);
  case SIGNED: return (int64_t)a.bits < (int64_t)b.bits;
  default: return a.bits < b.bits;
  }
}

static number extreme(seam_type type, bool least, number a, number b) {
  if (isnan(a.re) && !isnan(b.re)) return a;
  if (isnan(b.re) && !isnan(a.re)) return b;
  if (below(type, a, b)) return least ? a : b;
  if (below(type, b, a)) return least ? b : a;
  return a.index < b.index ? a : b;
}

static number product(seam_type type, number a, number b) {
  if (oracle_facts(type)->family != COMPLEX)
    return (number){.re = rounded(type, a.re * b.re), .bits = a.bits * b.bits};
  return (number){.re = rounded(type, rounded(type, a.re * b.re) - rounded(type, a.im * b.im)),
                  .im = rounded(type, rounded(type, a.re * b.im) + rounded(type, a.im * b.re))};
}

static uint64_t common_prefix(seam_type type, uint64_t a, uint64_t b) {
  if (oracle_facts(type)->bytes == 4) a = (uint32_t)a, b = (uint32_t)b;
  if (a == 0 || b == 0) return a | b;
  while (a != b) *(a > b ? &a : &b) /= 2;
  return a;
}

static number combine(seam_type type, seam_op op, number a, number b) {
  switch (op) {
  case SEAM_PROD: return product(type, a, b);
  case SEAM_MIN:
  case SEAM_MINLOC: return extreme(type, true, a, b);
  case SEAM_MAX:
  case SEAM_MAXLOC: return extreme(type, false, a, b);
  case SEAM_LAND: return (number){.bits = a.bits && b.bits};
  case SEAM_LOR: return (number){.bits = a.bits || b.bits};
  case SEAM_LXOR: return (number){.bits = !a.bits != !b.bits};
  case SEAM_BAND: return (number){.bits = a.bits & b.bits};
  case SEAM_BOR: return (number){.bits = a.bits | b.bits};
  case SEAM_BXOR: return (number){.bits = a.bits ^ b.bits};
  case SEAM_COMMON_PREFIX: return (number){.bits = common_prefix(type, a.bits, b.bits)};
  case SEAM_SUM:
  case SEAM_SUM_INVARIANT:
  case SEAM_MEAN:
    return (number){.re = rounded(type, a.re + b.re),
                    .im = rounded(type, a.im + b.im),
                    .bits = a.bits + b.bits};
  case SEAM_REPLACE: break;
  }
  return b;
}

static number largest(seam_type type) {
  const type_facts *t = oracle_facts(type);
  if (t->family == REAL) return (number){.re = oracle_largest_real(type)};
  return (number){.bits = UINT64_MAX >> (64 - 8 * t->bytes + (t->family == SIGNED))};
}

static number identity(seam_type type, seam_op op) {
  number top = largest(scalar_of(type));
  int64_t last = oracle_facts(type)->index == SEAM_I64 ? INT64_MAX : INT32_MAX;
  switch (op) {
  case SEAM_PROD:
  case SEAM_LAND: return (number){.re = 1, .bits = 1};
  case SEAM_MIN:
  case SEAM_MINLOC: return (number){.re = top.re, .bits = top.bits, .index = last};
  case SEAM_MAX:
  case SEAM_MAXLOC: return (number){.re = -top.re, .bits = ~top.bits, .index = last};
  case SEAM_BAND: return (number){.bits = UINT64_MAX};
  default: return (number){0};
  }
}

/* Folds the first neighbours in pairs until a power of two is left, and then all in pairs. */
static number fold_tree(seam_type type, seam_op op, int64_t count, number *partials) {
  while (count > 1) {
    int64_t left = 1;
    while (2 * left < count) left *= 2;
    for (int64_t i = 0, pairs = count - left; i < left; i++)
      partials[i] =
          i < pairs ? combine(type, op, partials[2 * i], partials[2 * i + 1]) : partials[pairs + i];
    count = left;
  }
  return partials[0];
}

static number fold_in_order(seam_type type, seam_op op, int64_t count, const int *ranks,
                            const char *terms, bool in_a_tree) {
  size_t size = oracle_facts(type)->bytes;
  number total = {0}, *partials = in_a_tree ? oracle_alloc(count, sizeof(number)) : NULL;
  int64_t npartials = 0;
  for (int64_t first = 0, i = 0; first < count; first = i) {
    number partial = oracle_load(type, terms + (size_t)first * size);
    for (i = first + 1; i < count && ranks[i] == ranks[first]; i++)
      partial = combine(type, op, partial, oracle_load(type, terms + (size_t)i * size));
    if (in_a_tree)
      partials[npartials++] = partial;
    else
      total = first == 0 ? partial : combine(type, op, total, partial);
  }
  if (in_a_tree) total = fold_tree(type, op, npartials, partials);
  free(partials);
  if (op == SEAM_MEAN) {
    total.re = rounded(type, total.re / rounded(type, (double)count));
    total.im = rounded(type, total.im / rounded(type, (double)count));
  }
  return total;
}

/* A sum of n reals, in any order, is within (n - 1) u times the sum of their magnitudes. */
static void bound_sum(seam_type type, int64_t count, const char *terms, size_t step, void *low,
                      void *high) {
  long double sum = -0.0L, magnitudes = 0;
  for (int64_t i = 0; i < count; i++) {
    double term = oracle_load_real(type, terms + (size_t)i * step);
    sum += term;
    magnitudes += fabs(term);
  }
  long double unit = type == SEAM_F64 ? 0x1p-53L : 0x1p-24L;
  long double slack = 1.01L * (long double)(count - 1) * unit * magnitudes;
  bool exact = !isfinite(sum) || slack == 0;
  oracle_store_real(type, rounded(type, (double)(exact ? sum : sum - slack)), low);
  oracle_store_real(type, rounded(type, (double)(exact ? sum : sum + slack)), high);
}

static void fold(const seam_field *field, seam_op op, int64_t count, const int *ranks,
                 const void *terms, bool in_a_tree, void *low, void *high) {
  seam_type type = field->type, scalar = scalar_of(type);
  size_t size = oracle_size(field);
  if (op == SEAM_REPLACE) {
    memset(low, 0, size);
    if (count > 0) memcpy(low, (const char *)terms + (size_t)(count - 1) * size, size);
  } else if (count == 0) {
    oracle_store(type, identity(type, op), low);
  } else if (op == SEAM_SUM_INVARIANT && count > 2 && oracle_facts(scalar)->family == REAL) {
    for (size_t at = 0; at < size; at += oracle_facts(scalar)->bytes)
      bound_sum(scalar, count, (const char *)terms + at, size, (char *)low + at, (char *)high + at);
    return;
  } else {
    oracle_store(type, fold_in_order(type, op, count, ranks, terms, in_a_tree), low);
  }
  memmove(high, low, size);
}

void oracle_fold(const seam_field *field, seam_op op, int64_t count, const int *ranks,
                 const void *terms, void *low, void *high) {
  fold(field, op, count, ranks, terms, false, low, high);
}

void oracle_fold_nodes(const seam_field *field, seam_op op, int64_t count, const int *nodes,
                       const void *terms, void *low, void *high) {
  fold(field, op, count, nodes, terms, true, low, high);
}
