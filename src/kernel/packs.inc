/* Folds LANES groups at once, for the type LANE: a pack is a vector of exactly that width. */

#define PACK JOIN(LANE, LANES)
#define OF_PACK(name) JOIN(name, PACK)

#if LANES == 1
typedef LANE PACK;
#define LANE_OF(pack, i) (pack)

INLINE PACK OF_PACK(combine)(int op, PACK a, PACK b) { return OF_LANE(combine)(op, a, b); }
#else
typedef LANE PACK __attribute__((vector_size(LANES * LANE_BYTES)));
#define LANE_OF(pack, i) (pack)[i]

/* Each operand stays unless the other beats it. A tie or a NaN joins their bits, as in real.inc. */
INLINE PACK OF_PACK(extreme)(int op, PACK a, PACK b) {
  typedef __typeof__(a < b) bits; /* signed integers */
#ifdef REAL
  if (op == SEAM_MAX) a = -a, b = -b;
  const PACK least = (PACK)(((bits)a & ~(b < a)) | ((bits)b & ~(a < b)));
  return op == SEAM_MAX ? -least : least;
#else
  const bits beaten = op == SEAM_MIN ? (bits)b < (bits)a : (bits)a < (bits)b;
  return (PACK)(((bits)a & ~beaten) | ((bits)b & beaten));
#endif
}

/* Only for the operations that have tuned kernels, and not for invariant sums. */
INLINE PACK OF_PACK(combine)(int op, PACK a, PACK b) {
  if (op == SEAM_MIN || op == SEAM_MAX) return OF_PACK(extreme)(op, a, b);
#ifndef REAL
  if (op == SEAM_BAND || op == SEAM_BOR) return op == SEAM_BAND ? a & b : a | b;
  if (op == SEAM_LAND) return (PACK)((a != 0) & (b != 0)) & 1;
  if (op == SEAM_LOR) return (PACK)((a | b) != 0) & 1;
#endif
  return op == SEAM_REPLACE ? b : op == SEAM_PROD ? a * b : a + b;
}
#endif

typedef PACK OF_PACK(stored) __attribute__((may_alias, aligned(1)));

INLINE PACK OF_PACK(load)(bool adjacent, const char *at, ptrdiff_t gap) {
  if (LANES == 1 || adjacent) return *(const OF_PACK(stored) *)at;
  PACK pack = {0};
  UNROLL for (int i = 0; i < LANES; i++) LANE_OF(pack, i) = AT(at + i * gap);
  return pack;
}

/* Column j's first lane is at at[j], and the others follow every gaps[j] bytes. */
INLINE PACK OF_PACK(fold_terms)(shape s, char *const *at, const ptrdiff_t *gaps, LANE divisor) {
  const int count = s.nsources + (s.mode == FOLD_ASSIGN ? 0 : s.nentries);
  PACK terms[MAX_COLUMNS];
  UNROLL for (int j = 0; j < count; j++) {
    terms[j] = OF_PACK(load)(is_adjacent(s, j), at[j], gaps[j]);
  }
#if defined(REAL) && LANES == 1
  if (s.op == SEAM_SUM_INVARIANT) return OF_LANE(sorted_sum)(terms, count);
#endif
  PACK result = terms[0];
  const int leading = s.nsources ? s.nsources : count;
  UNROLL for (int j = 1; j < leading; j++) result = OF_PACK(combine)(s.op, result, terms[j]);
  if (count > leading) {
    PACK old = terms[leading];
    UNROLL for (int j = leading + 1; j < count; j++) old = OF_PACK(combine)(s.op, old, terms[j]);
    result = OF_PACK(combine)(s.op, old, result);
  }
  if (s.op != SEAM_MEAN) return result;
  /* Without sources the divisor is known, and a power of two becomes a multiplication. */
  return result / (s.nsources ? divisor : (LANE)count);
}

/* Folds the next pack of a row, and moves on. */
INLINE void OF_PACK(fold_next)(shape s, char **at, const ptrdiff_t *gaps, LANE divisor) {
  const PACK result = OF_PACK(fold_terms)(s, at, gaps, divisor);
  UNROLL for (int j = s.nsources; j < s.nsources + s.nentries; j++) {
    if (LANES == 1 || is_adjacent(s, j))
      *(OF_PACK(stored) *)at[j] = result;
    else
      UNROLL for (int i = 0; i < LANES; i++) AT(at[j] + i * gaps[j]) = LANE_OF(result, i);
  }
  UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) at[j] += LANES * gaps[j];
}

#undef LANE_OF
#undef OF_PACK
#undef PACK
#undef LANES
