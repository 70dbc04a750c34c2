#include "plan/gs.h"
#include "api/context.h"
#include "collective/dot.h"
#include "exchange/crowded.h"

struct seam_gs {
  plan_handle base;
  gs_pattern pattern;
  crowded_plan crowded;
  dot_state dots;
  /* [transposed][raw], where raw sends terms, not partial results. Made on first use, but [0][0].
   */
  route *routes[2][2];
};

#define REQUIRE_PLAN(gs) REQUIRE(gs, "the gather-scatter plan is NULL")

static void free_pattern(plan_handle *h) {
  seam_gs *gs = (seam_gs *)h;
  for (int i = 0; i < 4; i++) route_free(gs->routes[i / 2][i % 2]);
  crowded_plan_free(&gs->crowded);
  gs_pattern_free(&gs->pattern);
  dot_state_free(&gs->dots);
}

static traffic traffic_of(const seam_gs *gs) {
  return (traffic){&gs->pattern.peers, sizeof(double), 1, {{.route = gs->routes[0][0]}}};
}

static seam_status build(seam_ctx *ctx, seam_gs *gs, int64_t n, const int64_t *ids) {
  team *t = gs->base.plan.team;
  gs->base.free_pattern = free_pattern;
  seam_status local = SEAM_OK;
  TRY(gs_pattern_create(t, n, ids, &gs->base.plan.options, &gs->pattern, &local));
  if (local == SEAM_OK) local = gs_route(&gs->pattern, t->rank, false, false, &gs->routes[0][0]);
  TRY(team_agree(t, local));
  if (gs->pattern.tree.count > 0)
    TRY(crowded_plan_open(&gs->base.plan, &gs->pattern, &gs->crowded));
  gs->base.plan.tally[TALLY_ENTRIES] = n;
  const traffic what = traffic_of(gs);
  return tune_plan(&ctx->tuner, &gs->base.plan, &what, TUNING_GS, &gs->base.tuning);
}

seam_status seam_gs_create(seam_ctx *ctx, int64_t n, const int64_t *ids, const char *text,
                           seam_gs **made) {
  if (made) *made = NULL;
  plan_handle *h = NULL;
  seam_status status =
      handle_begin(ctx, CALL_CREATE_GS, text, made ? NULL : "gs", sizeof **made, &h);
  if (status == SEAM_OK) status = build(ctx, (seam_gs *)h, n, ids);
  TRY(handle_finish(h, status));
  if (made) *made = (seam_gs *)h;
  return SEAM_OK;
}

static plan_handle *take_handle(seam_gs **gs) {
  plan_handle *h = gs ? (plan_handle *)*gs : NULL;
  if (gs) *gs = NULL;
  return h;
}

seam_status seam_gs_destroy(seam_gs **gs) { return handle_destroy(take_handle(gs)); }
seam_status seam_gs_release(seam_gs **gs) { return handle_release(take_handle(gs)); }

typedef struct {
  seam_op op;
  int nfields;
  const seam_field *fields;
  const seam_call *call;
} gs_call;

INLINE seam_status bind(const void *arguments, exchange *e) {
  const gs_call *c = arguments;
  seam_gs *gs = (seam_gs *)e->plan;
  exchange_round *r = &e->round;
  TRY(check_call(c->call));
  if (fields_rebind(&r->fields, c->op, c->nfields, 1, c->fields, c->fields))
    return r->channel = e->plan->channels[CHANNEL_MAIN], SEAM_OK;
  r->fields.where.call = c->call;
  const field_list fields = {c->fields, "fields", gs->pattern.n};
  TRY(fields_bind_anew(&r->fields, e->plan->isa, c->op, c->nfields, &fields, &fields,
                       &r->transfer.signature));
  const bool asked = e->pool == POOL_REVERSE;
  const bool transposed = asked && !gs->pattern.symmetric, raw = c->op == SEAM_SUM_INVARIANT;
  r->transfer.signature.kind = asked ? KIND_GS_TRANSPOSED : KIND_GS;
  route **way = &gs->routes[transposed][raw];
  if (!*way) TRY(gs_route(&gs->pattern, e->plan->team->rank, transposed, raw, way));
  return round_bind(r, e->plan->channels[CHANNEL_MAIN], *way);
}

static seam_status bind_crowded(const void *arguments, exchange *e) {
  seam_gs *gs = (seam_gs *)e->plan;
  TRY(bind(arguments, e));
  const field_list fields = {((const gs_call *)arguments)->fields, "fields", gs->pattern.n};
  return crowded_bind(e, &gs->crowded, &gs->pattern, &fields);
}

/* Apart, so that other plans' calls stay short. */
__attribute__((noinline)) static seam_status run_crowded(seam_gs *gs, request_pool pool, gs_call c,
                                                         bool split, seam_request **request) {
  return exchange_call(&gs->base.plan, &crowded_kind, pool, bind_crowded, &c, split, request);
}

INLINE seam_status run(seam_gs *gs, gs_call c, bool split, seam_request **request) {
  if (request) *request = NULL;
  REQUIRE_PLAN(gs);
  const request_pool pool = c.call && c.call->flags & SEAM_TRANSPOSE ? POOL_REVERSE : POOL_FORWARD;
  if (gs->crowded.peers.count > 0) return run_crowded(gs, pool, c, split, request);
  return exchange_call(&gs->base.plan, &one_round, pool, bind, &c, split, request);
}

seam_status seam_gs_apply(seam_gs *gs, seam_op op, int nfields, const seam_field *fields,
                          const seam_call *call) {
  return run(gs, (gs_call){op, nfields, fields, call}, false, NULL);
}

