/* What the host and the collective kernel agree on; both include this.
 *
 * Each work is cut into cells, of which the last may be short, and the cells of all works are
 * numbered in one sequence. A thread moves one vector of a cell, which holds whole values. */
#ifndef SEAM_DEVICE_COLLECTIVE_LAYOUT_H
#define SEAM_DEVICE_COLLECTIVE_LAYOUT_H

enum { CELL_BYTES = 1024, VECTOR_BYTES = 16, MOST_GPU_RANKS = 64, MOST_KERNEL_BLOCKS = 32 };

typedef enum { ALLREDUCE = 1, ALLGATHER, REDUCE_SCATTER } collective_kind;

typedef enum {
  PROTOCOL_FLAGGED,   /* through the peers' slots, with an epoch in every word */
  PROTOCOL_SLICED,    /* through the peers' slots, behind a fence */
  PROTOCOL_IN_WINDOWS /* straight from and to the peers' arrays */
} gpu_protocol;

/* As distances from this rank's mailbox. */
typedef struct {
  uint64_t in, out;
} gpu_arrays;

/* A call's table lists these. If they lie in windows, each work's arrays on each rank follow. */
typedef struct {
  gpu_arrays arrays;
  uint64_t first_cell;
  uint64_t bytes; /* in one rank's block */
  uint16_t lane, op;
  uint16_t storage, size; /* of a real value: its seam_type if it is narrow, and its bytes */
} gpu_work;

/* The kernel's numbers. m0 is this rank's mailbox, m1 the table and m2 a gpu_report. */
enum {
  CALL_KIND,
  CALL_PROTOCOL,
  CALL_RANK,
  CALL_RANKS,
  CALL_WORKS,
  CALL_CELLS,
  CALL_BLOCKS,
  CALL_NUMBER, /* among the context's launches, from 1 */
  CALL_CAPTURED,
  CALL_TIMEOUT
};

/* In pinned memory. */
typedef struct {
  uint64_t failure; /* 0, or a cause, the rank that met it, and the peer that it concerns */
  uint64_t started; /* the number of the last call to start; those before it have ended */
} gpu_report;

enum { CAUSE_LATE = 1, CAUSE_OTHER_CALL, CAUSE_NO_LAUNCH };

INLINE uint64_t failure_word(uint32_t cause, uint32_t rank, uint32_t peer) {
  return cause << 16 | rank << 8 | peer;
}

/* A mailbox is the device memory that the other ranks' kernels write to. It starts with this,
 * and then has a part for each block's link. */
typedef struct {
  uint64_t failure;               /* as in a report; any rank may write it */
  uint64_t peers[MOST_GPU_RANKS]; /* the distances to all ranks' mailboxes */
} mailbox_head;

/* Such a part starts with this. Then come its flagged slots and its plain ones, each by parity and
 * then by sender. */
typedef struct {
  uint64_t arrivals[2][MOST_GPU_RANKS]; /* by parity and sender: a step and a call's number */
  uint64_t steps;                       /* taken so far */
} link_head;

enum { HEAD_BYTES = 2048, FLAGGED_CELLS = 4, FLAGGED_SLOT_BYTES = 2 * FLAGGED_CELLS * CELL_BYTES };

/* In a plain slot. */
INLINE uint32_t plain_cells(uint32_t ranks) { return GREATER(128 / ranks, 4U); }

INLINE uint32_t link_offset(uint32_t ranks, uint32_t block) {
  const uint32_t slots = FLAGGED_SLOT_BYTES + plain_cells(ranks) * CELL_BYTES;
  return HEAD_BYTES + block * (HEAD_BYTES + 2 * ranks * slots);
}

#endif
