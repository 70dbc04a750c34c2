/* What the oracle knows about each type, and values unpacked for arithmetic. */
#ifndef SEAM_ORACLE_TYPES_H
#define SEAM_ORACLE_TYPES_H

#include "oracle.h"

/* An operation that a switch forgets fails the build. */
#pragma GCC diagnostic error "-Wswitch"

typedef enum { REAL = 1, COMPLEX, SIGNED, UNSIGNED, PAIR, OPAQUE } type_family;

typedef struct {
  type_family family;
  size_t bytes;
  int exponent_bits, fraction_bits; /* of a real */
  seam_type part;                   /* of a complex number, or a pair's value */
  seam_type index;                  /* of a pair; it starts half way through */
} type_facts;

typedef struct {
  double re, im;
  uint64_t bits; /* an integer, sign-extended if its type is signed */
  int64_t index;
} number;

const type_facts *oracle_facts(seam_type type);
double oracle_largest_real(seam_type type);
number oracle_load(seam_type type, const void *from);
void oracle_store(seam_type type, number value, void *to);

/* a < b, with -0 below +0. False if either is a NaN. */
bool oracle_real_below(double a, double b);

#endif
