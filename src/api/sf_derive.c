/* Star forests that are made from others. */
#include "api/sf.h"

static seam_status open_derivation(const seam_sf *sf, context_call call, seam_sf **made) {
  if (made) *made = NULL;
  REQUIRE_FOREST(sf);
  return context_open_call(sf->base.ctx, call, &sf->base,
                           made ? SEAM_OK
                                : FAIL(SEAM_ERR_ARGUMENT, "the place for the new forest is NULL"));
}

/* Frees the graph. */
static seam_status create(const seam_sf *parent, seam_status status, const sf_derived *g,
                          const char *text, seam_sf **made) {
  if (status == SEAM_OK)
    status =
        seam_sf_create(parent->base.ctx, g->nroots, g->nleaves, g->leaves, g->roots, text, made);
  free(g->leaves);
  free(g->roots);
  return status;
}

seam_status seam_sf_expand(seam_sf *sf, const int64_t *root_offsets, int64_t *leaf_offsets,
                           const char *text, seam_sf **expanded) {
  TRY(open_derivation(sf, CALL_DERIVE_FOREST, expanded));
  sf_derived g = {0};
  return create(sf, sf_expand(sf->base.plan.team, &sf->pattern, root_offsets, leaf_offsets, &g), &g,
                text, expanded);
}

static seam_status check_pair(const seam_sf *a, const seam_sf *b) {
  REQUIRE(a && b, "the %s star forest is NULL", a ? "second" : "first");
  REQUIRE(a->base.ctx == b->base.ctx,
          "the two forests belong to different contexts; create both in one");
  return SEAM_OK;
}

seam_status seam_sf_compose(seam_sf *a, seam_sf *b, const char *text, seam_sf **ba) {
  if (ba) *ba = NULL;
  REQUIRE_FOREST(a || b);
  TRY(context_open_call((a ? a : b)->base.ctx, CALL_COMPOSE_FORESTS, NULL, check_pair(a, b)));
  /* All ranks must have passed the same two forests. */
  TRY(open_derivation(a, CALL_COMPOSE_FORESTS, ba));
  TRY(open_derivation(b, CALL_COMPOSE_FORESTS, ba));
  sf_derived g = {0};
  return create(a, sf_compose(a->base.plan.team, &a->pattern, &b->pattern, &g), &g, text, ba);
}

seam_status seam_sf_invert(seam_sf *sf, const char *text, seam_sf **inverse) {
  TRY(open_derivation(sf, CALL_INVERT_FOREST, inverse));
  sf_derived g = {0};
  return create(sf, sf_invert(sf->base.plan.team, &sf->pattern, &g), &g, text, inverse);
}

seam_status seam_sf_restrict(seam_sf *sf, const bool *roots, const bool *leaves, const char *text,
                             seam_sf **part) {
  TRY(open_derivation(sf, CALL_RESTRICT_FOREST, part));
  sf_derived g = {0};
  return create(sf, sf_restrict(sf->base.plan.team, &sf->pattern, roots, leaves, &g), &g, text,
                part);
}
