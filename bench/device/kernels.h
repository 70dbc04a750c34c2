/* The floor and the two baselines, in Seam's kernel dialect. m0 holds the f64 values. */
#ifndef SEAM_BENCH_DEVICE_KERNELS_H
#define SEAM_BENCH_DEVICE_KERNELS_H

#define KERNEL_TEXT(...)                                                                           \
  "#define U ((GLOBAL double *)m0)\n"                                                              \
  "#define LOAD(i) load_with_line(&U[i])\n"                                                        \
  "#define WORDS(m) ((GLOBAL const uint32_t *)m)\n"                                                \
  "#define ME (BLOCK * BLOCK_THREADS + THREAD)\n"                                                  \
  "typedef struct __attribute__((aligned(16))) { double x, y; } two_values;\n"                     \
  "typedef struct __attribute__((aligned(8))) { uint32_t x, y; } two_words;\n" #__VA_ARGS__

/* NOLINTBEGIN(bugprone-macro-parentheses): these become text */
/* clang-format off */
/* NUMBER(0) pairs of values to m1. */
#define COPY_KERNEL KERNEL_TEXT(                                                                   \
  KERNEL {                                                                                         \
    if (ME < NUMBER(0)) ((GLOBAL two_values *)m1)[ME] = ((GLOBAL two_values *)m0)[ME];             \
  })

/* As in Neko: a thread for each of NUMBER(0) groups, with its entries in m1 from where m2 says, and
 * its sum in m3. The first NUMBER(1) groups are pairs, which need no offsets. */
#define GATHER_KERNEL KERNEL_TEXT(                                                                 \
  KERNEL {                                                                                         \
    if (ME < NUMBER(1)) {                                                                          \
      const two_words at = ((GLOBAL const two_words *)m1)[ME];                                     \
      ((GLOBAL double *)m3)[ME] = LOAD(at.x) + LOAD(at.y);                                         \
    } else if (ME < NUMBER(0)) {                                                                   \
      const uint32_t first = WORDS(m2)[ME], end = WORDS(m2)[ME + 1];                               \
      double sum = LOAD(WORDS(m1)[first]);                                                         \
      for (uint32_t j = first + 1; j < end; j++) sum += LOAD(WORDS(m1)[j]);                        \
      ((GLOBAL double *)m3)[ME] = sum;                                                             \
    }                                                                                              \
  })

#define SCATTER_KERNEL KERNEL_TEXT(                                                                \
  KERNEL {                                                                                         \
    if (ME >= NUMBER(0)) return;                                                                   \
    const double sum = ((GLOBAL double *)m3)[ME];                                                  \
    if (ME < NUMBER(1)) {                                                                          \
      const two_words at = ((GLOBAL const two_words *)m1)[ME];                                     \
      U[at.x] = U[at.y] = sum;                                                                     \
    } else {                                                                                       \
      const uint32_t end = WORDS(m2)[ME + 1];                                                      \
      for (uint32_t j = WORDS(m2)[ME]; j < end; j++) U[WORDS(m1)[j]] = sum;                        \
    }                                                                                              \
  })

/* As in libParanumal: a block stages up to `staged` entries, of the groups that m3 gives it, in
 * shared memory, sums each group there, and writes them back. */
#define FUSED_KERNEL(staged) KERNEL_TEXT(                                                          \
  KERNEL {                                                                                         \
    SHARED double stage[staged];                                                                   \
    uint32_t at[staged / BLOCK_THREADS];                                                           \
    const uint32_t first_group = WORDS(m3)[BLOCK], end_group = WORDS(m3)[BLOCK + 1];               \
    const uint32_t base = WORDS(m2)[first_group], count = WORDS(m2)[end_group] - base;             \
    UNROLLED for (uint32_t k = 0; k < staged / BLOCK_THREADS; k++) {                               \
      const uint32_t j = k * BLOCK_THREADS + THREAD;                                               \
      if (j < count) stage[j] = LOAD(at[k] = WORDS(m1)[base + j]);                                 \
    }                                                                                              \
    BARRIER();                                                                                     \
    for (uint32_t g = first_group + THREAD; g < end_group; g += BLOCK_THREADS) {                   \
      const uint32_t first = WORDS(m2)[g] - base, end = WORDS(m2)[g + 1] - base;                   \
      double sum = stage[first];                                                                   \
      for (uint32_t j = first + 1; j < end; j++) sum += stage[j];                                  \
      for (uint32_t j = first; j < end; j++) stage[j] = sum;                                       \
    }                                                                                              \
    BARRIER();                                                                                     \
    UNROLLED for (uint32_t k = 0; k < staged / BLOCK_THREADS; k++) {                               \
      const uint32_t j = k * BLOCK_THREADS + THREAD;                                               \
      if (j < count) U[at[k]] = stage[j];                                                          \
    }                                                                                              \
  })
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
