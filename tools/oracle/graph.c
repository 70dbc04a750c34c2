#include "graph.h"

#include <stdlib.h>

/* A listed entry or leaf. Sorting by `key`, then by rank, then as listed, gives each fold's order.
 */
typedef struct {
  int64_t key[2]; /* an id and 0, or a root's rank and index */
  int64_t rank, listed;
  int64_t position; /* of a leaf */
  int64_t flagged;  /* of an entry */
} item;

static int compare_items(const void *left, const void *right) {
  const item *a = left, *b = right;
  const int64_t x[] = {a->key[0], a->key[1], a->rank, a->listed};
  const int64_t y[] = {b->key[0], b->key[1], b->rank, b->listed};
  for (int i = 0; i < 4; i++)
    if (x[i] != y[i]) return x[i] < y[i] ? -1 : 1;
  return 0;
}

/* All ranks' items, sorted. Frees `mine`. */
static item *gather_items(MPI_Comm comm, item *mine, int64_t count, int64_t *total) {
  int size, bytes = (int)((size_t)count * sizeof(item));
  MPI_Comm_size(comm, &size);
  int *counts = oracle_alloc(size, sizeof(int)), *offsets = oracle_alloc(size + 1, sizeof(int));
  MPI_Allgather(&bytes, 1, MPI_INT, counts, 1, MPI_INT, comm);
  for (int r = 0; r < size; r++) offsets[r + 1] = offsets[r] + counts[r];
  *total = offsets[size] / (int)sizeof(item);
  item *all = oracle_alloc(*total, sizeof(item));
  MPI_Allgatherv(mine, bytes, MPI_BYTE, all, counts, offsets, MPI_BYTE, comm);
  qsort(all, (size_t)*total, sizeof(item), compare_items);
  free(counts);
  free(offsets);
  free(mine);
  return all;
}

static int64_t end_of_key(const item *all, int64_t total, int64_t first) {
  int64_t end = first;
  while (end < total && all[end].key[0] == all[first].key[0] &&
         all[end].key[1] == all[first].key[1])
    end++;
  return end;
}

static recipe_book *open_book(oracle_graph *graph, oracle_exchange exchange, int64_t nsources,
                              int64_t ndestinations, int64_t nterms) {
  graph->books[exchange] = (recipe_book){.nsources = nsources,
                                         .ndestinations = ndestinations,
                                         .recipes = oracle_alloc(ndestinations, sizeof(recipe)),
                                         .terms = oracle_alloc(nterms, sizeof(seam_remote))};
  return &graph->books[exchange];
}

static oracle_graph *new_graph(MPI_Comm comm) {
  oracle_graph *graph = oracle_alloc(1, sizeof *graph);
  MPI_Comm_rank(comm, &graph->rank);
  return graph;
}

void oracle_graph_free(oracle_graph *graph) {
  for (int exchange = 0; exchange <= ORACLE_SCATTER; exchange++) {
    free(graph->books[exchange].recipes);
    free(graph->books[exchange].terms);
  }
  free(graph);
}

/* ---- Gather-scatter ---- */

static void describe_id(recipe_book *book, int rank, bool transposed, const item *all,
                        int64_t first, int64_t end) {
  seam_remote *terms = book->terms + first;
  int64_t count = 0;
  for (int64_t i = first; i < end; i++)
    if (transposed || !all[i].flagged)
      terms[count++] = (seam_remote){(int32_t)all[i].rank, all[i].listed};
  const recipe *same_as = NULL;
  for (int64_t i = first; i < end; i++) {
    if (all[i].rank != rank) continue;
    recipe *r = &book->recipes[all[i].listed];
    *r = (recipe){.written = !(transposed && all[i].flagged),
                  .shared = all[first].rank != all[end - 1].rank,
                  .terms = terms,
                  .count = count,
                  .same_as = same_as};
    if (r->written && !same_as) same_as = r;
  }
}

oracle_graph *oracle_ids(MPI_Comm comm, int64_t n, const int64_t *ids, bool gslib) {
  oracle_graph *graph = new_graph(comm);
  item *mine = oracle_alloc(n, sizeof(item));
  int64_t count = 0, total;
  for (int64_t i = 0; i < n; i++)
    if (ids[i] != (gslib ? 0 : SEAM_NO_ID))
      mine[count++] =
          (item){.key = {llabs(ids[i])}, .rank = graph->rank, .listed = i, .flagged = ids[i] < 0};
  item *all = gather_items(comm, mine, count, &total);
  for (oracle_exchange exchange = ORACLE_GS; exchange <= ORACLE_GS_TRANSPOSED; exchange++) {
    recipe_book *book = open_book(graph, exchange, n, n, total);
    for (int64_t first = 0, end; first < total; first = end) {
      end = end_of_key(all, total, first);
      describe_id(book, graph->rank, exchange == ORACLE_GS_TRANSPOSED, all, first, end);
    }
  }
  free(all);
  return graph;
}

