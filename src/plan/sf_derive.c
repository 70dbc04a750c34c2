/* Graphs that are worked out from something else: a global numbering, or another forest. */
#include "plan/sf.h"

#include "comm/progress.h"

#include <inttypes.h>

static seam_status search_layout(const int64_t *ends, int size, int64_t nleaves,
                                 const int64_t *global, seam_remote *roots) {
  int rank = 0;
  for (int64_t i = 0; i < nleaves; i++) {
    REQUIRE(global[i] >= 0 && global[i] < ends[size],
            "leaf %" PRId64 " names root %" PRId64 ", but all ranks together have %" PRId64
            " roots",
            i, global[i], ends[size]);
    if (global[i] < ends[rank] || global[i] >= ends[rank + 1]) {
      rank = 0;
      for (int span = size; span > 1; span -= span / 2)
        rank += global[i] >= ends[rank + span / 2] ? span / 2 : 0;
    }
    roots[i] = (seam_remote){rank, global[i] - ends[rank]};
  }
  return SEAM_OK;
}

static seam_status share_layout(const team *t, int64_t nroots, int64_t *ends) {
  MPI_Request request;
  TRY_MPI(MPI_Iallgather(&nroots, 1, MPI_INT64_T, ends + 1, 1, MPI_INT64_T, t->comm, &request));
  TRY(progress_wait(t, &request));
  ends[0] = 0;
  for (int rank = 0; rank < t->size; rank++) ends[rank + 1] += ends[rank];
  return SEAM_OK;
}

seam_status sf_locate_roots(const team *t, seam_status mine, int64_t nroots, int64_t nleaves,
                            const int64_t *global, seam_remote *roots) {
  int64_t *ends = NULL;
  seam_status status = team_agree(t, mine == SEAM_OK ? ALLOCATE(ends, t->size + 1) : mine);
  if (status == SEAM_OK) status = share_layout(t, nroots, ends);
  if (status == SEAM_OK)
    status = team_agree(t, search_layout(ends, t->size, nleaves, global, roots));
  free(ends);
  return status;
}

/* For each edge, where its root's values begin and end. */
typedef struct {
  uint32_t *begins, *ends;
} bounds;

static seam_status allocate_bounds(bounds *b, size_t count) {
  TRY(ALLOCATE(b->begins, 2 * count));
  b->ends = b->begins + count;
  return SEAM_OK;
}

static seam_status read_offsets(const sf_pattern *p, const int64_t *root_offsets,
                                const int64_t *leaf_offsets, bounds *theirs, bounds *mine) {
  REQUIRE(root_offsets || p->nroots == 0, "root_offsets is NULL");
  REQUIRE(leaf_offsets || p->nleaves == 0, "leaf_offsets is NULL");
  for (int64_t r = 0; root_offsets && r <= p->nroots; r++)
    REQUIRE(root_offsets[r] >= (r ? root_offsets[r - 1] : 0) && root_offsets[r] <= SEAM_MAX_ENTRIES,
            "root_offsets[%" PRId64 "] is %" PRId64 ", but offsets rise from 0 to at most %d", r,
            root_offsets[r], SEAM_MAX_ENTRIES);
  TRY(allocate_bounds(theirs, p->ngathered));
  FOR_EACH_LINK(l, p) {
    for (uint32_t e = 0; root_offsets && e < l->theirs.count; e++) {
      theirs->begins[l->first_theirs + e] = (uint32_t)root_offsets[l->theirs.roots[e]];
      theirs->ends[l->first_theirs + e] = (uint32_t)root_offsets[l->theirs.roots[e] + 1];
    }
  }
  return allocate_bounds(mine, (size_t)p->nleaves);
}

static seam_status swap_bounds(const team *t, const sf_pattern *p, bounds theirs, bounds mine) {
  FOR_EACH_LINK(l, p) {
    TRY(team_post(t, l->rank, theirs.begins + l->first_theirs, l->theirs.count));
    TRY(team_post(t, l->rank, theirs.ends + l->first_theirs, l->theirs.count));
  }
  FOR_EACH_LINK(l, p) {
    TRY(team_collect(t, l->rank, mine.begins + l->first_mine, l->mine.count));
    TRY(team_collect(t, l->rank, mine.ends + l->first_mine, l->mine.count));
  }
  return SEAM_OK;
}

static seam_status list_values(const sf_pattern *p, bounds mine, int64_t *leaf_offsets,
                               seam_remote **roots) {
  if (!leaf_offsets) return SEAM_OK;
  leaf_offsets[0] = 0;
  for (int64_t e = 0; e < p->nleaves; e++)
    leaf_offsets[p->listed[e] + 1] = mine.ends[e] - mine.begins[e];
  for (int64_t i = 0; i < p->nleaves; i++) leaf_offsets[i + 1] += leaf_offsets[i];
  TRY(sf_check_sizes(0, leaf_offsets[p->nleaves], leaf_offsets));
  TRY(ALLOCATE(*roots, leaf_offsets[p->nleaves]));
  FOR_EACH_LINK(l, p) {
    for (size_t e = l->first_mine; e < l->first_mine + l->mine.count; e++) {
      seam_remote *next = *roots + leaf_offsets[p->listed[e]];
      for (uint32_t value = mine.begins[e]; value < mine.ends[e]; value++)
        *next++ = (seam_remote){l->rank, value};
    }
  }
  return SEAM_OK;
}

seam_status sf_expand(const team *t, const sf_pattern *p, const int64_t *root_offsets,
                      int64_t *leaf_offsets, seam_remote **roots) {
  bounds sent = {0}, received = {0};
  seam_status mine = read_offsets(p, root_offsets, leaf_offsets, &sent, &received);
  seam_status status = team_agree(t, mine);
  if (status == SEAM_OK) {
    mine = swap_bounds(t, p, sent, received);
    status = team_agree(t, mine == SEAM_OK ? list_values(p, received, leaf_offsets, roots) : mine);
  }
  free(sent.begins);
  free(received.begins);
  return status;
}
