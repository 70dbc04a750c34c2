/* Star forests: creation and queries. */
#include "api/sf.h"

static seam_status free_sf(seam_sf *sf) {
  if (!sf) return SEAM_OK;
  const seam_status status = plan_close(&sf->plan);
  for (int d = 0; d < SF_DIRECTIONS; d++)
    for (int style = 0; style < ROUTE_STYLES; style++) route_free(sf->routes[d][style]);
  sf_pattern_free(&sf->pattern);
  tuning_free(&sf->tuning);
  if (sf->ctx) context_release(sf->ctx);
  free(sf);
  return status;
}

/* A forest is timed on a ghost update and a sum into its roots. */
static seam_status add_flows(seam_sf *sf, traffic *what) {
  static const sf_direction directions[] = {SF_BCAST, SF_REDUCE};
  for (size_t i = 0; i < COUNT_OF(directions); i++) {
    route **way = &sf->routes[directions[i]][ROUTE_DIRECT];
    if (!*way) TRY(sf_route(&sf->pattern, directions[i], ROUTE_DIRECT, way));
    what->flows[what->nflows++] = (trial_flow){*way, true, directions[i] == SF_BCAST};
  }
  return SEAM_OK;
}

static seam_status open_sf(seam_ctx *ctx, seam_sf *sf) {
  traffic what = {.peers = &sf->pattern.peers, .entry_bytes = sizeof(double)};
  if (tuning_wanted(&sf->plan.options, TUNING_FOREST))
    TRY(team_agree(&ctx->team, add_flows(sf, &what)));
  return tune_plan(&ctx->tuner, &sf->plan, &what, TUNING_FOREST, &sf->tuning);
}

seam_status seam_sf_create(seam_ctx *ctx, int64_t nroots, int64_t nleaves, const int64_t *leaves,
                           const seam_remote *roots, const char *text, seam_sf **made) {
  if (made) *made = NULL;
  TRY(context_usable(ctx));
  seam_sf *sf = NULL;
  const seam_status mine = made ? ALLOCATE_ZEROED(sf, 1) : FAIL(SEAM_ERR_ARGUMENT, "sf is NULL");
  if (mine != SEAM_OK) return context_configure(ctx, mine, text, NULL);
  seam_status status = context_configure(ctx, SEAM_OK, text, &sf->plan);
  if (status == SEAM_OK)
    status =
        sf_pattern_create(&ctx->team, &(sf_graph){nroots, nleaves, leaves, roots}, &sf->pattern);
  if (status == SEAM_OK) status = open_sf(ctx, sf);
  if (status != SEAM_OK) {
    free_sf(sf);
    return status;
  }
  sf->ctx = ctx;
  ctx->references++;
  *made = sf;
  return SEAM_OK;
}

seam_status seam_sf_create_global(seam_ctx *ctx, int64_t nroots, int64_t nleaves,
                                  const int64_t *leaves, const int64_t *global_roots,
                                  const char *text, seam_sf **sf) {
  if (sf) *sf = NULL;
  TRY(context_usable(ctx));
  TRY(team_muster(&ctx->team, &ctx->options));
  seam_remote *roots = NULL;
  seam_status status = sf_check_sizes(nroots, nleaves, global_roots);
  if (status == SEAM_OK) status = ALLOCATE(roots, nleaves);
  status = sf_locate_roots(&ctx->team, status, nroots, nleaves, global_roots, roots);
  if (status == SEAM_OK) status = seam_sf_create(ctx, nroots, nleaves, leaves, roots, text, sf);
  free(roots);
  return status;
}

seam_status seam_sf_expand(seam_sf *sf, const int64_t *root_offsets, int64_t *leaf_offsets,
                           const char *text, seam_sf **expanded) {
  if (expanded) *expanded = NULL;
  REQUIRE_FOREST(sf);
  TRY(context_usable(sf->ctx));
  TRY(team_muster(sf->plan.team, &sf->plan.options));
  const sf_pattern *p = &sf->pattern;
  seam_remote *roots = NULL;
  seam_status status = sf_expand(sf->plan.team, p, root_offsets, leaf_offsets, &roots);
  if (status == SEAM_OK)
    status =
        seam_sf_create(sf->ctx, root_offsets ? root_offsets[p->nroots] : 0,
                       leaf_offsets ? leaf_offsets[p->nleaves] : 0, NULL, roots, text, expanded);
  free(roots);
  return status;
}

seam_status seam_sf_destroy(seam_sf **sf) {
  if (!sf) return SEAM_OK;
  seam_sf *old = *sf;
  *sf = NULL;
  return free_sf(old);
}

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
  REQUIRE(rank >= 0 && rank < sf->plan.team->size, "rank is %d, but the ranks run from 0 to %d",
          rank, sf->plan.team->size - 1);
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
  return describe_plan(&sf->plan, sf->pattern.nleaves, bytes, info);
}

const char *seam_sf_transport(const seam_sf *sf) {
  return sf ? transport_name(sf->plan.transport) : NULL;
}

seam_status seam_sf_status(const seam_sf *sf) {
  REQUIRE_FOREST(sf);
  return query_status(&sf->plan);
}

seam_status seam_sf_tune(seam_sf *sf, int nfields, const seam_field *fields) {
  REQUIRE_FOREST(sf);
  traffic what = {.peers = &sf->pattern.peers};
  return retune(sf->ctx, &sf->plan, add_flows(sf, &what), nfields, fields, &what, &sf->tuning);
}

seam_status seam_sf_tuning(const seam_sf *sf, seam_tuning *tuning) {
  REQUIRE_FOREST(sf);
  return describe_tuning(&sf->plan, &sf->tuning, tuning);
}
