/* Star forests: the exchanges. */
#include "api/sf.h"
#include "exchange/fetch.h"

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

/* Binds the fields, and finds their route. */
INLINE seam_status find_route(seam_sf *sf, exchange_round *r, const sf_call *c,
                              const char *leaves_name, const route **found) {
  sf_pattern *p = &sf->pattern;
  const bool gathered = c->direction == SF_GATHER || c->direction == SF_SCATTER;
  const bool to_leaves = c->direction == SF_BCAST || c->direction == SF_SCATTER;
  const field_list roots = {c->roots, gathered ? "gathered" : "roots",
                            gathered ? (int64_t)p->ngathered : p->nroots};
  const field_list leaves = {c->leaves, leaves_name, p->leaf_range.end};
  r->fields.where.call = c->call;
  TRY(fields_bind(&r->fields, sf->base.plan.isa, c->op, c->nfields, to_leaves ? &roots : &leaves,
                  to_leaves ? &leaves : &roots, &r->transfer.signature));
  if (r->transfer.signature.kind != c->direction)
    r->transfer.signature.kind = (uint8_t)c->direction;
  TRY(find_isolation(p, r, c->direction));
  route_style style = ROUTE_DIRECT;
  if (c->op == SEAM_SUM_INVARIANT)
    style = ROUTE_RAW;
  else if (c->op == SEAM_MEAN || r->fields.widened ||
           ((!r->isolated || r->fields.crosses) && p->links[p->self].mine.count > 0))
    style = ROUTE_ONCE;
  route **way = &sf->routes[c->direction][style];
  if (!*way) TRY(sf_route(p, c->direction, style, way));
  *found = *way;
  return SEAM_OK;
}

INLINE seam_status bind(const void *arguments, exchange *e) {
  const route *way = NULL;
  TRY(check_call(((const sf_call *)arguments)->call));
  TRY(find_route((seam_sf *)e->plan, &e->round, arguments, "leaves", &way));
  e->round.isolated &= e->plan->allows_direct;
  return round_bind(&e->round, e->plan->channels[CHANNEL_MAIN], way);
}

/* A failure may end either half early, so neither lets a transport use the user's arrays. */
static seam_status bind_half(fetch *x, exchange_round *r, const sf_call *half, seam_op op) {
  const bool replies = r == &x->reply;
  const route *way = NULL;
  TRY(find_route((seam_sf *)x->base.plan, r, half, replies ? "fetched" : "leaves", &way));
  r->isolated = false;
  /* A leaf's rank must learn of a root's other call before it waits for the reply. */
  r->transfer.two_way = !replies;
  r->transfer.signature.kind = KIND_FETCH;
  r->transfer.signature.op = (uint8_t)op;
  r->transfer.signature.split = x->base.round.transfer.signature.split;
  return round_bind(r, x->base.plan->channels[replies ? CHANNEL_REPLIES : CHANNEL_MAIN], way);
}

static seam_status bind_fetch(const void *arguments, exchange *e) {
  const sf_call *c = arguments;
  const sf_pattern *p = &((seam_sf *)e->plan)->pattern;
  fetch *x = (fetch *)e;
  TRY(check_call(c->call));
  REQUIRE(c->op != SEAM_MEAN && c->op != SEAM_SUM_INVARIANT,
          "fetch-and-op needs an order, which the operation %s does not have", op_name(c->op));
  const field_list roots = {c->roots, "roots", p->nroots};
  const field_list leaves = {c->leaves, "leaves", p->leaf_range.end};
  const field_list fetched = {c->fetched, "fetched", leaves.entries};
  const isa_id isa = e->plan->isa;
  signature unused;
  exchange_init_round(e, &x->reply);
  x->scanned.device = e->plan->device;
  x->scanned.where.call = c->call;
  x->scan = &p->gathering.scan;
  TRY(fields_bind(&x->scanned, isa, c->op, c->nfields, &leaves, &fetched, &unused));
  TRY(fields_bind(&x->scanned, isa, c->op, c->nfields, &leaves, &roots, &unused));
  TRY(fetch_make_terms(x, c->nfields, c->roots, p->ngathered));
  const field_list terms = {x->term_fields.data, "terms", (int64_t)p->ngathered};
  TRY(fields_bind(&x->scanned, isa, c->op, c->nfields, &terms, &roots, &unused));
  sf_call half = {SF_GATHER, SEAM_REPLACE, c->nfields, terms.fields, c->leaves, c->call, NULL};
  TRY(bind_half(x, &e->round, &half, c->op));
  half.direction = SF_SCATTER;
  half.leaves = c->fetched;
  return bind_half(x, &x->reply, &half, c->op);
}

