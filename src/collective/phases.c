#include "collective/phases.h"

#include <inttypes.h>
#include <stdio.h>

size_t write_header(const collectives *c, const collective_call *k, slot_header *h,
                    payload_kind kind, size_t bytes) {
  if (has_failed(k)) memcpy(h + 1, k->error.cause, bytes = sizeof k->error.cause);
  /* Straight into place: a stall between the stores would let a polling reader take the line. */
  h->signature = k->works.signature;
  h->sender =
      (slot_sender){(uint32_t)c->team->rank & 0xfffffff, k->ends_context, has_failed(k), kind & 3U};
  return bytes;
}

seam_status end_call(collectives *c, collective_call *k) {
  (void)c, (void)k;
  return SEAM_OK;
}

void fail_here(const collectives *c, collective_call *k, seam_status status) {
  if (status == SEAM_OK) return;
  k->error.status = status;
  snprintf(k->error.cause, sizeof k->error.cause, "rank %d: %.480s", c->team->rank, error_text());
}

RARE static void fail_by_peer(collective_call *k, const char *cause) {
  if (has_failed(k)) return;
  k->error.status = SEAM_ERR_PEER;
  snprintf(k->error.cause, sizeof k->error.cause, "%.*s", ERROR_TEXT_SIZE - 1, cause);
}

void read_sender(collective_call *k, const slot_header *h) {
  k->ends_context |= h->sender.ends_context;
  if (h->sender.failed) fail_by_peer(k, (const char *)(h + 1));
}

enum { CALL_TEXT_SIZE = 160 };

static const char *spell_call(const slot_header *h, char text[CALL_TEXT_SIZE]) {
  static const char *const kinds[] = {[ALLREDUCE] = "an all-reduce",
                                      [ALLGATHER] = "an all-gather",
                                      [REDUCE_SCATTER] = "a reduce-scatter"};
  const call_signature *s = &h->signature;
  const bool folds = s->kind != ALLGATHER;
  const char *type = s->nworks ? type_name(s->type) : "none";
  const int rank = (int)h->sender.rank;
  if (s->kind == CONTEXT_CALL)
    snprintf(text, CALL_TEXT_SIZE,
             "rank %d made another collective call, as to create or destroy a plan", rank);
  else if (s->kind == INNER_PRODUCT)
    snprintf(text, CALL_TEXT_SIZE,
             "rank %d made an inner product by %s on the context's plan %" PRId64
             ", with npairs %u and the first type %s",
             rank, op_name(s->op), s->values, s->nworks, type);
  else
    snprintf(text, CALL_TEXT_SIZE,
             "rank %d made %s%s%s with nworks %u, a total count of %" PRId64
             " and the first type %s",
             rank, kinds[s->kind], folds ? " by " : "", folds ? op_name(s->op) : "", s->nworks,
             s->values, type);
  return text;
}

RARE void compare_calls(collective_call *k, const slot_header *a, const slot_header *b) {
  if (a->signature.digest == b->signature.digest) return;
  char one[CALL_TEXT_SIZE], other[CALL_TEXT_SIZE], cause[ERROR_TEXT_SIZE];
  snprintf(cause, sizeof cause,
           "the ranks disagree on the call, or on a count, type or size: %s, and %s",
           spell_call(a, one), spell_call(b, other));
  fail_by_peer(k, cause);
}

bool node_agrees(const collectives *c, collective_call *k) {
  const node_buffer *b = &c->node;
  bool alike = !has_failed(k);
  for (int i = 0; i < b->size; i++) {
    const node_slot *n = posted_slot(b, i);
    if (i == b->index) continue;
    read_sender(k, &n->header);
    alike = alike && n->header.signature.digest == k->works.signature.digest;
  }
  for (int i = 1; !alike && !has_failed(k) && i < b->size; i++)
    compare_calls(k, &posted_slot(b, 0)->header, &posted_slot(b, i)->header);
  return !has_failed(k);
}

array_terms slot_terms(const collectives *c, size_t offset) {
  for (int i = 0; i < c->node.size; i++) c->terms[i] = posted_slot(&c->node, i)->payload + offset;
  return (array_terms){.count = c->node.size, .listed = c->terms};
}

void fold_slots(const collectives *c, const collective_call *k, interval s, size_t offset,
                int divisor, char *to) {
  FOR_EACH_PIECE(p, &k->works, s) {
    const array_terms t = slot_terms(c, offset + p.at - s.from);
    fold_terms(&p.work->kernel, &t, p.bytes, divisor, to + (p.at - s.from));
  }
}
