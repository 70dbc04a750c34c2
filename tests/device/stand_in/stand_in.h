/* A stand-in for the CUDA driver, the HIP runtime and their compilers, with two devices.
 *
 * It runs the real kernels, compiled for the CPU, but only once the host waits for them, and then
 * only those that the wait depends on. So a missing wait gives a wrong result. Device addresses are
 * not mapped, so the host crashes if it touches one. It enforces the rules of current contexts and
 * of graph capture, and fails the process if anything is left at its end. */
#ifndef SEAM_TEST_STAND_IN_H
#define SEAM_TEST_STAND_IN_H

#include <stdbool.h>
#include <stdint.h>

/* Exported as `stand_in`. */
typedef struct {
  int64_t launches, copied_bytes, host_waits, allocations;
  int fault;          /* every call that touches a stream returns this */
  bool skips_kernels; /* as a miscompiled one might */
} stand_in_controls;

/* One thread of a compiled kernel; `barrier` is called for each __syncthreads. */
typedef void kernel_entry(unsigned block, unsigned thread, char **memory, const void *numbers,
                          void (*barrier)(void));

void run_grid(void *module, unsigned blocks, unsigned threads, char **memory, const void *numbers);

#endif
