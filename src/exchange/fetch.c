/* Answering fetch-and-op calls. Ranks may wait in different orders, so any wait answers them all.
 */
#include "exchange/plan.h"
#include "exchange/staging.h"

void fetch_enlist(seam_request *r) {
  plan *p = r->plan;
  chores_lock();
  if (p->nfetches++ == 0) chore_add(&p->chore);
  r->fetch->answered = false;
  r->fetch->next_unanswered = NULL;
  *p->unanswered_end = r;
  p->unanswered_end = &r->fetch->next_unanswered;
  chores_unlock();
}

static void unlist(plan *p, seam_request **at) {
  *at = (*at)->fetch->next_unanswered;
  if (!*at) p->unanswered_end = at;
}

void fetch_withdraw(seam_request *r) {
  plan *p = r->plan;
  chores_lock();
  seam_request **at = &p->unanswered;
  while (*at && *at != r) at = &(*at)->fetch->next_unanswered;
  if (*at) unlist(p, at);
  if (--p->nfetches == 0) chore_remove(&p->chore);
  chores_unlock();
}

static void scan_terms(const fetch *x) {
  for (int i = 0; i < x->scanned.count; i++) {
    const bound_field *f = bound_field_at(&x->scanned, i);
    for (size_t plane = 0; plane < f->host_planes[SIDE_DESTINATION]; plane++) {
      const fold_operands operands = operands_of(f, &f->source, &f->destination, plane);
      f->final.reference->scan(x->scan, &operands);
    }
  }
}

static seam_status try_to_answer(seam_request *r) {
  TRY(round_test(&r->round));
  if (r->round.stage != ROUND_ARRIVED) return SEAM_OK;
  round_overlap(&r->round);
  TRY(round_unpack(&r->round));
  round_release(&r->round);
  if (r->fetch->scanned.on_device) TRY(staging_scan(&r->fetch->scanned, r->fetch->scan));
  scan_terms(r->fetch);
  TRY(round_start(&r->fetch->reply));
  r->fetch->answered = true;
  return SEAM_OK;
}

void fetch_answer(void *owner) {
  plan *p = owner;
  while (p->unanswered && p->status == SEAM_OK && !mpi_has_ended) {
    seam_request *r = p->unanswered;
    const seam_status status = try_to_answer(r);
    if (status != SEAM_OK) plan_fail(p, status, &r->round.transfer);
    if (!r->fetch->answered) return;
    unlist(p, &p->unanswered);
  }
}
