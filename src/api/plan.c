/* The calls that serve both kinds of plan. */
#include "api/context.h"

seam_status seam_test(seam_request *request, bool *ready) {
  REQUIRE(ready, "ready is NULL");
  *ready = true;
  return request ? request_test(request, ready) : SEAM_OK;
}

seam_status seam_wait(seam_request **request) {
  REQUIRE(request, "request is NULL; pass the address of the request");
  seam_request *r = *request;
  *request = NULL;
  return r ? request_wait(r) : SEAM_OK;
}

seam_status describe_plan(const plan *p, int64_t entries, size_t bytes, seam_plan_info *info) {
  REQUIRE(info, "info is NULL");
  *info = (seam_plan_info){.entries = entries,
                           .plan_bytes = (int64_t)bytes,
                           .npeers = p->peers->count,
                           .peers = p->peers->ranks,
                           .sent = p->peers->sent,
                           .received = p->peers->received,
                           .isa = option_table[OPTION_ISA].words[p->isa]};
  return SEAM_OK;
}

seam_status query_status(const plan *p) {
  plan_lock(p);
  const seam_status status = plan_status(p);
  plan_unlock(p);
  return status;
}
