#include "types.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define I16 (ORACLE_LAST_TYPE + 1) /* only ever a pair's value */

const type_facts *oracle_facts(seam_type type) {
  static const type_facts facts[] = {
      [SEAM_F64] = {REAL, 8, .exponent_bits = 11, .fraction_bits = 52},
      [SEAM_F32] = {REAL, 4, .exponent_bits = 8, .fraction_bits = 23},
      [SEAM_F16] = {REAL, 2, .exponent_bits = 5, .fraction_bits = 10},
      [SEAM_BF16] = {REAL, 2, .exponent_bits = 8, .fraction_bits = 7},
      [SEAM_F8_E4M3] = {REAL, 1, .exponent_bits = 4, .fraction_bits = 3},
      [SEAM_F8_E5M2] = {REAL, 1, .exponent_bits = 5, .fraction_bits = 2},
      [SEAM_I64] = {SIGNED, .bytes = 8},
      [SEAM_I32] = {SIGNED, .bytes = 4},
      [I16] = {SIGNED, .bytes = 2},
      [SEAM_I8] = {SIGNED, .bytes = 1},
      [SEAM_U64] = {UNSIGNED, .bytes = 8},
      [SEAM_U32] = {UNSIGNED, .bytes = 4},
      [SEAM_U8] = {UNSIGNED, .bytes = 1},
      [SEAM_COMPLEX_F32] = {COMPLEX, 8, .part = SEAM_F32},
      [SEAM_COMPLEX_F64] = {COMPLEX, 16, .part = SEAM_F64},
      [SEAM_F64_I32] = {PAIR, 16, .part = SEAM_F64, .index = SEAM_I32},
      [SEAM_F32_I32] = {PAIR, 8, .part = SEAM_F32, .index = SEAM_I32},
      [SEAM_I16_I32] = {PAIR, 8, .part = I16, .index = SEAM_I32},
      [SEAM_I32_I32] = {PAIR, 8, .part = SEAM_I32, .index = SEAM_I32},
      [SEAM_I64_I32] = {PAIR, 16, .part = SEAM_I64, .index = SEAM_I32},
      [SEAM_I64_I64] = {PAIR, 16, .part = SEAM_I64, .index = SEAM_I64},
      [SEAM_OPAQUE] = {.family = OPAQUE},
  };
  return &facts[type];
}

bool oracle_legal(seam_type type, seam_op op) {
  const type_facts *t = oracle_facts(type);
  bool integer = t->family == SIGNED || t->family == UNSIGNED;
  bool floating = t->family == REAL || t->family == COMPLEX;
  switch (op) {
  case SEAM_REPLACE: return true;
  case SEAM_SUM:
  case SEAM_SUM_INVARIANT:
  case SEAM_PROD: return integer || floating;
  case SEAM_MIN:
  case SEAM_MAX: return integer || t->family == REAL;
  case SEAM_MINLOC:
  case SEAM_MAXLOC: return t->family == PAIR;
  case SEAM_MEAN: return floating;
  case SEAM_COMMON_PREFIX: return integer && t->bytes >= 4;
  case SEAM_LAND:
  case SEAM_LOR:
  case SEAM_LXOR:
  case SEAM_BAND:
  case SEAM_BOR:
  case SEAM_BXOR: return integer;
  }
  return false;
}

size_t oracle_size(const seam_field *field) {
  return field->type == SEAM_OPAQUE ? (size_t)field->size : oracle_facts(field->type)->bytes;
}

void *oracle_at(const seam_field *field, int64_t entry, int component) {
  int64_t components = field->components ? field->components : 1;
  int64_t at = field->stride ? component * field->stride + entry : entry * components + component;
  return (char *)field->data + (size_t)at * oracle_size(field);
}

void *oracle_alloc(int64_t count, size_t size) {
  void *memory = calloc(count ? (size_t)count : 1, size);
  if (memory) return memory;
  (void)fputs("the oracle is out of memory\n", stderr);
  exit(EXIT_FAILURE);
}

/* ---- Integers ---- */

static uint64_t load_integer(seam_type type, const void *from) {
  const type_facts *t = oracle_facts(type);
  uint64_t bits = t->bytes == 1   ? *(const uint8_t *)from
                  : t->bytes == 2 ? *(const uint16_t *)from
                  : t->bytes == 4 ? *(const uint32_t *)from
                                  : *(const uint64_t *)from;
  uint64_t sign = UINT64_C(1) << (8 * t->bytes - 1);
  return t->family == SIGNED ? (bits ^ sign) - sign : bits;
}

static void store_integer(seam_type type, uint64_t bits, void *to) {
  switch (oracle_facts(type)->bytes) {
  case 1: *(uint8_t *)to = (uint8_t)bits; break;
  case 2: *(uint16_t *)to = (uint16_t)bits; break;
  case 4: *(uint32_t *)to = (uint32_t)bits; break;
  default: *(uint64_t *)to = bits;
  }
}

