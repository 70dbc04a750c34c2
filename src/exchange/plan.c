#include "exchange/exchange.h"

#include "exchange/device_plan.h"
#include "transport/check.h"

#include <stdio.h>

void plan_init(plan *p, team *t, const options *o, bool is_forest) {
  static atomic_int plans_made;
  p->team = t;
  p->options = *o;
  p->is_forest = is_forest;
  p->number = ++plans_made;
  p->isa = isa_resolve((isa_id)o->value[OPTION_ISA]);
  p->timed = o->value[OPTION_REPORT];
  p->allows_direct = !o->value[OPTION_CHECK] && !o->value[OPTION_TIMEOUT];
  request_queue_init(&p->queue, t, &p->options);
}

seam_status plan_connect(plan *p, const peer_layout *peers, channel_choice chosen) {
  if (p->options.value[OPTION_CHECK] && p->team->size > 1)
    TRY(channel_check(p->team, chosen.channel, &chosen.channel));
  if (p->is_forest && !p->channels[CHANNEL_REPLIES]) {
    transport_id id = chosen.split_transport == TRANSPORT_SHM ? TRANSPORT_SHM : TRANSPORT_MPI;
    const seam_status status = channel_open(&(channel_setup){p->team, &p->options, .peers = peers},
                                            &id, &p->channels[CHANNEL_REPLIES]);
    if (status != SEAM_OK) channel_discard(chosen.channel);
    TRY(status);
  }
  channel_discard(p->channels[CHANNEL_MAIN]);
  p->channels[CHANNEL_MAIN] = chosen.channel;
  p->peers = peers;
  p->transport = chosen.transport;
  p->split_transport = chosen.split_transport;
  return SEAM_OK;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `c` is declared
#define FOR_EACH_CHANNEL(c, p)                                                                     \
  for (channel *const *at = (p)->channels, *c = NULL; at < (p)->channels + PLAN_CHANNELS; at++)    \
    if ((c = *at))
// NOLINTEND(bugprone-macro-parentheses)

void plan_trim(plan *p) {
  for (int i = 0; i < REQUEST_POOLS; i++) pool_trim(&p->requests[i]);
  pool_trim(&p->scratch);
  device_plan_trim(p->device);
  FOR_EACH_CHANNEL (c, p) c->ops->trim(c);
}

static void close_channels(const plan *p, const char *cause) {
  if (!mpi_has_ended)
    FOR_EACH_CHANNEL (c, p) c->ops->close(c, cause);
}

seam_status plan_fail(plan *p, seam_status status, const transfer *x) {
  if (p->status != SEAM_OK) return status;
  p->status = status;
  snprintf(p->cause, sizeof p->cause, "%s", error_text());
  char cause[CAUSE_SIZE];
  snprintf(cause, sizeof cause, "rank %d failed: %.170s", p->team->rank, p->cause);
  /* A peer's cause is passed on as it is, so that every rank learns the first. */
  const bool passed_on = x && x->fault.found && is_close(&x->fault.message.header);
  close_channels(p, passed_on ? x->fault.message.cause : cause);
  return status;
}

seam_status plan_name_failure(const plan *p, seam_status status) {
  return status == SEAM_OK || !p->options.name[0]
             ? status
             : FAIL(status, "plan \"%s\": %s", p->options.name, error_text());
}

seam_status plan_status(const plan *p) {
  if (p->status == SEAM_OK) return SEAM_OK;
  return plan_name_failure(p, FAIL(p->status, "an earlier call ended the plan: %s", p->cause));
}

void plan_stop(plan *p) {
  /* First all leave the queue, so that no other thread moves one. */
  for (list *node = list_first(&p->in_flight); node; node = list_next(&p->in_flight, node))
    request_withdraw(&ITEM_OF(node, exchange, in_flight)->request);
  for (list *node = NULL; (node = list_first(&p->in_flight));) {
    exchange *e = ITEM_OF(node, exchange, in_flight);
    list_remove(node);
    e->kind->release(e);
    e->kind->free(e);
    request_drop(&e->request);
  }
  if (p->stopped) return;
  p->stopped = true;
  char cause[CAUSE_SIZE]; /* snprintf would add 5% to the life of a small forest */
  strcpy(stpcpy(cause, p->team->name), " destroyed the plan instead of making this call");
  close_channels(p, cause);
}

static seam_status drain_channels(plan *p) {
  TRY(mpi_running());
  if (p->team->abandoned) return SEAM_ERR_TIMEOUT;
  FOR_EACH_CHANNEL (c, p) TRY(c->in_memory ? SEAM_OK : c->ops->drain(c));
  return p->timed && p->channels[CHANNEL_MAIN] ? plan_report(p) : SEAM_OK;
}

seam_status plan_close(plan *p) {
  plan_stop(p);
  for (int i = 0; i < REQUEST_POOLS; i++) {
    pool_give(&p->requests[i], p->blocking[i]);
    pool_free(&p->requests[i]);
  }
  pool_free(&p->scratch);
  device_plan_free(p->device);
  const seam_status status = drain_channels(p);
  /* After a failure MPI may still write to the channels' buffers, so they have to stay. */
  if (status == SEAM_OK || status == SEAM_ERR_STATE)
    FOR_EACH_CHANNEL (c, p) c->ops->destroy(c);
  return status;
}
