#include "api/context.h"

#include "comm/lanes.h"
#include "comm/node.h"
#include "exchange/staging.h"
#include "exchange/threads.h"
#include "transport/gpu/face.h"

const char *seam_last_error(void) { return error_text(); }
const char *seam_type_name(seam_type type) { return type_name(type); }
const char *seam_op_name(seam_op op) { return op_name(op); }
const char *seam_version(void) { return SEAM_VERSION; }

const char *seam_status_name(seam_status status) {
  static const char *const names[] = {"SEAM_OK",        "SEAM_ERR_ARGUMENT", "SEAM_ERR_UNAVAILABLE",
                                      "SEAM_ERR_PEER",  "SEAM_ERR_MEMORY",   "SEAM_ERR_MPI",
                                      "SEAM_ERR_STATE", "SEAM_ERR_DEVICE",   "SEAM_ERR_TIMEOUT"};
  return (size_t)status < COUNT_OF(names) ? names[status] : NULL;
}

static seam_status read_options(options *o, const char *text) {
  TRY(options_apply(o, text));
  if (o->value[OPTION_THREADS] > 1) TRY(threads_load());
  const int64_t isa = o->value[OPTION_ISA];
  if (isa != ISA_AUTO && isa_unavailable_reason((isa_id)isa))
    return FAIL(SEAM_ERR_UNAVAILABLE, "isa %s cannot run: %s", option_table[OPTION_ISA].words[isa],
                isa_unavailable_reason((isa_id)isa));
  return SEAM_OK;
}

static seam_status set_up(seam_ctx *c, seam_status mine, const char *text) {
  c->options = options_preset();
  if (mine == SEAM_OK) mine = read_options(&c->options, text);
  const int id = (int)c->options.value[OPTION_DEVICE];
  if (mine == SEAM_OK && id != DEVICE_NONE) mine = device_create(id, &c->device);
  c->team.device = c->device;
  TRY(team_agree_on_options(&c->team, mine, &c->options));
  c->team.limits = &c->options;
  TRY(node_discover(&c->team, team_watch_finalize(&c->team)));
  cache_divide_among(node_size(&c->team));
  if (c->device) c->device->place = node_position(&c->team);
  TRY(collectives_open(&c->collectives, &c->team, c->device, &c->options));
  return transport_check(&c->team, &c->options);
}

seam_status seam_ctx_create(MPI_Comm comm, const char *text, seam_ctx **ctx) {
  if (ctx) *ctx = NULL;
  /* Without memory, a stand-in takes part in the agreement on that failure. */
  seam_ctx stand_in = {0}, *c = NULL;
  TRY(team_join(comm, &stand_in.team));
  const seam_status mine = ctx ? ALLOCATE(c, 1) : FAIL(SEAM_ERR_ARGUMENT, "ctx is NULL");
  if (mine != SEAM_OK) {
    const seam_status status = set_up(&stand_in, mine, text);
    team_leave(&stand_in.team);
    return status;
  }
  *c = stand_in;
  c->references = 1;
  const seam_status status = set_up(c, SEAM_OK, text);
  if (status == SEAM_OK)
    *ctx = c;
  else
    context_release(c);
  return status;
}

void context_release(seam_ctx *ctx) {
  if (--ctx->references > 0 || ctx->team.abandoned) return;
  tuner_free(&ctx->tuner);
  collectives_close(&ctx->collectives);
  gpu_commons_free(&ctx->team);
  device_destroy(ctx->device);
  lanes_free(&ctx->team);
  node_free(&ctx->team);
  team_leave(&ctx->team);
  free(ctx->features);
  free(ctx);
}

seam_status seam_ctx_destroy(seam_ctx **ctx) {
  if (!ctx || !*ctx) return SEAM_OK;
  const seam_status status = team_running(&(*ctx)->team);
  collectives_part(&(*ctx)->collectives);
  context_release(*ctx);
  *ctx = NULL;
  return status;
}

seam_status context_usable(const seam_ctx *ctx) {
  REQUIRE(ctx, "the context is NULL");
  return team_running(&ctx->team);
}

static seam_status lend_device(seam_ctx *ctx, const options *o, plan *p) {
  const int64_t id = o->value[OPTION_DEVICE];
  if (id == DEVICE_NONE) return SEAM_OK;
  REQUIRE(id == ctx->options.value[OPTION_DEVICE],
          "a plan uses its context's device; give device=%s to seam_ctx_create",
          option_table[OPTION_DEVICE].words[id]);
  return device_plan_create(ctx->device, &ctx->team, &p->device);
}

seam_status context_configure(seam_ctx *ctx, seam_status mine, const char *text, plan *p) {
  options o = ctx->options;
  if (mine == SEAM_OK) mine = read_options(&o, text);
  if (mine == SEAM_OK) mine = lend_device(ctx, &o, p);
  TRY(team_agree_on_options(&ctx->team, mine, &o));
  TRY(mine);
  p->team = &ctx->team;
  p->options = o;
  p->number = ++ctx->plans_made;
  return transport_check(&ctx->team, &o);
}
