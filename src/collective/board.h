/* The board: in each step, every rank of a node posts a notice that all the others read.
 *
 * Notices lie in shared memory or, where there is none, travel as MPI messages. Each rank has two
 * and alternates. Nobody acknowledges: a rank that has posted has finished with the step before. */
#ifndef SEAM_COLLECTIVE_BOARD_H
#define SEAM_COLLECTIVE_BOARD_H

#include "comm/lanes.h"

/* What all ranks of a call must agree on. */
typedef struct {
  uint64_t digest; /* of all that follows, and of every work's type and count */
  int64_t values;
  uint32_t nworks;
  uint8_t kind, op, type, unused;
} call_signature;

/* What an opening's payload has in place of values. */
typedef enum {
  OFFER_NOTHING,
  OFFER_WINDOWS, /* where the works lie in windows */
  OFFER_KERNEL   /* they are on a GPU, where the kernel could run the call */
} offer;

typedef struct {
  uint32_t rank : 29;
  uint32_t failed : 1; /* the payload is the cause, in words */
  uint32_t offer : 2;
} author;

typedef struct {
  call_signature signature;
  author author;
  _Atomic uint32_t epoch;
} heading;

enum { NOTICE_BYTES = 1 << 17, PAYLOAD_BYTES = NOTICE_BYTES - 64 };

/* A few values share a cache line with their flag, so they cost one transfer between cores. */
typedef struct {
  heading heading;
  char payload[NOTICE_BYTES - sizeof(heading)];
} notice;

typedef struct {
  team *team;
  int size, index;
  int *ranks;        /* ascending */
  notice **pairs;    /* each rank's two notices, or the copies received of them */
  uint32_t epoch;    /* of the last step posted */
  int arrived;       /* the ranks below this index have posted it too */
  size_t bytes;      /* of its payload */
  uint8_t traded[2]; /* whether two ranks have each other's notice of that parity */
  bool shared;
  notice *copies;
  lane lane;
  MPI_Request *requests;
} board;

/* Collective, and ends with an agreement that includes `mine`. `b` starts zeroed. */
seam_status board_open(board *b, team *t, const options *o, seam_status mine);
void board_close(board *b);

static inline notice *board_notice(const board *b, int index, uint32_t epoch) {
  return &b->pairs[index ^ b->traded[epoch & 1]][epoch & 1];
}

/* A notice of the last step. */
static inline const notice *board_read(const board *b, int index) {
  return board_notice(b, index, b->epoch);
}

/* This rank's next notice. Free to write, also as scratch, once the last step has arrived. */
static inline notice *board_draft(const board *b) {
  return board_notice(b, b->index, b->epoch + 1);
}

/* For all ranks alike, once they have read the last step for good. Two ranks then trade its
 * notices, so that each writes to the lines that it has just fetched. */
static inline void board_trade(board *b) { b->traded[b->epoch & 1] ^= b->shared && b->size == 2; }

/* Posts the draft with this much payload. Neither call waits. */
seam_status board_post(board *b, size_t bytes);
seam_status board_test(board *b, bool *arrived);

#endif
