/* How plans and their context begin and end.
 *
 * Destroying a plan is collective. Releasing one only marks it, and each set-up call then frees
 * the plans that every rank has marked. */
#include "api/context.h"

#include "base/sort.h"
#include "comm/node.h"
#include "comm/tags.h"
#include "exchange/device_plan.h"

enum { WORD_BITS = 64 };

static plan_handle **handle_at(const plan_table *table, size_t slot) {
  return (plan_handle **)table->handles.data + slot;
}

static seam_status make_room(plan_table *table) {
  if (table->nvacant > 0) return SEAM_OK;
  const size_t slots = table->nslots + 1, words = table->nslots / WORD_BITS + 1;
  TRY(buffer_grow(&table->handles, slots * sizeof(plan_handle *)));
  TRY(buffer_grow(&table->vacant, slots * sizeof(size_t)));
  TRY(buffer_grow(&table->released, words * sizeof(uint64_t)));
  if (table->nslots % WORD_BITS == 0) ((uint64_t *)table->released.data)[words - 1] = 0;
  return SEAM_OK;
}

seam_status handle_begin(seam_ctx *ctx, context_call call, const char *text, const char *result,
                         size_t size, plan_handle **made) {
  *made = NULL;
  TRY(context_usable(ctx));
  seam_status mine = result ? FAIL(SEAM_ERR_ARGUMENT, "%s is NULL", result) : SEAM_OK;
  if (mine == SEAM_OK) mine = make_room(&ctx->plans);
  plan_handle *h = *made = mine == SEAM_OK ? allocate_zeroed(1, size) : NULL;
  if (mine == SEAM_OK && !h) mine = SEAM_ERR_MEMORY;
  options o = ctx->options;
  TRY(context_open_creation(ctx, call, mine, text, &o));
  if (!h) return mine;
  h->ctx = ctx;
  plan_init(&h->plan, &ctx->team, &o, call != CALL_CREATE_GS);
  if (o.value[OPTION_DEVICE] != DEVICE_NONE)
    TRY(team_agree(&ctx->team, device_plan_create(ctx->device, &ctx->team, &h->plan.device)));
  return transport_check(&ctx->team, &o);
}

static seam_status free_handle(plan_handle *h) {
  const seam_status status = plan_close(&h->plan);
  if (h->free_pattern) h->free_pattern(h);
  tuning_free(&h->tuning);
  free(h);
  return status;
}

/* All ranks create and free plans in one order, so they pick the same slot. */
seam_status handle_finish(plan_handle *h, seam_status status) {
  if (status != SEAM_OK) {
    if (h) plan_name_failure(&h->plan, status);
    if (h && h->ctx)
      free_handle(h);
    else
      free(h);
    return status;
  }
  plan_table *table = &h->ctx->plans;
  h->slot = table->nvacant ? ((size_t *)table->vacant.data)[--table->nvacant] : table->nslots++;
  *handle_at(table, h->slot) = h;
  h->ctx->users++;
  return SEAM_OK;
}

static seam_status remove_plan(plan_table *table, size_t slot) {
  ((size_t *)table->vacant.data)[table->nvacant++] = slot;
  return free_handle(*handle_at(table, slot));
}

static void flip_released(plan_table *table, size_t slot) {
  ((uint64_t *)table->released.data)[slot / WORD_BITS] ^= UINT64_C(1) << slot % WORD_BITS;
  table->digest ^= scramble(slot + 1);
}

void plans_note_released(plan_table *table) {
  if (!atomic_load_explicit(&table->just_released, memory_order_relaxed)) return;
  for (plan_handle *h = atomic_exchange(&table->just_released, NULL); h; h = h->next_released) {
    plan_stop(&h->plan);
    flip_released(table, h->slot);
    table->nreleased++;
    table->changed = true;
  }
}

