/* The lists of ranks that PETSc's clients ask a forest for. Both have this rank first, if it is
 * among them, and the rest ascending. */
#include "forest.h"

/* The i-th rank that may be listed, from 0 to info->npeers. */
static int candidate(const seam_plan_info *info, int self, int i) {
  return i == 0 ? self : info->peers[i - 1];
}

/* Copies each leaf to the place `next` of its root's rank, and a run on one rank all at once. */
static void deal_leaves(PetscSF sf, PetscInt *next) {
  enum { RUN = 64 };
  const PetscInt n = sf->nleaves, *positions = sf->mine;
  const PetscSFNode *roots = sf->remote;
  PetscInt *restrict mine = sf->rmine, *restrict remote = sf->rremote;
  for (PetscInt first = 0, end = 0; first < n; first = end) {
    end = first + PetscMin(n - first, RUN);
    const PetscInt rank = roots[first].rank, shift = next[rank] - first;
    PetscInt others = 0;
    for (PetscInt i = first; i < end; i++) others |= roots[i].rank ^ rank;
    for (PetscInt i = first; !others && i < end; i++) {
      mine[i + shift] = positions ? positions[i] : i;
      remote[i + shift] = roots[i].index;
    }
    if (!others) next[rank] += end - first;
    for (PetscInt i = first; others && i < end; i++) {
      const PetscInt at = next[roots[i].rank]++;
      mine[at] = positions ? positions[i] : i;
      remote[at] = roots[i].index;
    }
  }
}

/* PETSc reads these lists directly, so they cannot wait for their first use. PetscSFSetUpRanks
 * would hash and search for each leaf; here the plan has found the ranks already. */
PetscErrorCode forest_list_root_ranks(PetscSF sf, const seam_plan_info *info) {
  const PetscInt n = sf->nleaves;
  const int npeers = info->npeers;
  PetscMPIInt self = 0;
  PetscInt *next = NULL; /* by rank; only the candidates' items are touched */
  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_rank(PetscObjectComm((PetscObject)sf), &self));
  PetscCall(PetscMalloc1(PetscMax(self, candidate(info, self, npeers)) + 1, &next));
  PetscCall(PetscMalloc4(npeers + 1, &sf->ranks, npeers + 2, &sf->roffset, n, &sf->rmine, n,
                         &sf->rremote));
  next[self] = n;
  for (int i = 0; i < npeers; i++) {
    next[info->peers[i]] = (PetscInt)info->received[i];
    next[self] -= (PetscInt)info->received[i];
  }
  sf->ndranks = next[self] > 0;
  sf->nranks = sf->roffset[0] = 0;
  for (int i = 0; i <= npeers; i++) {
    const int rank = candidate(info, self, i);
    if (next[rank] == 0) continue;
    sf->ranks[sf->nranks] = rank;
    sf->roffset[sf->nranks + 1] = sf->roffset[sf->nranks] + next[rank];
    next[rank] = sf->roffset[sf->nranks++];
  }
  deal_leaves(sf, next);
  PetscCall(PetscFree(next));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode list_leaf_ranks(PetscSF sf) {
  forest *f = sf->data;
  const seam_sf *plan = f->plan.sf;
  seam_plan_info info;
  PetscMPIInt self = 0, count = 0, *ranks = NULL;
  PetscInt *offsets = NULL;
  int64_t edges = 0, *roots = NULL;
  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_rank(PetscObjectComm((PetscObject)sf), &self));
  CHECK_SEAM(seam_sf_info(plan, &info));
  PetscCall(PetscCalloc2(info.npeers + 1, &ranks, info.npeers + 2, &offsets));
  for (int i = 0; i <= info.npeers; i++) {
    ranks[count] = candidate(&info, self, i);
    CHECK_SEAM(seam_sf_roots_of(plan, ranks[count], &edges, NULL));
    PetscCall(PetscIntCast(offsets[count] + edges, &offsets[count + 1]));
    count += edges > 0;
  }
  PetscCall(PetscMalloc1(offsets[count], &roots));
  PetscCall(PetscMalloc1(offsets[count], &f->leaf_ranks.roots));
  for (int i = 0; i < count; i++)
    CHECK_SEAM(seam_sf_roots_of(plan, ranks[i], &edges, roots + offsets[i]));
  for (PetscInt e = 0; e < offsets[count]; e++) f->leaf_ranks.roots[e] = (PetscInt)roots[e];
  PetscCall(PetscFree(roots));
  f->leaf_ranks.count = count;
  f->leaf_ranks.ranks = ranks;
  f->leaf_ranks.offsets = offsets;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode forest_get_leaf_ranks(PetscSF sf, rank_count *count, const PetscMPIInt **ranks,
                                     const PetscInt **offsets, const PetscInt **roots) {
  const forest *f = sf->data;
  PetscFunctionBegin;
  if (!f->leaf_ranks.offsets) PetscCall(list_leaf_ranks(sf));
  if (count) *count = f->leaf_ranks.count;
  if (ranks) *ranks = f->leaf_ranks.ranks;
  if (offsets) *offsets = f->leaf_ranks.offsets;
  if (roots) *roots = f->leaf_ranks.roots;
  PetscFunctionReturn(PETSC_SUCCESS);
}
