/* PetscSF's broadcast, reduction and fetch-and-op as Seam's split calls. */
#include "forest.h"
#include "unit.h"

/* Collective, which is safe: every rank passes the same datatype and operation. */
static PetscErrorCode make_fallback(PetscSF sf, PetscSF *basic) {
  PetscFunctionBegin;
  PetscCall(forest_create_basic(sf, PetscObjectComm((PetscObject)sf), basic));
  PetscCall(PetscSFSetGraph(*basic, sf->nroots, sf->nleaves, sf->mine, PETSC_COPY_VALUES,
                            sf->remote, PETSC_COPY_VALUES));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode begin_on_fallback(PetscSF sf, const exchange *x) {
  forest *f = sf->data;
  const PetscMemType roots = for_basic(x->root_memory), leaves = for_basic(x->leaf_memory);
  PetscFunctionBegin;
  if (!f->fallback) PetscCall(make_fallback(sf, &f->fallback));
  if (x->kind == BCAST)
    PetscCall(PetscSFBcastWithMemTypeBegin(f->fallback, x->unit, roots, x->roots, leaves, x->leaves,
                                           x->op));
  else if (x->kind == REDUCE)
    PetscCall(PetscSFReduceWithMemTypeBegin(f->fallback, x->unit, leaves, x->leaves, roots,
                                            x->roots, x->op));
  else
    PetscCall(PetscSFFetchAndOpWithMemTypeBegin(f->fallback, x->unit, roots, x->roots, leaves,
                                                x->leaves, leaves, x->fetched, x->op));
  f->on_basic++;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode end_on_fallback(PetscSF basic, const exchange *x) {
  if (x->kind == BCAST) return PetscSFBcastEnd(basic, x->unit, x->roots, x->leaves, x->op);
  if (x->kind == REDUCE) return PetscSFReduceEnd(basic, x->unit, x->leaves, x->roots, x->op);
  return PetscSFFetchAndOpEnd(basic, x->unit, x->roots, x->leaves, x->fetched, x->op);
}

static inline seam_status call_seam(PetscSF sf, const exchange *x, seam_op op, seam_field *roots,
                                    seam_request **request) {
  static max_align_t untouched;
  const forest *f = sf->data;
  seam_sf *plan = f->plan.sf;
  seam_field leaves = *roots;
  leaves.data = x->leaves;
  /* PETSc's clients pass NULL for roots from which nothing hangs. */
  roots->data = x->roots;
  if (!x->roots && sf->ndranks == 0 && f->of_roots.messages == 0) roots->data = &untouched;
  if (x->kind == BCAST) return seam_sf_bcast_begin(plan, op, 1, roots, &leaves, NULL, request);
  if (x->kind == REDUCE) return seam_sf_reduce_begin(plan, op, 1, &leaves, roots, NULL, request);
  seam_field fetched = leaves;
  fetched.data = x->fetched;
  return seam_sf_fetch_and_op_begin(plan, op, 1, &leaves, roots, &fetched, NULL, request);
}

#if !defined(PETSC_USE_LOG)
#define ADD_TO_LOG(counter, amount) (void)(amount)
#elif PETSC_VERSION_LT(3, 19, 0)
#define ADD_TO_LOG(counter, amount) ((counter) += (amount))
#else
#define ADD_TO_LOG(counter, amount) (void)PetscAddLogDouble(&(counter), &counter##_th, amount)
#endif

/* Keeps the message columns of -log_view filled, as if each peer's entries were one message. */
static inline void log_messages(const traffic *out, const traffic *in, PetscLogDouble bytes) {
  ADD_TO_LOG(petsc_isend_ct, out->messages);
  ADD_TO_LOG(petsc_isend_len, out->entries * bytes);
  ADD_TO_LOG(petsc_irecv_ct, in->messages);
  ADD_TO_LOG(petsc_irecv_len, in->entries * bytes);
}

static inline bool uses_device(const exchange *x) {
  return !PetscMemTypeHost(x->root_memory) || !PetscMemTypeHost(x->leaf_memory);
}

static inline PetscErrorCode start(PetscSF sf, pending *p) {
  forest *f = sf->data;
  exchange x = p->exchange;
  seam_field field;
  seam_op op = SEAM_REPLACE;
  int bytes = 0;
  if (!unit_translate(x.unit, x.op, &field, &op)) return begin_on_fallback(sf, &p->exchange);
  PetscFunctionBegin;
  if (uses_device(&x)) PetscCall(staging_begin(sf, p, &x));
  CHECK_SEAM(call_seam(sf, &x, op, &field, &p->request));
  PetscCallMPI(MPI_Type_size(x.unit, &bytes));
  if (x.kind != BCAST) log_messages(&f->of_leaves, &f->of_roots, bytes);
  if (x.kind != REDUCE) log_messages(&f->of_roots, &f->of_leaves, bytes);
  f->on_seam++;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static inline PetscErrorCode finish(PetscSF sf, pending *p, const exchange *x) {
  if (!p->request) return end_on_fallback(((forest *)sf->data)->fallback, x);
  PetscFunctionBegin;
  CHECK_SEAM(seam_wait(&p->request));
  if (uses_device(&p->exchange)) PetscCall(staging_copy_back(sf, p, x->unit));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Frees a record that is not listed, and passes on the outcome of its exchange. */
static inline PetscErrorCode discard(forest *f, pending *p, PetscErrorCode outcome) {
  PetscFunctionBegin;
  if (uses_device(&p->exchange)) PetscCall(staging_free(p));
  if (p != &f->first) PetscCall(PetscFree(p));
  PetscFunctionReturn(outcome);
}

static inline PetscErrorCode begin(PetscSF sf, const exchange *x) {
  forest *f = sf->data;
  pending *p = &f->first;
  PetscFunctionBegin;
  if (f->oldest) PetscCall(PetscMalloc1(1, &p));
  *p = (pending){.exchange = *x};
  const PetscErrorCode error = start(sf, p);
  if (error) PetscFunctionReturn(discard(f, p, error));
  *(f->oldest ? &f->newest->next : &f->oldest) = p;
  f->newest = p;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Unlists the oldest exchange on these arrays. An end may name an equal datatype by another handle,
 * so the datatype and the operation only break ties. */
static inline pending *take_pending(forest *f, const exchange *x) {
  pending *found = NULL, *before_found = NULL;
  for (pending *p = f->oldest, *before = NULL; p; before = p, p = p->next) {
    const exchange *y = &p->exchange;
    if (y->kind != x->kind || y->roots != x->roots || y->leaves != x->leaves) continue;
    const bool exact = y->unit == x->unit && y->op == x->op && y->fetched == x->fetched;
    if (exact || !found) found = p, before_found = before;
    if (exact) break;
  }
  if (!found) return NULL;
  *(before_found ? &before_found->next : &f->oldest) = found->next;
  if (!found->next) f->newest = before_found;
  return found;
}

static inline PetscErrorCode end(PetscSF sf, const exchange *x) {
  PetscFunctionBegin;
  pending *p = take_pending(sf->data, x);
  PetscCheck(p, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONGSTATE,
             "No such operation was begun on these root and leaf arrays");
  const PetscErrorCode error = finish(sf, p, x);
  PetscFunctionReturn(discard(sf->data, p, error));
}

/* Takes the other members from the arguments of the same names. */
#define EXCHANGE(of_kind, ...)                                                                     \
  (&(exchange){.kind = of_kind, unit, op, (void *)roots, (void *)leaves, __VA_ARGS__})

static PetscErrorCode bcast_begin(PetscSF sf, MPI_Datatype unit, PetscMemType root_memory,
                                  const void *roots, PetscMemType leaf_memory, void *leaves,
                                  MPI_Op op) {
  return begin(sf, EXCHANGE(BCAST, NULL, root_memory, leaf_memory));
}

static PetscErrorCode bcast_end(PetscSF sf, MPI_Datatype unit, const void *roots, void *leaves,
                                MPI_Op op) {
  return end(sf, EXCHANGE(BCAST, NULL));
}

static PetscErrorCode reduce_begin(PetscSF sf, MPI_Datatype unit, PetscMemType leaf_memory,
                                   const void *leaves, PetscMemType root_memory, void *roots,
                                   MPI_Op op) {
  return begin(sf, EXCHANGE(REDUCE, NULL, root_memory, leaf_memory));
}

static PetscErrorCode reduce_end(PetscSF sf, MPI_Datatype unit, const void *leaves, void *roots,
                                 MPI_Op op) {
  return end(sf, EXCHANGE(REDUCE, NULL));
}

static PetscErrorCode fetch_begin(PetscSF sf, MPI_Datatype unit, PetscMemType root_memory,
                                  void *roots, PetscMemType leaf_memory, const void *leaves,
                                  void *fetched, MPI_Op op) {
  return begin(sf, EXCHANGE(FETCH, fetched, root_memory, leaf_memory));
}

static PetscErrorCode fetch_end(PetscSF sf, MPI_Datatype unit, void *roots, const void *leaves,
                                void *fetched, MPI_Op op) {
  return end(sf, EXCHANGE(FETCH, fetched));
}

void forest_set_exchanges(PetscSF sf) {
  sf->ops->BcastBegin = bcast_begin;
  sf->ops->BcastEnd = bcast_end;
  sf->ops->ReduceBegin = reduce_begin;
  sf->ops->ReduceEnd = reduce_end;
  sf->ops->FetchAndOpBegin = fetch_begin;
  sf->ops->FetchAndOpEnd = fetch_end;
}
