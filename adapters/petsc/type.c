/* The PetscSF type seam: its registration and a forest's life cycle. */
#include "forest.h"

/* PetscInt in older versions, PetscMPIInt in newer. */
typedef __typeof__(((PetscSF)NULL)->nranks) rank_count;

/* PETSc's constructor, while create_untyped stands in for it. */
static PetscErrorCode (*create_basic)(PetscSF);
static bool insisting_on_basic;

PetscErrorCode forest_make_basic(PetscSF sf) {
  insisting_on_basic = true;
  const PetscErrorCode error = PetscSFSetType(sf, PETSCSFBASIC);
  insisting_on_basic = false;
  return error;
}

/* PetscSFSetType leaves a forest marked as set up, although its new type has never seen it. */
static PetscErrorCode forget_set_up(PetscSF sf) {
  PetscFunctionBegin;
  PetscCall(PetscFree4(sf->ranks, sf->roffset, sf->rmine, sf->rremote));
  sf->setupcalled = PETSC_FALSE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create_plan(PetscSF sf, registered_plan *plan) {
  enum { MOST_OPTIONS = 4096 };
  PetscObject object = (PetscObject)sf;
  /* Most of PETSc's forests serve a few exchanges, which would never repay a trial. */
  char options[MOST_OPTIONS] = "tune=off";
  int64_t *leaves = NULL;
  seam_remote *roots = NULL;
  PetscFunctionBegin;
  PetscCall(PetscOptionsGetString(object->options, object->prefix, "-sf_seam_options", options,
                                  sizeof options, NULL));
  const PetscInt n = sf->nleaves;
  PetscCall(PetscMalloc2(sf->mine ? n : 0, &leaves, sf->remote ? n : 0, &roots));
  for (PetscInt i = 0; leaves && i < n; i++) leaves[i] = sf->mine[i];
  for (PetscInt i = 0; roots && i < n; i++)
    roots[i] = (seam_remote){(int32_t)sf->remote[i].rank, sf->remote[i].index};
  const seam_status status =
      seam_sf_create(plan->ctx, sf->nroots, n, leaves, roots, options, &plan->sf);
  PetscCall(PetscFree2(leaves, roots));
  CHECK_SEAM(status);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static traffic add_up(int npeers, const int64_t *entries) {
  traffic total = {0};
  for (int i = 0; i < npeers; i++) {
    total.messages += entries[i] > 0;
    total.entries += (PetscLogDouble)entries[i];
  }
  return total;
}

static PetscErrorCode set_up(PetscSF sf) {
  forest *f = sf->data;
  MPI_Group self;
  seam_plan_info info;
  PetscFunctionBegin;
  seam_registry_retire(&f->plan); /* left by a set-up that failed */
  const char *failure = seam_registry_add(PetscObjectComm((PetscObject)sf), &f->plan);
  PetscCheck(!failure, PETSC_COMM_SELF, PETSC_ERR_LIB, "Seam: %s", failure);
  PetscCall(create_plan(sf, f->plan));
  /* PETSc reads these lists directly, and expects this rank first. */
  PetscCallMPI(MPI_Comm_group(PETSC_COMM_SELF, &self));
  PetscCall(PetscSFSetUpRanks(sf, self));
  PetscCallMPI(MPI_Group_free(&self));
  CHECK_SEAM(seam_sf_info(f->plan->sf, &info));
  f->of_roots = add_up(info.npeers, info.sent);
  f->of_leaves = add_up(info.npeers, info.received);
  PetscFunctionReturn(PETSC_SUCCESS);
}

#define USE_FORMAT                                                                                 \
  "Seam %s, transport %s: %" PetscInt64_FMT " exchanges, and %" PetscInt64_FMT " left to basic\n"
#define USE_OF(f) seam_version(), seam_sf_transport((f)->plan->sf), (f)->carried, (f)->handed_over

static PetscErrorCode reset(PetscSF sf) {
  forest *f = sf->data;
  PetscFunctionBegin;
  PetscCheck(f->npending == 0, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONGSTATE,
             "An operation was begun on this PetscSF and not ended");
  if (f->plan && f->plan->sf) PetscCall(PetscInfo(sf, USE_FORMAT, USE_OF(f)));
  seam_registry_retire(&f->plan);
  PetscCall(PetscSFDestroy(&f->fallback));
  PetscCall(PetscFree(f->pending));
  PetscCall(PetscFree2(f->leaf_ranks.ranks, f->leaf_ranks.offsets));
  PetscCall(PetscFree(f->leaf_ranks.roots));
  *f = (forest){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode destroy(PetscSF sf) {
  PetscFunctionBegin;
  PetscCall(reset(sf));
  PetscCall(forget_set_up(sf));
  PetscCall(PetscFree(sf->data));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode view(PetscSF sf, PetscViewer viewer) {
  const forest *f = sf->data;
  PetscBool ascii = PETSC_FALSE;
  PetscViewerFormat format;
  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)viewer, PETSCVIEWERASCII, &ascii));
  PetscCall(PetscViewerGetFormat(viewer, &format));
  if (ascii && format != PETSC_VIEWER_ASCII_MATLAB && sf->setupcalled)
    PetscCall(PetscViewerASCIIPrintf(viewer, "  " USE_FORMAT, USE_OF(f)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool is_scatter(PetscSF sf) { return sf->vscat.from_n >= 0; }

/* DMLocalToLocal copies a scatter and remaps the copy, which PETSc can do only to its own types. */
static PetscErrorCode duplicate(PetscSF sf, PetscSFDuplicateOption option, PetscSF copy) {
  if (option == PETSCSF_DUPLICATE_GRAPH && is_scatter(sf)) return forest_make_basic(copy);
  return PETSC_SUCCESS;
}

/* Lists the ranks whose leaves hang from this one: itself first, and the rest ascending. */
static PetscErrorCode list_leaf_ranks(PetscSF sf) {
  forest *f = sf->data;
  const seam_sf *plan = f->plan->sf;
  seam_plan_info info;
  PetscMPIInt self = 0, count = 0, *ranks = NULL;
  PetscInt *offsets = NULL;
  int64_t edges = 0, *roots = NULL;
  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_rank(PetscObjectComm((PetscObject)sf), &self));
  CHECK_SEAM(seam_sf_info(plan, &info));
  PetscCall(PetscCalloc2(info.npeers + 1, &ranks, info.npeers + 2, &offsets));
  for (int i = -1; i < info.npeers; i++) {
    ranks[count] = i < 0 ? self : info.peers[i];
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

static PetscErrorCode get_leaf_ranks(PetscSF sf, rank_count *count, const PetscMPIInt **ranks,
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

static PetscErrorCode create(PetscSF sf) {
  forest *f = NULL;
  PetscFunctionBegin;
  PetscCall(forget_set_up(sf));
  PetscCall(PetscNew(&f));
  sf->data = f;
  sf->ops->SetUp = set_up;
  sf->ops->Reset = reset;
  sf->ops->Destroy = destroy;
  sf->ops->View = view;
  sf->ops->Duplicate = duplicate;
  sf->ops->GetLeafRanks = get_leaf_ranks;
  forest_set_exchanges(sf);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PetscSFSetUp asks for basic when a forest has a graph and no type. A program that names basic
 * after setting the graph looks the same from here, which is why this is not the default. */
static PetscErrorCode create_untyped(PetscSF sf) {
  PetscFunctionBegin;
  if (insisting_on_basic || !sf->graphset || is_scatter(sf)) {
    PetscCall(create_basic(sf));
  } else {
    PetscCall(PetscObjectChangeTypeName((PetscObject)sf, PETSCSFSEAM));
    PetscCall(create(sf));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode claim_untyped(void) {
  PetscErrorCode (*registered)(PetscSF) = NULL;
  PetscFunctionBegin;
  PetscCall(PetscFunctionListFind(PetscSFList, PETSCSFBASIC, &registered));
  if (registered != create_untyped) create_basic = registered;
  PetscCall(PetscSFRegister(PETSCSFBASIC, create_untyped));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc calls this on loading the library, and finds its name from the file's. */
SEAM_API PetscErrorCode PetscDLLibraryRegister_seam_petsc(void) {
  PetscBool untyped = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(PetscSFRegister(PETSCSFSEAM, create));
  PetscCall(PetscOptionsGetBool(NULL, NULL, "-sf_seam_untyped", &untyped, NULL));
  if (untyped) PetscCall(claim_untyped());
  PetscFunctionReturn(PETSC_SUCCESS);
}
