/* Seeded ids and forests on the world. Each function gives this rank's part. */
#ifndef SEAM_TEST_PATTERNS_H
#define SEAM_TEST_PATTERNS_H

#include <seam.h>

typedef struct {
  bool is_forest;
  int64_t n; /* entries or leaves */
  int64_t *ids;
  bool gslib;
  int64_t nroots;
  int64_t *leaves; /* may be NULL */
  seam_remote *roots;
} pattern;

void free_pattern(pattern *p);

/* The seed of this rank's own stream. */
uint64_t rank_seed(uint64_t seed);

/* The numbers below `count` in random order, for the caller to free. */
int *shuffled(int count, uint64_t seed);

/* Zeroed, for the caller to fill. An empty pattern has NULL arrays. */
pattern blank_ids(int64_t n);
pattern blank_forest(int64_t nroots, int64_t nleaves);

/* About n entries, a tenth of them SEAM_NO_ID, with `copies` of an id on average. Sparse ids reach
 * INT64_MAX. */
pattern random_ids(uint64_t seed, int64_t n, int copies, bool sparse);

/* `spec` is as for mesh_open. */
pattern mesh_ids(const char *spec, int order);

/* Ids 0 to n - 1 on every rank. */
pattern common_ids(int64_t n);

/* Rank r of `nranks` shares n ids with the rank before it and n with the rank after it. */
pattern ring_ids(int64_t n, int rank, int nranks);

/* Turns ids into gslib's, and flags about `percent` of the entries. */
void flag_ids(pattern *p, uint64_t seed, int percent);

typedef enum { IMPLICIT_LEAVES, ASCENDING_LEAVES, SHUFFLED_LEAVES, REPEATED_LEAVES } leaf_style;

/* About that many roots and leaves; the leaves hang from any rank, also their own. */
pattern random_forest(uint64_t seed, int64_t nroots, int64_t nleaves, leaf_style style);

/* n roots on each rank, of which about half have no leaf and the rest one. */
pattern one_to_one_forest(uint64_t seed, int n, leaf_style style);

/* n roots, and n leaves that hang from those of rank `from`; no leaves if `from` is negative. */
pattern line_forest(int64_t n, int from);

/* An array of x by y by z points inside a halo, periodic, and split over the ranks along `axis`.
 * Roots and leaves are positions in that one array. */
pattern halo_forest(int x, int y, int z, int halo, int axis);

/* One past the last leaf position. */
int64_t leaf_span(const pattern *p);

#endif
