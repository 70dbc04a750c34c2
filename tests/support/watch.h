/* Watches libseam from outside, by standing in for malloc and for MPI's calls. */
#ifndef SEAM_TEST_WATCH_H
#define SEAM_TEST_WATCH_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

/* ---- Memory ---- */

typedef struct {
  int64_t calls; /* to malloc, calloc and realloc */
  int64_t blocks, bytes;
  int64_t peak_bytes; /* since the last seam_memory() */
} memory_use;

void watch_allocations(void);
bool is_seam_code(const void *address);
memory_use seam_memory(void);

/* Lets `count` of Seam's allocations succeed, and fails the next one. */
void fail_allocation_after(int64_t count);

/* Cancels that, and says whether the failure happened. */
bool allocation_failed(void);

/* ---- MPI ---- */

typedef struct {
  int64_t sends, bytes, largest_send;
  int64_t collectives;
  int64_t collective_bytes; /* received, by those whose result grows with the rank count */
  int64_t on_world;         /* sends, receives and probes on MPI_COMM_WORLD */
  int64_t yields, probes;
  uint64_t destinations; /* a bit for each rank sent to */
  int largest_tag;
} traffic;

/* What this thread's calls into Seam did since it last asked. */
traffic seam_traffic(void);

/* Communicators and windows that Seam has made and not freed. */
int seam_mpi_objects(void);

/* What MPI_TAG_UB reads as. It starts at the least that the standard allows. */
#define LEAST_TAG_BOUND 32767
extern int tag_bound;

#endif