/* A plan that fails to close is not reported, as its user has let go of it. */
seam_status plans_free_released(seam_ctx *ctx, bool alike) {
  enum { BATCH = 256 };
  plan_table *table = &ctx->plans;
  const size_t nwords = (table->nslots + WORD_BITS - 1) / WORD_BITS;
  for (size_t first = 0; first < nwords; first += BATCH) {
    int64_t common[BATCH];
    const size_t count = LESSER(nwords - first, (size_t)BATCH);
    memcpy(common, (uint64_t *)table->released.data + first, count * sizeof *common);
    if (!alike) TRY(team_reduce(&ctx->team, common, (int)count, MPI_BAND));
    for (size_t i = 0; i < count; i++)
      for (uint64_t left = (uint64_t)common[i]; left; left &= left - 1) {
        const size_t slot = (first + i) * WORD_BITS + (size_t)__builtin_ctzll(left);
        flip_released(table, slot);
        table->nreleased--;
        remove_plan(table, slot);
      }
  }
  table->changed = false;
  return SEAM_OK;
}

/* A garbage collector may run on any thread, whatever MPI was started for. */
static bool may_call_mpi(const team *t) {
  if (mpi_has_ended) return true; /* freeing then makes no MPI call */
  if (!t->has_world) return false;
  int level = MPI_THREAD_SINGLE, is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  return level == MPI_THREAD_MULTIPLE || (level != MPI_THREAD_SERIALIZED && is_main);
}

void context_free(seam_ctx *ctx, bool on_all_ranks) {
  plan_table *table = &ctx->plans;
  plans_note_released(table);
  if (on_all_ranks) team_agree(&ctx->team, SEAM_OK); /* that all have stopped those plans */
  if (on_all_ranks || mpi_has_ended || ctx->team.size == 1) plans_free_released(ctx, true);
  if (ctx->team.abandoned) return;
  if (table->nreleased > 0) {
    leftover_add(ctx);
    return;
  }
  tuner_free(&ctx->tuner);
  collectives_close(&ctx->collectives);
  device_team_free(&ctx->with_device);
  device_destroy(ctx->device);
  tags_free(&ctx->team);
  machine_free(&ctx->team);
  team_leave(&ctx->team);
  free(table->handles.data);
  free(table->vacant.data);
  free(table->released.data);
  free(ctx->features);
  free(ctx);
}

void context_release(seam_ctx *ctx) {
  if (--ctx->users == 0) context_free(ctx, false);
}

seam_status handle_release(plan_handle *h) {
  if (!h) return SEAM_OK;
  seam_ctx *ctx = h->ctx;
  const bool with_mpi = may_call_mpi(&ctx->team);
  if (with_mpi) plan_stop(&h->plan);
  h->next_released = ctx->plans.just_released;
  while (!atomic_compare_exchange_weak(&ctx->plans.just_released, &h->next_released, h)) continue;
  if (with_mpi)
    context_release(ctx);
  else if (--ctx->users == 0 && !ctx->team.abandoned)
    leftover_add(ctx);
  return SEAM_OK;
}

/* If the ranks do not all come to destroy this plan, it is released instead. */
seam_status handle_destroy(plan_handle *h) {
  if (!h) return SEAM_OK;
  seam_ctx *ctx = h->ctx;
  plan_stop(&h->plan);
  const seam_status opened = context_open_call(ctx, CALL_DESTROY_PLAN, h, SEAM_OK);
  if (opened == SEAM_ERR_PEER) {
    handle_release(h);
    return opened;
  }
  const seam_status status = remove_plan(&ctx->plans, h->slot);
  context_release(ctx);
  return opened != SEAM_OK ? opened : status;
}

seam_status seam_ctx_destroy(seam_ctx **ctx) {
  if (!ctx || !*ctx) return SEAM_OK;
  seam_ctx *c = *ctx;
  *ctx = NULL;
  seam_status status = mpi_running();
  /* Without plans, the call only keeps other ranks from waiting for ever. A timeout does that too,
   * and a rank that has timed out would never come. */
  const bool has_plans = c->plans.nvacant < c->plans.nslots;
  if (status == SEAM_OK && !c->team.abandoned && (has_plans || !c->options.value[OPTION_TIMEOUT]))
    status = context_open_call(c, CALL_DESTROY_CONTEXT, NULL, SEAM_OK);
  if (status == SEAM_OK && !c->team.abandoned) collectives_unmap(&c->collectives);
  context_release(c);
  return status;
}
