/* Star forests: creation and queries. */
#include "api/sf.h"

static void free_pattern(plan_handle *h) {
  seam_sf *sf = (seam_sf *)h;
  for (int d = 0; d < SF_DIRECTIONS; d++)
    for (int style = 0; style < ROUTE_STYLES; style++) route_free(sf->routes[d][style]);
  sf_pattern_free(&sf->pattern);
}

/* A forest is timed on a ghost update and a sum into its roots. */
static seam_status add_flows(seam_sf *sf, traffic *what) {
  static const sf_direction directions[] = {SF_BCAST, SF_REDUCE};
  TRY(sf_pattern_await(sf->base.plan.team, &sf->pattern));
  for (size_t i = 0; i < COUNT_OF(directions); i++) {
    route **way = &sf->routes[directions[i]][ROUTE_DIRECT];
    if (!*way) TRY(sf_route(&sf->pattern, directions[i], ROUTE_DIRECT, way));
    what->flows[what->nflows++] = (trial_flow){*way, true, directions[i] == SF_BCAST};
  }
  return SEAM_OK;
}

static seam_status build(seam_ctx *ctx, seam_sf *sf, const sf_graph *graph) {
  sf->base.free_pattern = free_pattern;
  TRY(sf_pattern_create(&ctx->team, graph, &sf->pattern));
  sf->base.plan.tally[TALLY_ENTRIES] = graph->nleaves;
  traffic what = {.peers = &sf->pattern.peers, .entry_bytes = sizeof(double)};
  if (tuning_wanted(&sf->base.plan.options, TUNING_FOREST))
    TRY(team_agree(&ctx->team, add_flows(sf, &what)));
  const seam_status status =
      tune_plan(&ctx->tuner, &sf->base.plan, &what, TUNING_FOREST, &sf->base.tuning);
  TRY(sf_pattern_await(&ctx->team, &sf->pattern));
  return status;
}

seam_status seam_sf_create(seam_ctx *ctx, int64_t nroots, int64_t nleaves, const int64_t *leaves,
                           const seam_remote *roots, const char *text, seam_sf **made) {
  if (made) *made = NULL;
  plan_handle *h = NULL;
  seam_status status =
      handle_begin(ctx, CALL_CREATE_FOREST, text, made ? NULL : "sf", sizeof **made, &h);
  if (status == SEAM_OK)
    status = build(ctx, (seam_sf *)h, &(sf_graph){nroots, nleaves, leaves, roots});
  TRY(handle_finish(h, status));
  if (made) *made = (seam_sf *)h;
  return SEAM_OK;
}

seam_status seam_sf_create_global(seam_ctx *ctx, int64_t nroots, int64_t nleaves,
                                  const int64_t *leaves, const int64_t *global_roots,
                                  const char *text, seam_sf **sf) {
  if (sf) *sf = NULL;
  seam_remote *roots = NULL;
  seam_status status = sf_check_sizes(nroots, nleaves, global_roots);
  if (status == SEAM_OK) status = ALLOCATE(roots, nleaves);
  status = context_open_call(ctx, CALL_CREATE_GLOBAL_FOREST, NULL, status);
  if (status == SEAM_OK) status = sf_locate_roots(&ctx->team, nroots, nleaves, global_roots, roots);
  if (status == SEAM_OK) status = seam_sf_create(ctx, nroots, nleaves, leaves, roots, text, sf);
  free(roots);
  return status;
}

static plan_handle *take_handle(seam_sf **sf) {
  plan_handle *h = sf ? (plan_handle *)*sf : NULL;
  if (sf) *sf = NULL;
  return h;
}

seam_status seam_sf_destroy(seam_sf **sf) { return handle_destroy(take_handle(sf)); }
seam_status seam_sf_release(seam_sf **sf) { return handle_release(take_handle(sf)); }

seam_status seam_sf_degrees(const seam_sf *sf, int64_t *degrees) {
  REQUIRE_FOREST(sf);
  REQUIRE(degrees || sf->pattern.nroots == 0, "degrees is NULL, but this rank has roots");
  sf_count_degrees(&sf->pattern, degrees);
  return SEAM_OK;
}

seam_status seam_sf_graph(const seam_sf *sf, int64_t *nroots, int64_t *nleaves, int64_t *leaves,
                          seam_remote *roots) {
  REQUIRE_FOREST(sf);
  if (nroots) *nroots = sf->pattern.nroots;
  if (nleaves) *nleaves = sf->pattern.nleaves;
  if (leaves || roots) sf_read_graph(&sf->pattern, leaves, roots);
  return SEAM_OK;
}

seam_status seam_sf_roots_of(const seam_sf *sf, int rank, int64_t *count, int64_t *roots) {
  REQUIRE_FOREST(sf);
  REQUIRE(count, "count is NULL");
  REQUIRE(rank >= 0 && rank < sf->base.plan.team->size,
          "rank is %d, but the ranks run from 0 to %d", rank, sf->base.plan.team->size - 1);
  *count = 0;
  FOR_EACH_LINK(l, &sf->pattern) {
    if (l->rank != rank) continue;
    *count = l->theirs.count;
    for (uint32_t e = 0; roots && e < l->theirs.count; e++) roots[e] = l->theirs.roots[e];
  }
  return SEAM_OK;
}

seam_status seam_sf_info(const seam_sf *sf, seam_plan_info *info) {
  REQUIRE_FOREST(sf);
  size_t bytes = sizeof *sf + sf_pattern_bytes(&sf->pattern);
  for (int d = 0; d < SF_DIRECTIONS; d++)
    for (int style = 0; style < ROUTE_STYLES; style++) bytes += route_bytes(sf->routes[d][style]);
  return describe_plan(&sf->base.plan, sf->pattern.nleaves, bytes, info);
}

const char *seam_sf_transport(const seam_sf *sf) {
  return sf ? transport_name(sf->base.plan.transport) : NULL;
}

seam_status seam_sf_status(const seam_sf *sf) {
  REQUIRE_FOREST(sf);
  return query_status(&sf->base.plan);
}

seam_status seam_sf_tune(seam_sf *sf, int nfields, const seam_field *fields) {
  REQUIRE_FOREST(sf);
  traffic what = {.peers = &sf->pattern.peers};
  return retune(&sf->base, add_flows(sf, &what), nfields, fields, &what);
}

seam_status seam_sf_tuning(const seam_sf *sf, seam_tuning *tuning) {
  REQUIRE_FOREST(sf);
  return describe_tuning(&sf->base.plan, &sf->base.tuning, tuning);
}
