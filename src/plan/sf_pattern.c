/* Sets up a forest: each rank tells the owners of its leaves' roots which roots those are. */
#include "plan/sf.h"

#include "comm/progress.h"
#include "comm/router.h"

#include <inttypes.h>

/* Tells a rank how many leaves hang from it, and what is known of their roots. */
typedef struct {
  uint32_t root_rank, leaf_rank, count, first_root, end_root;
  bool repeats, roots_ascend, unused[2];
} edge_count;

enum { COUNT_WORDS = sizeof(edge_count) / sizeof(uint32_t) };

static bool ascends(uint32_t count, const uint32_t *indices) {
  enum { BLOCK = 128 }; /* between two looks at the answer, so that the loop is vectorised */
  uint32_t descents = 0;
  for (size_t first = 1; first < count && !descents; first += BLOCK)
    for (size_t i = first; i < LESSER(first + BLOCK, count); i++)
      descents |= (int32_t)indices[i - 1] >= (int32_t)indices[i];
  return !descents;
}

static sf_edges edges_of(const edge_count *c) {
  return (sf_edges){.count = c->count,
                    .repeats = c->repeats,
                    .roots_ascend = c->roots_ascend,
                    .root_range = {c->first_root, c->end_root}};
}

/* Sorts the leaves by their roots' rank, with a count for each such rank. */
static seam_status sort_leaves(const team *t, const sf_graph *g, sf_pattern *p, words *counts) {
  words ranks = {0};
  const seam_status status = sf_sort_leaves(t->size, g, p, &ranks);
  for (size_t i = 0, first = 0; status == SEAM_OK && i < ranks.count; i += 2) {
    const uint32_t n = ranks.at[i + 1], *roots = p->my_edges + first;
    const bool in_order = ascends(n, roots);
    const index_range used =
        in_order ? (index_range){roots[0], (int64_t)roots[n - 1] + 1} : range_of(n, roots);
    const edge_count count = {ranks.at[i],        (uint32_t)t->rank, n,        (uint32_t)used.first,
                              (uint32_t)used.end, p->repeats,        in_order, {0}};
    words_append(counts, &count, COUNT_WORDS);
    first += n;
  }
  words_free(&ranks);
  return status == SEAM_OK ? words_status(counts) : status;
}

static int by_leaf_rank(const void *a, const void *b) {
  return (int)((const edge_count *)a)->leaf_rank - (int)((const edge_count *)b)->leaf_rank;
}

/* Merges the counts sent and received, both by ascending rank, into links. */
static void merge_counts(int rank, const words *sent, const words *received, sf_pattern *p) {
  const edge_count *out = (const edge_count *)sent->at, *in = (const edge_count *)received->at;
  size_t nout = sent->count / COUNT_WORDS, nin = received->count / COUNT_WORDS, nmine = 0;
  p->self = -1;
  if (nin > 0) p->root_range.first = INT32_MAX;
  for (sf_link *l = p->links; nout || nin || p->self < 0; l++) {
    uint32_t next = p->self < 0 ? (uint32_t)rank : UINT32_MAX;
    next = nout ? LESSER(next, out->root_rank) : next;
    next = nin ? LESSER(next, in->leaf_rank) : next;
    *l = (sf_link){.rank = (int)next, .first_mine = nmine, .first_theirs = p->ngathered};
    if (nout && out->root_rank == next) {
      l->mine = edges_of(out);
      l->mine.roots = p->my_edges + nmine;
      l->mine.leaves = l->mine.roots + p->nleaves;
      out++, nout--;
    }
    if (nin && in->leaf_rank == next) {
      l->theirs = edges_of(in);
      p->root_range = (index_range){LESSER(p->root_range.first, in->first_root),
                                    GREATER(p->root_range.end, in->end_root)};
      in++, nin--;
    }
    nmine += l->mine.count;
    p->ngathered += l->theirs.count;
    if (l->rank == rank) {
      p->self = p->peers.count;
      l->theirs = l->mine;
    } else {
      p->their_words += (size_t)l->theirs.count << l->theirs.repeats;
      p->peers.sent[p->peers.count] = l->theirs.count;
      p->peers.received[p->peers.count] = l->mine.count;
      p->peers.ranks[p->peers.count++] = l->rank;
    }
  }
}

