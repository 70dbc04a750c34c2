/* Seeded values, chosen so that a wrong order, a lost term or a wrong tie changes the result. */
#include "types.h"

#include <math.h>

/* SplitMix64. */
uint64_t oracle_random(uint64_t *state) {
  uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return z ^ z >> 31;
}

int64_t oracle_below(uint64_t *state, int64_t bound) {
  return (int64_t)(oracle_random(state) % (uint64_t)bound);
}

uint64_t oracle_mix(uint64_t seed, uint64_t salt) {
  uint64_t state = oracle_random(&seed) ^ salt;
  return oracle_random(&state);
}

static double extreme_magnitude(seam_type type, seam_op op, uint64_t *state) {
  const type_facts *t = oracle_facts(type);
  switch (oracle_below(state, 8)) {
  case 0: return INFINITY;
  case 1: return NAN;
  case 2: /* subnormal */
    return ldexp((double)(1 + *state % 3), 2 - (1 << (t->exponent_bits - 1)) - t->fraction_bits);
  /* Whether a sum overflows on the way depends on its order. */
  case 3: return op == SEAM_SUM_INVARIANT ? 1 : oracle_largest_real(type);
  default: return 0;
  }
}

static double any_real(seam_type type, seam_op op, bool extremes, uint64_t *state) {
  double sign = oracle_below(state, 2) ? 1 : -1;
  if (extremes && oracle_below(state, 3) == 0) return sign * extreme_magnitude(type, op, state);
  if (op == SEAM_MINLOC || op == SEAM_MAXLOC) return sign * (double)oracle_below(state, 3);
  double significand = 1 + (double)(oracle_random(state) >> 12) * 0x1p-52;
  int octaves = op == SEAM_PROD ? 1 : oracle_facts(type)->exponent_bits < 8 ? 4 : 12;
  return sign * ldexp(significand, (int)oracle_below(state, 2 * (int64_t)octaves) - octaves);
}

static uint64_t any_integer(seam_op op, uint64_t *state) {
  uint64_t bits = oracle_random(state), more = oracle_random(state);
  switch (op) {
  case SEAM_PROD: return bits | 1; /* even factors soon wrap to 0 */
  case SEAM_MINLOC:
  case SEAM_MAXLOC: return more % 8 ? bits % 3 - 1 : bits;
  case SEAM_LAND:
  case SEAM_LOR:
  case SEAM_LXOR: return more % 2 ? 0 : bits << (more >> 58); /* perhaps no low bit set */
  case SEAM_BAND: return bits | more;
  case SEAM_BOR: return bits & more;
  case SEAM_COMMON_PREFIX:
    return more % 8 ? (UINT64_C(0xd6e8feb8d6e8feb8) ^ bits >> (8 + more % 56)) >> (more >> 61) : 0;
  default: return bits;
  }
}

void oracle_generate(const seam_field *field, seam_op op, bool extremes, uint64_t seed, void *to) {
  const type_facts *t = oracle_facts(field->type);
  if (t->family == OPAQUE) {
    for (int i = 0; i < field->size; i++) ((uint8_t *)to)[i] = (uint8_t)oracle_random(&seed);
    return;
  }
  seam_type first = t->part ? t->part : field->type;
  number n = {0};
  if (oracle_facts(first)->family == REAL)
    n.re = any_real(first, op, extremes, &seed);
  else
    n.bits = any_integer(op, &seed);
  if (t->family == COMPLEX) n.im = any_real(first, op, extremes, &seed);
  if (t->family == PAIR) n.index = (int64_t)oracle_random(&seed);
  oracle_store(field->type, n, to);
}
