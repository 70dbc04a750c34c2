/* Arithmetic of the unsigned type LANE, which also serves SIGNED. */

INLINE LANE OF_LANE(common_prefix)(LANE a, LANE b) {
  if (a == 0 || b == 0) return a | b;
  const uint64_t x = (uint64_t)a << __builtin_clzll(a), y = (uint64_t)b << __builtin_clzll(b);
  const int shorter = 64 - __builtin_clzll(LESSER(a, b));
  const int common = x == y ? shorter : LESSER(shorter, __builtin_clzll(x ^ y));
  return (LANE)(x >> (64 - common));
}

INLINE LANE OF_LANE(combine)(int op, LANE a, LANE b) {
  switch (op) {
  case SEAM_PROD: return (LANE)(a * b);
  case SEAM_MIN: return (LANE)LESSER((SIGNED)a, (SIGNED)b);
  case SEAM_MAX: return (LANE)GREATER((SIGNED)a, (SIGNED)b);
  case OP_UNSIGNED_MIN: return LESSER(a, b);
  case OP_UNSIGNED_MAX: return GREATER(a, b);
  case SEAM_REPLACE: return b;
  case SEAM_LAND: return (a != 0) & (b != 0);
  case SEAM_LOR: return (a | b) != 0;
  case SEAM_LXOR: return (a != 0) ^ (b != 0);
  case SEAM_BAND: return a & b;
  case SEAM_BOR: return a | b;
  case SEAM_BXOR: return a ^ b;
  case SEAM_COMMON_PREFIX: return OF_LANE(common_prefix)(a, b);
  default: return (LANE)(a + b);
  }
}

INLINE LANE OF_LANE(identity)(int op) {
  const LANE ones = (LANE)-1, largest_signed = ones >> 1;
  switch (op) {
  case SEAM_PROD:
  case SEAM_LAND: return 1;
  case SEAM_MIN: return largest_signed;
  case SEAM_MAX: return ones ^ largest_signed;
  case OP_UNSIGNED_MIN:
  case SEAM_BAND: return ones;
  default: return 0;
  }
}

#undef LANE
#undef SIGNED
