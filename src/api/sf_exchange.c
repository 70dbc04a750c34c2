/* Star forests: the exchanges. */
#include "api/sf.h"
#include "exchange/staging.h"

typedef struct {
  sf_direction direction;
  seam_op op;
  int nfields;
  const seam_field *roots, *leaves; /* for a gather or a scatter, `roots` is the gathered array */
  const seam_call *call;
  const seam_field *fetched;
} sf_call;

static seam_status find_isolation(sf_pattern *p, exchange_round *r, sf_direction direction) {
  const bool gathered = direction == SF_GATHER || direction == SF_SCATTER;
  const bool to_leaves = direction == SF_BCAST || direction == SF_SCATTER;
  const index_range roots = gathered ? (index_range){0, (int64_t)p->ngathered} : p->root_range;
  const index_range from = to_leaves ? roots : p->leaf_range,
                    to = to_leaves ? p->leaf_range : roots;
  bool alike = false;
  r->isolated = !fields_overlap(&r->fields, from.first, from.end, to.first, to.end, &alike);
  if (r->isolated || !alike || gathered) return SEAM_OK;
  if (p->sharing == SHARING_UNKNOWN) TRY(sf_find_sharing(p));
  r->isolated = p->sharing == SHARING_NONE;
  return SEAM_OK;
}

static seam_status bind_round(seam_sf *sf, exchange_round *r, const sf_call *c,
                              const char *leaves_name) {
  sf_pattern *p = &sf->pattern;
  const bool gathered = c->direction == SF_GATHER || c->direction == SF_SCATTER;
  const bool to_leaves = c->direction == SF_BCAST || c->direction == SF_SCATTER;
  const field_list roots = {c->roots, gathered ? "gathered" : "roots",
                            gathered ? (int64_t)p->ngathered : p->nroots};
  const field_list leaves = {c->leaves, leaves_name, p->leaf_range.end};
  r->fields.call = c->call;
  TRY(fields_bind(&r->fields, sf->base.plan.isa, c->op, c->nfields, to_leaves ? &roots : &leaves,
                  to_leaves ? &leaves : &roots, &r->transfer.signature));
  r->transfer.signature.kind = (uint8_t)c->direction;
  r->transfer.signature.op = (uint8_t)c->op; /* a fetch may have put its own */
  TRY(find_isolation(p, r, c->direction));
  route_style style = ROUTE_DIRECT;
  if (c->op == SEAM_SUM_INVARIANT)
    style = ROUTE_RAW;
  else if (c->op == SEAM_MEAN || r->fields.widened ||
           ((!r->isolated || r->fields.crosses) && p->links[p->self].mine.count > 0))
    style = ROUTE_ONCE;
  route **way = &sf->routes[c->direction][style];
  if (!*way) TRY(sf_route(p, c->direction, style, way));
  r->route = *way;
  return SEAM_OK;
}

static seam_status prepare(const void *arguments, seam_request *request) {
  TRY(check_call(((const sf_call *)arguments)->call));
  return bind_round((seam_sf *)request->plan, &request->round, arguments, "leaves");
}

/* Describes arrays like the roots and in their spaces, with room for every gathered term. */
static seam_status make_terms(const sf_pattern *p, const sf_call *c, fetch *x) {
  TRY(buffer_reserve(&x->descriptors, (size_t)c->nfields * sizeof(seam_field)));
  seam_field *terms = x->descriptors.data;
  size_t bytes[] = {[SEAM_HOST] = 0, [SEAM_DEVICE] = 0};
  for (int i = 0; i < c->nfields; i++) {
    const seam_field *f = &c->roots[i];
    terms[i] = (seam_field){.type = f->type,
                            .components = f->components,
                            .space = f->space,
                            .size = f->size,
                            .offset = (int64_t)bytes[f->space]};
    bytes[f->space] += (p->ngathered * field_components(f) * field_value_size(f) + 15) / 16 * 16;
  }
  TRY(buffer_reserve(&x->terms, bytes[SEAM_HOST]));
  void *memory[] = {[SEAM_HOST] = x->terms.data, [SEAM_DEVICE] = NULL};
  if (bytes[SEAM_DEVICE] > 0)
    TRY(staging_terms(&x->reply, x->scanned.stream, bytes[SEAM_DEVICE], &memory[SEAM_DEVICE]));
  for (int i = 0; i < c->nfields; i++) terms[i].data = memory[terms[i].space];
  return SEAM_OK;
}