static seam_status make_links(int rank, const words *sent, words *received, sf_pattern *p) {
  TRY(words_status(sent));
  const size_t most = (sent->count + received->count) / COUNT_WORDS;
  if (received->at)
    qsort(received->at, received->count / COUNT_WORDS, sizeof(edge_count), by_leaf_rank);
  TRY(peer_layout_allocate(&p->peers, most));
  TRY(ALLOCATE(p->links, most + 1));
  merge_counts(rank, sent, received, p);
  REQUIRE(p->ngathered <= SEAM_MAX_ENTRIES, "%zu leaves hang from this rank; the limit is %d",
          p->ngathered, SEAM_MAX_ENTRIES);
  TRY(ALLOCATE(p->their_edges, p->their_words));
  uint32_t *next = p->their_edges;
  for (sf_link *l = p->links; l <= p->links + p->peers.count; l++) {
    if (l->rank == rank) continue;
    l->theirs.roots = next;
    l->theirs.leaves = l->theirs.repeats ? next + l->theirs.count : NULL;
    next += (size_t)l->theirs.count << l->theirs.repeats;
  }
  return SEAM_OK;
}

static seam_status check_roots(const sf_graph *g, const sf_pattern *p, const sf_link *l,
                               uint32_t nroots) {
  for (uint32_t e = 0; e < l->mine.count; e++) {
    const uint32_t leaf = sf_leaf_of(p, l->first_mine + e);
    REQUIRE(l->mine.roots[e] < nroots,
            "leaf %u names root %" PRId64 " on rank %d, which has %u roots", leaf,
            g->roots[leaf].index, l->rank, nroots);
  }
  return SEAM_OK;
}

/* Names this rank's first leaf whose root does not exist, or else returns `sorted`. `nroots` is
 * this rank's, in memory that outlives the messages. */
static seam_status find_bad_leaf(const team *t, const sf_graph *g, const uint32_t *nroots,
                                 const sf_pattern *p, seam_status sorted) {
  FOR_EACH_LINK(l, p) TRY(team_post(t, l->rank, nroots, l->theirs.count > 0));
  seam_status status = SEAM_OK;
  FOR_EACH_LINK(l, p) {
    uint32_t their_nroots = 0;
    TRY(team_collect(t, l->rank, &their_nroots, l->mine.count > 0));
    if (status == SEAM_OK) status = check_roots(g, p, l, their_nroots);
  }
  return status == SEAM_OK ? sorted : status;
}

static seam_status start_lists(const team *t, sf_pattern *p) {
  for (sf_link *l = p->links; l <= p->links + p->peers.count; l++) {
    const sf_edges *out = &l->mine, *in = &l->theirs;
    for (int leaves = 0; leaves < 2 && l->rank != t->rank; leaves++) {
      if (in->count > 0 && in->repeats >= leaves)
        TRY_MPI(MPI_Irecv(leaves ? in->leaves : in->roots, (int)in->count, MPI_UINT32_T, l->rank,
                          TAG_SETUP, t->comm, &l->requests[l->nrequests++]));
      if (out->count > 0 && out->repeats >= leaves)
        TRY_MPI(MPI_Isend(leaves ? out->leaves : out->roots, (int)out->count, MPI_UINT32_T, l->rank,
                          TAG_SETUP, t->comm, &l->requests[l->nrequests++]));
    }
  }
  return SEAM_OK;
}

seam_status sf_pattern_await(const team *t, sf_pattern *p) {
  for (sf_link *l = p->links; l <= p->links + p->peers.count; l++)
    while (l->nrequests > 0) TRY(progress_wait(t, &l->requests[--l->nrequests]));
  return SEAM_OK;
}

seam_status sf_pattern_create(const team *t, const sf_graph *graph, sf_pattern *p) {
  words sent = {0}, received = {0};
  const seam_status sorted = sort_leaves(t, graph, p, &received);
  /* A rank with bad input goes on without leaves, as a lower rank may yet name a bad root. */
  const bool refused = sorted == SEAM_ERR_ARGUMENT;
  if (refused) p->nleaves = 0;
  const uint32_t nroots = (uint32_t)LESSER((uint64_t)graph->nroots, UINT32_MAX);
  words_append(&sent, received.at, received.count);
  seam_status mine = router_forward(t, refused ? SEAM_OK : sorted, &received, COUNT_WORDS);
  if (mine == SEAM_OK) mine = make_links(t->rank, &sent, &received, p);
  words_free(&sent);
  words_free(&received);
  int32_t all_well = mine == SEAM_OK && !refused && p->root_range.end <= nroots;
  TRY(team_minimum(t, &all_well));
  if (all_well) return start_lists(t, p);
  TRY(team_agree(t, mine));
  return team_agree(t, find_bad_leaf(t, graph, &nroots, p, sorted));
}

void sf_pattern_free(sf_pattern *p) {
  peer_layout_free(&p->peers);
  free(p->links);
  free(p->my_edges);
  free(p->their_edges);
  free(p->gathering.places);
}

size_t sf_pattern_bytes(const sf_pattern *p) {
  return (p->my_words + p->their_words) * sizeof(uint32_t) +
         (size_t)(p->peers.count + 1) * sizeof(sf_link) +
         (p->gathering.places ? p->ngathered * (3 * sizeof(uint32_t) + sizeof(bool)) : 0);
}
