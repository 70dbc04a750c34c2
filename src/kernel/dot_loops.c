/* The vector loops of inner products. Compiled once for each instruction set. */
#include "kernel/dot.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#define WIDTH 8
#elif defined(__AVX2__)
#include <immintrin.h>
#define WIDTH 4
#else
#define WIDTH 2
#endif

enum { VECTORS = DOT_LANES / WIDTH };

typedef f64 reals __attribute__((vector_size(8 * WIDTH)));
typedef f32 floats __attribute__((vector_size(4 * WIDTH)));
typedef u64 integers __attribute__((vector_size(8 * WIDTH)));
typedef int32_t halves __attribute__((vector_size(8 * WIDTH)));

INLINE reals load(const char *row, size_t i, bool narrow) {
  reals wide;
  floats given;
  if (!narrow) return memcpy(&wide, row + i * sizeof(f64), sizeof wide), wide;
  memcpy(&given, row + i * sizeof(f32), sizeof given);
#if WIDTH == 8
  return _mm512_cvtps_pd(given);
#elif WIDTH == 4
  return _mm256_cvtps_pd(given);
#else
  return __builtin_convertvector(given, reals);
#endif
}

/* Vector `v` of the DOT_LANES values from `at`, with +0 for those that do not count. */
INLINE reals products(dot_rows r, size_t at, int v, bool narrow) {
  const size_t i = at + (size_t)v * WIDTH;
  const reals x = load(r.x, i, narrow), y = load(r.y, i, narrow);
  const u32 marks = r.mask[at / DOT_LANES] >> v * WIDTH;
#if WIDTH == 8
  return _mm512_maskz_mul_pd((__mmask8)marks, x, y);
#else
#define ROW(n)                                                                                     \
  { -(u64)((n)&1), -(u64)((n) >> 1 & 1), -(u64)((n) >> 2 & 1), -(u64)((n) >> 3 & 1) }
#define FOUR_ROWS(n) ROW(n), ROW((n) + 1), ROW((n) + 2), ROW((n) + 3)
  _Alignas(32) static const u64 kept[16][4] = {FOUR_ROWS(0), FOUR_ROWS(4), FOUR_ROWS(8),
                                               FOUR_ROWS(12)};
  integers keep;
  memcpy(&keep, kept[marks & 15], sizeof keep);
  return (reals)((integers)(x * y) & keep);
#endif
}

/* Rows that outgrow the core's caches arrive too late unless asked for ahead. */
INLINE void prefetch(dot_rows r, size_t at, bool narrow) {
  enum { LINE = 64, LEAST_BYTES = 2 << 20, AHEAD_BYTES = 4096 };
  const size_t size = narrow ? sizeof(f32) : sizeof(f64);
  if (r.count < LEAST_BYTES / size) return;
  UNROLL for (size_t line = 0; line < DOT_LANES * size; line += LINE) {
    __builtin_prefetch((void *)((uintptr_t)r.x + at * size + line + AHEAD_BYTES));
    __builtin_prefetch((void *)((uintptr_t)r.y + at * size + line + AHEAD_BYTES));
  }
}

INLINE f64 sum_lanes(dot_rows r, size_t first, size_t count, const f64 *last, bool narrow) {
  reals sums[VECTORS];
  UNROLL for (int v = 0; v < VECTORS; v++) sums[v] = (reals){0};
  for (size_t at = first; at < first + count; at += DOT_LANES) {
    prefetch(r, at, narrow);
    UNROLL for (int v = 0; v < VECTORS; v++) sums[v] += products(r, at, v, narrow);
  }
  if (last) {
    UNROLL for (int v = 0; v < VECTORS; v++) sums[v] +=
        load((const char *)last, (size_t)v * WIDTH, false);
  }
  UNROLL for (int half = VECTORS / 2; half > 0; half /= 2) {
    UNROLL for (int v = 0; v < half; v++) sums[v] += sums[v + half];
  }
  const reals s = sums[0];
#if WIDTH == 8
  return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
#elif WIDTH == 4
  return (s[0] + s[2]) + (s[1] + s[3]);
#else
  return s[0] + s[1];
#endif
}

static f64 plain(const dot_rows *r, size_t first, size_t count, const f64 *last) {
  return r->f32 ? sum_lanes(*r, first, count, last, true)
                : sum_lanes(*r, first, count, last, false);
}

/* Only the upper half of each double, with its exponent, matters. */
INLINE halves larger(halves largest, reals terms) {
  const halves sizes = (halves)terms & INT32_MAX;
#if WIDTH == 8
  return (halves)_mm512_max_epi32((__m512i)largest, (__m512i)sizes);
#elif WIDTH == 4
  return (halves)_mm256_max_epi32((__m256i)largest, (__m256i)sizes);
#else
  return largest ^ ((largest ^ sizes) & (sizes > largest));
#endif
}

/* As binned_add. The extractors' own bits are taken off at the end. */
INLINE u32 sum_bins(dot_rows r, size_t first, size_t count, int top, int64_t *bins, bool narrow) {
  reals extractors[BINS];
  integers sums[BINS];
  halves largest = {0};
  UNROLL for (int i = 0; i < BINS; i++) {
    extractors[i] = (reals){0} + bin_extractor(top - i);
    sums[i] = (integers){0};
  }
  for (size_t at = first; at < first + count; at += DOT_LANES) {
    prefetch(r, at, narrow);
    UNROLL for (int v = 0; v < VECTORS; v++) {
      reals terms = products(r, at, v, narrow);
      largest = larger(largest, terms);
      UNROLL for (int i = 0; i < BINS; i++) {
        const reals rounded = terms + extractors[i];
        sums[i] += (integers)rounded;
        terms -= rounded - extractors[i];
      }
    }
  }
  UNROLL for (int i = 0; i < BINS; i++) {
    u64 sum = -(count * to_bits_f64(bin_extractor(top - i)));
    UNROLL for (int j = 0; j < WIDTH; j++) sum += sums[i][j];
    bins[i] = (int64_t)sum;
  }
  u64 most = 0;
  UNROLL for (int j = 0; j < WIDTH; j++) most = GREATER(most, ((integers)largest)[j]);
  return (u32)(most >> 52);
}

static u32 binned(const dot_rows *r, size_t first, size_t count, int top, int64_t bins[BINS]) {
  return r->f32 ? sum_bins(*r, first, count, top, bins, true)
                : sum_bins(*r, first, count, top, bins, false);
}

const dot_loops JOIN(dot, TABLE) = {plain, binned};