seam_status seam_gs_begin(seam_gs *gs, seam_op op, int nfields, const seam_field *fields,
                          const seam_call *call, seam_request **request) {
  return run(gs, (gs_call){op, nfields, fields, call}, true, request);
}

seam_status seam_gs_advance(seam_request *request, int64_t end) {
  REQUIRE(request, "request is NULL");
  if (!request->queue)
    return FAIL(SEAM_ERR_STATE, "the plan was destroyed while this call was in flight");
  exchange *e = (exchange *)request;
  REQUIRE(request->kind->describe == exchange_describe && !e->plan->is_forest,
          "the request is not from seam_gs_begin");
  const uint32_t n = ((seam_gs *)e->plan)->pattern.n;
  REQUIRE(end >= 0 && end <= n, "end is %lld, but the plan has %u entries", (long long)end, n);
  round_advance(&e->round, end);
  exchange_move_messages(e, end);
  return SEAM_OK;
}

seam_status seam_gs_dot(seam_gs *gs, seam_op op, int npairs, const seam_field *x,
                        const seam_field *y, double *results, const seam_call *call) {
  REQUIRE_PLAN(gs);
  TRY(mpi_running());
  const dot_arguments a = {&gs->base.plan, gs->base.slot, &gs->pattern, &gs->dots, op, npairs, x, y,
                           results,        call};
  return collective_run(&gs->base.ctx->collectives, prepare_dot, &a, false, NULL);
}

seam_status seam_gs_dot_begin(seam_gs *gs, seam_op op, int npairs, const seam_field *x,
                              const seam_field *y, double *results, const seam_call *call,
                              seam_request **request) {
  if (request) *request = NULL;
  REQUIRE_PLAN(gs);
  const dot_arguments a = {&gs->base.plan, gs->base.slot, &gs->pattern, &gs->dots, op, npairs, x, y,
                           results,        call};
  return context_begin(gs->base.ctx, prepare_dot, &a, request);
}

static seam_status check_output(const seam_gs *gs, const void *array, const char *name) {
  REQUIRE_PLAN(gs);
  REQUIRE(array || gs->pattern.n == 0, "%s is NULL, but the plan has %u entries", name,
          gs->pattern.n);
  return SEAM_OK;
}

seam_status seam_gs_shared(const seam_gs *gs, bool *shared) {
  TRY(check_output(gs, shared, "shared"));
  gs_mark_shared(&gs->pattern, shared);
  return SEAM_OK;
}

seam_status seam_gs_multiplicity(const seam_gs *gs, int64_t *counts) {
  TRY(check_output(gs, counts, "counts"));
  gs_count_copies(&gs->pattern, counts);
  return SEAM_OK;
}

seam_status seam_gs_number(seam_gs *gs, int64_t *numbers, seam_numbering *numbering) {
  REQUIRE_PLAN(gs);
  TRY(context_open_call(gs->base.ctx, CALL_NUMBER_IDS, &gs->base, SEAM_OK));
  return gs_number(gs->base.plan.team, check_output(gs, numbers, "numbers"), &gs->pattern, numbers,
                   NULL, numbering);
}

seam_status seam_gs_forest(seam_gs *gs, const char *text, seam_sf **sf) {
  if (sf) *sf = NULL;
  REQUIRE_PLAN(gs);
  TRY(context_open_call(gs->base.ctx, CALL_DERIVE_FOREST, &gs->base, SEAM_OK));
  const uint32_t n = gs->pattern.n;
  seam_remote *owners = NULL;
  int64_t *leaves = NULL, nleaves = 0;
  seam_numbering numbering;
  seam_status status = ALLOCATE(owners, n);
  if (status == SEAM_OK) status = ALLOCATE(leaves, n);
  status = gs_number(gs->base.plan.team, status, &gs->pattern, NULL, owners, &numbering);
  for (uint32_t i = 0; status == SEAM_OK && owners && leaves && i < n; i++) {
    if (owners[i].rank < 0) continue;
    owners[nleaves] = owners[i];
    leaves[nleaves++] = i;
  }
  if (status == SEAM_OK)
    status = seam_sf_create(gs->base.ctx, numbering.owned, nleaves, leaves, owners, text, sf);
  free(owners);
  free(leaves);
  return status;
}

seam_status seam_gs_info(const seam_gs *gs, seam_plan_info *info) {
  REQUIRE_PLAN(gs);
  size_t bytes = sizeof *gs + gs_pattern_bytes(&gs->pattern) + crowded_plan_bytes(&gs->crowded) +
                 gs->dots.bytes;
  for (int i = 0; i < 4; i++) bytes += route_bytes(gs->routes[i / 2][i % 2]);
  return describe_plan(&gs->base.plan, gs->pattern.n, bytes, info);
}

const char *seam_gs_transport(const seam_gs *gs) {
  return gs ? transport_name(gs->base.plan.transport) : NULL;
}

seam_status seam_gs_status(const seam_gs *gs) {
  REQUIRE_PLAN(gs);
  return query_status(&gs->base.plan);
}

seam_status seam_gs_tune(seam_gs *gs, int nfields, const seam_field *fields) {
  REQUIRE_PLAN(gs);
  traffic what = traffic_of(gs);
  return retune(&gs->base, SEAM_OK, nfields, fields, &what);
}

seam_status seam_gs_tuning(const seam_gs *gs, seam_tuning *tuning) {
  REQUIRE_PLAN(gs);
  return describe_tuning(&gs->base.plan, &gs->base.tuning, tuning);
}
