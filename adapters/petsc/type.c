/* The PetscSF type seam: its registration and a forest's life cycle. */
#include "forest.h"

enum { MOST_OPTIONS = 4096, MOST_NAME_BYTES = 63 };

/* PETSc's constructor, while create_untyped stands in for it. */
static PetscErrorCode (*create_basic)(PetscSF);
static bool insisting_on_basic;

/* Works also where untyped forests become seam. */
static PetscErrorCode make_basic(PetscSF sf) {
  insisting_on_basic = true;
  const PetscErrorCode error = PetscSFSetType(sf, PETSCSFBASIC);
  insisting_on_basic = false;
  return error;
}

PetscErrorCode forest_create_basic(PetscSF like, MPI_Comm comm, PetscSF *basic) {
  PetscFunctionBegin;
  PetscCall(PetscSFCreate(comm, basic));
  PetscCall(make_basic(*basic));
  (*basic)->allow_multi_leaves = like->allow_multi_leaves;
  (*basic)->backend = like->backend;
  (*basic)->unknown_input_stream = like->unknown_input_stream;
  (*basic)->use_gpu_aware_mpi = like->use_gpu_aware_mpi;
  (*basic)->vscat.logging = PETSC_TRUE; /* the outer call is logged already */
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PetscSFSetType leaves a forest marked as set up, although its new type has never seen it. */
static PetscErrorCode forget_set_up(PetscSF sf) {
  PetscFunctionBegin;
  PetscCall(PetscFree4(sf->ranks, sf->roffset, sf->rmine, sf->rremote));
  sf->setupcalled = PETSC_FALSE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The object's name, if it has one, labels the plan unless the user's options name another. */
static PetscErrorCode read_options(PetscObject object, char options[MOST_OPTIONS]) {
  const char *name = object->name;
  const int used = name ? sprintf(options, "name=\"%.*s\" ",
                                  (int)PetscMin(strcspn(name, "\""), MOST_NAME_BYTES), name)
                        : 0;
  PetscFunctionBegin;
  options[used] = '\0';
  PetscCall(PetscOptionsGetString(object->options, object->prefix, "-sf_seam_options",
                                  options + used, (size_t)(MOST_OPTIONS - used), NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create_plan(PetscSF sf, registered_plan *plan) {
  char options[MOST_OPTIONS];
  int64_t *leaves = NULL;
  seam_remote *roots = NULL;
  PetscFunctionBegin;
  PetscCall(read_options((PetscObject)sf, options));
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
  seam_plan_info info;
  PetscFunctionBegin;
  seam_registry_release(&f->plan); /* left by a set-up that failed */
  CHECK_SEAM(seam_registry_add(PetscObjectComm((PetscObject)sf), &f->plan));
  PetscCall(create_plan(sf, &f->plan));
  CHECK_SEAM(seam_sf_info(f->plan.sf, &info));
  PetscCall(forest_list_root_ranks(sf, &info));
  f->of_roots = add_up(info.npeers, info.sent);
  f->of_leaves = add_up(info.npeers, info.received);
  PetscFunctionReturn(PETSC_SUCCESS);
}

#define USE_FORMAT                                                                                 \
  "Seam %s, transport %s: %" PetscInt64_FMT " exchanges, and %" PetscInt64_FMT " left to basic\n"
#define USE_OF(f) seam_version(), seam_sf_transport((f)->plan.sf), (f)->on_seam, (f)->on_basic

static PetscErrorCode reset(PetscSF sf) {
  forest *f = sf->data;
  PetscFunctionBegin;
  PetscCheck(!f->oldest, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONGSTATE,
             "An operation was begun on this PetscSF and not ended");
  if (f->plan.sf) PetscCall(PetscInfo(sf, USE_FORMAT, USE_OF(f)));
  seam_registry_release(&f->plan);
  PetscCall(PetscSFDestroy(&f->fallback));
  PetscCall(PetscSFDestroy(&f->root_copier));
  PetscCall(PetscSFDestroy(&f->leaf_copier));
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
  if (option == PETSCSF_DUPLICATE_GRAPH && is_scatter(sf)) return make_basic(copy);
  return PETSC_SUCCESS;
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
  sf->ops->GetLeafRanks = forest_get_leaf_ranks;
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

/* Lists the options under -help. Each forest reads -sf_seam_options itself, with its prefix. */
static PetscErrorCode declare_options(PetscBool *untyped) {
  char unused[MOST_OPTIONS];
  PetscFunctionBegin;
  PetscOptionsBegin(PETSC_COMM_WORLD, NULL, "Options of the PetscSF type seam", "PetscSF");
  if (PetscOptionsObject->printhelp) /* or else -options_left would count it as used */
    PetscCall(PetscOptionsString("-sf_seam_options", "Seam's options, as `seam info` lists them",
                                 NULL, "", unused, sizeof unused, NULL));
  PetscCall(PetscOptionsBool("-sf_seam_untyped", "Also take the forests that are given no type",
                             NULL, *untyped, untyped, NULL));
  PetscOptionsEnd();
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc calls this on loading the library, and finds its name from the file's. */
SEAM_API PetscErrorCode PetscDLLibraryRegister_seam_petsc(void) {
  PetscBool untyped = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(PetscSFRegister(PETSCSFSEAM, create));
  PetscCall(declare_options(&untyped));
  if (untyped) PetscCall(claim_untyped());
  PetscFunctionReturn(PETSC_SUCCESS);
}
