/* A stand-in for the CUDA driver, the HIP runtime and their compilers, with two devices.
 *
 * It runs the real kernels, compiled for the CPU, but only once the host or another process may be
 * waiting for them, and then only those that the wait depends on. So a missing wait gives a wrong
 * result. Device addresses are not mapped, so the host crashes if it touches one. It enforces the
 * rules of current contexts, graph capture and IPC, the stricter where the vendors differ, and
 * fails the process if anything is left at its end. Its calls are for one thread at a time. */
#ifndef SEAM_TEST_STAND_IN_H
#define SEAM_TEST_STAND_IN_H

#include <stdbool.h>
#include <stdint.h>

/* Exported as `stand_in`. */
typedef struct {
  int64_t launches, copied_bytes, host_waits, allocations, compilations;
  int64_t driver_calls;   /* from outside */
  int64_t held_bytes;     /* of device and pinned memory */
  int64_t risky_frees;    /* made while queued work may wait for another process */
  int64_t mpi_bytes;      /* of device memory that MPI was given */
  int network_fault;      /* NCCL's newest communicator reports this */
  int fault;              /* every call that touches a stream returns this */
  bool skips_kernels;     /* as a miscompiled one might */
  bool refuses_ipc;       /* as between devices without peer access */
  bool keeps_stale_lines; /* a word that a peer has once stored never changes again */
  bool paused;            /* nothing runs unless this process waits for it */
} stand_in_controls;

#endif
