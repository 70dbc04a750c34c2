/* The floating-point environment that a solver may run in. */
#ifndef SEAM_TEST_FLOAT_MODES_H
#define SEAM_TEST_FLOAT_MODES_H

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

/* Those that programs trap. */
enum { TRAPPED_FLAGS = FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW | FE_DIVBYZERO };

/* Denormals-are-zero and flush-to-zero, as linking with -ffast-math sets them. */
static inline void flush_subnormals(bool flush) {
#if defined(__x86_64__)
  const unsigned others = __builtin_ia32_stmxcsr() & ~0x8040U;
  __builtin_ia32_ldmxcsr(flush ? others | 0x8040 : others);
#elif defined(__aarch64__)
  uint64_t control = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  __asm__ volatile("msr fpcr, %0" : : "r"(flush ? control | 1U << 24 : control & ~(1ULL << 24)));
#else
  (void)flush;
#endif
}

#endif
