/* A graph, as the terms that each exchange folds into each of this rank's entries. */
#ifndef SEAM_ORACLE_GRAPH_H
#define SEAM_ORACLE_GRAPH_H

#include "oracle.h"

typedef struct recipe {
  bool written;
  bool shared; /* gather-scatter: its id also lives on another rank */
  bool has_old;
  seam_remote old; /* the destination whose old value is the leftmost term */
  const seam_remote *terms;
  int64_t count;
  const struct recipe *same_as; /* gather-scatter: an earlier entry with the same result, or NULL */
} recipe;

typedef struct {
  int64_t nsources, ndestinations;
  recipe *recipes; /* one for each destination */
  seam_remote *terms;
} recipe_book;

struct oracle_graph {
  int rank;
  recipe_book books[ORACLE_SCATTER + 1]; /* by exchange; fetch-and-op's is for the fetched values */
};

#endif