/* A fetch-and-op gathers the leaves' values, scans them at their roots, and scatters them back. */
static seam_status prepare_fetch(const void *arguments, seam_request *request) {
  const sf_call *c = arguments;
  seam_sf *sf = (seam_sf *)request->plan;
  TRY(check_call(c->call));
  REQUIRE(c->op != SEAM_MEAN && c->op != SEAM_SUM_INVARIANT,
          "fetch-and-op needs an order, which the operation %s does not have", op_name(c->op));
  if (!request->fetch) TRY(ALLOCATE_ZEROED(request->fetch, 1));
  fetch *x = request->fetch;
  const field_list roots = {c->roots, "roots", sf->pattern.nroots};
  const field_list leaves = {c->leaves, "leaves", sf->pattern.leaf_range.end};
  const field_list fetched = {c->fetched, "fetched", leaves.entries};
  signature unused;
  x->scanned.device = x->reply.fields.device = request->round.fields.device;
  x->scanned.call = c->call;
  TRY(fields_bind(&x->scanned, sf->base.plan.isa, c->op, c->nfields, &leaves, &fetched, &unused));
  TRY(fields_bind(&x->scanned, sf->base.plan.isa, c->op, c->nfields, &leaves, &roots, &unused));
  TRY(make_terms(&sf->pattern, c, x));
  const field_list terms = {x->descriptors.data, "terms", (int64_t)sf->pattern.ngathered};
  TRY(fields_bind(&x->scanned, sf->base.plan.isa, c->op, c->nfields, &terms, &roots, &unused));

  sf_call half = {SF_GATHER, SEAM_REPLACE, c->nfields, terms.fields, c->leaves, c->call, NULL};
  TRY(bind_round(sf, &request->round, &half, "leaves"));
  half.direction = SF_SCATTER;
  half.leaves = c->fetched;
  TRY(bind_round(sf, &x->reply, &half, "fetched"));
  /* A failure may end either half early, so neither lends the user's arrays to a transport. */
  request->round.isolated = x->reply.isolated = false;
  request->round.transfer.signature.kind = CALL_FETCH;
  request->round.transfer.signature.op = (uint8_t)c->op;
  x->reply.transfer.signature = request->round.transfer.signature;
  x->reply.channel = sf->base.plan.replies;
  x->scan = &sf->pattern.gathering.scan;
  request->fetching = true;
  return SEAM_OK;
}

static seam_status run(seam_sf *sf, call_preparer *preparer, sf_call c, bool split,
                       seam_request **request) {
  if (request) *request = NULL;
  REQUIRE_FOREST(sf);
  return plan_call(&sf->base.plan, preparer, &c, split, request);
}

seam_status seam_sf_bcast(seam_sf *sf, seam_op op, int nfields, const seam_field *roots,
                          const seam_field *leaves, const seam_call *call) {
  return run(sf, prepare, (sf_call){SF_BCAST, op, nfields, roots, leaves, call, NULL}, false, NULL);
}

seam_status seam_sf_bcast_begin(seam_sf *sf, seam_op op, int nfields, const seam_field *roots,
                                const seam_field *leaves, const seam_call *call,
                                seam_request **request) {
  return run(sf, prepare, (sf_call){SF_BCAST, op, nfields, roots, leaves, call, NULL}, true,
             request);
}

seam_status seam_sf_reduce(seam_sf *sf, seam_op op, int nfields, const seam_field *leaves,
                           const seam_field *roots, const seam_call *call) {
  return run(sf, prepare, (sf_call){SF_REDUCE, op, nfields, roots, leaves, call, NULL}, false,
             NULL);
}

seam_status seam_sf_reduce_begin(seam_sf *sf, seam_op op, int nfields, const seam_field *leaves,
                                 const seam_field *roots, const seam_call *call,
                                 seam_request **request) {
  return run(sf, prepare, (sf_call){SF_REDUCE, op, nfields, roots, leaves, call, NULL}, true,
             request);
}

seam_status seam_sf_fetch_and_op(seam_sf *sf, seam_op op, int nfields, const seam_field *leaves,
                                 const seam_field *roots, const seam_field *fetched,
                                 const seam_call *call) {
  return run(sf, prepare_fetch, (sf_call){SF_REDUCE, op, nfields, roots, leaves, call, fetched},
             false, NULL);
}

seam_status seam_sf_fetch_and_op_begin(seam_sf *sf, seam_op op, int nfields,
                                       const seam_field *leaves, const seam_field *roots,
                                       const seam_field *fetched, const seam_call *call,
                                       seam_request **request) {
  return run(sf, prepare_fetch, (sf_call){SF_REDUCE, op, nfields, roots, leaves, call, fetched},
             true, request);
}

seam_status seam_sf_gather(seam_sf *sf, int nfields, const seam_field *leaves,
                           const seam_field *gathered, const seam_call *call) {
  return run(sf, prepare, (sf_call){SF_GATHER, SEAM_REPLACE, nfields, gathered, leaves, call, NULL},
             false, NULL);
}

seam_status seam_sf_gather_begin(seam_sf *sf, int nfields, const seam_field *leaves,
                                 const seam_field *gathered, const seam_call *call,
                                 seam_request **request) {
  return run(sf, prepare, (sf_call){SF_GATHER, SEAM_REPLACE, nfields, gathered, leaves, call, NULL},
             true, request);
}

seam_status seam_sf_scatter(seam_sf *sf, int nfields, const seam_field *gathered,
                            const seam_field *leaves, const seam_call *call) {
  return run(sf, prepare,
             (sf_call){SF_SCATTER, SEAM_REPLACE, nfields, gathered, leaves, call, NULL}, false,
             NULL);
}

seam_status seam_sf_scatter_begin(seam_sf *sf, int nfields, const seam_field *gathered,
                                  const seam_field *leaves, const seam_call *call,
                                  seam_request **request) {
  return run(sf, prepare,
             (sf_call){SF_SCATTER, SEAM_REPLACE, nfields, gathered, leaves, call, NULL}, true,
             request);
}