/* ---- Reals ---- */

static int bias(const type_facts *t) { return (1 << (t->exponent_bits - 1)) - 1; }

double oracle_largest_real(seam_type type) {
  const type_facts *t = oracle_facts(type);
  return type == SEAM_F8_E4M3 ? 448 : ldexp(2 - ldexp(1, -t->fraction_bits), bias(t));
}

double oracle_load_real(seam_type type, const void *from) {
  if (type == SEAM_F64) return *(const double *)from;
  if (type == SEAM_F32) return *(const float *)from;
  const type_facts *t = oracle_facts(type);
  int bits = (int)load_integer(type, from);
  int one = 1 << t->fraction_bits, top = (1 << t->exponent_bits) - 1;
  int fraction = bits % one, exponent = bits / one & top;
  double magnitude = exponent ? ldexp(one + fraction, exponent - bias(t) - t->fraction_bits)
                              : ldexp(fraction, 1 - bias(t) - t->fraction_bits);
  if (magnitude > oracle_largest_real(type)) magnitude = fraction ? NAN : INFINITY;
  return bits >> (t->exponent_bits + t->fraction_bits) ? -magnitude : magnitude;
}

/* The code of the nearest magnitude. Codes count the values upwards, so a carry needs no care. */
static int narrow_code(seam_type type, double magnitude) {
  const type_facts *t = oracle_facts(type);
  int nan = (1 << (t->exponent_bits + t->fraction_bits)) - 1;
  int overflow = type == SEAM_F8_E4M3 ? nan : nan >> t->fraction_bits << t->fraction_bits;
  if (isnan(magnitude)) return nan;
  if (isinf(magnitude)) return overflow;
  int least = 1 - bias(t);
  int exponent = magnitude == 0 || ilogb(magnitude) < least ? least : ilogb(magnitude);
  int steps = (int)rint(ldexp(magnitude, t->fraction_bits - exponent));
  int code = ((exponent - least) << t->fraction_bits) + steps;
  return code < overflow ? code : overflow;
}

void oracle_store_real(seam_type type, double value, void *to) {
  if (type == SEAM_F64) {
    *(double *)to = value;
  } else if (type == SEAM_F32) {
    *(float *)to = (float)value;
  } else {
    uint64_t sign = signbit(value) ? UINT64_C(1) << (8 * oracle_facts(type)->bytes - 1) : 0;
    store_integer(type, sign | (uint64_t)narrow_code(type, fabs(value)), to);
  }
}

bool oracle_real_below(double a, double b) { return a == b ? signbit(a) && !signbit(b) : a < b; }

/* ---- Any type but opaque records ---- */

number oracle_load(seam_type type, const void *from) {
  const type_facts *t = oracle_facts(type);
  const char *second = (const char *)from + t->bytes / 2;
  seam_type first = t->part ? t->part : type;
  number n = {0};
  if (oracle_facts(first)->family == REAL)
    n.re = oracle_load_real(first, from);
  else
    n.bits = load_integer(first, from);
  if (t->family == COMPLEX) n.im = oracle_load_real(first, second);
  if (t->family == PAIR) n.index = (int64_t)load_integer(t->index, second);
  return n;
}

void oracle_store(seam_type type, number value, void *to) {
  const type_facts *t = oracle_facts(type);
  char *second = (char *)to + t->bytes / 2;
  seam_type first = t->part ? t->part : type;
  if (oracle_facts(first)->family == REAL)
    oracle_store_real(first, value.re, to);
  else
    store_integer(first, value.bits, to);
  if (t->family == COMPLEX) oracle_store_real(first, value.im, second);
  if (t->family == PAIR) store_integer(t->index, (uint64_t)value.index, second);
}

static bool same_real(double a, double b) {
  return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

bool oracle_equal(const seam_field *field, const void *a, const void *b) {
  if (memcmp(a, b, oracle_size(field)) == 0) return true;
  if (field->type == SEAM_OPAQUE) return false;
  number x = oracle_load(field->type, a), y = oracle_load(field->type, b);
  return same_real(x.re, y.re) && same_real(x.im, y.im) && x.bits == y.bits && x.index == y.index;
}

/* A bound that overflowed e4m3 is a NaN, and leaves its side open. */
static bool real_between(double low, double value, double high) {
  if (same_real(low, value) || same_real(high, value)) return true;
  if (isnan(value) || (isnan(low) && isnan(high))) return false;
  return !oracle_real_below(value, low) && !oracle_real_below(high, value);
}

bool oracle_between(const seam_field *field, const void *low, const void *value, const void *high) {
  if (oracle_equal(field, low, high)) return oracle_equal(field, low, value);
  number l = oracle_load(field->type, low), v = oracle_load(field->type, value);
  number h = oracle_load(field->type, high);
  return real_between(l.re, v.re, h.re) && real_between(l.im, v.im, h.im);
}
