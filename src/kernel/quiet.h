/* Lets the tuned kernels use x86's minimum instruction, which by itself raises FE_INVALID on a
 * quiet NaN and takes subnormals for zero under denormals-are-zero. Between these two calls it does
 * neither. Elsewhere minima compare integers, and the calls do nothing. */
#ifndef SEAM_KERNEL_QUIET_H
#define SEAM_KERNEL_QUIET_H

#include "base/types.h"

static inline bool needs_quiet(unsigned lane, unsigned op) {
  return (lane == LANE_F64 || lane == LANE_F32) && (op == SEAM_MIN || op == SEAM_MAX);
}

#ifdef __x86_64__
enum { MXCSR_DENORMALS_ARE_ZERO = 0x40, MXCSR_MASK_INVALID = 0x80, MXCSR_MASK_DENORMAL = 0x100 };

static inline unsigned read_mxcsr(void) {
  unsigned mxcsr = 0;
  __asm__ volatile("stmxcsr %0" : "=m"(mxcsr) : : "memory");
  return mxcsr;
}

/* Writing is slow, and seldom needed. */
static inline void change_mxcsr(unsigned from, unsigned to) {
  if (to != from) __asm__ volatile("ldmxcsr %0" : : "m"(to) : "memory");
}

/* Returns the caller's modes and flags, which quiet_end restores. */
static inline unsigned quiet_begin(void) {
  const unsigned saved = read_mxcsr();
  change_mxcsr(saved, (saved | MXCSR_MASK_INVALID | MXCSR_MASK_DENORMAL) &
                          ~(unsigned)MXCSR_DENORMALS_ARE_ZERO);
  return saved;
}

static inline void quiet_end(unsigned saved) { change_mxcsr(read_mxcsr(), saved); }
#else
static inline unsigned quiet_begin(void) { return 0; }
static inline void quiet_end(unsigned saved) { (void)saved; }
#endif

#endif
