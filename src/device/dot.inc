/* An inner product, in the order of binned.h: a block sums a group, and a warp one of its chunks.
 * m0 and m1 are the rows, m2 is the mask, and m3 gets each group's dot_part. */
#include "device/arithmetic.inc"
#include "device/dot_layout.h"
#include "kernel/binned.h"

INLINE f64 load_real(GLOBAL const char *at, bool is_f32) {
  return is_f32 ? (f64) * (GLOBAL const f32 *)at : *(GLOBAL const f64 *)at;
}

INLINE dot_part added(dot_part a, dot_part b, bool invariant) {
  if (invariant)
    binned_merge(&a.binned, b.binned);
  else
    a.plain += b.plain;
  return a;
}

KERNEL {
  enum { LOADS_AT_ONCE = 4 };
  SHARED dot_part parts[BLOCK_THREADS];
  const bool invariant = NUMBER(DOT_INVARIANT), is_f32 = NUMBER(DOT_F32);
  const u32 lane = THREAD % DOT_LANES;
  const u64 first = (u64)BLOCK * DOT_GROUP + THREAD / DOT_LANES * DOT_CHUNK + lane;
  const u64 end = LESSER(first - lane + DOT_CHUNK, NUMBER(DOT_COUNT));
  f64 plain = 0;
  binned_sum binned = BINNED_SUM_START;
  for (u64 at = first; at < end; at += LOADS_AT_ONCE * DOT_LANES) {
    f64 terms[LOADS_AT_ONCE];
    UNROLLED for (u32 k = 0; k < LOADS_AT_ONCE; k++) {
      const u64 i = LESSER(at + k * DOT_LANES, end - 1);
      const f64 product = load_real(m0 + NUMBER(DOT_X) + i * NUMBER(DOT_X_STEP), is_f32) *
                          load_real(m1 + NUMBER(DOT_Y) + i * NUMBER(DOT_Y_STEP), is_f32);
      const u32 counts = ((GLOBAL const u32 *)m2)[i / 32] >> i % 32 & (at + k * DOT_LANES < end);
      terms[k] = counts ? product : 0;
    }
    UNROLLED for (u32 k = 0; k < LOADS_AT_ONCE; k++) {
      if (invariant)
        binned_add(&binned, terms[k]);
      else
        plain += terms[k];
    }
  }
  dot_part own;
  own.binned = binned;
  if (!invariant) own.plain = plain;
  for (u32 apart = DOT_LANES / 2; apart > 0; apart /= 2) {
    if (lane < 2 * apart) parts[THREAD] = own;
    BARRIER();
    if (lane < apart) own = added(own, parts[THREAD + apart], invariant);
  }
  if (lane == 0) parts[THREAD] = own;
  BARRIER();
  if (THREAD != 0) return;
  for (u32 chunk = 1; chunk < DOT_GROUP_CHUNKS; chunk++)
    own = added(own, parts[chunk * DOT_LANES], invariant);
  ((GLOBAL dot_part *)m3)[NUMBER(DOT_FIRST_PART) + BLOCK] = own;
}
