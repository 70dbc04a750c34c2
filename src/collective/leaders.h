/* The messages between the nodes' leaders: a butterfly, in log N steps for N nodes.
 *
 * Where N is not a power of two, the first nodes form pairs, and the second of each pair goes
 * through the first. Every pattern folds in the same tree: the pairs, and then neighbours two by
 * two. The data is an array of equal cells. */
#ifndef SEAM_COLLECTIVE_LEADERS_H
#define SEAM_COLLECTIVE_LEADERS_H

#include "collective/node_buffer.h"

enum { MOST_LEVELS = 29 };

typedef struct {
  size_t from, to;
} interval;

static inline size_t range_size(interval s) { return s.to - s.from; }

typedef enum {
  EXCHANGE_WHOLE,   /* an all-reduce in the fewest steps */
  HALVE_AND_DOUBLE, /* an all-reduce in the fewest bytes */
  HALVE_TO_RANKS,   /* a reduce-scatter of one cell for each rank */
  DOUBLE_FROM_RANKS /* an all-gather of the same */
} butterfly_pattern;

typedef struct {
  int index, rank; /* among the leaders, and in the team */
  int ranks;       /* whose cells it has, as it meets this node in DOUBLE_FROM_RANKS */
} partner;

typedef struct {
  const partner *partner;
  interval send, receive; /* of cells; empty for no message */
  bool folds;             /* what it receives, rather than storing it */
  bool completes;         /* that fold */
} butterfly_step;

typedef struct {
  int count, widest; /* nodes, and the ranks of the largest */
  int levels;        /* log2 of the count, rounded down */
  MPI_Comm comm;     /* MPI_COMM_NULL on other ranks, which use none of the rest */
  int index;
  partner pair; /* has no ranks if this node is in no pair */
  partner partners[MOST_LEVELS];
  interval own; /* the cells of this node's ranks. They are adjacent, and ascend. */
  butterfly_step steps[2 * MOST_LEVELS + 2], *now, *end;
  MPI_Request requests[3]; /* a receive, and two sends */
  bool waiting;            /* for those */
  slot_header *receiving;  /* a slot whose length is not known yet */
} leaders;

/* Collective. Follow it with an agreement. */
seam_status leaders_open(leaders *l, const node_buffer *b);
void leaders_close(leaders *l);

/* Lists this leader's steps, from `now` to `end`. */
void leaders_plan(leaders *l, butterfly_pattern pattern, size_t ncells);

/* Starts those messages with the present partner whose buffers are not NULL. */
seam_status leaders_start(leaders *l, const void *from, size_t bytes, void *to, size_t room);

/* The same for a call's first step, whose messages are slots with their lengths in their headers.
 */
seam_status leaders_start_slots(leaders *l, const slot_header *from, slot_header *to, size_t room);
seam_status leaders_test(leaders *l, bool *arrived);

#endif