/* ---- Star forests ---- */

static recipe fold_into(seam_remote old, const seam_remote *terms, int64_t count) {
  return (recipe){.written = true, .has_old = true, .old = old, .terms = terms, .count = count};
}

static recipe copy_of(const seam_remote *term) {
  return (recipe){.written = true, .terms = term, .count = 1};
}

/* Reduce and gather, from all ranks' leaves in the order of their roots. */
static void describe_roots(oracle_graph *graph, int64_t nroots, int64_t span, const item *all,
                           int64_t total) {
  int64_t ngathered = 0;
  for (int64_t i = 0; i < total; i++) ngathered += all[i].key[0] == graph->rank;
  recipe_book *reduce = open_book(graph, ORACLE_REDUCE, span, nroots, total);
  recipe_book *gather = open_book(graph, ORACLE_GATHER, span, ngathered, 0);
  for (int64_t i = 0, slot = 0; i < total; i++) {
    reduce->terms[i] = (seam_remote){(int32_t)all[i].rank, all[i].position};
    if (all[i].key[0] != graph->rank) continue;
    recipe *root = &reduce->recipes[all[i].key[1]];
    if (!root->written)
      *root = fold_into((seam_remote){graph->rank, all[i].key[1]}, &reduce->terms[i], 0);
    root->count++;
    gather->recipes[slot++] = copy_of(&reduce->terms[i]);
  }
}

/* Broadcast, scatter and the fetched values. `own` holds this rank's leaves, keyed by position and
 * root's rank, each with its place in `all` as its `position`. */
static void describe_leaves(oracle_graph *graph, int64_t nroots, int64_t span, const item *own,
                            int64_t nleaves, const item *all, int64_t total) {
  int64_t *rank_start = oracle_alloc(total, sizeof(int64_t));
  int64_t *root_start = oracle_alloc(total, sizeof(int64_t));
  for (int64_t i = 1; i < total; i++) {
    bool same_rank = all[i].key[0] == all[i - 1].key[0];
    rank_start[i] = same_rank ? rank_start[i - 1] : i;
    root_start[i] = same_rank && all[i].key[1] == all[i - 1].key[1] ? root_start[i - 1] : i;
  }
  int64_t ngathered = graph->books[ORACLE_GATHER].ndestinations;
  const seam_remote *reduced = graph->books[ORACLE_REDUCE].terms;
  recipe_book *bcast = open_book(graph, ORACLE_BCAST, nroots, span, nleaves);
  recipe_book *scatter = open_book(graph, ORACLE_SCATTER, ngathered, span, nleaves);
  recipe_book *fetch = open_book(graph, ORACLE_FETCH_AND_OP, span, span, 0);
  for (int64_t i = 0; i < nleaves; i++) {
    int64_t position = own[i].key[0], at = own[i].position;
    seam_remote root = {(int32_t)all[at].key[0], all[at].key[1]};
    bcast->terms[i] = root;
    recipe *leaf = &bcast->recipes[position];
    if (!leaf->written)
      *leaf = fold_into((seam_remote){graph->rank, position}, bcast->terms + i, 0);
    leaf->count++;
    scatter->terms[i] = (seam_remote){root.rank, at - rank_start[at]};
    scatter->recipes[position] = copy_of(&scatter->terms[i]);
    fetch->recipes[position] = fold_into(root, reduced + root_start[at], at - root_start[at]);
  }
  free(rank_start);
  free(root_start);
}

oracle_graph *oracle_forest(MPI_Comm comm, int64_t nroots, int64_t nleaves, const int64_t *leaves,
                            const seam_remote *roots) {
  oracle_graph *graph = new_graph(comm);
  item *mine = oracle_alloc(nleaves, sizeof(item));
  int64_t span = 0, total;
  for (int64_t i = 0; i < nleaves; i++) {
    mine[i] = (item){.key = {roots[i].rank, roots[i].index},
                     .rank = graph->rank,
                     .listed = i,
                     .position = leaves ? leaves[i] : i};
    if (mine[i].position >= span) span = mine[i].position + 1;
  }
  item *all = gather_items(comm, mine, nleaves, &total);
  describe_roots(graph, nroots, span, all, total);

  item *own = oracle_alloc(nleaves, sizeof(item));
  for (int64_t i = 0; i < total; i++)
    if (all[i].rank == graph->rank)
      own[all[i].listed] =
          (item){.key = {all[i].position, all[i].key[0]}, .listed = all[i].listed, .position = i};
  qsort(own, (size_t)nleaves, sizeof(item), compare_items);
  describe_leaves(graph, nroots, span, own, nleaves, all, total);
  free(own);
  free(all);
  return graph;
}
