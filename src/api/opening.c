/* Every set-up call on a context opens with the same small reduction. So ranks that make
 * different calls get an error, where their messages would otherwise mix. */
#include "api/context.h"

#include "base/sort.h"
#include "exchange/threads.h"

#include <stdio.h>

/* The lowest and the highest of a value over the ranks, by one minimum. */
typedef struct {
  int64_t least, negated_most;
} spread;

static spread spread_of(uint64_t value) {
  const int64_t positive = (int64_t)(value & INT64_MAX);
  return (spread){positive, -positive};
}

static bool differs(spread s) { return s.least != -s.negated_most; }

typedef struct {
  int64_t first_failed; /* a rank, or the team's size */
  spread call, options;
  int64_t first_with_environment, all_have_environment;
  int64_t all_have_released, none_has_changed;
  spread released;
  int64_t least_held;
} opening;

/* What a rank holds after the call: nothing, only plans or calls in flight, or the seam_ctx too. */
enum { HOLDS_NOTHING, HOLDS_PLANS, HOLDS_CONTEXT };
enum { OPENING_VALUES = sizeof(opening) / sizeof(int64_t), SLOT_BITS = 48 };
_Static_assert(OPENING_VALUES <= (int)MOST_OPENING_VALUES, "an opening has room for them");

static seam_status refuse_mixed_calls(spread call) {
  static const char *const doing[] = {[CALL_CREATE_CONTEXT] = "creating the context",
                                      [CALL_DESTROY_CONTEXT] = "destroying the context",
                                      [CALL_CREATE_GS] = "creating a gather-scatter plan",
                                      [CALL_CREATE_FOREST] = "creating a star forest",
                                      [CALL_CREATE_GLOBAL_FOREST] = "in seam_sf_create_global",
                                      [CALL_DERIVE_FOREST] = "deriving a star forest from a plan",
                                      [CALL_COMPOSE_FORESTS] = "composing star forests",
                                      [CALL_INVERT_FOREST] = "inverting a star forest",
                                      [CALL_RESTRICT_FOREST] = "restricting a star forest",
                                      [CALL_NUMBER_IDS] = "numbering a plan's ids",
                                      [CALL_TUNE] = "tuning a plan",
                                      [CALL_DESTROY_PLAN] = "destroying a plan",
                                      [CALL_ALLOCATE_WINDOW] = "allocating a window",
                                      [CALL_ALLOCATE_DEVICE_WINDOW] = "allocating a device window",
                                      [CALL_FREE_DEVICE_WINDOW] = "freeing a device window"};
  const int64_t one = call.least >> SLOT_BITS, other = -call.negated_most >> SLOT_BITS;
  const bool destroys = one == CALL_DESTROY_PLAN || other == CALL_DESTROY_PLAN;
  return FAIL(SEAM_ERR_PEER,
              "some ranks are %s, and others are %s%s; all must make a context's collective calls "
              "in one order%s",
              doing[one], one == other ? "doing so to another plan" : "",
              one == other ? "" : doing[other],
              destroys ? ", or end plans with seam_gs_release and seam_sf_release" : "");
}

static int64_t common_value(const options *o, option_key key) {
  return option_table[key].per_rank ? 0 : o->value[key];
}

static uint64_t digest_of(const options *o) {
  uint64_t digest = 0;
  for (option_key key = 0; key < OPTION_COUNT; key++)
    digest = digest * 0x9e3779b97f4a7c15U + scramble((uint64_t)common_value(o, key));
  return digest;
}

static seam_status refuse_mixed_options(const team *t, const options *o) {
  spread values[OPTION_COUNT];
  for (option_key key = 0; key < OPTION_COUNT; key++)
    values[key] = spread_of((uint64_t)common_value(o, key));
  TRY(team_reduce(t, &values->least, 2 * OPTION_COUNT, MPI_MIN));
  option_key key = 0;
  while (key + 1 < OPTION_COUNT && !differs(values[key])) key++;
  char one[OPTION_TEXT_SIZE], other[OPTION_TEXT_SIZE];
  return FAIL(SEAM_ERR_ARGUMENT, "the ranks disagree on option %s: some have %s and some %s",
              option_table[key].key, option_spell(key, values[key].least, one),
              option_spell(key, -values[key].negated_most, other));
}

static opening opening_for(const team *t, context_call call, size_t slot, seam_status mine) {
  return (opening){.first_failed = mine == SEAM_OK ? t->size : t->rank,
                   .call = spread_of((uint64_t)call << SLOT_BITS | slot)};
}

