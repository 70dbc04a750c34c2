/* Folds LANES groups at once, for the type LANE, in vectors of exactly that width. */

#define VECTOR JOIN(LANE, LANES)
#define OF_VECTOR(name) JOIN(name, VECTOR)

#if LANES == 1
typedef LANE VECTOR;
#define LANE_AT(vector, i) (vector)
#else
typedef LANE VECTOR __attribute__((vector_size(LANES * sizeof(LANE))));
#define LANE_AT(vector, i) (vector)[i]
#endif

#if defined(REAL) && defined(__x86_64__)
/* The bits of combine_min, but only between the calls of quiet.h. The instruction picks its second
 * operand on a tie or a NaN, so joining both orders keeps the sign of -0 and any NaN. */
INLINE VECTOR OF_VECTOR(least)(VECTOR a, VECTOR b) {
#ifdef __AVX__
#define LEAST(min) min " %0, %2, %1;" min " %2, %0, %0; vorps %1, %0, %0"
#define MIN_F64 "vminpd"
#define MIN_F32 "vminps"
#else
#define LEAST(min) "movaps %2, %1;" min " %0, %1;" min " %2, %0; orps %1, %0"
#define MIN_F64 "minpd"
#define MIN_F32 "minps"
#endif
  /* Clang has no register for a vector of 8 bytes. */
  union {
    VECTOR lanes;
    __typeof__(__builtin_choose_expr(sizeof a == 8, 0.0, a)) held;
  } x = {a}, y = {b}, spare;
  if (sizeof(LANE) == 8) __asm__(LEAST(MIN_F64) : "+x"(x.held), "=&x"(spare.held) : "x"(y.held));
  if (sizeof(LANE) == 4) __asm__(LEAST(MIN_F32) : "+x"(x.held), "=&x"(spare.held) : "x"(y.held));
  return x.lanes;
}
#elif defined(REAL) && LANES > 1
/* The bits of combine_min. Integers order negative numbers the wrong way round. */
INLINE VECTOR OF_VECTOR(least)(VECTOR a, VECTOR b) {
  typedef __typeof__(a != b) bits; /* signed integers */
  // NOLINTNEXTLINE(misc-redundant-expression): true for a NaN
  const bits x = (bits)a, y = (bits)b, nan = (a != a) | (b != b), less = (x < y) ^ ((x & y) < 0);
  return (VECTOR)((x & (less | nan)) | (y & (~less | nan)));
}
#elif defined(REAL)
INLINE VECTOR OF_VECTOR(least)(VECTOR a, VECTOR b) { return OF_LANE(combine_min)(a, b); }
#elif LANES > 1
INLINE VECTOR OF_VECTOR(extreme)(int op, VECTOR a, VECTOR b) {
  typedef __typeof__(a != b) signed_bits;
  const signed_bits x = (signed_bits)a, y = (signed_bits)b;
  const VECTOR beaten = (VECTOR)(op == SEAM_MIN          ? y < x
                                 : op == SEAM_MAX        ? x < y
                                 : op == OP_UNSIGNED_MIN ? b < a
                                                         : a < b);
  return (a & ~beaten) | (b & beaten);
}
#endif

/* For the operations that have no arithmetic of their own on vectors. */
__attribute__((unused)) static inline VECTOR OF_VECTOR(combine_each)(int op, VECTOR a, VECTOR b) {
  UNROLL for (int i = 0; i < LANES; i++) {
    LANE_AT(a, i) = OF_LANE(combine)(op, LANE_AT(a, i), LANE_AT(b, i));
  }
  return a;
}

/* Left for the compiler to inline, which it does once it has dropped the other cases. */
__attribute__((unused)) static inline VECTOR OF_VECTOR(combine)(int op, VECTOR a, VECTOR b) {
#ifdef REAL
  if (op == SEAM_MIN) return OF_VECTOR(least)(a, b);
  if (op == SEAM_MAX) return -OF_VECTOR(least)(-a, -b);
#endif
#if LANES == 1
  return OF_LANE(combine)(op, a, b);
#else
  switch (op) {
  case SEAM_SUM:
  case SEAM_MEAN: return a + b;
  case SEAM_PROD: return a * b;
#ifndef REAL
  case SEAM_MIN:
  case SEAM_MAX:
  case OP_UNSIGNED_MIN:
  case OP_UNSIGNED_MAX: return OF_VECTOR(extreme)(op, a, b);
  case SEAM_REPLACE: return b;
  case SEAM_LAND: return (VECTOR)((a != 0) & (b != 0)) & 1;
  case SEAM_LOR: return (VECTOR)((a | b) != 0) & 1;
  case SEAM_BAND: return a & b;
  case SEAM_BOR: return a | b;
#endif
  default: return OF_VECTOR(combine_each)(op, a, b);
  }
#endif
}

/* A message's fields may start anywhere. */
typedef struct __attribute__((packed, may_alias)) {
  VECTOR lanes;
} OF_VECTOR(stored);

INLINE VECTOR OF_VECTOR(load)(bool adjacent, const char *at, ptrdiff_t gap) {
  if (LANES == 1 || adjacent) return ((const OF_VECTOR(stored) *)at)->lanes;
  VECTOR lanes = {0};
  UNROLL for (int i = 0; i < LANES; i++) LANE_AT(lanes, i) = AT(at + i * gap);
  return lanes;
}

/* Column j's first lane is at at[j], and the others follow every gaps[j] bytes. */
INLINE VECTOR OF_VECTOR(fold_terms)(shape s, char *const *at, const ptrdiff_t *gaps) {
  const int count = s.mode == FOLD_ASSIGN ? s.nsources : s.ncolumns;
  VECTOR terms[MAX_COLUMNS];
  UNROLL for (int j = 0; j < count; j++) {
    terms[j] = OF_VECTOR(load)(IS_ADJACENT(s, j), at[j], gaps[j]);
  }
#if defined(REAL) && LANES == 1
  if (s.op == SEAM_SUM_INVARIANT) return OF_LANE(sorted_sum)(terms, count);
#endif
  VECTOR result = terms[0];
  const int leading = s.nsources ? s.nsources : count;
  UNROLL for (int j = 1; j < leading; j++) result = OF_VECTOR(combine)(s.op, result, terms[j]);
  if (count > leading) {
    VECTOR old = terms[leading];
    UNROLL for (int j = leading + 1; j < count; j++) old = OF_VECTOR(combine)(s.op, old, terms[j]);
    result = OF_VECTOR(combine)(s.op, old, result);
  }
#ifdef REAL
  /* Without sources the divisor is known, and a power of two becomes a multiplication. */
  if (s.op == SEAM_MEAN) return result / (s.nsources ? (LANE)s.divisor : (LANE)count);
#endif
  return result;
}

/* Folds the next vector of a row, and moves on. */
INLINE void OF_VECTOR(fold_next)(shape s, char **at, const ptrdiff_t *gaps) {
  const VECTOR result = OF_VECTOR(fold_terms)(s, at, gaps);
  UNROLL for (int j = s.nsources; j < s.ncolumns; j++) {
    if (LANES == 1 || IS_ADJACENT(s, j))
      ((OF_VECTOR(stored) *)at[j])->lanes = result;
    else
      UNROLL for (int i = 0; i < LANES; i++) AT(at[j] + i * gaps[j]) = LANE_AT(result, i);
  }
  UNROLL for (int j = 0; j < s.ncolumns; j++) at[j] += LANES * gaps[j];
}

#undef LANE_AT
#undef OF_VECTOR
#undef VECTOR
#undef LANES
