/* PetscSF's broadcast, reduction and fetch-and-op as Seam's split calls. */
#include "forest.h"
#include "unit.h"

/* Collective, which is safe: every rank passes the same datatype and operation. */
static PetscErrorCode make_fallback(PetscSF sf, PetscSF *twin) {
  PetscFunctionBegin;
  PetscCall(PetscSFCreate(PetscObjectComm((PetscObject)sf), twin));
  PetscCall(forest_make_basic(*twin));
  (*twin)->allow_multi_leaves = sf->allow_multi_leaves;
  (*twin)->vscat.logging = PETSC_TRUE; /* the outer call is logged already */
  PetscCall(PetscSFSetGraph(*twin, sf->nroots, sf->nleaves, sf->mine, PETSC_COPY_VALUES, sf->remote,
                            PETSC_COPY_VALUES));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode begin_on_fallback(PetscSF sf, const exchange *x) {
  forest *f = sf->data;
  PetscFunctionBegin;
  if (!f->fallback) PetscCall(make_fallback(sf, &f->fallback));
  if (x->kind == BCAST)
    PetscCall(PetscSFBcastBegin(f->fallback, x->unit, x->roots, (void *)x->leaves, x->op));
  else if (x->kind == REDUCE)
    PetscCall(PetscSFReduceBegin(f->fallback, x->unit, x->leaves, (void *)x->roots, x->op));
  else
    PetscCall(PetscSFFetchAndOpBegin(f->fallback, x->unit, (void *)x->roots, x->leaves, x->fetched,
                                     x->op));
  f->handed_over++;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode end_on_fallback(PetscSF twin, const exchange *x) {
  if (x->kind == BCAST) return PetscSFBcastEnd(twin, x->unit, x->roots, (void *)x->leaves, x->op);
  if (x->kind == REDUCE) return PetscSFReduceEnd(twin, x->unit, x->leaves, (void *)x->roots, x->op);
  return PetscSFFetchAndOpEnd(twin, x->unit, (void *)x->roots, x->leaves, x->fetched, x->op);
}

static inline seam_status begin_on_seam(PetscSF sf, const exchange *x, seam_op op,
                                        seam_field *roots, seam_request **request) {
  static max_align_t untouched;
  const forest *f = sf->data;
  seam_sf *plan = f->plan->sf;
  seam_field leaves = *roots;
  leaves.data = (void *)x->leaves;
  /* PETSc's clients pass NULL for roots from which nothing hangs. */
  roots->data = (void *)x->roots;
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

static inline PetscErrorCode begin(PetscSF sf, PetscMemType root_memory, PetscMemType leaf_memory,
                                   const exchange *x) {
  forest *f = sf->data;
  PetscFunctionBegin;
  PetscCheck(PetscMemTypeHost(root_memory) && PetscMemTypeHost(leaf_memory), PETSC_COMM_SELF,
             PETSC_ERR_SUP, "The PetscSF type seam needs host memory; use -sf_type basic");
  if (f->npending == f->capacity) {
    PetscCall(PetscRealloc((2 * f->capacity + 1) * sizeof(pending), &f->pending));
    f->capacity = 2 * f->capacity + 1;
  }
  pending *p = &f->pending[f->npending];
  *p = (pending){*x, NULL};
  seam_field field;
  seam_op op = SEAM_REPLACE;
  if (unit_translate(x->unit, x->op, &field, &op)) {
    CHECK_SEAM(begin_on_seam(sf, x, op, &field, &p->request));
    const PetscLogDouble bytes = (PetscLogDouble)unit_bytes(&field);
    if (x->kind != BCAST) log_messages(&f->of_leaves, &f->of_roots, bytes);
    if (x->kind != REDUCE) log_messages(&f->of_roots, &f->of_leaves, bytes);
    f->carried++;
  } else {
    PetscCall(begin_on_fallback(sf, x));
  }
  f->npending++;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The oldest exchange on these arrays. An end may name an equal datatype by another handle, so the
 * datatype and the operation only break ties. */
static inline pending *find_pending(const forest *f, const exchange *x) {
  pending *alike = NULL;
  for (size_t i = 0; i < f->npending; i++) {
    const exchange *y = &f->pending[i].exchange;
    if (y->kind != x->kind || y->roots != x->roots || y->leaves != x->leaves) continue;
    if (y->unit == x->unit && y->op == x->op && y->fetched == x->fetched) return &f->pending[i];
    if (!alike) alike = &f->pending[i];
  }
  return alike;
}

static inline PetscErrorCode end(PetscSF sf, const exchange *x) {
  forest *f = sf->data;
  PetscFunctionBegin;
  pending *p = find_pending(f, x);
  PetscCheck(p, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONGSTATE,
             "No such operation was begun on these root and leaf arrays");
  seam_request *request = p->request;
  for (f->npending--; p < f->pending + f->npending; p++) p[0] = p[1];
  if (request)
    CHECK_SEAM(seam_wait(&request));
  else
    PetscCall(end_on_fallback(f->fallback, x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode bcast_begin(PetscSF sf, MPI_Datatype unit, PetscMemType root_memory,
                                  const void *roots, PetscMemType leaf_memory, void *leaves,
                                  MPI_Op op) {
  return begin(sf, root_memory, leaf_memory, &(exchange){BCAST, unit, op, roots, leaves, NULL});
}

static PetscErrorCode bcast_end(PetscSF sf, MPI_Datatype unit, const void *roots, void *leaves,
                                MPI_Op op) {
  return end(sf, &(exchange){BCAST, unit, op, roots, leaves, NULL});
}

static PetscErrorCode reduce_begin(PetscSF sf, MPI_Datatype unit, PetscMemType leaf_memory,
                                   const void *leaves, PetscMemType root_memory, void *roots,
                                   MPI_Op op) {
  return begin(sf, root_memory, leaf_memory, &(exchange){REDUCE, unit, op, roots, leaves, NULL});
}

static PetscErrorCode reduce_end(PetscSF sf, MPI_Datatype unit, const void *leaves, void *roots,
                                 MPI_Op op) {
  return end(sf, &(exchange){REDUCE, unit, op, roots, leaves, NULL});
}

static PetscErrorCode fetch_begin(PetscSF sf, MPI_Datatype unit, PetscMemType root_memory,
                                  void *roots, PetscMemType leaf_memory, const void *leaves,
                                  void *fetched, MPI_Op op) {
  return begin(sf, root_memory, leaf_memory, &(exchange){FETCH, unit, op, roots, leaves, fetched});
}

static PetscErrorCode fetch_end(PetscSF sf, MPI_Datatype unit, void *roots, const void *leaves,
                                void *fetched, MPI_Op op) {
  return end(sf, &(exchange){FETCH, unit, op, roots, leaves, fetched});
}

void forest_set_exchanges(PetscSF sf) {
  sf->ops->BcastBegin = bcast_begin;
  sf->ops->BcastEnd = bcast_end;
  sf->ops->ReduceBegin = reduce_begin;
  sf->ops->ReduceEnd = reduce_end;
  sf->ops->FetchAndOpBegin = fetch_begin;
  sf->ops->FetchAndOpEnd = fetch_end;
}
