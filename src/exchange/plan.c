#include "exchange/plan.h"

#include "exchange/staging.h"
#include "transport/check.h"

#include <stdio.h>

static void destroy_channels(plan *p) {
  if (p->channel) p->channel->ops->destroy(p->channel);
  if (p->replies) p->replies->ops->destroy(p->replies);
  p->channel = p->replies = NULL;
}

seam_status plan_reopen(plan *p, carrier chosen) {
  if (p->options.value[OPTION_CHECK] && p->team->size > 1)
    TRY(channel_check(p->team, chosen.channel, &chosen.channel));
  if (p->channel) channel_discard(p->channel);
  p->channel = chosen.channel;
  p->transport = chosen.transport;
  p->split_transport = chosen.split_transport;
  for (seam_request *r = p->requests; r; r = r->next) r->round.channel = p->channel;
  return SEAM_OK;
}

seam_status plan_open(plan *p, const peer_layout *peers, carrier chosen, bool with_replies) {
  const int64_t *given = p->options.value;
  p->peers = peers;
  p->watched = given[OPTION_REPORT] || given[OPTION_CHECK] || given[OPTION_TIMEOUT];
  p->isa = isa_resolve((isa_id)given[OPTION_ISA]);
  p->unanswered_end = &p->unanswered;
  p->chore = (chore){fetch_answer, p, NULL};
  TRY(plan_reopen(p, chosen));
  if (!with_replies) return SEAM_OK;
  transport_id id = p->split_transport == TRANSPORT_SHM ? TRANSPORT_SHM : TRANSPORT_MPI;
  const seam_status status = channel_open(p->team, &p->options, peers, &id, &p->replies);
  if (status != SEAM_OK) {
    channel_discard(p->channel);
    p->channel = NULL;
  }
  return status;
}

static void close_channels(plan *p, const farewell *last) {
  p->channel->ops->close(p->channel, last);
  if (p->replies) p->replies->ops->close(p->replies, last);
}

seam_status plan_fail(plan *p, seam_status status, const transfer *x) {
  if (p->status != SEAM_OK) return status;
  p->status = status;
  snprintf(p->cause, sizeof p->cause, "%s", error_text());
  farewell last = {""};
  if (x && x->fault.found && x->fault.closed)
    last = x->fault.farewell; /* passed on as it is, so that every rank learns the first cause */
  else
    snprintf(last.cause, sizeof last.cause, "rank %d failed: %.170s", p->team->rank, p->cause);
  close_channels(p, &last);
  return status;
}

seam_status plan_status(const plan *p) {
  return p->status == SEAM_OK ? SEAM_OK
                              : FAIL(p->status, "an earlier call ended the plan: %s", p->cause);
}

static void drop_requests(plan *p) {
  for (seam_request *r = p->requests; r; r = r->next)
    if (r->fetching) fetch_withdraw(r);
  for (seam_request *r = p->requests, *next = NULL; r; r = next) {
    next = r->next;
    round_release(&r->round);
    if (r->fetch) round_release(&r->fetch->reply);
    r->plan = NULL;
    if (!r->in_flight) request_free(r);
  }
}

void plan_stop(plan *p) {
  drop_requests(p);
  p->requests = p->idle_requests = NULL;
  if (!p->channel || mpi_has_ended) return;
  farewell last = {""};
  snprintf(last.cause, sizeof last.cause, "rank %d destroyed the plan instead of making this call",
           p->team->rank);
  close_channels(p, &last);
}

static seam_status drain_channels(plan *p) {
  TRY(mpi_running());
  if (p->team->abandoned) return SEAM_ERR_TIMEOUT;
  TRY(p->channel->ops->drain(p->channel));
  if (p->replies) TRY(p->replies->ops->drain(p->replies));
  return p->options.value[OPTION_REPORT] ? plan_report(p) : SEAM_OK;
}

seam_status plan_close(plan *p) {
  plan_stop(p);
  device_plan_free(p->device);
  if (!p->channel) return SEAM_OK;
  const seam_status status = drain_channels(p);
  /* After a failure MPI may still write to the channels' buffers, so they have to stay. */
  if (status == SEAM_OK || status == SEAM_ERR_STATE) destroy_channels(p);
  return status;
}
