/* The calls that serve both kinds of plan. */
#include "api/context.h"
#include "exchange/device_plan.h"

seam_status describe_plan(const plan *p, int64_t entries, size_t bytes, seam_plan_info *info) {
  REQUIRE(info, "info is NULL");
  const peer_layout *peers = plan_all_peers(p);
  *info = (seam_plan_info){.entries = entries,
                           .plan_bytes = (int64_t)bytes,
                           .device_bytes = (int64_t)device_plan_bytes(p->device),
                           .npeers = peers->count,
                           .peers = peers->ranks,
                           .sent = peers->sent,
                           .received = peers->received,
                           .isa = option_table[OPTION_ISA].words[p->isa]};
  return SEAM_OK;
}

seam_status query_status(const plan *constant) {
  plan *p = (plan *)constant;
  hook_lock(&p->queue.hook);
  seam_status status = plan_status(p);
  if (status == SEAM_OK) status = device_plan_health(p->device, p->channels[CHANNEL_MAIN]);
  if (status != SEAM_OK) plan_fail(p, status, NULL);
  hook_unlock(&p->queue.hook);
  return status;
}

seam_status describe_tuning(const plan *p, const tuning *t, seam_tuning *description) {
  REQUIRE(description, "tuning is NULL");
  tuning_describe(t, p, description);
  return SEAM_OK;
}

/* Binds only the fields' shapes, to no entries: that checks them and gives their size in a message.
 */
static seam_status measure_fields(const plan *p, int nfields, const seam_field *fields,
                                  uint32_t *entry_bytes) {
  REQUIRE(nfields > 0 && nfields <= SEAM_MAX_FIELDS, "nfields is %d; give from 1 to %d fields",
          nfields, SEAM_MAX_FIELDS);
  REQUIRE(fields, "fields is NULL, but nfields is %d", nfields);
  seam_field *shapes = NULL;
  TRY(ALLOCATE(shapes, nfields));
  seam_op op = SEAM_SUM; /* which widens narrow floats, as most operations do */
  for (int i = 0; i < nfields; i++) {
    const seam_field *f = &fields[i];
    shapes[i] = (seam_field){.type = f->type, .components = f->components, .size = f->size};
    if (!type_allows(f->type, SEAM_SUM)) op = SEAM_REPLACE;
  }
  const field_list list = {shapes, "fields", 0};
  bound_fields bound = {0};
  signature s = {0};
  const seam_status status = fields_bind(&bound, p->isa, op, nfields, &list, &list, &s);
  free(bound.memory.data);
  free(shapes);
  *entry_bytes = s.entry_bytes;
  return status;
}

static seam_status check_at_rest(const plan *p) {
  if (list_first(&p->in_flight))
    return FAIL(SEAM_ERR_STATE, "the plan has a call in flight; end it with seam_wait, then tune");
  return plan_status(p);
}

seam_status retune(plan_handle *h, seam_status mine, int nfields, const seam_field *fields,
                   traffic *what) {
  plan *p = &h->plan;
  if (mine == SEAM_OK) mine = check_at_rest(p);
  if (mine == SEAM_OK) mine = measure_fields(p, nfields, fields, &what->entry_bytes);
  TRY(context_open_call(h->ctx, CALL_TUNE, h, mine));
  int64_t most[] = {what->entry_bytes, -(int64_t)what->entry_bytes};
  TRY(team_reduce(p->team, most, COUNT_OF(most), MPI_MAX));
  REQUIRE(most[0] == -most[1], "the ranks disagree on the fields: an entry has from %d to %d bytes",
          (int)-most[1], (int)most[0]);
  if (!tuning_wanted(&p->options, TUNING_AGAIN)) return SEAM_OK;
  return tune_plan(&h->ctx->tuner, p, what, TUNING_AGAIN, &h->tuning);
}
