/* Every rank's copy of an array, for working out by brute force what a query must say. */
#ifndef SEAM_TEST_EVERYONE_H
#define SEAM_TEST_EVERYONE_H

#include "subject.h"

enum { MOST_RANKS = 8, MOST_ITEMS = 400 };

typedef struct {
  int64_t n[MOST_RANKS];
  int64_t of[MOST_RANKS][MOST_ITEMS];
} everyone;

static inline everyone collect(const int64_t *mine, int64_t n) {
  everyone all = {0};
  assert_true(n <= MOST_ITEMS);
  for (int64_t i = 0; i < n; i++) all.of[world_rank][i] = mine[i];
  MPI_Allgather(&n, 1, MPI_INT64_T, all.n, 1, MPI_INT64_T, MPI_COMM_WORLD);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT64_T, all.of, MOST_ITEMS, MPI_INT64_T, MPI_COMM_WORLD);
  return all;
}

static inline int64_t occurrences(const everyone *all, int rank, int64_t value) {
  int64_t count = 0;
  for (int64_t i = 0; i < all->n[rank]; i++) count += all->of[rank][i] == value;
  return count;
}

/* The peers are the marked ranks but this one, and each pair agrees on what passes between them. */
static inline void assert_peers(const seam_plan_info *info, const bool *is_peer) {
  int64_t sent[MOST_RANKS] = {0}, received[MOST_RANKS] = {0}, announced[MOST_RANKS];
  int count = 0;
  for (int r = 0; r < world_size; r++) {
    if (r == world_rank || !is_peer[r]) continue;
    assert_true(count < info->npeers);
    assert_int_equal(info->peers[count], r);
    sent[r] = info->sent[count];
    received[r] = info->received[count++];
    assert_true(sent[r] + received[r] > 0);
  }
  assert_int_equal(info->npeers, count);
  MPI_Alltoall(sent, 1, MPI_INT64_T, announced, 1, MPI_INT64_T, MPI_COMM_WORLD);
  assert_memory_equal(received, announced, world_size * sizeof *received);
}

#endif