static seam_status run(seam_sf *sf, const sf_call *c, bool split, seam_request **request) {
  if (request) *request = NULL;
  REQUIRE_FOREST(sf);
  const bool to_leaves = c->direction == SF_BCAST || c->direction == SF_SCATTER;
  return exchange_call(&sf->base.plan, &one_round, to_leaves ? POOL_FORWARD : POOL_REVERSE, bind, c,
                       split, request);
}

static seam_status run_fetch(seam_sf *sf, const sf_call *c, bool split, seam_request **request) {
  if (request) *request = NULL;
  REQUIRE_FOREST(sf);
  return exchange_call(&sf->base.plan, &fetch_kind, POOL_FETCH, bind_fetch, c, split, request);
}

seam_status seam_sf_bcast(seam_sf *sf, seam_op op, int nfields, const seam_field *roots,
                          const seam_field *leaves, const seam_call *call) {
  return run(sf, &(sf_call){SF_BCAST, op, nfields, roots, leaves, call, NULL}, false, NULL);
}

seam_status seam_sf_bcast_begin(seam_sf *sf, seam_op op, int nfields, const seam_field *roots,
                                const seam_field *leaves, const seam_call *call,
                                seam_request **request) {
  return run(sf, &(sf_call){SF_BCAST, op, nfields, roots, leaves, call, NULL}, true, request);
}

seam_status seam_sf_reduce(seam_sf *sf, seam_op op, int nfields, const seam_field *leaves,
                           const seam_field *roots, const seam_call *call) {
  return run(sf, &(sf_call){SF_REDUCE, op, nfields, roots, leaves, call, NULL}, false, NULL);
}

seam_status seam_sf_reduce_begin(seam_sf *sf, seam_op op, int nfields, const seam_field *leaves,
                                 const seam_field *roots, const seam_call *call,
                                 seam_request **request) {
  return run(sf, &(sf_call){SF_REDUCE, op, nfields, roots, leaves, call, NULL}, true, request);
}

seam_status seam_sf_fetch_and_op(seam_sf *sf, seam_op op, int nfields, const seam_field *leaves,
                                 const seam_field *roots, const seam_field *fetched,
                                 const seam_call *call) {
  return run_fetch(sf, &(sf_call){SF_REDUCE, op, nfields, roots, leaves, call, fetched}, false,
                   NULL);
}

seam_status seam_sf_fetch_and_op_begin(seam_sf *sf, seam_op op, int nfields,
                                       const seam_field *leaves, const seam_field *roots,
                                       const seam_field *fetched, const seam_call *call,
                                       seam_request **request) {
  return run_fetch(sf, &(sf_call){SF_REDUCE, op, nfields, roots, leaves, call, fetched}, true,
                   request);
}

seam_status seam_sf_gather(seam_sf *sf, int nfields, const seam_field *leaves,
                           const seam_field *gathered, const seam_call *call) {
  return run(sf, &(sf_call){SF_GATHER, SEAM_REPLACE, nfields, gathered, leaves, call, NULL}, false,
             NULL);
}

seam_status seam_sf_gather_begin(seam_sf *sf, int nfields, const seam_field *leaves,
                                 const seam_field *gathered, const seam_call *call,
                                 seam_request **request) {
  return run(sf, &(sf_call){SF_GATHER, SEAM_REPLACE, nfields, gathered, leaves, call, NULL}, true,
             request);
}

seam_status seam_sf_scatter(seam_sf *sf, int nfields, const seam_field *gathered,
                            const seam_field *leaves, const seam_call *call) {
  return run(sf, &(sf_call){SF_SCATTER, SEAM_REPLACE, nfields, gathered, leaves, call, NULL}, false,
             NULL);
}

seam_status seam_sf_scatter_begin(seam_sf *sf, int nfields, const seam_field *gathered,
                                  const seam_field *leaves, const seam_call *call,
                                  seam_request **request) {
  return run(sf, &(sf_call){SF_SCATTER, SEAM_REPLACE, nfields, gathered, leaves, call, NULL}, true,
             request);
}
