/* The one table of operations. Their names, the types that they accept and their kernels, on the
 * host and on devices, all come from it. */
#ifndef SEAM_BASE_OPERATIONS_H
#define SEAM_BASE_OPERATIONS_H

/* The last four columns say how a family of types takes the operation:
 *
 *   yes    by the function combine_<name> in kernel/<family>.inc, without which the build fails
 *   wide   the same, but not for types of one byte
 *   parts  as two real numbers
 *   bits   as unsigned integers, whatever the bits mean
 *   no     not at all
 *
 * The identity, which is the fold of no terms, also names a function in those files. */
/* clang-format off */
#define FOR_EACH_OP(X)                                                                             \
  /* enumerator         name           identity  real  complex integer pair */                     \
  X(SEAM_SUM,           sum,           zero,     yes,  parts,  yes,    no)                         \
  X(SEAM_PROD,          prod,          one,      yes,  yes,    yes,    no)                         \
  X(SEAM_MIN,           min,           largest,  yes,  no,     yes,    no)                         \
  X(SEAM_MAX,           max,           lowest,   yes,  no,     yes,    no)                         \
  X(SEAM_REPLACE,       replace,       zero,     bits, bits,   yes,    bits)                       \
  X(SEAM_MINLOC,        minloc,        largest,  no,   no,     no,     yes)                        \
  X(SEAM_MAXLOC,        maxloc,        lowest,   no,   no,     no,     yes)                        \
  X(SEAM_LAND,          land,          one,      no,   no,     yes,    no)                         \
  X(SEAM_LOR,           lor,           zero,     no,   no,     yes,    no)                         \
  X(SEAM_LXOR,          lxor,          zero,     no,   no,     yes,    no)                         \
  X(SEAM_BAND,          band,          all_ones, no,   no,     yes,    no)                         \
  X(SEAM_BOR,           bor,           zero,     no,   no,     yes,    no)                         \
  X(SEAM_BXOR,          bxor,          zero,     no,   no,     yes,    no)                         \
  X(SEAM_MEAN,          mean,          zero,     yes,  parts,  no,     no)                         \
  X(SEAM_SUM_INVARIANT, sum_invariant, zero,     yes,  parts,  yes,    no)                         \
  X(SEAM_COMMON_PREFIX, common_prefix, zero,     no,   no,     wide,   no)

/* Signed and unsigned integers share their kernels, but for these. */
#define FOR_EACH_LANE_OP(X)                                                                        \
  FOR_EACH_OP(X)                                                                                   \
  X(OP_UNSIGNED_MIN,    unsigned_min,  all_ones, no,   no,     yes,    no)                         \
  X(OP_UNSIGNED_MAX,    unsigned_max,  zero,     no,   no,     yes,    no)
/* clang-format on */

/* IF_REAL(the four columns)(code) keeps the code if real numbers have their own arithmetic for that
 * row. The other families are alike. */
#define IF_REAL(real, complex, integer, pair) KEEP_IF_##real
#define IF_COMPLEX(real, complex, integer, pair) KEEP_IF_##complex
#define IF_INTEGER(real, complex, integer, pair) KEEP_IF_##integer
#define IF_PAIR(real, complex, integer, pair) KEEP_IF_##pair
#define KEEP_IF_yes(code) code
#define KEEP_IF_wide(code) code
#define KEEP_IF_parts(code)
#define KEEP_IF_bits(code)
#define KEEP_IF_no(code)

#endif