static seam_status reduce(seam_ctx *ctx, const options *limits, opening *o) {
  plan_table *plans = &ctx->plans;
  plans_note_released(plans);
  const int64_t call = o->call.least >> SLOT_BITS;
  const bool is_last =
      ctx->users == 1 && (call == CALL_DESTROY_CONTEXT || call == CALL_DESTROY_PLAN);
  o->least_held = is_last                        ? HOLDS_NOTHING
                  : call == CALL_DESTROY_CONTEXT ? HOLDS_PLANS
                                                 : HOLDS_CONTEXT;
  o->all_have_released = plans->nreleased > 0;
  o->none_has_changed = !plans->changed;
  o->released = spread_of(plans->digest);
  /* A context's own creation comes before its collectives. */
  TRY(ctx->collectives.team
          ? collectives_open_call(&ctx->collectives, limits, o->least_held != HOLDS_CONTEXT,
                                  &o->first_failed, OPENING_VALUES)
          : team_reduce(&ctx->team, &o->first_failed, OPENING_VALUES, MPI_MIN));
  /* A rank that has destroyed its seam_ctx can release its plans and leave, unseen by the others.
   */
  if (o->least_held == HOLDS_NOTHING || (o->least_held != HOLDS_CONTEXT && differs(o->call)))
    ctx->collectives.lacks_ranks = true;
  return differs(o->call) ? refuse_mixed_calls(o->call) : SEAM_OK;
}

static seam_status conclude(seam_ctx *ctx, const opening *o, seam_status mine) {
  if (o->first_failed < ctx->team.size)
    return team_share_failure(&ctx->team, (int)o->first_failed, mine);
  const bool worth_comparing = o->all_have_released && !o->none_has_changed;
  return worth_comparing ? plans_free_released(ctx, !differs(o->released)) : SEAM_OK;
}

seam_status context_open_call(seam_ctx *ctx, context_call call, const plan_handle *subject,
                              seam_status mine) {
  TRY(context_usable(ctx));
  opening o = opening_for(&ctx->team, call, subject ? subject->slot : 0, mine);
  TRY(reduce(ctx, subject ? &subject->plan.options : &ctx->options, &o));
  return conclude(ctx, &o, mine);
}

static seam_status read_options(const seam_ctx *ctx, context_call call, const char *text,
                                const char *environment, options *o) {
  TRY(options_apply(o, text, environment));
  if (o->value[OPTION_THREADS] > 1) TRY(threads_load());
  const int64_t isa = o->value[OPTION_ISA], id = o->value[OPTION_DEVICE];
  if (isa != ISA_AUTO && isa_unavailable_reason((isa_id)isa))
    return FAIL(SEAM_ERR_UNAVAILABLE, "isa %s cannot run: %s", option_table[OPTION_ISA].words[isa],
                isa_unavailable_reason((isa_id)isa));
  REQUIRE(call == CALL_CREATE_CONTEXT || id == DEVICE_NONE ||
              id == ctx->options.value[OPTION_DEVICE],
          "a plan uses its context's device; give device=%s to seam_ctx_create",
          option_table[OPTION_DEVICE].words[id]);
  return SEAM_OK;
}

enum { ENVIRONMENT_SIZE = 2048 };

/* Launchers may not forward the environment to other nodes. */
static seam_status share_environment(const team *t, int root, char text[ENVIRONMENT_SIZE]) {
  if (t->rank == root) strncpy(text, options_environment(), ENVIRONMENT_SIZE - 1);
  TRY(team_broadcast(t, text, ENVIRONMENT_SIZE, root));
  REQUIRE(!text[ENVIRONMENT_SIZE - 2],
          "SEAM_OPTIONS is too long to pass to the ranks that lack it; the limit is %d bytes",
          ENVIRONMENT_SIZE - 2);
  return SEAM_OK;
}

static seam_status open_creation(seam_ctx *ctx, context_call call, seam_status mine,
                                 const char *text, const char *environment, options *result) {
  const team *t = &ctx->team;
  options chosen = *result;
  const seam_status read =
      mine == SEAM_OK ? read_options(ctx, call, text, environment, &chosen) : mine;
  opening o = opening_for(t, call, 0, read);
  o.options = spread_of(digest_of(&chosen));
  o.first_with_environment = environment ? t->rank : t->size;
  o.all_have_environment = environment != NULL;
  TRY(reduce(ctx, &chosen, &o));
  if (o.first_with_environment < t->size && !o.all_have_environment) {
    char shared[ENVIRONMENT_SIZE] = "";
    TRY(share_environment(t, (int)o.first_with_environment, shared));
    return open_creation(ctx, call, mine, text, environment ? environment : shared, result);
  }
  TRY(conclude(ctx, &o, read));
  if (differs(o.options)) return refuse_mixed_options(t, &chosen);
  *result = chosen;
  return SEAM_OK;
}

seam_status context_open_creation(seam_ctx *ctx, context_call call, seam_status mine,
                                  const char *text, options *o) {
  return open_creation(ctx, call, mine, text, options_environment(), o);
}
